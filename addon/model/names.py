"""Names that Blender will keep as they are."""

_LONGEST = 63  # bytes, for a bone, a vertex group, a shape key or an attribute


def shortened(name: str, spare: int = 0) -> str:
    return name.encode()[: _LONGEST - spare].decode(errors="ignore")


class Namespace:
    """Hands out names that fit and differ, numbered the way Blender numbers them."""

    def __init__(self, *taken: str) -> None:
        self._repeats = dict.fromkeys(taken, 0)

    def claim(self, wanted: str) -> str:
        name = stem = shortened(wanted)
        while name in self._repeats:
            self._repeats[stem] += 1
            suffix = f".{self._repeats[stem]:03}"
            name = shortened(stem, len(suffix)) + suffix
        self._repeats[name] = 0
        return name

"""Names that Blender will keep as they are."""

import re

_LONGEST = 63  # bytes, for a bone, a vertex group, a shape key or an attribute
_NUMBER = re.compile(r"\.\d{3,}")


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


def is_numbered_from(name: str, stem: str) -> bool:
    """Whether it is `stem`, or what Blender calls a namesake."""
    return name == stem or (name.startswith(stem) and bool(_NUMBER.fullmatch(name, len(stem))))


def joined_notices(*notices: str) -> str:
    """Copyright notices as one, in which none is repeated."""
    parts = (part.strip() for notice in notices for part in notice.split(";"))
    return "; ".join(dict.fromkeys(filter(None, parts)))

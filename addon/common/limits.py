"""What a file may ask for. docs/limits.md repeats these numbers."""

from .errors import UserError

MESH_TRIANGLES = 500_000_000  # Blender counts corners in 31 bits
MESH_VERTICES = 1_000_000_000
IMAGE_SIDE = 16_384

_FREE_VALUES = 1 << 26
_VALUES_PER_BYTE = 1024  # the most that the meshopt codec can expand
_FREE_SPLATS = 1 << 21


def check_splats(count: int, source_bytes: int) -> None:
    """Refuse an archive that promises far more splats than any real one of its size has."""
    if count > (most := min(_FREE_SPLATS + source_bytes, MESH_VERTICES)):
        raise UserError(
            f"it states {count:,} splats, and the limit for {source_bytes:,} bytes is {most:,}."
        )


class Allowance:
    """Stops a small file from describing a huge scene by reusing its data, or by having none."""

    def __init__(self, source_bytes: int) -> None:
        self._source_bytes = source_bytes
        self._left = _FREE_VALUES + _VALUES_PER_BYTE * source_bytes

    def check(self, values: int, where: str) -> None:
        if values > self._left:
            raise UserError(
                f"{where} asks for {values:,} values, "
                f"more than {self._source_bytes:,} bytes of data could describe."
            )

    def spend(self, values: int, where: str) -> None:
        self.check(values, where)
        self._left -= values

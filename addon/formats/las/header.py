"""Read a LAS header, and hold it against the file before anything is allocated on its word.

laspy believes every count, and lazrs ends the process if it cannot allocate one.
"""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...common import files, limits
from ...common.errors import UserError
from ...common.sources import SourceFile
from ..scans.libraries import require

if TYPE_CHECKING:
    from laspy import LasHeader

_START = struct.Struct("<4s20x2B68xH2I")  # up to the number of variable-length records
_SHORTEST_HEADER = 227
_RECORD_HEADER = 54
_EXTENDED_RECORD = struct.Struct("<2x16sHQ32x")
_PROJECTION = "LASF_Projection"
_LONGEST_PROJECTION = 1 << 20  # bytes
_UNCHUNKED, _LAYERED = 1, 3  # among the compressors of LAZ
_INCOMPLETE = "The download may be incomplete."


class Header(NamedTuple):
    fields: "LasHeader"
    projection: dict[int, bytes]  # the records that describe its coordinate system, by their id
    largest_chunk: int  # in points; 0 if they are not compressed in chunks


@contextmanager
def damage_as_error(file: SourceFile, part: str) -> Iterator[None]:
    """Turn whatever laspy and lazrs raise for a bad file, or a panic of Rust, into a message."""
    try:
        yield
    except (UserError, MemoryError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:  # noqa: BLE001 - a panic is no Exception
        file.check_unchanged()  # or that is the cause
        detail = f"{type(error).__name__}: {str(error)[:120]}"
        raise UserError(f"{part} cannot be read, and may be damaged ({detail}).") from None


def read_header(file: SourceFile) -> Header:
    """Return the header of a file that has room for just the points that it promises."""
    _check_start(file)
    laspy = require("laspy", "LAS", "Install the release for your platform.")
    with file.opened() as stream, damage_as_error(file, "its header"):
        fields: LasHeader = laspy.LasHeader.read_from(stream)
        fields.point_format.dtype()  # which fails if two dimensions have one name
        projection = {
            record.record_id: record.record_data_bytes()
            for record in fields.vlrs
            if record.user_id == _PROJECTION
        }
    is_sound = (
        (np.abs(fields.scales) < 1e20) & (fields.scales != 0) & (np.abs(fields.offsets) < 1e20)
    )
    if not is_sound.all():
        raise UserError("its header has a scale of zero, or a scale or offset that is not finite.")
    if not fields.point_count:
        raise UserError("its header counts no points.")
    if fields.point_count > limits.MESH_VERTICES:
        raise UserError(
            f"its header counts {fields.point_count:,} points; "
            f"the limit is {limits.MESH_VERTICES:,}."
        )
    if fields.are_points_compressed:
        largest_chunk = _check_chunks(file, fields)
    else:
        largest_chunk = 0
        _check_records(file, fields)
    return Header(fields, projection | _extended_projection(file, fields), largest_chunk)


def _check_start(file: SourceFile) -> None:
    if not (start := file[:256]).startswith(b"LASF"):
        raise UserError(
            files.identify_wrong_download(start)
            or "this is not a LAS point cloud: it does not start with 'LASF'."
        )
    if len(start) < _SHORTEST_HEADER:
        raise UserError(f"its header is cut short. {_INCOMPLETE}")
    _, major, minor, size, first_point, records = _START.unpack_from(start)
    if major != 1:
        raise UserError(f"this is LAS version {major}.{minor}, and only 1.x can be read.")
    if first_point > len(file):
        raise UserError(
            f"it ends {first_point - len(file):,} bytes before its points. {_INCOMPLETE}"
        )
    if max(size, _SHORTEST_HEADER) + records * _RECORD_HEADER > first_point:
        raise UserError(f"its header and its {records:,} records do not fit before its points.")


def _check_records(file: SourceFile, fields: "LasHeader") -> None:
    """Compare the count of uncompressed points with the room that they have."""
    start, size, count = fields.offset_to_point_data, fields.point_format.size, fields.point_count
    following = [fields.start_of_waveform_data_packet_record]
    following += [fields.start_of_first_evlr] if fields.number_of_evlrs else []
    end = min([len(file), *(at for at in following if at > start)])
    found, rest = divmod(end - start, size)
    # Whole records that are not padding are points, which a writer failed to count.
    has_more = found > count and not rest and any(file[end - size : end])
    if found < count or has_more:
        advice = "Mend it, with `lasinfo -repair` for example." if has_more else _INCOMPLETE
        raise UserError(f"its header counts {count:,} points, and the file has {found:,}. {advice}")


def _check_chunks(file: SourceFile, fields: "LasHeader") -> int:
    """Compare the count of compressed points with their chunk table. Return the largest chunk's."""
    lazrs = require("lazrs", "LAZ", "Decompress it to LAS, with laszip for example.")
    start, count = fields.offset_to_point_data, fields.point_count
    limits.Allowance(len(file)).check(count, "its header")
    with damage_as_error(file, "its description of the compression"):
        description = fields.vlrs.get("LasZipVlr")[0].record_data_bytes()
        compression, compressor = lazrs.LazVlr(description), description[0]
    if (size := compression.item_size()) != fields.point_format.size:
        raise UserError("its header and its compression disagree on the size of a point.")
    if compressor == _UNCHUNKED:
        return 0
    table = _integer(file, start, 8)
    if table == 2**64 - 1:  # its writer could not seek, and so put the place last
        table = _integer(file, len(file) - 8, 8)
    if not start + 8 <= table <= len(file) - 8:
        raise UserError(f"the table that ends its compressed points is missing. {_INCOMPLETE}")
    if _integer(file, table + 4, 4) > (table - start) // size + 1:
        raise UserError("its table of chunks is damaged.")
    with file.opened() as stream, damage_as_error(file, "its table of chunks"):
        stream.seek(start)
        chunks: list[tuple[int, int]] = lazrs.read_chunk_table(stream, compression)
    if not chunks or start + 8 + sum(length for _, length in chunks) > table:
        raise UserError("its table of chunks is damaged.")
    least = most = sum(points for points, _ in chunks)
    if not compression.uses_variable_size_chunks():  # the table then takes the last to be full
        least -= chunks[-1][0] - 1
        if compressor == _LAYERED and chunks[-1][1] > size + 4:  # a count follows its first point
            last = start + 8 + sum(length for _, length in chunks[:-1])
            least = most = least - 1 + _integer(file, last + size, 4)
        elif chunks[-1][1] < size + 8:  # some writers end with an empty chunk
            least -= 1
    if not least <= count <= most:
        held = f"{least:,}" if least == most else f"{least:,} to {most:,}"
        raise UserError(f"its header counts {count:,} points, and its chunks hold {held}.")
    return max(points for points, _ in chunks)


def _integer(file: SourceFile, start: int, size: int) -> int:
    return int.from_bytes(file[start : start + size], "little")


def _extended_projection(file: SourceFile, fields: "LasHeader") -> dict[int, bytes]:
    """Walk the records after the points. laspy would read all, and waveforms take gigabytes."""
    found, at = {}, fields.start_of_first_evlr
    for number in range(fields.number_of_evlrs):
        body, length = at + _EXTENDED_RECORD.size, 0
        if body <= len(file):
            user, record, length = _EXTENDED_RECORD.unpack(file[at:body])
        if at < fields.offset_to_point_data or (at := body + length) > len(file):
            raise UserError(f"its extended record {number} is not in the file. {_INCOMPLETE}")
        if user.startswith(_PROJECTION.encode()) and length <= _LONGEST_PROJECTION:
            found[record] = file[body:at]
    return found

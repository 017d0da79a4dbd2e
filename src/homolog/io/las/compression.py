"""Check a LAZ file's chunks. The decompressor trusts them, and ends the program if memory fails."""

import struct
from pathlib import Path
from typing import Any, BinaryIO

from homolog.io.extras import require
from homolog.io.parsing import FormatError

_UNCHUNKED = 1  # LASzip's first layout
_VARYING = 2**32 - 1  # in place of a chunk's count of points
_LAYERS = {10: 9, 11: 1, 12: 2, 13: 1}  # by a point's items: its core, colours, infrared, waveform
_EXTRA_BYTES = 14  # the item that has a layer for each byte


def prepare_chunks(path: Path, header: Any) -> bool:
    """Make the header's record safe to use, and say whether the file has chunks."""
    (record,) = header.vlrs.get("LasZipVlr")
    data = bytearray(record.record_data)
    layout, size, count = struct.unpack_from("<H10xI16xH", data)
    items = list(struct.iter_unpack("<HH2x", data[34 : 34 + 6 * count]))
    if sum(length for _, length in items) != header.point_format.size or not size:
        raise FormatError("its record of the compression does not fit its points")
    if layout == _UNCHUNKED or size != _VARYING:
        # No chunk has more points than the file, and a file without chunks is one.
        size = header.point_count if layout == _UNCHUNKED else min(size, header.point_count)
        struct.pack_into("<I", data, 12, size)
        record.record_data = bytes(data)
    if layout == _UNCHUNKED:
        return False
    layers = sum(n if kind == _EXTRA_BYTES else _LAYERS.get(kind, 0) for kind, n in items)
    with path.open("rb") as stream:
        start = header.offset_to_point_data + 8
        for length in _chunk_lengths(stream, path.stat().st_size, header, record.record_data):
            # From point format 6 on, a chunk has a point, a count and its layers' lengths.
            stream.seek(start + header.point_format.size + 4)
            if (
                length
                and layers
                and sum(struct.unpack(f"<{layers}I", stream.read(4 * layers))) > length
            ):
                raise FormatError("one of its chunks is damaged")
            start += length
    return True


def _chunk_lengths(stream: BinaryIO, file_size: int, header: Any, record: bytes) -> list[int]:
    lazrs = require("lazrs", "las", "LAZ")
    stream.seek(start := header.offset_to_point_data)
    (table,) = struct.unpack("<q", stream.read(8))
    if table == -1:  # a writer that could not go back has put the table's place at the end
        stream.seek(file_size - 8)
        (table,) = struct.unpack("<q", stream.read(8))
    if not start < table <= file_size - 8:
        raise FormatError("the file is truncated or damaged: it lacks its table of chunks")
    stream.seek(table + 4)
    if int.from_bytes(stream.read(4), "little") > (table - start) // header.point_format.size + 1:
        raise FormatError("its table of chunks is damaged")
    stream.seek(start)
    chunks = lazrs.read_chunk_table(stream, lazrs.LazVlr(record))
    counts, lengths = [count for count, _ in chunks], [length for _, length in chunks]
    if sum(lengths) > table - start or not max(counts, default=0) <= header.point_count <= sum(
        counts
    ):
        raise FormatError("the file is truncated or damaged: its chunks do not fit its header")
    return lengths

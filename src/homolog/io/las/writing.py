"""Write points as LAS or LAZ, under the header that they came with or a new one."""

import io
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from homolog.geometry.rigid import scale_of
from homolog.io import radiometry
from homolog.io.atomic import atomic_write
from homolog.io.columns import COLORS, Columns
from homolog.io.directions import moved_vectors
from homolog.io.document import Document, Revision
from homolog.io.joining import concatenated, points_at
from homolog.io.las.fields import as_points, columns_for, drop_extras, make_room
from homolog.io.las.header import choose_grid, own_header, require_laspy, set_grid, settle_system
from homolog.io.moving import move_shape
from homolog.io.parsing import FormatError
from homolog.shape import Shape

_WAVEFORMS = "LASF_Spec", 65535  # the record that holds their samples


@dataclass(eq=False, kw_only=True, repr=False)
class LasDocument(Document):
    """The header itself is the shape's `las_header`, since a move may change its records."""

    suffixes = (".las", ".laz")

    arrays: Columns  # the extra dimensions that have several numbers a point
    withheld: Shape | None = None  # the points that are no part of the shape

    def needs_all_rows(self) -> bool:
        return False

    def writes(self, path: Path, shape: Shape) -> bool:
        return super().writes(path, shape) and shape.las_header is not None

    def write(self, path: Path, shape: Shape, revision: Revision) -> None:
        header = own_header(shape.las_header)
        if self.withheld is not None:
            shape = _with_withheld(shape, move_shape(self.withheld, revision.motion))
        # A millimetre grid stays one, in whatever unit the points now are.
        factor = 10.0 ** np.floor(np.log10(scale_of(revision.motion)) + 0.05)
        choose_grid(header, shape.vertices, np.abs(header.scales) * factor)
        columns = columns_for(header, shape) | moved_vectors(self.arrays, revision.motion)
        if "colors" not in revision.changed:  # even if they use only 8 of their bits
            deep = zip(COLORS, radiometry.DEEP_COLORS, strict=True)
            columns |= {
                name: shape.properties[key] for name, key in deep if key in shape.properties
            }
        _write_whole(path, header, shape, columns)

    def left_out(self, path: Path, shape: Shape, revision: Revision, lost: list[str]) -> list[str]:
        flags = shape.las_header.global_encoding
        had = flags.waveform_data_packets_internal or flags.waveform_data_packets_external
        return lost + ["waveforms"] * (had and not _waveforms(shape.las_header))


def _with_withheld(shape: Shape, withheld: Shape) -> Shape:
    """All the file's points, in its order."""
    withheld = replace(
        withheld,
        colors=None if shape.colors is None else withheld.colors,
        normals=None if shape.normals is None else withheld.normals,
        properties={k: v for k, v in withheld.properties.items() if k in shape.properties},
    )
    rows = np.r_[shape.rows, np.flatnonzero(np.asarray(shape.row_vertices) < 0)]
    return points_at(concatenated([shape, withheld]), np.argsort(rows))


def write(path: Path, shape: Shape) -> None:
    header = own_header(shape.las_header)
    choose_grid(header, shape.vertices)
    _write_whole(path, header, shape, columns_for(header, shape))


def _write_whole(path: Path, header: Any, shape: Shape, columns: Columns) -> None:
    drop_extras(header, columns)
    make_room(header, columns)
    settle_system(header, shape.crs)
    _write(path, header, [as_points(header, shape.vertices, columns)])


def write_parts(path: Path, parts: Iterable[Shape], boxes: list[Shape]) -> list[str]:
    """Pass twice over parts that have the same columns, and give the names of what is lost.

    `boxes` has the lowest and the highest corner of each, with its declarations.
    """
    headers = [box.las_header for box in boxes if box.las_header is not None]
    header = own_header(headers[0] if headers else None)
    steps = np.min([np.abs(h.scales) for h in headers], 0) if len(headers) == len(boxes) else None
    set_grid(header, np.vstack([box.vertices for box in boxes]), steps)
    for number, part in enumerate(parts):
        columns = columns_for(header, part)
        if not number:
            drop_extras(header, columns)
        make_room(header, columns)
    # Seconds of a week cannot be told from standard time once they share a file.
    clocks = {
        h.global_encoding.gps_time_type
        for h in headers
        if "gps_time" in h.point_format.dimension_names
    }
    header.global_encoding.gps_time_type = max(clocks, default=header.global_encoding.gps_time_type)
    settle_system(header, boxes[0].crs)
    _write(path, header, (as_points(header, p.vertices, columns_for(header, p)) for p in parts))
    return ["which GPS times count the seconds of a week"] * (len(clocks) > 1)


def _waveforms(header: Any) -> list[Any]:
    return [each for each in header.evlrs or () if (each.user_id, each.record_id) == _WAVEFORMS]


def _write(path: Path, header: Any, blocks: Iterable[Any]) -> None:
    laspy, waveforms = require_laspy(), _waveforms(header)
    header.global_encoding.waveform_data_packets_internal = bool(waveforms)
    header.global_encoding.waveform_data_packets_external = False
    header.start_of_waveform_data_packet_record = 0
    compressed = path.suffix.lower() == ".laz"
    channels: set[int] = set()
    with (
        atomic_write(path) as stream,
        _Witness(stream) as witness,
        laspy.LasWriter(
            witness, header, compressed, closefd=False, encoding_errors="replace"
        ) as writer,
    ):
        for points in blocks:
            if compressed and _has_waves_on_channels(points, channels):
                raise FormatError(
                    "the LAZ compressor would change the waveform fields of points from several "
                    "scanner channels; write it as .las"
                )
            writer.write_points(points)
        if header.evlrs:
            header.evlrs.sort(key=lambda record: record not in waveforms)
            writer.write_evlrs(header.evlrs)
            start = writer.header.start_of_first_evlr * bool(waveforms)
            writer.header.start_of_waveform_data_packet_record = start


def _has_waves_on_channels(points: Any, channels: set[int]) -> bool:
    """`channels` gathers those of all blocks."""
    if not {"scanner_channel", "wavepacket_size"} <= set(
        points.point_format.standard_dimension_names
    ):
        return False
    channels.update(np.unique(points["scanner_channel"]).tolist())
    return len(channels) > 1 and bool(points["wavepacket_size"].any())


class _Witness(io.RawIOBase):
    """A stream that raises its own failure, which the compressor replaces by a vague one."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.stream = stream
        self.failure: OSError | None = None

    def write(self, data: Any) -> int:
        return self._watched(self.stream.write, data)

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._watched(self.stream.seek, offset, whence)

    def _watched(self, call: Any, *arguments: Any) -> int:
        try:
            return call(*arguments)
        except OSError as error:
            self.failure = error
            raise

    def __exit__(self, *_: object) -> None:
        if self.failure:
            raise self.failure from None

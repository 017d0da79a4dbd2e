"""A LAS file's points as a shape."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from homolog.io import crs
from homolog.io.columns import COLORS, NORMAL_NAMES, Columns, take
from homolog.io.joining import points_at
from homolog.io.las.compression import prepare_chunks
from homolog.io.las.fields import EXTRA, POSITIONS, descriptions, extra_values, standard_names
from homolog.io.las.header import declared_system, require_laspy
from homolog.io.las.writing import LasDocument
from homolog.io.parsing import FormatError, truncated
from homolog.io.radiometry import DEEP_COLORS, SIXTEEN_BITS
from homolog.io.textures import Companions
from homolog.io.validate import as_colors, check_counts, keep_vertices
from homolog.shape import InputError, Shape

_CHUNK = 2**20


def read(path: Path, companions: Companions) -> Shape:
    laspy = require_laspy()
    _check_header(path)
    with _decoding(), np.errstate(all="ignore"):
        with laspy.open(path) as reader:
            header = reader.header
            _rename_twins(header)
            if header.are_points_compressed and not prepare_chunks(path, header):
                reader.laz_backend = laspy.LazBackend.Lazrs  # the parallel one needs chunks
            # In chunks, since a compressed file's size does not bound its count.
            chunks = [chunk.array for chunk in reader.chunk_iterator(_CHUNK)]
        records = chunks[0] if len(chunks) == 1 else np.concatenate(chunks)
        if len(records) < header.point_count:
            raise truncated(header.point_count, "points")
        shape, arrays = _as_shape(header, laspy.PackedPointRecord(records, header.point_format))
        system = declared_system(header)
    crs.declare(shape, system, companions.notes)
    shape.document = document = LasDocument(unread=list(arrays), arrays=arrays)
    withheld = shape.properties["withheld"] != 0
    if not withheld.any():
        return shape
    if withheld.all():
        raise FormatError("all its points are flagged as withheld")
    document.withheld = points_at(shape, withheld)
    companions.notes.append(
        f"left out {withheld.sum():,} of {len(withheld):,} points that are flagged as withheld"
    )
    return keep_vertices(shape, np.flatnonzero(~withheld))


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # laspy's errors share no base, and a panic is no Exception
        raise FormatError(f"the file is damaged or incomplete: {error}") from error


def _rename_twins(header: Any) -> None:
    """Points have one field of a name, but an extra dimension may be named like a standard one."""
    laspy, dimensions = require_laspy(), header.point_format.dimensions
    taken = standard_names(10) | {
        "scan_angle_rank",
        *laspy.PointFormat(header.point_format.id).dtype().names,
    }
    for place, dimension in enumerate(dimensions):
        if not dimension.is_standard and dimension.name in taken:
            dimensions[place] = dimension._replace(name=EXTRA + dimension.name)


def _as_shape(header: Any, points: Any) -> tuple[Shape, Columns]:
    """The shape, and the extra dimensions that have several numbers a point."""
    layout, entries = header.point_format, descriptions(header)
    vertices = np.empty((len(points), 3))
    for axis, name in enumerate(POSITIONS):
        vertices[:, axis] = points.array[name] * header.scales[axis] + header.offsets[axis]
    shape = Shape(vertices, las_header=header, intensity_limits=SIXTEEN_BITS)
    names = [name for name in layout.standard_dimension_names if name not in POSITIONS]
    columns = {name: np.array(points[name]) for name in names}
    if deep := take(columns, COLORS):
        shape.colors = as_colors(np.column_stack(deep))
        if any((channel % 257).any() for channel in deep):
            columns.update(zip(DEEP_COLORS, deep, strict=True))
    extras = {
        dimension.name: extra_values(points.array, dimension, entries.get(dimension.name))
        for dimension in layout.extra_dimensions
    }
    plain = {name: values for name, values in extras.items() if values.ndim == 1}
    if normals := take(plain, *NORMAL_NAMES):
        shape.normals = np.column_stack(normals)
    shape.properties = columns | plain
    return shape, {name: values for name, values in extras.items() if values.ndim > 1}


def _check_header(path: Path) -> None:
    """laspy trusts the counts, and returns the first part of a truncated file."""
    with path.open("rb") as stream:
        start = stream.read(375)
    size = path.stat().st_size
    if not start.startswith(b"LASF"):
        raise FormatError("not a LAS file: it does not start with 'LASF'")
    if len(start) < 227 or (start[25] >= 4 and len(start) < 375):
        raise FormatError("the file is truncated: it ends within its header")
    offset, records, layout, point_size, count = struct.unpack_from("<IIBHI", start, 96)
    late_start = late_records = 0
    if start[25] >= 4:
        late_start, late_records, count = struct.unpack_from("<QIQ", start, 235)
    if (records + late_records) * 54 > size or not _holds_records(path, late_start, late_records):
        raise truncated(records + late_records, "records")
    if not count:
        raise FormatError("it is empty: there are no points")
    if offset + (0 if layout & 0x80 else count * point_size) > size:
        raise truncated(count, "points")
    check_counts(path, count)


def _holds_records(path: Path, place: int, count: int) -> bool:
    """Those after the points, each of which states a length that laspy would allocate."""
    size = path.stat().st_size
    with path.open("rb") as stream:
        for _ in range(count):
            stream.seek(min(place + 20, size))
            place += 60 + int.from_bytes(stream.read(8), "little")
            if place > size:
                return False
    return True

"""LAS and LAZ, through laspy."""

import copy
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from homolog.geometry.rigid import scale_of
from homolog.io.atomic import atomic_write
from homolog.io.columns import (
    AXES,
    COLORS,
    NORMAL_NAMES,
    NORMALS,
    Columns,
    columns_of,
    find,
    header_columns,
    shape_from_columns,
)
from homolog.io.directions import moved_vectors
from homolog.io.document import Document, Revision
from homolog.io.extras import require
from homolog.io.parsing import FormatError, truncated
from homolog.io.textures import Companions
from homolog.io.validate import as_colors, check_counts
from homolog.shape import InputError, Shape

_DEEP_COLORS = tuple(f"{name}_16" for name in COLORS)  # kept where 8 bits would lose something
_PROJECTION = "LASF_Projection"
_WITH_COLOR = {0: 2, 1: 3, 4: 5, 6: 7, 9: 10}
_CHUNK = 2**20
_LARGEST = 2**31 - 1


@dataclass(eq=False, kw_only=True, repr=False)
class LasDocument(Document):
    """The header itself is the shape's `las_header`, since a move may change its records."""

    suffixes = (".las", ".laz")

    arrays: Columns  # the extra dimensions that have several numbers a point
    normal_names: tuple[str, ...]

    def writes(self, path: Path, shape: Shape) -> bool:
        return super().writes(path, shape) and shape.las_header is not None

    def write(self, path: Path, shape: Shape, revision: Revision) -> None:
        header = own_header(shape.las_header)
        # A millimetre grid stays one, in whatever unit the points now are.
        factor = 10.0 ** np.floor(np.log10(scale_of(revision.motion)) + 0.05)
        _choose_grid(header, shape.vertices, np.abs(header.scales) * factor)
        fields = las_columns(header, shape, self.normal_names)
        _write(path, header, fields | moved_vectors(self.arrays, revision.motion))


def require_laspy() -> Any:
    return require("laspy", "las", "LAS or LAZ")


def read(path: Path, _companions: Companions) -> Shape:
    laspy = require_laspy()
    _check_header(path)
    try:
        with laspy.open(path) as reader:
            header = reader.header
            # In chunks, since a compressed file's size does not bound its count.
            chunks = [chunk.array for chunk in reader.chunk_iterator(_CHUNK)]
        points = laspy.ScaleAwarePointRecord(
            np.concatenate(chunks), header.point_format, header.scales, header.offsets
        )
        names = [name for name in header.point_format.dimension_names if name not in "XYZ"]
        with np.errstate(all="ignore"):
            columns = {name: np.array(points[name]) for name in (*AXES, *names)}
    except (InputError, MemoryError):
        raise
    except Exception as error:  # laspy and its decoders share no base class
        raise FormatError(f"the file is damaged or incomplete: {error}") from error
    if len(points) < header.point_count:
        raise truncated(header.point_count, "points")
    deep = [columns[name] for name in COLORS if name in columns]
    plain = {name: column for name, column in columns.items() if column.ndim == 1}
    shape = shape_from_columns(plain)
    if deep and any((channel % 257).any() for channel in deep):
        shape.properties.update(zip(_DEEP_COLORS, deep, strict=False))
    shape.las_header = header
    arrays = {name: column for name, column in columns.items() if column.ndim > 1}
    normals = find(plain, *NORMAL_NAMES) or NORMALS
    shape.document = LasDocument(unread=list(arrays), arrays=arrays, normal_names=normals)
    return shape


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
    if start[25] >= 4:
        _, late_records, count = struct.unpack_from("<QIQ", start, 235)
        records += late_records
    if records * 54 > size:
        raise truncated(records, "records")
    if not count:
        raise FormatError("it is empty: there are no points")
    if offset + (0 if layout & 0x80 else count * point_size) > size:
        raise truncated(count, "points")
    check_counts(path, count)


def write(path: Path, shape: Shape) -> None:
    header = own_header(shape.las_header)
    _choose_grid(header, shape.vertices)
    _write(path, header, las_columns(header, shape))


def las_columns(header: Any, shape: Shape, normal_names: tuple[str, ...] = NORMALS) -> Columns:
    """The shape's columns, by the dimensions of `header`, which gains those that it lacks."""
    laspy = require_laspy()
    if shape.colors is not None and header.point_format.id in _WITH_COLOR:
        extras = list(header.point_format.extra_dimensions)
        with_color = laspy.PointFormat(_WITH_COLOR[header.point_format.id])
        with_color.dimensions += extras
        header.point_format = with_color
    known = {*AXES, *header.point_format.dimension_names}
    renamed = {} if shape.normals is None else dict(zip(NORMALS, normal_names, strict=True))
    columns = header_columns({renamed.get(k, k): v for k, v in columns_of(shape).items()}, known)
    deep = [columns.pop(name) for name in _DEEP_COLORS if name in columns]
    if shape.colors is not None:
        current = len(deep) == 3 and np.array_equal(as_colors(np.column_stack(deep)), shape.colors)
        channels = deep if current else shape.colors.T.astype(np.uint16) * 257
        columns.update(zip(COLORS, channels, strict=True))
    fields = {}
    for name, column in columns.items():
        if name in known and name not in AXES:
            dimension = header.point_format.dimension_by_name(name)
            if dimension.is_scaled:
                pass
            elif name in renamed.values() and dimension.dtype.kind != "f":
                column = column.round().clip(dimension.min, dimension.max).astype(dimension.dtype)
            elif _fits(column, dimension):
                column = column.astype(dimension.dtype or np.uint8)
            else:
                name = f"{name[:26]}_value"
        name = name[:32]
        if name not in known:
            header.add_extra_dim(laspy.ExtraBytesParams(name, column.dtype))
            known.add(name)
        fields[name] = column
    return fields


def as_points(header: Any, fields: Columns) -> Any:
    points = require_laspy().ScaleAwarePointRecord.zeros(len(fields["x"]), header=header)
    for name, column in fields.items():
        try:
            points[name] = column
        except OverflowError as error:
            raise FormatError(f"{name!r} has values that its LAS field cannot hold") from error
    return points


def _write(path: Path, header: Any, fields: Columns) -> None:
    data = require_laspy().LasData(header, as_points(header, fields))
    with atomic_write(path) as stream:
        data.write(stream, do_compress=path.suffix.lower() == ".laz")


def own_header(header: Any) -> Any:
    """A copy to change, or a new header."""
    header = copy.deepcopy(header) or require_laspy().LasHeader(point_format=6, version="1.4")
    # A COPC file's index describes where its points were, and how they were ordered.
    for records in (header.vlrs, header.evlrs or []):
        records[:] = [record for record in records if record.user_id != "copc"]
    return header


def _fits(column: np.ndarray, dimension: Any) -> bool:
    if dimension.dtype is not None and dimension.dtype.kind == "f":
        return True
    inside = (column >= dimension.min) & (column <= dimension.max)
    return bool((inside & (column == column.round())).all())


def _choose_grid(header: Any, vertices: np.ndarray, scales: np.ndarray | None = None) -> None:
    """LAS stores scaled integers. Keep the header's grid if the points are on it."""
    for offsets in (header.offsets, vertices[0]):
        with np.errstate(all="ignore"):
            steps = (vertices - offsets) / header.scales
            if np.abs(steps).max() < _LARGEST and np.abs(steps - steps.round()).max() < 1e-4:
                header.offsets = offsets.copy()
                return
    set_grid(header, vertices, scales)


def set_grid(header: Any, vertices: np.ndarray, scales: np.ndarray | None) -> None:
    """Steps of `scales` if those reach all vertices, or else the finest that do."""
    low, high = vertices.min(axis=0), vertices.max(axis=0)
    finest = 10.0 ** np.ceil(np.log10(max((high - low).max(), 1e-20) / _LARGEST))
    header.scales = np.full(3, finest) if scales is None else np.maximum(scales, finest)
    header.offsets = ((low + high) / 2 / header.scales).round() * header.scales


def in_frame_of(header: Any, target_header: Any) -> Any:
    """The header for points that were moved into another LAS file's coordinate system."""
    records = [] if target_header is None else [*target_header.vlrs, *(target_header.evlrs or ())]
    projection = [record for record in records if record.user_id == _PROJECTION]
    if not projection:
        return header
    header = own_header(header)
    for own in (header.vlrs, header.evlrs or []):
        own[:] = [record for record in own if record.user_id != _PROJECTION]
    header.vlrs.extend(projection)
    header.global_encoding.wkt = target_header.global_encoding.wkt
    return header

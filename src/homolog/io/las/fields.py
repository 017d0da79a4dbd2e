"""A shape's columns as the dimensions of LAS points: the standard ones, and extra ones."""

import ctypes
import re
from collections.abc import Collection
from typing import Any

import numpy as np

from homolog.io import radiometry
from homolog.io.columns import COLORS, NORMAL_NAMES, NORMALS, Columns
from homolog.io.las.header import FIRST_EXTENDED_FORMAT, require_laspy
from homolog.io.radiometry import DEEP_COLORS, SIXTEEN_BITS
from homolog.shape import Shape

EXTRA = "extra "  # before the name of an extra dimension that a standard one has too
POSITIONS = ("X", "Y", "Z")
_MAX_NAME = 32
_SCAN_ANGLE_STEP = 0.006  # degrees; formats 0 to 5 have whole ones, as scan_angle_rank
_FIRST_VERSION = (
    1,
    1,
    2,
    2,
    3,
    3,
    4,
    4,
    4,
    4,
    4,
)  # LAS 1.x, for each point format; 1.0 is not written
# What the specification wants of a point that has no value. It is zero for all other fields.
_NOT_GIVEN = {"return_number": 1, "number_of_returns": 1, "gps_time": np.nan}
_GROW = {"classification": 31, "return_number": 7, "number_of_returns": 7}  # in formats 0 to 5


def standard_names(number: int) -> set[str]:
    return set(require_laspy().PointFormat(number).standard_dimension_names)


def descriptions(header: Any) -> dict[str, Any]:
    """The entry of each extra dimension in the header's record of them, by its name here."""
    entries = [e for vlr in header.vlrs.get("ExtraBytesVlr") for e in vlr.extra_bytes_structs]
    return dict(zip(header.point_format.extra_dimension_names, entries, strict=False))


def extra_values(points: np.ndarray, dimension: Any, description: Any) -> np.ndarray:
    """Scaled, and with NaN for the value that stands for none."""
    stored = values = points[dimension.name].copy()
    if dimension.is_scaled:
        values = stored * dimension.scales + dimension.offsets
    blank = _no_data(description)
    if blank is not None and stored.ndim == 1 and (stored == blank).any():
        values = np.where(stored == blank, np.float32("nan"), values)
    return values


def columns_for(header: Any, shape: Shape) -> Columns:
    """The shape's columns but its positions, under the names that they have in such a file."""
    extras = list(header.point_format.extra_dimension_names)
    columns: Columns = {}
    if shape.colors is not None:
        columns.update(zip(COLORS, radiometry.deep_colors(shape).T, strict=True))
    if shape.normals is not None:
        spelled = {name.lower(): name for name in extras if name not in shape.properties}
        known = (names for names in NORMAL_NAMES if set(names) <= set(spelled))
        names = [spelled.get(name, name) for name in next(known, NORMALS)]
        columns.update(zip(names, shape.normals.T, strict=True))
    reserved = {
        *POSITIONS,
        *COLORS,
        *"xyz",
        "bit_fields",
        "raw_classification",
        "classification_flags",
    }
    for name, column in shape.properties.items():
        if column.dtype.kind == "U" or (name in DEEP_COLORS and shape.colors is not None):
            continue
        if name not in extras or name in columns:
            name = re.sub(r"[^ -~]", "_", name.removeprefix(EXTRA))[:_MAX_NAME] or "_"
            first, copies = name, 0
            while name in columns or name in reserved:
                copies += 1
                name = f"{first[: _MAX_NAME - 5]}_{copies}"
        columns[name] = column
    if radiometry.declared_limits(shape) not in (None, SIXTEEN_BITS):
        columns["intensity"] = radiometry.scaled_intensities(shape, SIXTEEN_BITS).round()
    return columns


def make_room(header: Any, columns: Columns) -> None:
    """Change the header's point format and extra dimensions so that they hold all `columns`."""
    laspy, old = require_laspy(), descriptions(header)
    own = {dimension.name: dimension for dimension in header.point_format.extra_dimensions}
    layout = laspy.PointFormat(_point_format(header.point_format.id, columns, own))
    standard = standard_names(layout.id)
    for name, dimension in own.items():
        if name in columns and not _holds(dimension, columns[name], _no_data(old.get(name))):
            kind = np.result_type(_widened(dimension), _storable(columns[name]))
            layout.add_extra_dimension(laspy.ExtraBytesParams(name, kind, dimension.description))
            old.pop(name, None)
        else:
            layout.dimensions.append(dimension)
    for name, column in _in_format(columns, standard, own).items():
        if name in standard and not _holds(layout.dimension_by_name(name), column, 0):
            name = _overflow(name)
        if name not in layout.dimension_names:
            layout.add_extra_dimension(laspy.ExtraBytesParams(name, _storable(column)))
    version = laspy.header.Version(1, max(header.version.minor, _FIRST_VERSION[layout.id]))
    header.set_version_and_point_format(version, layout)
    for name, entry in descriptions(header).items():
        if name.startswith(EXTRA):
            spelled = name.removeprefix(EXTRA).encode().ljust(_MAX_NAME, b"\0")
            ctypes.memmove(ctypes.addressof(entry) + type(entry).name.offset, spelled, _MAX_NAME)
        if entry.data_type:
            entry.no_data = old[name].no_data if name in old else None
            entry.options &= ~(entry.MIN_BIT_MASK | entry.MAX_BIT_MASK)  # laspy gets them wrong


def drop_extras(header: Any, kept: Collection[str]) -> None:
    """Take out the extra dimensions that no point has a value for."""
    old = descriptions(header)
    for name in [name for name in header.point_format.extra_dimension_names if name not in kept]:
        header.point_format.remove_extra_dimension(name)
        old.pop(name, None)
    for vlr in header.vlrs.get("ExtraBytesVlr"):
        vlr.extra_bytes_structs = list(old.values())


def as_points(header: Any, vertices: np.ndarray, columns: Columns) -> Any:
    """The records for a header that has room for them."""
    layout, entries = header.point_format, descriptions(header)
    points = require_laspy().PackedPointRecord.zeros(len(vertices), layout)
    for name, values, offset, scale in zip(
        POSITIONS, vertices.T, header.offsets, header.scales, strict=True
    ):
        points.array[name] = ((values - offset) / scale).round()
    standard, extras = standard_names(layout.id), set(layout.extra_dimension_names)
    columns = _in_format(columns, standard, extras)
    for name in standard.intersection(_NOT_GIVEN).difference(columns, ["gps_time"]):
        points[name] = np.full(len(vertices), _NOT_GIVEN[name], np.uint8)
    for name, column in columns.items():
        if name in standard:
            dimension = layout.dimension_by_name(name)
            if _overflow(name) in extras and _overflow(name) not in columns:
                points.array[_overflow(name)] = column
            if not _holds(dimension, column, 0):
                if name != "intensity":
                    continue
                shape = Shape(vertices, properties={name: column})
                column = radiometry.scaled_intensities(shape, SIXTEEN_BITS).round()
            if column.dtype.kind == "f":
                column = np.where(np.isnan(column), _NOT_GIVEN.get(name, 0), column)
            if column.any():
                points[name] = column.astype(dimension.dtype or np.uint8, copy=False)
        else:
            dimension = layout.dimension_by_name(name)
            points.array[name] = _stored(dimension, column, _no_data(entries.get(name)))
    return points


def _point_format(number: int, columns: Columns, extras: Collection[str]) -> int:
    """The first format that has all the fields of this one, and those that the columns name."""
    named = {name for name in columns if name not in extras}
    wanted = (standard_names(number) | named) & standard_names(10)
    if any(_are_larger(columns[name], top) for name, top in _GROW.items() if name in named):
        number = max(number, FIRST_EXTENDED_FORMAT)
    formats = range(number, len(_FIRST_VERSION))
    return next(each for each in formats if wanted <= standard_names(each))


def _are_larger(column: np.ndarray, top: int) -> bool:
    return bool(((column > top) & (column < 256)).any())


def _in_format(columns: Columns, standard: set[str], extras: Collection[str]) -> Columns:
    """With scan angles in the one field that the format has for them."""
    if (
        "scan_angle" not in standard
        or "scan_angle_rank" not in columns
        or "scan_angle_rank" in extras
    ):
        return columns
    columns = dict(columns)
    steps = (columns.pop("scan_angle_rank") / np.float64(_SCAN_ANGLE_STEP)).round()
    finer = columns.get("scan_angle", steps)
    return columns | {"scan_angle": np.where(np.isnan(finer), steps, finer)}


def _overflow(name: str) -> str:
    """The extra dimension for the values that do not fit the standard field of this name."""
    return f"{name[: _MAX_NAME - 6]}_value"


def _storable(column: np.ndarray) -> np.dtype:
    if column.dtype.kind == "f":
        return np.dtype(np.float32 if column.itemsize <= 4 else np.float64)
    return np.result_type(column.dtype, np.uint8) if column.dtype.kind == "b" else column.dtype


def _widened(dimension: Any) -> np.dtype:
    return np.dtype(np.float64) if dimension.is_scaled else dimension.dtype.base


def _no_data(description: Any) -> Any:
    has_one = description is not None and description.data_type and description.no_data is not None
    return description.no_data[0] if has_one else None


def _stored(dimension: Any, column: np.ndarray, blank: Any) -> np.ndarray:
    if dimension.is_scaled:
        column = (column - dimension.offsets) / dimension.scales
    if column.dtype.kind == "f":
        column = column if blank is None else np.where(np.isnan(column), blank, column)
        if dimension.dtype.base.kind != "f":
            column = np.nan_to_num(column).round().clip(dimension.min, dimension.max)
    return column


def _holds(dimension: Any, column: np.ndarray, blank: Any) -> bool:
    """Whether it can store these values. Without a `blank`, only floats can store a gap."""
    is_direction = any(dimension.name.lower() in names for names in NORMAL_NAMES)
    if (
        is_direction
        or column.ndim > 1
        or (column.dtype == dimension.dtype and not dimension.is_scaled)
    ):
        return True  # directions are rounded, as they were before they turned
    with np.errstate(all="ignore"):
        if dimension.is_scaled:
            column = (column - dimension.offsets) / dimension.scales
        if dimension.dtype is not None and dimension.dtype.kind == "f":
            return np.allclose(column.astype(dimension.dtype), column, 1e-12, 0, equal_nan=True)
        fits = (column >= dimension.min) & (column <= dimension.max)
        if column.dtype.kind == "f":
            fits &= np.abs(column - column.round()) <= 1e-3 * dimension.is_scaled
            fits |= np.isnan(column) & (blank is not None)
    return bool(fits.all())

"""Per-vertex columns, named or not, to a `Shape` and back."""

import re
from collections.abc import Container, Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.lib.stride_tricks import as_strided

from homolog.io.parsing import FormatError, fits_float32
from homolog.io.validate import as_colors
from homolog.shape import Shape

AXES = ("x", "y", "z")
NORMALS = ("nx", "ny", "nz")
COLORS = ("red", "green", "blue")
PCL_NORMALS = ("normal_x", "normal_y", "normal_z")
NORMAL_NAMES = (NORMALS, PCL_NORMALS, ("normalx", "normaly", "normalz"))
_COLOR_NAMES = (
    COLORS,
    ("r", "g", "b"),
    ("rf", "gf", "bf"),
    ("diffuse_red", "diffuse_green", "diffuse_blue"),
)

Columns = dict[str, np.ndarray]


@dataclass
class Schema:
    """A file's columns: their names, order and types, and what each stands for."""

    types: dict[str, np.dtype]
    axes: tuple[str, ...]
    normals: tuple[str, ...]  # empty if there are none
    colors: tuple[str, ...]
    deep_colors: list[np.ndarray] | None  # as the file has them, unless those are bytes

    @classmethod
    def of(cls, columns: Columns) -> "Schema":
        types = {name: column.dtype.newbyteorder("=") for name, column in columns.items()}
        colors = find(columns, *_COLOR_NAMES)
        is_deep = any(types[name] != np.uint8 for name in colors)
        deep = [columns[name].astype(types[name]) for name in colors] if is_deep else None
        return cls(types, find(columns, AXES), find(columns, *NORMAL_NAMES), colors, deep)

    def columns(self, shape: Shape, recolored: bool) -> Columns:
        """The shape's columns under the file's names and in its order. New ones come last."""
        columns = dict(zip(self.axes, shape.vertices.T, strict=True))
        if shape.normals is not None:
            columns.update(zip(self.normals or NORMALS, shape.normals.T, strict=True))
        if shape.colors is not None:
            channels = list(shape.colors.T)
            if self.deep_colors and not recolored:
                all_rows = len(self.deep_colors[0]) == len(shape.vertices)
                channels = [c if all_rows else c[shape.rows] for c in self.deep_colors]
            columns.update(zip(self.colors or COLORS, channels, strict=True))
        for name, column in shape.properties.items():
            columns[unused_name(name, columns)] = column
        return {name: columns.pop(name) for name in self.types if name in columns} | columns


def find(columns: Columns, *spellings: tuple[str, ...]) -> tuple[str, ...]:
    """The names of the first group of numeric columns that is all there, in any case."""
    keys = {key.lower(): key for key, column in columns.items() if column.dtype.kind != "U"}
    group = next((names for names in spellings if all(name in keys for name in names)), ())
    return tuple(keys[name] for name in group)


def take(columns: Columns, *spellings: tuple[str, ...]) -> list[np.ndarray] | None:
    """Remove and return the columns that `find` names."""
    return [columns.pop(name) for name in find(columns, *spellings)] or None


def holds_classes(name: str, column: np.ndarray) -> bool:
    """Whether its values must never be averaged. Some programs store class numbers as floats."""
    if column.dtype.kind != "f":
        return True
    # A joint's weights may be all 0 or 1, and must still sum to 1 with the other joints'.
    return not name.startswith("weight_") and not (column[np.isfinite(column)] % 1).any()


def shape_from_columns(columns: Columns) -> Shape:
    """Columns that are not coordinates, normals or colours become properties."""
    columns = dict(columns)
    axes, normals = take(columns, AXES), take(columns, *NORMAL_NAMES)
    if axes is None:
        raise FormatError(f"it has no x, y and z, only: {', '.join(columns)[:200] or 'nothing'}")
    colors = take(columns, *_COLOR_NAMES)
    return Shape(
        _stack(axes, np.dtype(np.float64)),
        normals=None if normals is None else _stack(normals, np.dtype(np.float64)),
        colors=None if colors is None else as_colors(_stack(colors, np.result_type(*colors))),
        properties={key: _own(value) for key, value in columns.items()},
    )


def _own(column: np.ndarray) -> np.ndarray:
    """A view would keep all the file's bytes alive."""
    return (
        column
        if column.base is None and column.dtype.isnative
        else column.astype(column.dtype.newbyteorder("="))
    )


def _stack(columns: list[np.ndarray], dtype: np.dtype) -> np.ndarray:
    first, size = columns[0], columns[0].itemsize
    packed = all(
        (c.dtype, c.strides, c.ctypes.data)
        == (first.dtype, (3 * size,), first.ctypes.data + k * size)
        for k, c in enumerate(columns)
    )
    with np.errstate(invalid="ignore", over="ignore"):
        whole: Any = first.base
        if packed and np.shape(whole) == (len(first), 3) and whole.ctypes.data == first.ctypes.data:
            return np.require(whole, dtype, ["C", "W"])  # they are the columns of one array
        if packed:  # a file of nothing but x, y and z: one contiguous pass
            return as_strided(first, (len(first), 3), (3 * size, size)).astype(dtype)
        stacked = np.empty((len(first), 3), dtype)
        # Blocks that stay in the cache make the three strided passes cost about one.
        for start in range(0, len(stacked), 2**13):
            for axis, column in enumerate(columns):
                stacked[start : start + 2**13, axis] = column[start : start + 2**13]
    return stacked


def guess_names(extras: Columns) -> Columns:
    """Name the unlabelled columns after x, y and z: unit triples are normals, bytes colours."""
    names = {key: key for key in extras}
    for wanted, fits in ((NORMALS, _are_normals), (COLORS, _are_colors)):
        free = [key for key in extras if names[key] == key and extras[key].dtype.kind != "U"]
        # Scanners put intensity before colour; a constant last column is alpha.
        if len(free) == 4 and (extras[free[-1]] == 255).all():
            free.pop()
        for start in reversed(range(len(free) - 2)):
            triple = free[start : start + 3]
            with np.errstate(all="ignore"):
                sample = np.column_stack([extras[key][:10_000] for key in triple]).astype(float)
                sample = sample[np.isfinite(sample).all(axis=1)]
                if len(sample) and fits(sample):
                    names.update(zip(triple, wanted, strict=True))
                    break
    return {names[key]: column for key, column in extras.items()}


def _are_normals(sample: np.ndarray) -> bool:
    return bool(np.mean(np.abs(np.linalg.norm(sample, axis=1) - 1) < 0.01) > 0.9)


def _are_colors(sample: np.ndarray) -> bool:
    top = 255 if (sample == sample.round()).all() else 1
    return bool(sample.min() >= 0 and sample.max() <= top)


def columns_of(shape: Shape, *, narrow: bool = False) -> Columns:
    """Every per-vertex column. `narrow` gives float32 where that loses nothing."""
    columns: Columns = {}
    for names, block in ((AXES, shape.vertices), (NORMALS, shape.normals), (COLORS, shape.colors)):
        if block is not None:
            if narrow and block.dtype.kind == "f" and fits_float32(block):
                block = block.astype(np.float32)
            columns.update(zip(names, block.T, strict=True))
    for key, column in shape.properties.items():
        columns[unused_name(key, columns)] = column
    return columns


def header_columns(columns: Columns, known: Container[str] = ()) -> Columns:
    """The numeric columns, under names that are `known` or fit a blank-separated ASCII header."""
    named: Columns = {}
    for key, column in columns.items():
        if column.dtype.kind != "U":
            if column.dtype.kind == "b":
                column = column.astype(np.uint8)
            elif column.dtype.kind == "f" and column.itemsize not in (4, 8):
                column = column.astype(np.float64)
            name = key if key in known else re.sub(r"[^!-~]", "_", key) or "_"
            named[unused_name(name, named)] = column
    return named


def unused_name(name: str, used: Iterable[str]) -> str:
    taken = {key.lower() for key in used}
    while name.lower() in taken:
        name += "_"
    return name


def holds_exactly(kind: np.dtype, values: np.ndarray) -> bool:
    with np.errstate(invalid="ignore"):  # NaN is no whole number
        return bool((values.astype(kind) == values).all())


def as_records(columns: Columns, order: Literal["<", ">"] = "<") -> np.ndarray:
    """The columns as one packed array of rows, little-endian unless told otherwise."""
    layout = [(key, c.dtype.newbyteorder(order), c.shape[1:]) for key, c in columns.items()]
    records = np.empty(len(next(iter(columns.values()))), layout)
    for key, column in columns.items():
        records[key] = column
    return records

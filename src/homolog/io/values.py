"""Labels and numbers, one row for each vertex of a shape."""

from pathlib import Path

import numpy as np

from homolog.io import by_file_row
from homolog.io.atomic import atomic_write
from homolog.io.columns import unused_name
from homolog.io.npy import read_array
from homolog.io.parsing import FormatError, blaming, check_file
from homolog.io.table import (
    BLANKS,
    format_cells,
    format_columns,
    read_table,
    separator_for,
)
from homolog.io.value_table import MAX_COLUMNS, Values, default_names, from_table, wrong_count
from homolog.shape import Shape

VALUE_SUFFIXES = (".txt", ".csv", ".tsv", ".npy")


def read_values(path: Path, shape: Shape, *, labels: bool, encoding: str | None = None) -> Values:
    """A row for each of the shape's file rows, or for each of its vertices."""
    counts = {len(shape.vertices), shape.row_count}
    with blaming(path):
        check_file(path)
        if path.suffix.lower() in (".ply", ".pcd", ".las", ".laz", ".glb", ".gltf"):
            raise FormatError("this is a shape; give it as the source, with --properties")
        if path.suffix.lower() == ".npy":
            values = _from_array(read_array(path), labels)
        else:
            values = from_table(read_table(path, encoding), counts, labels)
        found = len(next(iter(values.columns.values())))
        if found not in counts:
            raise wrong_count(found, counts)
    if found != len(shape.vertices):
        values.columns = {name: column[shape.rows] for name, column in values.columns.items()}
    return values


def _from_array(array: np.ndarray, labels: bool) -> Values:
    if array.dtype.kind == "S":
        array = np.char.decode(array, errors="replace")
    if array.ndim not in (1, 2) or array.dtype.kind not in ("fiubU" if labels else "fiub"):
        raise FormatError(f"expected (n,) or (n, k) numbers, not {array.shape} of {array.dtype}")
    if not array.size or array[0].size > MAX_COLUMNS:
        raise FormatError(f"its shape is {array.shape}; it needs a row for each vertex")
    block = array.reshape(len(array), -1)
    block = block if labels or block.dtype.kind == "f" else block.astype(np.float64)
    return Values(dict(zip(default_names(block.shape[1], labels), block.T, strict=True)))


def write_values(path: Path, values: Values, shape: Shape) -> None:
    """A row for each of the shape's file rows. Dropped rows get -1, NaN or no text."""
    columns = {name: _by_row(shape, column) for name, column in values.columns.items()}
    if path.suffix.lower() == ".npy":
        block = np.column_stack(list(columns.values()))
        with atomic_write(path) as stream:
            np.save(stream, block[:, 0] if len(columns) == 1 else block)
        return
    separator = separator_for(path)
    named = values.named and (separator != BLANKS or len(columns) > 1)  # else one value a line
    if separator == BLANKS and any(column.dtype.kind == "U" for column in columns.values()):
        separator = "\t"  # labels may hold blanks
    if values.index and named:
        name, first = values.index
        columns = {unused_name(name, columns): first + np.arange(shape.row_count)} | columns
    header = [[*(["#"] if separator == BLANKS else []), *columns]] if named else []
    with atomic_write(path) as stream:
        stream.writelines(format_cells(header, separator))
        stream.writelines(format_columns(columns.values(), separator))


def write_indices(path: Path, indices: np.ndarray, source: Shape, target: Shape) -> None:
    """A map as text: for each of the source's file rows, the target's row, or -1."""
    rows = indices if target.rows is None else np.where(indices < 0, -1, target.rows[indices])
    write_values(path, Values({"index": rows}), source)


def _by_row(shape: Shape, column: np.ndarray) -> np.ndarray:
    if column.dtype.kind == "b" or (column.dtype.kind == "u" and shape.dropped):
        column = column.astype(np.int64)
    return by_file_row(shape, column, {"f": np.nan, "i": -1, "u": 0, "U": ""}[column.dtype.kind])

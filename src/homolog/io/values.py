"""Labels and numbers, one row for each vertex or face of a shape."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from homolog.io import by_file_row
from homolog.io.atomic import atomic_write
from homolog.io.columns import unused_name
from homolog.io.face_data import by_file_face, file_faces
from homolog.io.npy import read_array
from homolog.io.parsing import FormatError, blaming, check_file
from homolog.io.table import (
    BLANKS,
    format_cells,
    format_columns,
    read_table,
    separator_for,
)
from homolog.io.value_table import MAX_COLUMNS, RowCountError, Values, default_names, from_table
from homolog.shape import Shape

VALUE_SUFFIXES = (".txt", ".csv", ".tsv", ".npy")


def read_values(path: Path, shape: Shape, *, labels: bool, encoding: str | None = None) -> Values:
    """From a row for each of the shape's vertices or faces, as it has them or as its file does."""
    (owners, polygons), vertex_counts = file_faces(shape), {len(shape.vertices), shape.row_count}
    counts = vertex_counts | {len(owners), polygons} - {0}
    with blaming(path), _counting(shape.row_count, polygons):
        check_file(path)
        if path.suffix.lower() in (".ply", ".pcd", ".las", ".laz", ".glb", ".gltf", ".vtk", ".vtp"):
            raise FormatError("this is a shape; give it as the source, with --properties")
        if path.suffix.lower() == ".npy":
            values = _from_array(read_array(path), labels)
        else:
            values = from_table(read_table(path, encoding), counts, labels)
        found = len(next(iter(values.columns.values())))
        if found not in counts:
            raise RowCountError(found)
    values.per_face = found not in vertex_counts
    rows = owners if values.per_face else shape.rows
    if rows is not None and found != len(rows):
        values.columns = {name: column[rows] for name, column in values.columns.items()}
    return values


@contextmanager
def _counting(vertices: int, faces: int) -> Iterator[None]:
    try:
        yield
    except RowCountError as error:
        has = f"{vertices:,} vertices" + f" and {faces:,} faces" * bool(faces)
        raise FormatError(
            f"it has {error.args[0]:,} rows of data, and the source has {has}; it needs one row "
            f"for each{' vertex or for each face' * bool(faces)}, in the same order"
        ) from None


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
    """A row for each of the shape's file rows or faces. Dropped ones get -1, NaN or no text."""
    per_face = values.per_face and shape.faces is not None
    columns = {name: _by_row(shape, column, per_face) for name, column in values.columns.items()}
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
        columns = {
            unused_name(name, columns): first + np.arange(len(next(iter(columns.values()))))
        } | columns
    header = [[*(["#"] if separator == BLANKS else []), *columns]] if named else []
    with atomic_write(path) as stream:
        stream.writelines(format_cells(header, separator))
        stream.writelines(format_columns(columns.values(), separator))


def write_indices(path: Path, indices: np.ndarray, source: Shape, target: Shape) -> None:
    """A map as text: for each of the source's file rows, the target's row, or -1."""
    rows = indices if target.rows is None else np.where(indices < 0, -1, target.rows[indices])
    write_values(path, Values({"index": rows}), source)


def _by_row(shape: Shape, column: np.ndarray, per_face: bool) -> np.ndarray:
    if column.dtype.kind == "b" or (column.dtype.kind == "u" and shape.dropped):
        column = column.astype(np.int64)
    fill = {"f": np.nan, "i": -1, "u": 0, "U": ""}[column.dtype.kind]
    return (by_file_face if per_face else by_file_row)(shape, column, fill)

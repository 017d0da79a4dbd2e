"""Point clouds as delimited text: XYZ, PTS, CSV and their kin."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from homolog.io.atomic import atomic_write
from homolog.io.columns import (
    AXES,
    COLORS,
    NORMALS,
    Columns,
    Schema,
    columns_of,
    guess_names,
    shape_from_columns,
    unused_name,
)
from homolog.io.document import Document, Revision
from homolog.io.parsing import FormatError, format_rows
from homolog.io.point_table import Layout, check_count, data_rows, find_layout
from homolog.io.radiometry import PTS_LIMITS, declared_limits, scaled_intensities
from homolog.io.table import (
    BLANKS,
    Row,
    Table,
    as_text,
    column_cells,
    format_cells,
    holds_numbers,
    read_table,
    separator_for,
    to_numbers,
)
from homolog.io.textures import Companions
from homolog.shape import Shape, Space

_PLAIN_COLUMNS = (*AXES, *NORMALS, *COLORS)
_PTS_COLUMNS = (*AXES, "intensity", *COLORS)
_CHUNK_ROWS = 2**16
_MAX_COLUMNS = 1024
_MAX_TEXT = 256  # characters kept of a text property, which is stored at a fixed width


@dataclass(eq=False, kw_only=True, repr=False)
class TextDocument(Document):
    suffix: str
    schema: Schema
    separator: str
    decimal_commas: bool
    preamble: str  # titles, column names and the count
    counted: bool  # whether the preamble holds the number of rows
    space: Space | None

    def needs_all_rows(self) -> bool:
        return self.counted

    def writes(self, path: Path, shape: Shape) -> bool:
        """Only with the same columns, since the preamble or their order says what they are."""
        same = list(self.schema.columns(shape, True)) == list(self.schema.types)
        return same and path.suffix.lower() == self.suffix and self.space in (None, shape.space)

    def write(self, path: Path, shape: Shape, revision: Revision) -> None:
        columns = self.schema.columns(shape, "colors" in revision.changed)
        if self.decimal_commas:
            columns |= {
                name: np.char.replace(column.astype(str), ".", ",")
                for name, column in columns.items()
                if column.dtype.kind == "f"
            }
        _write_rows(path, columns, self.separator, self.preamble)

    def left_out(self, path: Path, shape: Shape, revision: Revision, lost: list[str]) -> list[str]:
        return [name for name in lost if name != "normals"]


def read(path: Path, companions: Companions) -> Shape:
    table = read_table(path)
    layout = find_layout(table)
    if layout.width > _MAX_COLUMNS:
        raise FormatError(f"it has more than {_MAX_COLUMNS:,} columns; give each point a row")
    values = _plain_columns(table, layout) or _any_columns(table, layout)
    check_count(layout, len(values[layout.axes[0]]) if values else 0)
    companions.notes += layout.notes
    columns: Columns = {
        name: values.pop(axis) for name, axis in zip(AXES, layout.axes, strict=True)
    }
    extras: Columns = {}
    for number, column in values.items():
        name = as_text(layout.names[number]) if layout.names else ""
        extras[unused_name(name or f"column_{number + 1}", [*columns, *extras])] = _narrow(column)
    columns |= extras if layout.names else guess_names(extras)
    if path.suffix.lower() == ".pts" and layout.axes == [0, 1, 2] and not layout.names:
        columns = {{"column_4": "intensity"}.get(name, name): c for name, c in columns.items()}
    places = np.argsort([*layout.axes, *values])
    columns = {name: columns[name] for name in np.array(list(columns), object)[places]}
    shape = shape_from_columns(columns)
    shape.space = layout.space
    if len(columns) == layout.width and len(layout.counts) < 2:
        *titles, body = table.text.split("\n", layout.first_line - 1)
        start = body[: 2**12]
        shape.document = TextDocument(
            suffix=path.suffix.lower(),
            schema=Schema.of(columns),
            separator=table.separator,
            decimal_commas=table.separator != "," and "." not in start and "," in start,
            preamble="".join(f"{line}\n" for line in titles),
            counted=bool(layout.counts),
            space=layout.space,
        )
    return shape


def _plain_columns(table: Table, layout: Layout) -> dict[int, np.ndarray]:
    """A regular block of numbers, by NumPy's parser at ten times the speed. Else nothing."""
    body = "".join(table.text.split("\n", layout.first_line - 1)[layout.first_line - 1 :])
    if table.separator != "," and "." not in body:
        body = body.replace(",", ".")
    if not body.strip():
        return {}
    delimiter = None if table.separator == BLANKS else table.separator
    try:
        block = np.loadtxt(io.BytesIO(body.encode()), delimiter=delimiter, comments=None, ndmin=2)
    except ValueError:
        return {}
    return dict(enumerate(block.T)) if block.shape[1] == layout.width else {}


def _any_columns(table: Table, layout: Layout) -> dict[int, np.ndarray]:
    rows, chunks = data_rows(table, layout), list[dict[int, np.ndarray]]()
    while chunk := list(islice(rows, _CHUNK_ROWS)):
        extras = [c for c in range(layout.width) if c not in layout.axes]
        chunks.append(dict(zip(layout.axes, to_numbers(chunk, layout.axes).T, strict=True)))
        chunks[-1] |= {column: _extra_column(chunk, column) for column in extras}
    if not chunks:
        return {}
    columns = {c: np.concatenate([chunk[c] for chunk in chunks]) for c in range(layout.width)}
    return {c: v for c, v in columns.items() if v.dtype.kind != "U" or (v != "").any()}


def _extra_column(rows: list[Row], column: int) -> np.ndarray:
    if holds_numbers(rows, column):
        try:
            return to_numbers(rows, [column])[:, 0]
        except FormatError:
            pass  # point names such as 1, 2, 2b
    return np.array([as_text(cell[:_MAX_TEXT]) for cell in column_cells(rows, column)])


def _narrow(column: np.ndarray) -> np.ndarray:
    """Whole numbers as integers, since they are labels or colours."""
    if column.dtype.kind == "f" and (np.abs(column) < 2**53).all() and not (column % 1).any():
        return column.astype(np.int64)
    return column


def write(path: Path, shape: Shape) -> None:
    columns = arranged(path, shape)
    _write_rows(path, columns, separator_for(path), header(path, columns, len(shape.vertices)))


def arranged(path: Path, shape: Shape) -> Columns:
    """Its columns. PTS has its own range of intensities, before the colours, and no normals."""
    columns = columns_of(shape)
    if path.suffix.lower() != ".pts":
        return columns
    if declared_limits(shape):
        columns["intensity"] = _narrow(scaled_intensities(shape, PTS_LIMITS).round())
    first = {name: columns[name] for name in _PTS_COLUMNS if name in columns}
    return first | {name: column for name, column in columns.items() if name not in NORMALS}


def header(path: Path, columns: Columns, count: int) -> str:
    # Most readers of blank-separated files take no names, so they get them only if they need them.
    separator, is_pts, text = separator_for(path), path.suffix.lower() == ".pts", ""
    if separator != BLANKS or set(columns) - {*(_PTS_COLUMNS if is_pts else _PLAIN_COLUMNS)}:
        comment = "# " * (separator == BLANKS and all(name.isidentifier() for name in columns))
        text = comment + b"".join(format_cells([list(columns)], separator)).decode()
    return text + f"{count}\n" * is_pts


def body(columns: Columns, separator: str) -> Iterator[bytes]:
    blocks = [c.astype(np.uint8) if c.dtype == bool else c for c in columns.values()]
    if any(block.dtype.kind == "U" for block in blocks):
        return format_cells(zip(*(block.tolist() for block in blocks), strict=True), separator)
    return format_rows(separator.replace("%", "%%").join(["%r"] * len(blocks)), *blocks)


def _write_rows(path: Path, columns: Columns, separator: str, preamble: str) -> None:
    with atomic_write(path) as stream:
        stream.write(preamble.encode(errors="backslashreplace"))
        stream.writelines(body(columns, separator))

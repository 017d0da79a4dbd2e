"""Point clouds as delimited text: XYZ, PTS, CSV and their kin."""

from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from homolog.io.atomic import atomic_write
from homolog.io.cells import Cells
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
from homolog.io.parsing import FormatError
from homolog.io.point_table import Layout, check_count, data_rows, find_layout, is_total
from homolog.io.radiometry import PTS_LIMITS, declared_limits, scaled_intensities
from homolog.io.table import (
    BLANKS,
    MAX_TEXT,
    SAMPLE_ROWS,
    Row,
    Table,
    as_text,
    column_cells,
    format_cells,
    format_columns,
    holds_numbers,
    read_table,
    separator_for,
    to_numbers,
)
from homolog.io.textures import Companions
from homolog.shape import Shape, Space

_PLAIN_COLUMNS = (*AXES, *NORMALS, *COLORS)
_PTS_COLUMNS = (*AXES, "intensity", *COLORS)
_MAX_COLUMNS = 1024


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
        _write_rows(path, columns, self.separator, self.preamble, self.decimal_commas)

    def left_out(self, path: Path, shape: Shape, revision: Revision, lost: list[str]) -> list[str]:
        return [name for name in lost if name != "normals"]


def read(path: Path, companions: Companions) -> Shape:
    table = read_table(path, companions.encoding)
    layout = find_layout(table)
    if layout.width > _MAX_COLUMNS:
        raise FormatError(f"it has more than {_MAX_COLUMNS:,} columns; give each point a row")
    rest = table.split_at(layout.first_line)[1]
    values = _read_columns(rest, layout)
    check_count(layout, len(values[layout.axes[0]]) if values else 0)
    companions.notes += table.notes + layout.notes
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
        shape.document = TextDocument(
            suffix=path.suffix.lower(),
            schema=Schema.of(columns),
            separator=table.separator,
            decimal_commas=rest.has_decimal_commas,
            preamble=table.data[: rest.start].decode(),
            counted=bool(layout.counts),
            space=layout.space,
        )
    return shape


class _HoldsText(Exception):
    """A column that began with numbers goes on with names, as in 1, 2, 2b."""


def _read_columns(table: Table, layout: Layout) -> dict[int, np.ndarray]:
    """By their places. Those that hold nothing are left out."""
    sample = list(
        islice(data_rows(table, replace(layout, counts=layout.counts[:], notes=[])), SAMPLE_ROWS)
    )
    others = set(range(layout.width)).difference(layout.axes)
    texts = {c for c in others if not holds_numbers(sample, c) and not _is_blank(sample, c)}
    counts = len(layout.counts)
    while True:
        try:
            parts = [
                _at_once(part, layout, texts) or _by_rows(part, layout, texts)
                for part in table.parts()
            ]
            break
        except _HoldsText as found:
            texts |= set(found.args)
            del layout.counts[counts:]
    if not (parts := list(filter(None, parts))):
        return {}
    points = np.empty((sum(len(part[0]) for part in parts), 3))
    columns = dict(zip(layout.axes, points.T, strict=True))
    for axis, column in columns.items():
        np.concatenate([part.pop(axis) for part in parts], out=column)
    columns |= {c: np.concatenate([part.pop(c) for part in parts]) for c in sorted(others)}
    unused = {c for c in others if _is_blank(sample, c) and _holds_nothing(columns[c])}
    return {c: column for c, column in columns.items() if c not in unused}


def _is_blank(rows: list[Row], column: int) -> bool:
    return not any(column_cells(rows, column))


def _holds_nothing(column: np.ndarray) -> bool:
    return bool((column == "" if column.dtype.kind == "U" else np.isnan(column)).all())


def _at_once(part: Table, layout: Layout, texts: set[int]) -> dict[int, np.ndarray]:
    """Nothing if any of its rows needs a closer look."""
    cells, numeric = Cells.of(part), [c for c in range(layout.width) if c not in texts]
    if cells is None or not cells.width <= layout.width <= cells.starts.shape[1]:
        return {}
    numbers = cells.numbers(numeric, part.separator)
    if numbers is None:
        return {}
    columns = dict(zip(numeric, numbers.T, strict=True))
    for column in texts:
        if (found := cells.texts(column)) is None:
            return {}
        columns[column] = found
    if 0 in texts and _has_totals(columns[0]):
        return {}
    return columns


def _has_totals(names: np.ndarray) -> bool:
    likely = np.isin(names.astype("U3"), ("tot", "Tot", "TOT", "sum", "Sum", "SUM"))
    return any(map(is_total, set(names[likely].tolist())))


def _by_rows(part: Table, layout: Layout, texts: set[int]) -> dict[int, np.ndarray]:
    if not (rows := list(data_rows(part, layout))):
        return {}
    columns = dict(zip(layout.axes, to_numbers(rows, layout.axes).T, strict=True))
    worded = []
    for column in set(range(layout.width)).difference(layout.axes):
        if column in texts:
            columns[column] = np.array([as_text(c[:MAX_TEXT]) for c in column_cells(rows, column)])
            continue
        try:
            columns[column] = to_numbers(rows, [column])[:, 0]
        except FormatError:
            worded.append(column)
    if worded:
        raise _HoldsText(*worded)
    return columns


def _narrow(column: np.ndarray) -> np.ndarray:
    """Whole numbers as integers, since they are labels or colours."""
    if column.dtype.kind == "f" and (np.abs(column) < 2**53).all():
        whole = column.astype(np.int64)
        return whole if (whole == column).all() else column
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


def _write_rows(
    path: Path, columns: Columns, separator: str, preamble: str, decimal_commas: bool = False
) -> None:
    with atomic_write(path) as stream:
        stream.write(preamble.encode(errors="backslashreplace"))
        stream.writelines(format_columns(columns.values(), separator, decimal_commas))

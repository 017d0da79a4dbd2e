"""Landmarks as rows of a name and three coordinates."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from homolog.io.parsing import FormatError
from homolog.io.point_table import TOTALS, Layout, check_count, data_rows, find_layout
from homolog.io.table import (
    Row,
    Table,
    as_text,
    column_cells,
    holds_numbers,
    plain_name,
    read_table,
    to_numbers,
    write_table,
)
from homolog.shape import Landmarks

MAX_LANDMARKS = 1_000_000
_NAME_COLUMNS = ("name", "label", "landmark name", "landmark", "marker", "point", "id")
_DESCRIPTION_COLUMNS = ("description", "desc")


def read(path: Path) -> Landmarks:
    table = read_table(path)
    layout = find_layout(table)
    rows = landmark_rows(table, layout)
    numbered = all(row.cells[0].isdigit() for row in rows)
    if layout.names is None and layout.axes == [0, 1, 2] and layout.width == 4 and numbered:
        layout.axes = [1, 2, 3]  # name, x, y, z, where the names are numbers in any order
    return from_rows(rows, layout)


def landmark_rows(table: Table, layout: Layout) -> list[Row]:
    rows = list(islice(data_rows(table, layout, keep_totals=True), MAX_LANDMARKS + 1))
    if len(rows) > MAX_LANDMARKS:
        raise FormatError(f"it holds more than the limit of {MAX_LANDMARKS:,} landmarks")
    check_count(layout, len(rows))
    if len(rows) > 2 and plain_name(rows[-1].cells[0]) in TOTALS:  # or a landmark of that name
        points = to_numbers(rows, layout.axes)
        if np.isclose(np.nansum(points[:-1], axis=0), points[-1], rtol=1e-3).any():
            rows.pop()
    return rows


def from_rows(rows: list[Row], layout: Layout) -> Landmarks:
    name = _column(layout, _NAME_COLUMNS)
    if name is None:
        others = [column for column in range(layout.width) if column not in layout.axes]
        worded = (column for column in others if not holds_numbers(rows, column))
        name = next(worded, 0 if 0 in others else None)
    names = [str(n + 1) for n in range(len(rows))] if name is None else _texts(rows, name)
    description = _column(layout, _DESCRIPTION_COLUMNS)
    descriptions = None if description is None else _texts(rows, description)
    return Landmarks(names, to_numbers(rows, layout.axes), layout.space, descriptions)


def _column(layout: Layout, spellings: Sequence[str]) -> int | None:
    names = [plain_name(name) for name in layout.names or ()]
    return next((names.index(word) for word in spellings if word in names), None)


def _texts(rows: list[Row], column: int) -> list[str]:
    return [as_text(cell) for cell in column_cells(rows, column)]


def write(path: Path, marks: Landmarks) -> None:
    rows = ([name, *point] for name, point in zip(marks.names, marks.points.tolist(), strict=True))
    separator = "," if path.suffix.lower() == ".csv" else "\t"
    write_table(path, [["name", "x", "y", "z"], *rows], separator)

"""Landmarks as rows of a name and three coordinates."""

import re
from collections.abc import Sequence
from itertools import groupby, islice, permutations
from pathlib import Path

import numpy as np

from homolog.io.landmarks.specimens import Specimen
from homolog.io.parsing import FormatError
from homolog.io.point_table import Layout, check_count, data_rows, find_layout, is_total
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
_SPECIMEN_COLUMNS = ("specimen", "specimen id", "individual", "subject", "subject id", "patient")
_PARTS = ("side", "curve", "patch", "type", "group", "region", "bone", "part")  # of one specimen
_COORDINATE = re.compile(r"([xyz])[._ ]?(\d+)|(.+?)(?:[._ ]|(?<=\d))([xyz])", re.IGNORECASE)
_WIDE = 9  # numbers in a row: more than a point, its number and its normal
_MAX_TITLE_ROWS = 12
_MAX_NAME_COLUMNS = 4  # that are tried as the names of specimens and of their landmarks


def read(path: Path, encoding: str | None, notes: list[str]) -> list[Specimen]:
    """By specimen, if a column names those or each has a row of its own."""
    table = read_table(path, encoding)
    notes += table.notes
    if specimens := _in_rows(table):
        return specimens
    layout = find_layout(table)
    rows = landmark_rows(table, layout)
    if layout.names is None and sum(holds_numbers(rows, c) for c in range(layout.width)) >= _WIDE:
        raise FormatError(
            "it has too many numbers in a row for one landmark; if each row is a specimen, add a "
            "header such as id, x1, y1, z1, x2"
        )
    numbered = all(row.cells[0].isdigit() for row in rows)
    if layout.names is None and layout.axes == [0, 1, 2] and layout.width == 4 and numbered:
        layout.axes = [1, 2, 3]  # name, x, y, z, where the names are numbers in any order
    owner, groups = _specimen_column(rows, layout), dict[str, list[Row]]()
    for row in rows:
        groups.setdefault("" if owner is None else as_text(row.cell(owner)), []).append(row)
    return [
        Specimen(name, _single(from_rows(group, layout, owner))) for name, group in groups.items()
    ]


def _in_rows(table: Table) -> list[Specimen]:
    """A specimen a row, under names such as x1, y1, z1 or nasion_x, as MorphoJ and R write them."""
    for header in islice(table.rows(), _MAX_TITLE_ROWS):
        triples: dict[str, dict[str, int]] = {}
        for column, cell in enumerate(header.cells):
            if found := _COORDINATE.fullmatch(as_text(cell)):
                axis, name = (found[1], found[2]) if found[1] else (found[4], found[3])
                triples.setdefault(name, {})[axis.lower()] = column
        places = {
            name: [axes[a] for a in "xyz"] for name, axes in triples.items() if len(axes) == 3
        }
        if len(places) > 2 and not {"x", "y", "z"} <= set(map(plain_name, header.cells)):
            break
    else:
        return []
    columns = [column for axes in places.values() for column in axes]
    rows = list(
        islice(table.body(lambda row: row.line > header.line), MAX_LANDMARKS // len(places))
    )
    names = _texts(rows, 0) if min(columns) else [str(n + 1) for n in range(len(rows))]
    points = to_numbers(rows, columns).reshape(len(rows), len(places), 3)
    if len(set(names)) < len(names):
        raise FormatError("its first column must give each specimen a name of its own")
    return [
        Specimen(name, Landmarks(list(places), block))
        for name, block in zip(names, points, strict=True)
    ]


def _specimen_column(rows: list[Row], layout: Layout) -> int | None:
    """One that is named so, or one that tells apart the rows with the same landmark name."""
    if (column := _column(layout, _SPECIMEN_COLUMNS)) is not None:
        return column
    others = [c for c in range(layout.width) if c not in layout.axes][:_MAX_NAME_COLUMNS]
    cells = {column: column_cells(rows, column) for column in others}
    for owner, name in permutations(others, 2):
        counts = len(set(cells[owner])), len(set(cells[name]))
        runs = sum(1 for _ in groupby(cells[owner]))
        pairs = len(set(zip(cells[owner], cells[name], strict=True)))
        is_grid = (
            runs == counts[0] > 1 and counts[1] > 2 and pairs == len(rows) == counts[0] * counts[1]
        )
        if is_grid and (layout.names is None or plain_name(layout.names[owner]) not in _PARTS):
            return owner
    return None


def _single(marks: Landmarks) -> Landmarks:
    """Names that start over are another specimen's."""
    count = len(set(marks.names))
    if 2 < count < len(marks) and marks.names == marks.names[:count] * (len(marks) // count):
        raise FormatError(
            f"its {count} names repeat, as in a file of several specimens; add a column named "
            "specimen, or give each its own file"
        )
    return marks


def landmark_rows(table: Table, layout: Layout) -> list[Row]:
    rows = list(islice(data_rows(table, layout, keep_totals=True), MAX_LANDMARKS + 1))
    if len(rows) > MAX_LANDMARKS:
        raise FormatError(f"it holds more than the limit of {MAX_LANDMARKS:,} landmarks")
    check_count(layout, len(rows))
    if len(rows) > 2 and is_total(rows[-1].cells[0]):  # or a landmark of that name
        points = to_numbers(rows, layout.axes)
        if np.isclose(np.nansum(points[:-1], axis=0), points[-1], rtol=1e-3).any():
            rows.pop()
    return rows


def from_rows(rows: list[Row], layout: Layout, specimen_column: int | None = None) -> Landmarks:
    name = _column(layout, _NAME_COLUMNS, specimen_column)
    if name is None:
        others = [c for c in range(layout.width) if c not in (*layout.axes, specimen_column)]
        worded = (column for column in others if not holds_numbers(rows, column))
        name = next(worded, next((c for c in others if c < min(layout.axes)), None))
    names = [str(n + 1) for n in range(len(rows))] if name is None else _texts(rows, name)
    description = _column(layout, _DESCRIPTION_COLUMNS)
    descriptions = None if description is None else _texts(rows, description)
    points = to_numbers(rows, layout.axes)
    if (defined := _column(layout, ("defined",))) is not None:  # in 3D Slicer's table
        points[[row.cell(defined).lower() in ("0", "false") for row in rows]] = np.nan
    return Landmarks(names, points, layout.space, descriptions)


def _column(layout: Layout, spellings: Sequence[str], but: int | None = None) -> int | None:
    names = [plain_name(name) * (place != but) for place, name in enumerate(layout.names or ())]
    return next((names.index(word) for word in spellings if word in names), None)


def _texts(rows: list[Row], column: int) -> list[str]:
    return [as_text(cell) for cell in column_cells(rows, column)]


def write(path: Path, marks: Landmarks) -> None:
    rows = ([name, *point] for name, point in zip(marks.names, marks.points.tolist(), strict=True))
    separator = "," if path.suffix.lower() == ".csv" else "\t"
    write_table(path, [["name", "x", "y", "z"], *rows], separator)

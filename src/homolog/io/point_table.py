"""Find the coordinates in a table: past titles, by column name or by position."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

import numpy as np

from homolog.io.parsing import FormatError, truncated
from homolog.io.table import (
    BLANKS,
    SAMPLE_ROWS,
    Row,
    Table,
    column_cells,
    holds_numbers,
    is_missing,
    is_number,
    is_units_row,
    plain_name,
    to_numbers,
)
from homolog.shape import Space

_AXIS_NAMES = (
    ("x", "easting", "east", "e"),
    ("y", "northing", "north", "n"),
    ("z", "elevation", "elev", "height", "altitude", "alt", "level", "rl", "h"),
)
_FILLER = re.compile(
    r"\b(coord(inate)?s?|pos(ition)?|points?|loc(ation)?|mm|cm|m|um|µm|ft|in)\b|coord$|^pos(?=.$)"
)
_TOTALS = ("total", "totals", "sum")
_SPACES: dict[Space, str] = {"LPS": "lps", "RAS": "ras"}


@dataclass
class Layout:
    """Where a table's points are."""

    axes: list[int]
    width: int
    first_line: int
    names: list[str] | None = None  # of the columns
    space: Space | None = None
    counts: list[int] = field(default_factory=list)  # from lines that hold only a count
    notes: list[str] = field(default_factory=list)


def find_layout(table: Table) -> Layout:
    sample = list(islice(table.rows(), SAMPLE_ROWS))
    layout = _named_layout(table, sample) or _unnamed_layout(table, sample)
    before = [row for row in sample if row.line < layout.first_line]
    if before and _is_count(before[-1]):
        layout.counts.append(int(before[-1].cells[0]))
    return layout


def data_rows(table: Table, layout: Layout, keep_totals: bool = False) -> Iterator[Row]:
    """The rows that each stand for a point."""
    for row in table.uncommented(partial(_has_position, layout.axes)):
        line, cells, _ = row
        if line < layout.first_line:
            continue
        if len(cells) != layout.width or not is_number(cells[layout.axes[0]]):
            if layout.counts and _is_count(row):  # PTS files hold scans one after another
                layout.counts.append(int(cells[0]))
                continue
            if cells == layout.names:
                continue
            _check_width(row, layout, table)
        if not keep_totals and is_total(cells[0]):
            layout.notes.append(f"line {line:,} was left out as a row of totals")
            continue
        yield row


def is_total(cell: str) -> bool:
    return cell[:1].isalpha() and plain_name(cell) in _TOTALS


def check_count(layout: Layout, found: int) -> None:
    if found < sum(layout.counts):
        raise truncated(sum(layout.counts), "points")
    if not found:
        raise FormatError("it is empty: there are no rows of numbers below its header")


def _check_width(row: Row, layout: Layout, table: Table) -> None:
    if len(row.cells) > layout.width and layout.names and table.separator != BLANKS:
        raise FormatError(
            f"line {row.line:,} has {len(row.cells)} cells under {layout.width} column names; "
            "separate the columns by semicolons if numbers or names hold commas"
        )
    if len(row.cells) > layout.width and is_number(row.cells[layout.width]):
        raise FormatError(
            f"line {row.line:,} has {len(row.cells)} values, and the others have {layout.width}"
        )
    # A spreadsheet keeps the separators of empty cells; a row that was cut short lacks them.
    if len(row.cells) + row.trailing <= max(layout.axes):
        raise FormatError(f"line {row.line:,} is incomplete: {' '.join(row.cells)[:60]!r}")


def _is_count(row: Row) -> bool:
    return len(row.cells) == 1 and re.fullmatch(r"[0-9]{1,18}", row.cells[0]) is not None


def _has_position(axes: list[int], row: Row) -> bool:
    """Which tells a point named "#1", or a spreadsheet's "#N/A", from a comment."""
    return all(is_number(cell) or (cell and is_missing(cell)) for cell in map(row.cell, axes))


def _named_layout(table: Table, sample: list[Row]) -> Layout | None:
    for row in sample:
        names = _column_names(row.cells, table.separator)
        axes, space = _find_axes(names)
        if axes is not None:
            first = next(table.body(partial(_is_data, axes, row.line)), None)
            return Layout(
                axes, len(names), first.line if first else sample[-1].line + 1, names, space
            )
    return None


def _is_data(axes: list[int], header_line: int, row: Row) -> bool:
    """A count, a comment or a row of units may come between the names and the numbers."""
    cells = [row.cell(axis) for axis in axes]
    if row.line <= header_line or _is_count(row) or is_units_row(row):
        return False
    return any(re.search(r"\d", cell) or is_number(cell) for cell in cells) or all(
        map(is_missing, cells)
    )


def _column_names(cells: list[str], separator: str) -> list[str]:
    first = re.sub(r"^(#|//|%)+\s*(columns\s*=\s*)?", "", cells[0])
    names = [first, *cells[1:]]
    if separator != BLANKS:
        return names
    joined: list[str] = []
    for name in filter(None, names):  # "X (m)" is one name
        if joined and name[0] in "([":
            joined[-1] += f" {name}"
        else:
            joined.append(name)
    return joined


def _find_axes(names: list[str]) -> tuple[list[int] | None, Space | None]:
    plain = [_FILLER.sub("", plain_name(name)).strip() for name in names]
    found = [[plain.index(word) for word in words if word in plain] for words in _AXIS_NAMES]
    if all(found):
        return [columns[0] for columns in found], None
    for space, letters in _SPACES.items():
        if all(letter in plain for letter in letters):
            return [plain.index(letter) for letter in letters], space
    if {"lat", "latitude"} & {*plain} and {"lon", "long", "longitude"} & {*plain}:
        raise FormatError("it holds latitude and longitude; project them to a unit of length")
    if found[0] and found[1] and not any(map(is_number, names)) and len(names) < 4:
        raise FormatError(f"it has no z column, only: {', '.join(names)[:100]}")
    return None, None


def _unnamed_layout(table: Table, sample: list[Row]) -> Layout:
    numeric = [row for row in sample if sum(map(is_number, row.cells)) >= 3]
    if not numeric:
        raise FormatError("no row holds three numbers for x, y and z")
    # The last of equally common widths, since titles come first.
    usual = Counter(len(row.cells) for row in reversed(numeric)).most_common(1)[0][0]
    typical = [row for row in numeric if len(row.cells) == usual]
    columns = [column for column in range(usual) if holds_numbers(typical, column)]
    notes = []
    if len(columns) > 3 and _counts_up(typical, columns[0]):
        notes.append(
            "it has no column names, and was read as number, x, y, z; "
            "add a header row if the order is another, such as northing before easting"
        )
        columns = columns[1:]
    if len(columns) < 3:
        raise FormatError("it has no three columns of numbers for x, y and z")
    axes = columns[:3]

    def is_point(row: Row) -> bool:
        cells = [row.cell(axis) for axis in axes]
        if len(row.cells) == usual and sum(is_number(c) or is_missing(c) for c in cells) >= 2:
            return True
        return all(map(is_number, cells)) and (axes[0] == 0 or is_number(row.cells[0]))

    widest = max(
        len(row.cells) for row in numeric if not is_number(row.cells[-1]) or row in typical
    )
    return Layout(axes, widest, next(table.body(is_point), typical[0]).line, notes=notes)


def _counts_up(rows: list[Row], column: int) -> bool:
    if not all(cell.isascii() and cell.isdigit() for cell in column_cells(rows, column)):
        return False
    return bool((np.diff(to_numbers(rows, [column])[:, 0]) > 0).all())

"""Find the labels or numbers in a table that has a row for each vertex."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, islice, takewhile
from typing import Any

import numpy as np

from homolog.io.cells import Cells
from homolog.io.columns import AXES, Columns, unused_name
from homolog.io.numerals import parse_rows
from homolog.io.parsing import FormatError
from homolog.io.table import (
    BLANKS,
    MAX_TEXT,
    SAMPLE_ROWS,
    Row,
    Table,
    as_text,
    cell_number,
    column_cells,
    holds_numbers,
    is_missing,
    is_number,
    is_units_row,
    plain_name,
    to_numbers,
)

_MAX_TITLE_ROWS = 12
MAX_COLUMNS = 4096
_LATE_BYTES = 2**15
_INDEX_NAME = re.compile(
    r"(vertex|vert|point|node|row|face|cell)( ?(index|idx|id|number|no|nr))?|index|idx"
)
_MAYBE_INDEX = ("", "id", "i", "n", "no", "nr", "number")
_VALUE_NAME = re.compile(r"((vertex|face|part) )?(label|class|segment|part|region|name|value)s?")
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+(e[-+]?\d+)?", re.IGNORECASE)
_NO_SEPARATOR = "\x1f"


@dataclass
class Values:
    """Columns with one entry a vertex or a triangle, and the form that their file had."""

    columns: Columns
    named: bool = False  # whether it had a header
    index: tuple[str, int] | None = None  # its column of vertex numbers: name, first number
    notes: list[str] = field(default_factory=list)
    per_face: bool = False


class RowCountError(Exception):
    """Its argument is a number of rows that suits the shape in no way."""


def default_names(width: int, labels: bool) -> list[str]:
    name = "label" if labels else "value"
    return [name] if width == 1 else [f"{name}_{number}" for number in range(width)]


@dataclass
class _Body:
    """Rows of a table, held by column."""

    lines: list[int] = field(default_factory=list)
    columns: list[list[str]] = field(default_factory=list)

    def add(self, lines: Iterable[int], columns: list[list[str]]) -> None:
        if len(columns) > MAX_COLUMNS:
            raise FormatError(f"it has more than {MAX_COLUMNS:,} columns; give each vertex a row")
        self.columns += [[""] * len(self.lines) for _ in columns[len(self.columns) :]]
        self.lines += lines
        for place, cells in enumerate(self.columns):
            cells += (
                columns[place] if place < len(columns) else [""] * (len(self.lines) - len(cells))
            )

    def add_rows(self, rows: list[Row]) -> None:
        width = min(max((len(row.cells) for row in rows), default=0), MAX_COLUMNS + 1)
        columns = [list(map(as_text, column_cells(rows, c))) for c in range(width)]
        self.add([row.line for row in rows], columns)

    def add_table(self, table: Table) -> None:
        for part in table.parts():
            cells = Cells.of(part)
            found = [cells.texts(column) for column in range(cells.width)] if cells else [None]
            columns = [texts.tolist() for texts in found if texts is not None]
            if len(columns) == len(found):
                self.add(range(part.first_line, part.first_line + len(columns[0])), columns)
            else:
                self.add_rows(list(_rows(part)))

    def numbers(self, column: int) -> np.ndarray:
        cells = self.columns[column]
        text = "\n".join([*cells, ""]).encode(errors="replace")
        with suppress(FormatError):
            rows = parse_rows(text, cell_number)
            plain = len(rows.lengths) == len(cells) and rows.lengths.max() <= 1
            if plain and not (b"," in text and b"." in text):
                return rows.padded(1)[:, 0]
        # Row by row, to name the line that is wrong.
        return to_numbers([Row(n, [c]) for n, c in zip(self.lines, cells, strict=True)], [0])[:, 0]


def from_table(table: Table, counts: set[int], labels: bool) -> Values:
    table, late = _as_meant(table, labels)
    head, rest = list(islice(_rows(table), _MAX_TITLE_ROWS + 2)), _Body()
    if len(head) > _MAX_TITLE_ROWS + 1:
        rest.add_table(table.split_at(head.pop().line)[1])
    titles, rows = _split_titles(head, rest, late, counts, labels)
    body = _Body()
    body.add_rows(rows)
    body.add(rest.lines, rest.columns)
    titles = titles or _commented_header(table, head[0].line)
    width = len(body.columns)
    headers = [row.cells for row in titles if len(row.cells) >= width and not is_units_row(row)]
    values = Values({}, named=bool(headers), notes=table.notes)
    used = [c for c in range(width) if any(body.columns[c])]
    names = {c: as_text(headers[-1][c]).lstrip("#/ ") if headers else "" for c in used}
    order: Any = slice(None)
    if found := _vertex_order(body, names):
        c, numbers = found
        values.index, order = (names.pop(c) or "vertex", int(numbers.min())), np.argsort(numbers)
    wanted = _wanted_columns(body, names, labels)
    if not wanted:
        raise FormatError(f"it has no column of {'labels' if labels else 'numbers'}")
    if others := [names[c] or f"column {c + 1}" for c in names if c not in wanted]:
        values.notes.append(f"left out: {', '.join(others)[:200]}")
    for c, default in zip(wanted, default_names(len(wanted), labels), strict=True):
        column = _labels(body, c, values.notes) if labels else body.numbers(c)
        values.columns[unused_name(names[c] or default, values.columns)] = column[order]
    return values


def _wanted_columns(body: _Body, names: dict[int, str], labels: bool) -> list[int]:
    """Not the vertices' own positions, remarks beside numbers, or what is beside the labels."""
    plain = {column: plain_name(name) for column, name in names.items()}
    if set(AXES) < set(plain.values()):
        plain = {column: name for column, name in plain.items() if name not in AXES}
    if labels:
        return [c for c, name in plain.items() if _VALUE_NAME.fullmatch(name)] or list(plain)
    return [c for c in plain if any(map(is_number, body.columns[c]))]


def _rows(table: Table) -> Iterator[Row]:
    return table.uncommented(lambda _: True)  # any word may be a label


def _late_rows(table: Table) -> list[Row]:
    """Some rows from its end, where there are no titles."""
    start = table.data.rfind(b"\n", 0, max(len(table.data) - _LATE_BYTES, 0)) + 1
    rows = list(_rows(replace(table, start=max(start, table.start)))) or list(_rows(table))
    if not rows:
        raise FormatError("it is empty: there are only remarks")
    return rows[max(len(rows) // 2, len(rows) - SAMPLE_ROWS) :]


def _as_meant(table: Table, labels: bool) -> tuple[Table, list[Row]]:
    """The table as one column if its separator only cuts up names or numbers, and its late rows."""
    late, head = _late_rows(table), list(islice(_rows(table), _MAX_TITLE_ROWS))
    phrases = labels and _are_phrases(late, table.separator)
    if phrases or (table.separator == "," and _has_decimal_commas(head, late, labels)):
        table = replace(table, separator=_NO_SEPARATOR)
        return table, _late_rows(table)
    return table, late


def _commented_header(table: Table, first_line: int) -> list[Row]:
    """Blank-separated files have their header behind a comment mark."""
    above = table.split_at(first_line)[0].rows() if table.separator == BLANKS else ()
    return [Row(row.line, row.cells[1:]) for row in above if row.cells[0] == "#" and row.cells[1:]][
        -1:
    ]


def _are_phrases(body: list[Row], separator: str) -> bool:
    """Whether the separator only cut up names such as "left arm" or "arm, left"."""
    ragged = len({len(row.cells) + row.trailing for row in body}) > 1
    return (separator == BLANKS or ragged) and not holds_numbers(body, 0)


def _has_decimal_commas(rows: list[Row], body: list[Row], labels: bool) -> bool:
    """Whether there is one column of numbers such as 0,5, and not two columns."""
    split = [",".join(row.cells) for row in body if len(row.cells) > 1]
    if not split or not all(map(_DECIMAL_COMMA.fullmatch, split)):
        return False
    if any(len(row.cells) == 2 and not is_number(row.cells[1]) for row in rows[:_MAX_TITLE_ROWS]):
        return False  # the header names two columns
    wholes = [row.cells[0] for row in body]
    if all(map(str.isdecimal, wholes)) and len(set(wholes)) == len(wholes) == len(split):
        return False  # vertex numbers
    if labels and len(split) == len(body) and any(cell.split(",")[1].strip("0") for cell in split):
        raise FormatError(
            f"{split[0]!r} could be two labels or one number with a decimal comma; add a header "
            "row that names the columns"
        )
    return True


def _split_titles(
    head: list[Row], rest: _Body, late: list[Row], counts: set[int], labels: bool
) -> tuple[list[Row], list[Row]]:
    """Which of the first rows are titles, and which data. A count that is wrong must stay wrong."""
    total = len(head) + len(rest.lines)
    numeric = [c for c in range(min(len(late[0].cells), 8)) if holds_numbers(late, c)]
    numeric = numeric or ([] if labels else [0])
    width = len(rest.columns)

    def key(row: Row) -> tuple[str, ...]:
        return (*map(as_text, row.cells), *[""] * (width - len(row.cells)))

    kinds = Counter(() if numeric else chain(map(key, head), zip(*rest.columns, strict=True)))

    def is_title(row: Row) -> bool:
        if numeric:
            cells = map(row.cell, numeric)
            return not any(
                is_number(cell) or (len(cell) > 1 and is_missing(cell)) for cell in cells
            )
        # Labels repeat, and titles do not.
        return kinds[key(row)] == 1 and (2 * len(kinds) < total + 8 or _is_header(row))

    # A column of numbers may hold some names too, and then one at its top is no header.
    others = chain(head[1:], (Row(0, list(cells)) for cells in zip(*rest.columns, strict=True)))
    headed = is_title(head[0]) and (
        _is_header(head[0]) or (bool(numeric) and not any(map(is_title, others)))
    )
    for count in sorted(counts, reverse=True):
        start = total - count
        if start == 0 and not headed:
            return [], head
        if 0 < start <= _MAX_TITLE_ROWS and is_title(head[start - 1]):
            return head[:start], head[start:]
        if start == 1 and head[0].cells == [str(count)]:  # a line that counts the others
            return [], head[1:]
    titles = takewhile(lambda row: is_title(row) and (numeric or _is_header(row)), head)
    raise RowCountError(total - len(list(titles)))


def _is_header(row: Row) -> bool:
    return any(_VALUE_NAME.fullmatch(plain_name(cell)) for cell in row.cells)


def _vertex_order(body: _Body, names: dict[int, str]) -> tuple[int, np.ndarray] | None:
    """The column that counts the rows from 0 or 1, in any order, and its numbers."""
    for column, name in names.items():
        certain = _INDEX_NAME.fullmatch(plain_name(name))
        likely = column == 0 and len(names) > 1 and plain_name(name) in _MAYBE_INDEX
        if (certain or likely) and all(map(is_number, body.columns[column])):
            order = body.numbers(column)
            if any((np.sort(order) == np.arange(len(order)) + first).all() for first in (0, 1)):
                return column, order
        if certain and len(names) > 1:
            raise FormatError(f"the column {name!r} must number every vertex once, from 0 or 1")
    return None


def _labels(body: _Body, column: int, notes: list[str]) -> np.ndarray:
    """Whole numbers as integers; anything else stays the text that it is."""
    cells = body.columns[column]
    kinds = Counter(cells)
    if all(re.fullmatch(r"[-+]?[0-9]{1,18}", cell) for cell in kinds):
        return _each(cells, {cell: int(cell) for cell in kinds})
    if all(map(is_number, kinds)):
        numbers = body.numbers(column)
        if (np.abs(numbers) < 2**53).all() and not (numbers % 1).any():
            return numbers.astype(np.int64)
        if len(np.unique(numbers)) == len(kinds):  # "1.1" and "1.10" are two labels
            return numbers
    if len(longest := max(kinds, key=len)) > MAX_TEXT:
        raise FormatError(f"the label {longest[:40]!r} is longer than {MAX_TEXT} characters")
    spellings = _usual_spellings(kinds)
    if merged := [f"{cell!r} as {usual!r}" for cell, usual in spellings.items() if usual != cell]:
        notes.append(f"read {', '.join(merged)[:200]}")
    return _each(cells, spellings)


def _each(cells: list[str], meanings: dict[str, Any]) -> np.ndarray:
    places = {cell: place for place, cell in enumerate(meanings)}
    rows = np.fromiter(map(places.__getitem__, cells), np.int64, len(cells))
    return np.array(list(meanings.values()))[rows]


def _usual_spellings(kinds: Counter[str]) -> dict[str, str]:
    """Words that differ only in letter case are one label. Codes such as "a" and "A" are two."""
    usual: dict[str, str] = {}
    spellings = {}
    for text, _ in kinds.most_common():
        word = unicodedata.normalize("NFKC", text).casefold()
        spellings[text] = usual.setdefault(word if len(text) > 2 else text, text)
    return spellings

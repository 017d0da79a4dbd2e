"""A table of what is known of each specimen, as R, Excel or pandas saves it."""

import re
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np

from homolog.io.formats import stem_of
from homolog.io.outputs import folded
from homolog.io.parsing import FormatError, blaming
from homolog.io.table import Row, as_text, column_cells, is_number, read_table, to_numbers
from homolog.matching.atlas.statistics.design import listed
from homolog.shape import InputError

_MISSING = re.compile(r"|na|nan|n/a|#n/a|<na>", re.IGNORECASE)  # "none" may be a treatment
_ROW_NUMBERS = re.compile(r"|unnamed: \d+|x|\.\.\.1|index", re.IGNORECASE)  # such a column's name


class StudyTable(NamedTuple):
    path: Path
    columns: dict[str, list[str]]  # a cell for each specimen, which is empty if nothing is known
    notes: list[str]

    def column(self, name: str) -> str:
        """Its name as the table has it."""
        for each in (name, *self.columns):
            if each in self.columns and folded(each) == folded(name):
                return each
        raise InputError(f"{self.path}: it has no column {name!r}, only {listed([*self.columns])}")

    def is_numeric(self, name: str) -> bool:
        cells = [cell for cell in self.columns[name] if cell]
        return 2 * sum(map(is_number, cells)) > len(cells)

    def numbers(self, name: str) -> np.ndarray:
        try:
            return to_numbers([Row(0, [cell]) for cell in self.columns[name]], [0])[:, 0]
        except FormatError as error:
            cause = re.sub(r"line 0(: | has )", "", str(error))
            raise InputError(f"{self.path}: in the column {name!r}, {cause}") from error

    def groups(self, besides: Sequence[str] = ()) -> str | None:
        """The column called "group", else the first of words, else of a few repeated numbers."""
        names = [name for name in self.columns if name not in besides]
        fitting = [name for name in names if folded(name) in ("group", "groups")]
        fitting += [name for name in names if not self.is_numeric(name) and self._repeats(name)]
        fitting += [name for name in names if self._repeats(name) and self._levels(name) <= 4]
        fitting += [name for name in names if not self.is_numeric(name)]
        return next(iter(fitting), None)

    def _levels(self, name: str) -> int:
        return len({*self.columns[name]} - {""})

    def _repeats(self, name: str) -> bool:
        return 1 < self._levels(name) < sum(map(bool, self.columns[name]))


def read_study(path: Path, names: Sequence[str], encoding: str | None = None) -> StudyTable:
    """The column that names the most specimens says whose each row is."""
    with blaming(path):
        text = read_table(path, encoding)
        rows = [row for row in text.rows() if not row.cells[0].startswith("# ")]
    rows = [row._replace(cells=[as_text(cell) for cell in row.cells]) for row in rows]
    width = max((len(row.cells) for row in rows), default=0)
    if rows[1:] and len(rows[0].cells) + rows[0].trailing == width - 1:
        rows[0].cells.insert(0, "")  # R's write.table gives its rows' names no heading
    owners, columns = _Owners(names), [column_cells(rows, n) for n in range(width)]
    # Row numbers come first, and may be the names of numbered specimens too.
    merits = [
        (len({*map(owners, cells)} - {None}), not _ROW_NUMBERS.fullmatch(cells[0]))
        for cells in columns
    ]
    counted = [n for n, cells in enumerate(columns) if n == 0 and _counts_rows(cells)]
    choices = [n for n in range(width) if merits[n][0] and n not in counted] or counted
    key = max(choices, key=merits.__getitem__, default=0)
    others = [cells for n, cells in enumerate(columns) if n != key and n not in counted]
    if not others or not merits[key][0]:
        raise InputError(
            f"{path}: it needs rows of a specimen's name and its group, such as {names[0]},female"
        )
    first = int(owners(columns[key][0]) is None and not any(map(_begins_with_data, others)))
    table: dict[str, list[str]] = {}
    for n, cells in enumerate(others):
        title = cells[0] if first and cells[0] else f"column {n + 2}" if n else "group"
        title += f" ({n + 2})" * (title in table)
        table[title] = _by_specimen(
            path, names, [*map(owners, columns[key][first:])], cells[first:]
        )
    notes = [f"{path}: {note}" for note in text.notes]
    if strangers := [cell for cell in columns[key][first:] if cell and owners(cell) is None]:
        notes.append(f"{path}: no specimen is called {listed(strangers)}")
    found = {*map(owners, columns[key][first:])}
    if lacking := [name for index, name in enumerate(names) if index not in found]:
        notes.append(f"{path}: it has no row for {listed(lacking)}")
    return StudyTable(path, table, notes)


class _Owners:
    """A specimen's index by its name, its file's name, or what Excel makes of one such as 007."""

    def __init__(self, names: Sequence[str]) -> None:
        self.exact = {folded(name): index for index, name in enumerate(names)}
        numbers = [name.lstrip("0") if name.isdecimal() else None for name in names]
        self.numbered = {
            number: index
            for index, number in enumerate(numbers)
            if number is not None and numbers.count(number) == 1
        }

    def __call__(self, cell: str) -> int | None:
        for name in (cell, stem_of(Path(PureWindowsPath(cell).name))):
            if folded(name) in self.exact:
                return self.exact[folded(name)]
        number = cell.removesuffix(".0")
        return self.numbered.get(number.lstrip("0")) if number.isdecimal() else None


def _counts_rows(cells: list[str]) -> bool:
    return bool(_ROW_NUMBERS.fullmatch(cells[0])) and all(map(str.isdecimal, cells[1:]))


def _begins_with_data(cells: list[str]) -> bool:
    """A heading is no number, and does not come again in its column."""
    return is_number(cells[0]) or (bool(cells[0]) and cells[0] in cells[1:])


def _by_specimen(
    path: Path, names: Sequence[str], owners: list[int | None], cells: list[str]
) -> list[str]:
    values = [""] * len(names)
    for owner, cell in zip(owners, cells, strict=True):
        if owner is not None and not _MISSING.fullmatch(cell):
            if values[owner] not in ("", cell):
                raise InputError(
                    f"{path}: it gives {names[owner]} both {values[owner][:40]!r} and {cell[:40]!r}"
                )
            values[owner] = cell
    return values

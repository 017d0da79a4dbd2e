"""Delimited text as people, spreadsheets and survey tools save it: rows of cells."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import dropwhile, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from homolog.io import parsing
from homolog.io.atomic import atomic_write
from homolog.io.numerals import CHUNK_BYTES, Block, format_table
from homolog.io.parsing import FormatError

BLANKS = " "  # the separator that stands for any run of white space
SAMPLE_ROWS = 200
MAX_TEXT = 256  # characters in a cell of text, which is stored at the width of the longest
COMMENT_MARKS = ("#", "//", "%", "```")
_PLAIN_COMMENT = re.compile(r"[#%]( |$)|##|//|```")  # as opposed to "#1", "#ff0000" or "#N/A"
_SEPARATORS = (";", "\t", "|", ",", BLANKS)
_NUMBER = re.compile(
    r"[-+\u2212]?(?:(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d+)?|nan|inf|infinity)", re.IGNORECASE
)
_MISSING = re.compile(r"|-|n/?a|null|none|#[a-z/0]+[!?]?", re.IGNORECASE)
_UNIT = re.compile(r"|-|[(\[].*[)\]]|[mcuµk]?m|ft|in|%|units?", re.IGNORECASE)
_LINE = re.compile(rb".*\n|.+")
_FORMULA = re.compile(r"'*[-=+@\t\r]")


class Row(NamedTuple):
    line: int
    cells: list[str]
    trailing: int = 0  # how many empty cells followed

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


IsData = Callable[[Row], bool]


@dataclass
class Table:
    """A file's text, and the separator that splits it best.

    Each reader says what a row of its data looks like. What stands above the first are titles,
    and a row with a comment mark is a comment unless it looks like data.
    """

    data: bytes  # UTF-8, with line feeds
    separator: str
    first_line: int = 1  # the number that its first line has in the file
    notes: list[str] = field(default_factory=list)
    start: int = 0  # of its text in `data`, which a large file's parts share

    @property
    def text(self) -> str:
        return self.data[self.start :].decode()

    def rows(self) -> Iterator[Row]:
        """The rows that hold anything, without the empty cells at their ends."""
        reader = _split(self.data, self.start, self.separator)
        try:
            for line, cells in reader:
                cells = [cell.strip().strip("\x00") for cell in cells]
                width = len(cells)
                while cells and not cells[-1]:
                    cells.pop()
                if cells:
                    yield Row(self.first_line - 1 + line, cells, width - len(cells))
        except csv.Error as error:
            raise FormatError(f"it is not a readable table: {error}") from error

    def uncommented(self, is_data: IsData) -> Iterator[Row]:
        for row in self.rows():
            first = row.cells[0]
            if not first.startswith(COMMENT_MARKS) or (
                not _PLAIN_COMMENT.match(first) and is_data(row)
            ):
                yield row

    def body(self, is_data: IsData) -> Iterator[Row]:
        """The rows below the titles, without comments."""
        return dropwhile(lambda row: not is_data(row), self.uncommented(is_data))

    def split_at(self, line: int) -> tuple["Table", "Table"]:
        """What stands above that line, and the rest."""
        data, end = self.data, self.start
        for _ in range(line - self.first_line):
            end = data.find(b"\n", end) + 1 or len(data)
        above = Table(data[self.start : end], self.separator, self.first_line)
        return above, replace(self, start=end, first_line=line)

    def parts(self) -> Iterator["Table"]:
        """Pieces of whole rows, so that an odd row slows down only its own piece."""
        data, start, line = self.data, self.start, self.first_line
        while start < len(data):
            end = data.find(b"\n", start + CHUNK_BYTES) + 1 or len(data)
            if data.find(b'"', start, end) >= 0 and data.count(b'"', start, end) % 2:
                closing = data.find(b'"', end)  # of a cell that goes on in the next line
                end = end if closing < 0 else data.find(b"\n", closing) + 1 or len(data)
            yield (part := Table(data[start:end], self.separator, line))
            start = end
            line += int(np.count_nonzero(np.frombuffer(part.data, np.uint8) == ord("\n")))

    @property
    def has_decimal_commas(self) -> bool:
        cells = (cell for row in islice(self.rows(), SAMPLE_ROWS) for cell in row.cells)
        return next(("," in c for c in cells if is_number(c) and re.search("[.,]", c)), False)


def read_table(path: Path, encoding: str | None = None) -> Table:
    parsing.check_file(path)
    notes: list[str] = []
    data = parsing.as_utf8(parsing.read_text_bytes(path), encoding, notes)
    if not data or data.isspace():
        raise FormatError("the file is empty")
    if data.count(b"\x00", 0, 1000) > 5:
        raise FormatError("it holds binary data, not text")
    sample = data[: 2**17].decode(errors="ignore")
    if declared := re.match(r'"?sep=(.)"?\n', sample):
        return Table(data, declared[1], 2, notes, len(declared[0].encode()))
    return Table(data, _best_separator(sample.encode()), notes=notes)


def _best_separator(data: bytes) -> str:
    """The one that frees the most numbers. Blanks within names, as in "tooth 12", do not count."""
    merits, ruled_out = {}, set[str]()
    for separator in _SEPARATORS:
        if separator in ruled_out:
            continue
        try:
            rows = list(islice(Table(data, separator).rows(), SAMPLE_ROWS))
        except FormatError:
            continue
        cells = [cell for row in rows if not row.cells[0].startswith("#") for cell in row.cells]
        numbers = sum(map(is_number, cells))
        splits = 2 * sum(len(row.cells) + row.trailing > 1 for row in rows) > len(rows)
        merits[separator] = numbers, splits and separator != BLANKS
        if splits and 2 * sum(map(_is_several_numbers, cells)) < len(rows):
            ruled_out.add(BLANKS)
        if splits and separator == ";" and 2 * numbers > len(rows):
            ruled_out.add(",")
    return max(merits, key=merits.__getitem__, default=BLANKS)


def _is_several_numbers(cell: str) -> bool:
    words = cell.split()
    return len(words) > 1 and sum(map(is_number, words)) > max(1, len(words) // 2)


def _split(data: bytes, start: int, separator: str) -> Iterator[tuple[int, list[str]]]:
    lines = (match[0].decode() for match in _LINE.finditer(data, start))
    if separator != BLANKS:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        first_lines = iter(lambda: reader.line_num + 1, None)  # a quoted cell may span several
        return zip(first_lines, reader, strict=False)
    return ((number, _words(line)) for number, line in enumerate(lines, 1))


def _words(line: str) -> list[str]:
    if '"' not in line:
        return line.split()
    words = re.findall(r'"([^"]*(?:""[^"]*)*)"|(\S+)', line)
    return [quoted.replace('""', '"') or bare for quoted, bare in words]


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_missing(cell: str) -> bool:
    return _MISSING.fullmatch(cell) is not None


def is_units_row(row: Row) -> bool:
    """Such as "mm, mm, mm" or "-, -, [m]", below the column names."""
    return all(map(_UNIT.fullmatch, row.cells))


def to_numbers(rows: Sequence[Row], columns: Sequence[int]) -> np.ndarray:
    """Those columns as floats, with NaN for a missing value. One decimal mark serves them all."""
    values, marks = np.empty((len(rows), len(columns))), dict[str, str]()
    for place, column in enumerate(columns):
        cells = column_cells(rows, column)
        joined = "".join(cells)
        for mark in ".,":
            if mark in joined and mark not in marks:
                row = rows[next(i for i, cell in enumerate(cells) if mark in cell)]
                marks[mark] = f"line {row.line:,} has {row.cells[column][:40]!r}"
        try:
            if "_" in joined:  # which float() would skip
                raise ValueError
            values[:, place] = [float(cell.replace(",", ".")) for cell in cells]
        except ValueError:
            values[:, place] = [
                cell_number(c, row.line) for c, row in zip(cells, rows, strict=True)
            ]
    if len(marks) > 1:
        raise FormatError(
            f"it mixes decimal marks: {marks['.']} and {marks[',']}; save it with one kind, "
            "and without thousands separators"
        )
    return values


def cell_number(cell: str, line: int = 0) -> float:
    if is_number(cell):
        return float(cell.replace(",", ".").replace("\u2212", "-"))
    if is_missing(cell):
        return np.nan
    hint = (
        "; save it without thousands separators"
        if re.search(r"\d[., \xa0\u202f']\d{3}[.,]", cell)
        else ""
    )
    raise FormatError(f"line {line:,}: {cell[:40]!r} is not a number{hint}")


def column_cells(rows: Iterable[Row], column: int) -> list[str]:
    return [row.cell(column) for row in rows]


def holds_numbers(rows: Sequence[Row], column: int) -> bool:
    """Whether most of the column's values are numbers."""
    present = [cell for cell in column_cells(rows[:SAMPLE_ROWS], column) if not is_missing(cell)]
    return 2 * sum(map(is_number, present)) > len(present)


def plain_name(cell: str) -> str:
    """A column's name in lower case, without comment marks, unit or punctuation."""
    return re.sub(r"[\W_]+", " ", re.sub(r"[(\[].*", "", cell)).strip().lower()


def as_text(cell: str) -> str:
    """A cell's text, with what `inert` added taken off again."""
    if cell.startswith("'") and _FORMULA.match(cell):
        cell = cell[1:]
    return unicodedata.normalize("NFC", cell)


def inert(text: str) -> str:
    """Text that a spreadsheet will not run as a formula."""
    return "'" + text if _FORMULA.match(text) and not is_number(text) else text


def separator_for(path: Path) -> str:
    return {".csv": ",", ".tsv": "\t"}.get(path.suffix.lower(), BLANKS)


def format_cells(rows: Iterable[Sequence[object]], separator: str) -> Iterator[bytes]:
    """The rows as UTF-8, in chunks, with their text quoted and inert."""
    remaining = iter(rows)
    while chunk := list(islice(remaining, 2**14)):
        text = io.StringIO(newline="")
        writer = csv.writer(text, delimiter=separator, lineterminator="\n")
        writer.writerows([inert(c) if isinstance(c, str) else c for c in row] for row in chunk)
        yield text.getvalue().encode(errors="backslashreplace")


def format_columns(
    columns: Iterable[np.ndarray], separator: str, decimal_commas: bool = False
) -> Iterator[bytes]:
    """The same for columns of numbers or text."""
    arrays = list(columns)
    # An empty cell needs quotes where nothing else would show that it is there.
    empty = '""' if separator == BLANKS or len(arrays) == 1 else ""
    blocks = [_block(array, separator, empty, decimal_commas) for array in arrays]
    mark = separator.encode()
    if len(mark) > 1:  # as a "sep=" line may ask
        return (chunk.replace(b"\x1f", mark) for chunk in format_table(*blocks, separator=b"\x1f"))
    return format_table(*blocks, separator=mark)


def _block(column: np.ndarray, separator: str, empty: str, decimal_commas: bool) -> Block:
    if column.dtype.kind == "f" and decimal_commas:
        return b"".join(format_table(column)).replace(b".", b",").splitlines()
    if column.dtype.kind != "U":
        return column
    cells, special = column.tolist(), re.compile(f'["\r\n{re.escape(separator)}]')
    texts = {}
    for cell in set(cells):
        text = inert(cell)
        text = '"' + text.replace('"', '""') + '"' if special.search(text) else text or empty
        texts[cell] = text.encode(errors="backslashreplace")
    return [texts[cell] for cell in cells]


def write_table(path: Path, rows: Iterable[Sequence[object]], separator: str = ",") -> None:
    with atomic_write(path) as stream:
        stream.writelines(format_cells(rows, separator))

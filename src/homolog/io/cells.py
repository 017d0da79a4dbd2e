"""Read the columns of a large table at once, where its lines are all alike."""

from typing import NamedTuple

import numpy as np

from homolog.io.numerals import listed_numbers, parse_rows
from homolog.io.parsing import FormatError
from homolog.io.table import BLANKS, COMMENT_MARKS, MAX_TEXT, Table, as_text, cell_number

_NEWLINE, _BLANK, _QUOTE, _COMMA = b'\n ",'
_ERASED = ord("\r")  # white space that no table's own text has


class Cells(NamedTuple):
    """A part of a table, and where each of its cells starts and ends."""

    data: bytes
    starts: np.ndarray  # (rows, columns)
    ends: np.ndarray

    @classmethod
    def of(cls, part: Table) -> "Cells | None":
        """None if it has to be read row by row: for comments, empty rows or uneven widths."""
        data = part.data.rstrip(b"\n") + b"\n"
        if b"\0" in data or not part.separator.isascii():
            return None
        cells = cls._split(data, part.separator)
        if cells is not None and b'"' in data:
            cells = cells._unquoted()
        return cells if cells is not None and cells._are_all_data() else None

    @classmethod
    def _split(cls, data: bytes, separator: str) -> "Cells | None":
        codes = np.frombuffer(data, np.uint8)
        breaks = codes == _NEWLINE
        if separator == BLANKS:
            edges = np.flatnonzero(np.diff(codes <= _BLANK, prepend=True))
            starts, ends, lines = edges[::2], edges[1::2], np.flatnonzero(breaks)
        else:
            ends = np.flatnonzero(breaks | (codes == ord(separator)))
            starts = np.concatenate([[0], ends[:-1] + 1])
            count = int(np.count_nonzero(breaks))
            width = max(len(ends) // count, 1)
            lines = ends[width - 1 :: width]
            if len(lines) != count or not breaks[lines].all():
                return None
        if not len(ends) or len(ends) % len(lines):
            return None
        cells = cls(data, starts.reshape(len(lines), -1), ends.reshape(len(lines), -1))
        uneven = (cells.ends[:, -1] > lines).any() or (cells.starts[1:, 0] <= lines[:-1]).any()
        return None if uneven else cells

    def _unquoted(self) -> "Cells | None":
        """None unless all quotes enclose whole cells."""
        data, starts, ends = self
        quoted = (
            (self.codes[starts] == _QUOTE) & (self.codes[ends - 1] == _QUOTE) & (ends - starts > 1)
        )
        if 2 * quoted.sum() != data.count(b'"'):
            return None
        return Cells(data.replace(b'"', bytes([_ERASED])), starts + quoted, ends - quoted)

    def _are_all_data(self) -> bool:
        """Whether each row starts with a cell that holds something, and no comment mark."""
        starts, ends = self.starts[:, 0], self.ends[:, 0]
        if (starts == ends).any() or (self.codes[ends - 1] <= _BLANK).any():
            return False
        marks = [code for mark in COMMENT_MARKS if (code := ord(mark[0])) in self.data]
        return not marks or not np.isin(self.codes[starts], [*marks, *b" \t"]).any()

    @property
    def codes(self) -> np.ndarray:
        return np.frombuffer(self.data, np.uint8)

    @property
    def width(self) -> int:
        """Without the empty columns at its end."""
        columns = reversed(range(self.starts.shape[1]))
        return 1 + next(c for c in columns if (self.starts[:, c] < self.ends[:, c]).any())

    def numbers(self, columns: list[int], separator: str) -> np.ndarray | None:
        """Those columns in ascending order, with NaN for gaps. None if any cell is doubtful."""
        listed = np.empty(len(self.data) + 1, np.uint8)
        listed[0], codes = ord("["), listed[1:]
        others = [c for c in range(self.starts.shape[1]) if c not in columns]
        np.minimum(self.codes, self._ceilings(others), out=codes)
        if separator != "," and b"," in self.data and (commas := codes == _COMMA).any():
            if ord(".") in codes:
                return None
            codes[commas] = ord(".")
        ends = self.ends[:, columns] if others else self.ends
        codes[ends], codes[ends[-1, -1]] = _COMMA, ord("]")
        numbers = listed_numbers(listed)
        if numbers is None or len(numbers) != ends.size:
            codes[codes == _NEWLINE] = _ERASED
            codes[ends] = _NEWLINE
            numbers = _one_a_line(codes[: ends[-1, -1] + 1].tobytes())
        return None if numbers is None else numbers.reshape(ends.shape)

    def _ceilings(self, erased: list[int]) -> np.ndarray | np.uint8:
        """For each byte the largest value that it keeps. Those columns become white space."""
        if not erased:
            return np.uint8(255)
        bounds = np.empty(2 * len(self.starts) * len(erased) + 2, np.int64)
        bounds[0], bounds[-1] = 0, len(self.data)
        bounds[1:-1:2], bounds[2:-1:2] = (
            self.starts[:, erased].ravel(),
            self.ends[:, erased].ravel() + 1,
        )
        ceilings = np.full(len(bounds) - 1, 255, np.uint8)
        ceilings[1::2] = _ERASED
        return np.repeat(ceilings, np.diff(bounds))

    def texts(self, column: int) -> np.ndarray | None:
        starts = self.starts[:, column]
        lengths = self.ends[:, column] - starts
        if (width := max(lengths.max(), 1)) > MAX_TEXT:
            return None
        padded, lump = self.data + bytes(width), np.dtype(f"V{width}")
        letters = np.ndarray(len(self.data), lump, padded, 0, (1,))[starts].view(np.uint8)
        if lengths.min() < width:
            letters *= (
                np.tri(width + 1, width, -1, np.uint8).view(lump).ravel()[lengths].view(np.uint8)
            )
        edges = np.concatenate([letters[::width], self.codes[starts + lengths - 1] * (lengths > 0)])
        if letters.max() < 128 and not any(mark in edges.tobytes() for mark in b" \t'"):
            return letters.astype(np.uint32).view(f"U{width}")
        cells = letters.view(f"S{width}").tolist()
        cleaned = {cell: as_text(cell.decode().strip()) for cell in set(cells)}
        return np.array([cleaned[cell] for cell in cells])


def _one_a_line(text: bytes) -> np.ndarray | None:
    try:
        rows = parse_rows(text, cell_number)
    except FormatError:
        return None
    return rows.padded(1) if rows.lengths.max() <= 1 else None

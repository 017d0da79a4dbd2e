"""Read the columns of a large table at once, where its lines are all alike."""

from collections.abc import Collection

import numpy as np

from homolog.io.numerals import parse_rows, word_starts
from homolog.io.parsing import FormatError
from homolog.io.table import BLANKS, COMMENT_MARKS, MAX_TEXT, Table, as_text, cell_number

_NEWLINE, _BLANK, _QUOTE = b'\n "'
_MARKS = [ord(mark[0]) for mark in COMMENT_MARKS]


class Cells:
    """Where each cell of a part of a table starts and ends: (rows, columns) places in its bytes."""

    def __init__(self, codes: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> None:
        self.codes, self.starts, self.ends = codes, starts, ends

    @classmethod
    def of(cls, part: Table) -> "Cells | None":
        """None if it has to be read row by row: for comments, empty rows or uneven widths."""
        data = part.text.rstrip("\n").encode(errors="replace") + b"\n"
        codes = np.frombuffer(data, np.uint8)
        breaks = codes == _NEWLINE
        if part.separator == BLANKS:
            blank = codes <= _BLANK
            starts, ends = word_starts(data), np.flatnonzero(blank[1:] > blank[:-1]) + 1
        elif part.separator.isascii():
            ends = np.flatnonzero(breaks | (codes == ord(part.separator)))
            starts = np.r_[0, ends[:-1] + 1]
        else:
            return None
        lines = np.flatnonzero(breaks)
        if not len(ends) or len(ends) % len(lines) or b"\0" in data:
            return None
        starts, ends = starts.reshape(len(lines), -1), ends.reshape(len(lines), -1)
        if (ends[:, -1] > lines).any() or (starts[1:, 0] <= lines[:-1]).any():
            return None
        if b'"' in data:
            quoted = (codes[starts] == _QUOTE) & (codes[ends - 1] == _QUOTE) & (ends - starts > 1)
            if 2 * quoted.sum() != data.count(b'"'):
                return None
            starts, ends = starts + quoted, ends - quoted
        first = np.where(starts[:, 0] < ends[:, 0], codes[starts[:, 0]], _BLANK)
        # A row that starts with a gap may be empty, or hide a comment mark.
        if (first <= _BLANK).any() and not _is_indented(codes, starts[:, 0], ends[:, 0], data):
            return None
        return None if np.isin(first, _MARKS).any() else cls(codes, starts, ends)

    @property
    def width(self) -> int:
        """Without the empty columns at its end."""
        used = (self.starts[:, c] < self.ends[:, c] for c in reversed(range(self.starts.shape[1])))
        return self.starts.shape[1] - next(n for n, filled in enumerate(used) if filled.any())

    def numbers(self, columns: Collection[int]) -> np.ndarray | None:
        """Those columns in ascending order, with NaN for gaps. None if any cell is doubtful."""
        chosen = sorted(columns)
        starts, ends = self.starts[:, chosen].ravel(), self.ends[:, chosen].ravel()
        codes = self.codes.copy()
        codes[ends] = _NEWLINE
        runs = np.diff(np.r_[0, np.column_stack([starts, ends + 1]).ravel(), len(codes)])
        text = codes[np.repeat(np.arange(len(runs)) % 2 == 1, runs)].tobytes()
        if b"," in text and b"." in text:
            return None
        try:
            rows = parse_rows(text, cell_number)
        except FormatError:
            return None
        return None if rows.lengths.max() > 1 else rows.padded(1).reshape(-1, len(chosen))

    def texts(self, column: int) -> np.ndarray | None:
        starts = self.starts[:, column]
        lengths = self.ends[:, column] - starts
        if (width := max(lengths.max(), 1)) > MAX_TEXT:
            return None
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(self.codes, (0, width)), width)
        letters = windows[starts] * (np.arange(width) < lengths[:, None])
        edges = np.r_[letters[:, 0], self.codes[starts + lengths - 1] * (lengths > 0)]
        if letters.max() < 128 and not np.isin(edges, list(b" \t'")).any():
            return letters.astype(np.uint32).view(f"U{width}").ravel()
        cells = letters.view(f"S{width}").ravel().tolist()
        cleaned = {cell: as_text(cell.decode().strip()) for cell in set(cells)}
        return np.array([cleaned[cell] for cell in cells])


def _is_indented(codes: np.ndarray, starts: np.ndarray, ends: np.ndarray, data: bytes) -> bool:
    """Whether the first cells only have blanks before their content, as aligned columns do."""
    filled = (starts < ends) & (codes[ends - 1] > _BLANK)
    return bool(filled.all()) and not any(mark.encode() in data for mark in COMMENT_MARKS)

"""Numbers in text, for every reader and writer.

A line of numbers differs from a JSON array only in its separators, and orjson reads and writes
those exactly, several times as fast as NumPy does. Work goes in chunks that stay in the cache.
"""

import re
import struct
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, groupby
from typing import Any, NamedTuple

import numpy as np

from homolog.io.parsing import FormatError

CHUNK_BYTES = 2**18
CHUNK_ROWS = 2**13
_BLANK, _NEWLINE, _COMMA = b" \n,"
_CONTROLS_AS_BLANKS = bytes.maketrans(bytes(range(32)), b" " * 32)
_WORD_END = re.compile(rb"\s")
_WINDOWS_NAN = re.compile(r"[-+]?(1\.#(ind|inf|qnan|snan)\d*|nan\(\w*\))", re.IGNORECASE)


class Ragged(NamedTuple):
    """Rows of numbers that differ in length."""

    values: np.ndarray  # end to end
    lengths: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["Ragged"]) -> "Ragged":
        values = np.concatenate([np.empty(0), *(part.values for part in parts)])
        return cls(values, np.concatenate([np.empty(0, int), *(part.lengths for part in parts)]))

    @property
    def starts(self) -> np.ndarray:
        return self.lengths.cumsum() - self.lengths

    def padded(self, width: int, fill: float = np.nan) -> np.ndarray:
        """The first `width` numbers of each row, with `fill` for those that it lacks."""
        if len(self.lengths) and self.lengths.min() == self.lengths.max() >= width:
            return self.values.reshape(len(self.lengths), -1)[:, :width]
        table, starts = np.full((len(self.lengths), width), fill, np.float64), self.starts
        for place in range(width):
            rows = self.lengths > place
            table[rows, place] = self.values[starts[rows] + place]
        return table


def line_chunks(data: bytes, start: int = 0, size: int = CHUNK_BYTES) -> Iterator[bytes]:
    """Pieces that end where a line does."""
    while start < len(data):
        end = data.find(b"\n", start + min(size, CHUNK_BYTES)) + 1 or len(data)
        yield data[start:end]
        start = end


def word_starts(text: bytes) -> np.ndarray:
    filled = np.frombuffer(b" " + text, np.uint8) > _BLANK
    return np.flatnonzero(filled[1:] > filled[:-1])


def words_per_line(text: bytes) -> np.ndarray:
    """Of lines that each end in a line feed."""
    ends = np.flatnonzero(np.frombuffer(text, np.uint8) == _NEWLINE)
    starts = word_starts(text)
    width = len(starts) // max(len(ends), 1)
    # Mostly all lines are alike, which spares the search.
    if width and len(starts) == width * len(ends):
        rows = starts.reshape(-1, width)
        if (rows[:, -1] < ends).all() and (rows[1:, 0] > ends[:-1]).all():
            return np.full(len(ends), width)
    return np.diff(np.searchsorted(starts, ends), prepend=0)


def _odd_number(word: str) -> float:
    if _WINDOWS_NAN.fullmatch(word):
        return np.nan
    raise FormatError(f"{word[:40]!r} is not a number")


def parse_numbers(
    text: bytes | str, start: int = 0, odd: Callable[[str], float] = _odd_number
) -> np.ndarray:
    """Every blank-separated word as a float. `odd` gets those that Python takes for none."""
    data = text.encode(errors="replace") if isinstance(text, str) else text
    parts = []
    while start < len(data):
        found = _WORD_END.search(data, min(start + 2 * CHUNK_BYTES, len(data)))
        end = found.start() if found else len(data)
        parts.append(_chunk_numbers(data[start:end], odd))
        start = end
    return np.concatenate([np.empty(0), *parts], dtype=np.float64)


def parse_rows(text: bytes, odd: Callable[[str], float] = _odd_number) -> Ragged:
    """A row for each line, also for an empty one."""
    text = text if text.endswith(b"\n") or not text else text + b"\n"
    lengths = [words_per_line(chunk) for chunk in line_chunks(text)]
    return Ragged(parse_numbers(text, odd=odd), np.concatenate([np.empty(0, int), *lengths]))


def listed_numbers(codes: np.ndarray) -> np.ndarray | None:
    """The numbers in the bytes of a JSON array. None for ".5", "+1", "nan" and all else."""
    import orjson

    if codes.max() > ord("e"):  # which also rules out JSON's true and false
        return None
    try:
        numbers = orjson.loads(codes.data)
        return np.frombuffer(struct.Struct(f"{len(numbers)}d").pack(*numbers))
    except (ValueError, struct.error):
        return None


def _chunk_numbers(chunk: bytes, odd: Callable[[str], float]) -> np.ndarray:
    # Exporters that follow the system's language write decimal commas.
    chunk = chunk.strip().replace(b",", b".")
    if not chunk:
        return np.empty(0)
    if b"." not in chunk and not chunk.translate(None, b"0123456789 \t\r\n"):
        indices = np.fromstring(chunk, np.int64, sep=" ")  # they need no Python objects
        if indices.max() < 2**53:
            return indices
    codes = np.frombuffer(chunk, np.uint8)
    blank, listed = codes <= _BLANK, np.empty(len(codes) + 2, np.uint8)
    listed[[0, 1, -1]] = ord("["), codes[0], ord("]")
    np.maximum(codes[1:], (blank[1:] > blank[:-1]) * np.uint8(_COMMA), out=listed[2:-1])
    if (numbers := listed_numbers(listed)) is not None:
        return numbers
    return np.array([_number(word, odd) for word in chunk.translate(_CONTROLS_AS_BLANKS).split()])


def _number(word: bytes, odd: Callable[[str], float]) -> float:
    try:
        if b"_" not in word:  # which Python would skip
            return float(word)
    except ValueError:
        pass
    return odd(word.decode(errors="replace"))


def row_texts(values: np.ndarray, lengths: np.ndarray, separators: bytes = b" ") -> list[bytes]:
    """The text of each row, whose numbers read back exactly. The `separators` take turns."""
    import orjson

    if not len(values):
        return [b""] * len(lengths)
    kind = (
        np.float64 if values.dtype.kind == "f" else np.uint64 if values.dtype == "u8" else np.int64
    )
    values = np.ascontiguousarray(values, kind)
    text = orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1]
    if b"n" in text:  # JSON's null, for all that is not finite
        words = [repr(value).encode() for value in values[~np.isfinite(values)].tolist()]
        text = text.replace(b"null", b"%s") % tuple(words)
    codes = np.frombuffer(text, np.uint8).copy()
    commas = np.flatnonzero(codes == _COMMA)
    for turn, separator in enumerate(separators):
        codes[commas[turn :: len(separators)]] = separator
    filled = lengths > 0
    codes[commas[lengths[filled].cumsum()[:-1] - 1]] = _NEWLINE
    texts = codes.tobytes().split(b"\n")
    if filled.all():
        return texts
    remaining = iter(texts)
    return [next(remaining) if has_numbers else b"" for has_numbers in filled.tolist()]


Block = np.ndarray | Ragged | list[bytes]  # (n,) or (n, k) numbers, ragged rows, or finished texts


def block_texts(block: Block, separators: bytes = b" ") -> Iterator[list[bytes]]:
    """Each row's text, in chunks."""
    count = len(block.lengths if isinstance(block, Ragged) else block)
    used = 0
    for start in range(0, count, CHUNK_ROWS):
        rows = slice(start, start + CHUNK_ROWS)
        if isinstance(block, list):
            yield block[rows]
        elif isinstance(block, Ragged):
            first, used = used, used + int(block.lengths[rows].sum())
            yield row_texts(block.values[first:used], block.lengths[rows], separators)
        else:
            part = block[rows]
            yield row_texts(part.ravel(), np.full(len(part), part[:1].size), separators)


def format_rows(template: bytes, *blocks: Block, separators: bytes = b" ") -> Iterator[bytes]:
    """Lines of `template`, in chunks. Each %s stands for the numbers in a row of one block."""
    for texts in zip(*(block_texts(block, separators) for block in blocks), strict=True):
        cells = texts[0] if len(texts) == 1 else chain.from_iterable(zip(*texts, strict=True))
        yield (template + b"\n") * len(texts[0]) % tuple(cells)


def format_table(*blocks: Block, separator: bytes = b" ") -> Iterator[bytes]:
    """The blocks side by side."""
    merged = _side_by_side(blocks)
    template = separator.replace(b"%", b"%%").join([b"%s"] * len(merged))
    return format_rows(template, *merged, separators=separator)


def _side_by_side(blocks: Sequence[Block]) -> list[Block]:
    """Neighbouring arrays of one kind of number as one, which is quicker to write."""
    merged: list[Block] = []
    for kind, run in groupby(blocks, lambda b: b.dtype.kind if isinstance(b, np.ndarray) else ""):
        arrays: list[Any] = list(run)
        merged += [np.column_stack(arrays)] if kind and len(arrays) > 1 else arrays
    return merged

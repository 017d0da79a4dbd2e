"""An OBJ file's lines, sorted by their keyword a chunk at a time."""

import re
from collections.abc import Iterator
from itertools import compress
from typing import NamedTuple

import numpy as np

from homolog.io.numerals import line_chunks

LISTS = ("v", "vt", "vn")
POSITION, UV, NORMAL, FACE, OTHER = range(5)
PAINT = b"#MRGB"  # ZBrush's vertex colours: a mask and a colour in eight hexadecimal digits each
_KEYWORDS = (b"v", b"vt", b"vn", b"f")
_COMMENT = re.compile(rb"#(?!IND|INF|QNAN).*")


class Chunk(NamedTuple):
    first_line: int
    lines: list[bytes]
    kinds: np.ndarray  # POSITION to OTHER, for each line

    def of_kind(self, kind: int) -> list[bytes]:
        chosen = self.kinds == kind
        return list(compress(self.lines, chosen.tolist())) if chosen.any() else []

    def arguments(self, kind: int) -> bytes:
        """The lines of that kind, without their keyword and their comments."""
        lines = self.of_kind(kind)
        text = b"\n".join([*lines, b""])
        if b"#" in text:  # but not the 1.#INF of Windows
            text = _COMMENT.sub(b"", text)
        return text.replace(_KEYWORDS[kind], b" " * len(_KEYWORDS[kind]))

    def others(self) -> Iterator[tuple[int, bytes, bytes]]:
        """The place, the keyword and the rest of each line that is no list entry and no face."""
        for place in np.flatnonzero(self.kinds == OTHER).tolist():
            keyword, rest, *_ = *self.lines[place].split(None, 1), b"", b""
            yield place, keyword, rest.strip()


def chunks(data: bytes) -> Iterator[Chunk]:
    first_line = 1
    for text in line_chunks(data):
        lines = text.removesuffix(b"\n").split(b"\n")
        starts = np.array(lines, "S3").view(np.uint8).reshape(-1, 3)
        if np.isin(starts[:, 0], list(b" \t")).any():
            starts = np.array([line.lstrip() for line in lines], "S3").view(np.uint8).reshape(-1, 3)
        kinds = np.full(len(lines), OTHER, np.uint8)
        for kind, keyword in enumerate(_KEYWORDS):
            found = starts[:, len(keyword)] <= ord(" ")
            for place, letter in enumerate(keyword):
                found &= starts[:, place] == letter
            kinds[found] = kind
        yield Chunk(first_line, lines, kinds)
        first_line += len(lines)

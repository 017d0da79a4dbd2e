"""NTSYS and Morphologika: a header that counts specimens and landmarks, then all coordinates."""

import re
from pathlib import Path

import numpy as np

from homolog.io import parsing
from homolog.io.landmarks.specimens import Specimen
from homolog.io.numerals import parse_numbers
from homolog.io.parsing import FormatError, parse_count
from homolog.io.table import cell_number
from homolog.shape import Landmarks

NTSYS_SUFFIXES = (".nts", ".dta")
MORPHOLOGIKA = b"[individuals]"
# The kind of matrix, its rows and columns with L if they have labels, and a code for gaps.
_NTSYS = re.compile(r"\s*1 +(\d+)(L?) +(\d+)(L?) +(?:0|1 +(\S+))(.*)", re.IGNORECASE)


def read_ntsys(path: Path, encoding: str | None, notes: list[str]) -> list[Specimen]:
    text = parsing.decode(parsing.read_text_bytes(path), encoding, notes)
    text = re.sub(r"""(?m)^\s*["'].*""", "", text).replace("\t", " ")
    header = _NTSYS.match(text)
    if header is None:
        raise FormatError(
            "not an NTSYS file of landmarks: it needs a line such as '1 2L 30 0 dim=3'"
        )
    rows, width = (parse_count(header[n], "size of a matrix") for n in (1, 3))
    words = text[header.end() :].split()
    labels = words[:rows] if header[2] else []
    numbers = _numbers(" ".join(words[len(labels) + width * bool(header[4]) :]), rows * width)
    if header[5]:
        numbers[numbers == cell_number(header[5])] = np.nan
    if width in (2, 3):  # one specimen, with a row for each landmark
        return _specimens([""], numbers, width, labels)
    declared = re.search(r"dim *= *([23])", header[6], re.IGNORECASE)
    if not declared and width % 6 == 0:
        raise FormatError("it does not say whether its points have 2 or 3 coordinates; add dim=3")
    dimensions = int(declared[1]) if declared else 2 if width % 3 else 3
    return _specimens(labels or [str(n + 1) for n in range(rows)], numbers, dimensions)


def read_morphologika(path: Path, encoding: str | None, notes: list[str]) -> list[Specimen]:
    text = parsing.decode(parsing.read_text_bytes(path), encoding, notes)
    _, *parts = re.split(r"(?m)^[ \t]*\[(\w+)\]", re.sub(r"(?m)^[ \t]*'.*", "", text))
    sections = {
        key.lower(): body.strip() for key, body in zip(parts[::2], parts[1::2], strict=True)
    }
    count, landmarks, dimensions = (
        parse_count(sections.get(key, ""), f"count of {key}")
        for key in ("individuals", "landmarks", "dimensions")
    )
    numbers = _numbers(sections.get("rawpoints", ""), count * landmarks * dimensions)
    names = [line.strip() for line in sections.get("names", "").split("\n") if line.strip()]
    names = names if len(names) == count else [str(n + 1) for n in range(count)]
    return _specimens(names, numbers, dimensions)


def _numbers(text: str, count: int) -> np.ndarray:
    numbers = parse_numbers(text, odd=cell_number)
    if not count or len(numbers) != count:
        raise FormatError(f"it has {len(numbers):,} coordinates, and its header promises {count:,}")
    return numbers


def _specimens(
    names: list[str], numbers: np.ndarray, dimensions: int, labels: list[str] | None = None
) -> list[Specimen]:
    if dimensions not in (2, 3) or len(numbers) % (len(names) * dimensions):
        raise FormatError("its rows do not hold whole points of 2 or 3 coordinates")
    points = np.pad(
        numbers.reshape(len(names), -1, dimensions), ((0, 0), (0, 0), (0, 3 - dimensions))
    )
    labels = labels or [str(n + 1) for n in range(points.shape[1])]
    return [Specimen(n, Landmarks(labels, block)) for n, block in zip(names, points, strict=True)]

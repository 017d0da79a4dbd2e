"""The TPS format of tpsDig, geomorph and MorphoJ: the landmarks of many specimens, unnamed."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import numpy as np

from homolog.io import parsing
from homolog.io.atomic import write_text
from homolog.io.columns import unused_name
from homolog.io.landmarks.specimens import Specimen
from homolog.io.numerals import parse_numbers
from homolog.io.parsing import FormatError, blaming, check_file, parse_count
from homolog.io.table import Row, to_numbers
from homolog.shape import Landmarks, PathLike

_MISSING_CODES = (-999, -9999, 9999)  # when all coordinates of a landmark have one of them
_MISSING_IN_2D = -1  # tpsDig's


def read_specimens(path: PathLike, *, encoding: str | None = None) -> dict[str, Landmarks]:
    """By ID, or else by image or number. SCALE is applied, and 2D points get z = 0.

    The points of curves follow the landmarks.
    """
    path, notes = Path(path), list[str]()
    with blaming(path):
        check_file(path)
        specimens = read(path, encoding, notes)
    return {name: replace(marks, notes=tuple(notes)) for name, marks, _ in specimens}


def read(path: Path, encoding: str | None, notes: list[str]) -> list[Specimen]:
    specimens: dict[str, Specimen] = {}
    text = parsing.decode(parsing.read_text_bytes(path), encoding, notes)
    for number, record in enumerate(_records(text), 1):
        keys = {key: value for key, value, _ in record}
        image = keys.get("IMAGE", "")
        name = keys.get("ID") or PureWindowsPath(image).stem or str(number)
        key = unused_name(name, specimens) if name in specimens else name
        specimens[key] = Specimen(key, _landmarks(record, name, keys.get("SCALE")), image)
    if not specimens:
        raise FormatError("not a TPS file: it has no line that starts with LM3= or LM=")
    return list(specimens.values())


def _records(text: str) -> list[list[tuple[str, str, list[Row]]]]:
    """For each specimen its lines of KEY=value, each with the rows of numbers below it."""
    records: list[list[tuple[str, str, list[Row]]]] = []
    for number, line in enumerate(text.split("\n"), 1):
        key, equals, value = line.partition("=")
        if (key := key.strip().upper()) in ("LM", "LM3") and equals:
            records.append([])
        if records and equals:
            records[-1].append((key, value.strip(), []))
        elif records and line.strip():
            records[-1][-1][2].append(Row(number, line.split()))
    return records


def _landmarks(record: list[tuple[str, str, list[Row]]], name: str, scale: str | None) -> Landmarks:
    names, rows, curves = list[str](), list[Row](), 0
    for key, value, below in record:
        if key in ("LM", "LM3", "POINTS"):
            if len(below) != parse_count(value, f"count after {key}="):
                raise FormatError(
                    f"specimen {name[:60]!r} has {len(below)} points under {key}={value}"
                )
            curves += key == "POINTS"
            names += [f"curve{curves}_{n + 1}" if curves else str(n + 1) for n in range(len(below))]
            rows += below
    width = 3 if record[0][0] == "LM3" or (rows and len(rows[0].cells) == 3) else 2
    if short := next((row for row in rows if len(row.cells) != width), None):
        raise FormatError(f"line {short.line:,} has {len(short.cells)} values, not {width}")
    points = to_numbers(rows, range(width))
    codes = _MISSING_CODES if width == 3 else (*_MISSING_CODES, _MISSING_IN_2D)
    missing = np.isin(points, codes).all(axis=1) | ~np.isfinite(points).all(axis=1)
    factors = parse_numbers(scale or "1")
    if len(factors) != 1 or not 0 < factors[0] < 1e30:
        raise FormatError(f"specimen {name[:60]!r} has the scale {str(scale)[:20]!r}")
    with np.errstate(over="ignore"):
        points = np.pad(points * factors, ((0, 0), (0, 3 - width)))
    return Landmarks(names, np.where(missing[:, None], np.nan, points))


def write_specimens(path: PathLike, specimens: Mapping[str, Landmarks]) -> None:
    """A landmark without a position is written as NA, as geomorph does."""
    lines = []
    for name, marks in specimens.items():
        lines.append(f"LM3={len(marks)}")
        for point, placed in zip(marks.points.tolist(), marks.placed, strict=True):
            lines.append(" ".join(map(repr, point)) if placed else "NA NA NA")
        # Readers find their keywords anywhere in a line.
        lines += ["ID=" + re.sub(r"[=\x00-\x1f]", "_", name), ""]
    write_text(path, "\n".join(lines))


def write(path: Path, marks: Landmarks) -> None:
    write_specimens(path, {path.stem: marks})

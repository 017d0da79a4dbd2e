"""MeshLab's picked points, .pp."""

import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from homolog.io import parsing
from homolog.io.atomic import write_text
from homolog.io.parsing import FormatError
from homolog.io.table import cell_number
from homolog.shape import Landmarks


def read(path: Path, encoding: str | None, notes: list[str]) -> Landmarks:
    try:
        root = ElementTree.fromstring(
            parsing.decode(parsing.read_text_bytes(path), encoding, notes).lstrip()
        )
    except (ElementTree.ParseError, UnicodeError) as error:
        raise FormatError(f"not a file of picked points, or an incomplete one: {error}") from error
    names, rows = [], []
    for number, point in enumerate(root.iter("point"), 1):
        names.append(point.get("name", str(number)))
        cells = [point.get(axis, "").strip() * (point.get("active") != "0") for axis in "xyz"]
        try:
            rows.append([cell_number(cell) for cell in cells])
        except FormatError:
            raise FormatError(f"point {number:,} is not three numbers: {str(cells)[:60]}") from None
    return Landmarks(names, np.reshape(rows, (-1, 3)))


def write(path: Path, marks: Landmarks) -> None:
    root = ElementTree.Element("PickedPoints")
    for name, point, placed in zip(marks.names, marks.points.tolist(), marks.placed, strict=True):
        position = dict(zip("xyz", map(repr, point if placed else (0, 0, 0)), strict=True))
        name = re.sub(r"[\x00-\x1f\ud800-\udfff]", "_", name)  # which XML cannot hold
        ElementTree.SubElement(root, "point", position, active=str(int(placed)), name=name)
    ElementTree.indent(root)
    write_text(path, f"<!DOCTYPE PickedPoints>\n{ElementTree.tostring(root, 'unicode')}\n")

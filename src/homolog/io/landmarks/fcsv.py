"""3D Slicer's older format: a table below three comment lines."""

import re
from itertools import islice
from pathlib import Path

import numpy as np

from homolog.io.landmarks.table import from_rows, landmark_rows
from homolog.io.parsing import FormatError
from homolog.io.point_table import Layout, find_layout
from homolog.io.table import SAMPLE_ROWS, column_cells, read_table, write_table
from homolog.shape import Landmarks, Space

_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"
_SPACES: dict[str, Space] = {"RAS": "RAS", "0": "RAS", "LPS": "LPS", "1": "LPS"}
# Slicer 5 appends a position status and a flag to each row, without naming their columns.
_STATUS = _COLUMNS.count(",") + 1
_UNPLACED = ("0", "3")  # undefined, missing


def read(path: Path, encoding: str | None, notes: list[str]) -> Landmarks:
    table = read_table(path, encoding)
    notes += table.notes
    declared = re.search(r"CoordinateSystem\s*=[\s,;\"]*(\w+)", table.text[:10_000], re.IGNORECASE)
    system = declared[1].upper() if declared else "RAS"  # as Slicer takes files that name none
    if system not in _SPACES:
        raise FormatError(f"its coordinate system is {system[:20]!r}; save it as LPS or RAS")
    layout = find_layout(table)
    if layout.names is None:
        widest = max(len(row.cells) + row.trailing for row in islice(table.rows(), SAMPLE_ROWS))
        if widest >= _STATUS - 2:
            layout = Layout([1, 2, 3], _STATUS, layout.first_line, _COLUMNS.split(","))
    has_status = layout.width == _STATUS
    layout.width += 2 * has_status
    rows = landmark_rows(table, layout)
    marks = from_rows(rows, layout)
    if has_status:
        marks.points[np.isin(column_cells(rows, _STATUS), _UNPLACED)] = np.nan
    marks.space = _SPACES[system]
    return marks


def write(path: Path, marks: Landmarks) -> None:
    rows: list[list[object]] = [
        ["# Markups fiducial file version = 5.0"],
        [f"# CoordinateSystem = {marks.space or 'LPS'}"],
        [*f"# columns = {_COLUMNS}".split(",")],
    ]
    descriptions = marks.descriptions or [""] * len(marks)
    for number, placed in enumerate(marks.placed):
        point = marks.points[number].tolist() if placed else [0, 0, 0]
        texts = [marks.names[number], descriptions[number], ""]
        status = [] if marks.placed.all() else [2 if placed else 0, 0]
        rows.append([number + 1, *point, 0, 0, 0, 1, 1, 1, 0, *texts, *status])
    write_table(path, rows)

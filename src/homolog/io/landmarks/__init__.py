"""Landmark files: tables, TPS, and 3D Slicer's .fcsv and .mrk.json."""

import os
from pathlib import Path

import numpy as np

from homolog.io.landmarks import fcsv, markups, table, tps
from homolog.io.outputs import check_suffix, folded
from homolog.io.parsing import FormatError, blaming, check_file
from homolog.io.validate import MAX_COORDINATE
from homolog.shape import InputError, Landmarks

SLICER_SUFFIXES = (".fcsv", ".mrk.json", ".json")
LANDMARK_SUFFIXES = (".csv", ".tsv", ".txt", ".tps", *SLICER_SUFFIXES)


def read_landmarks(path: str | os.PathLike[str], specimen: str | None = None) -> Landmarks:
    """The landmarks in a file, with their names, order and declared axes.

    `specimen` is the ID to take from a TPS file that holds several.
    """
    path = Path(path)
    with blaming(path):
        check_file(path)
        with path.open("rb") as stream:  # a file that was saved as .csv still declares its axes
            is_fcsv = path.suffix.lower() == ".fcsv" or b"# Markups fiducial" in stream.read(40)
        is_json = path.suffix.lower() == ".json"
        if path.suffix.lower() == ".tps":
            marks = tps.read(path, specimen)
        else:
            marks = (markups if is_json else fcsv if is_fcsv else table).read(path)
        if not marks.placed.any():
            raise FormatError("it holds no landmark with a position")
        if np.abs(marks.points[marks.placed]).max() > MAX_COORDINATE:
            raise FormatError(f"a coordinate is beyond the limit of {MAX_COORDINATE:g}")
    marks.points[~marks.placed] = np.nan
    return marks


def write_landmarks(path: str | os.PathLike[str], marks: Landmarks) -> None:
    """Write `name,x,y,z`, TPS or one of 3D Slicer's formats. The coordinates stay as they are."""
    path = Path(path)
    check_suffix(path, LANDMARK_SUFFIXES, "a landmark file")
    {".json": markups, ".fcsv": fcsv, ".tps": tps}.get(path.suffix.lower(), table).write(
        path, marks
    )


def landmark_suffix(path: Path) -> str:
    """The extension under which to write landmarks that came from `path`."""
    return next((end for end in LANDMARK_SUFFIXES if path.name.lower().endswith(end)), ".csv")


def landmark_file(place: Path, shape: Path) -> Path:
    """`place` itself, or the file in that folder that is named like `shape`."""
    if not place.is_dir():
        return place
    with blaming(place):
        files = {folded(file.name): file for file in place.iterdir() if file != shape}
    # 3D Slicer's formats first, since they declare their axes.
    for suffix in reversed(LANDMARK_SUFFIXES):
        if found := files.get(folded(shape.stem + suffix)):
            return found
    raise InputError(f"{place}: it has no landmark file named like {shape.name}")

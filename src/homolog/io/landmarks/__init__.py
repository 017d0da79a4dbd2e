"""Landmark files: tables, TPS, NTSYS, Morphologika, MeshLab's .pp, and 3D Slicer's two formats."""

import os
from pathlib import Path

import numpy as np

from homolog.io.landmarks import fcsv, markups, matrices, picked, table, tps
from homolog.io.landmarks.specimens import Specimen, chosen
from homolog.io.outputs import check_suffix, folded
from homolog.io.parsing import FormatError, blaming, check_file, checked_encoding
from homolog.io.validate import MAX_COORDINATE
from homolog.shape import InputError, Landmarks

SLICER_SUFFIXES = (".fcsv", ".mrk.json", ".json")
LANDMARK_SUFFIXES = (".csv", ".tsv", ".txt", ".tps", ".pp", *SLICER_SUFFIXES)


def read_landmarks(
    path: str | os.PathLike[str], specimen: str | None = None, *, encoding: str | None = None
) -> Landmarks:
    """The landmarks in a file, with their names, order and declared axes.

    `specimen` is the one to take from a file that holds several. `encoding` is the code page of a
    file that is not Unicode; without it, `Landmarks.notes` names the one that was assumed.
    """
    specimens = specimens_in(path, encoding)
    with blaming(Path(path)):
        marks = chosen(specimens, specimen)
        if not marks.placed.any():
            raise FormatError("it holds no landmark with a position")
    return marks


def specimens_in(path: str | os.PathLike[str], encoding: str | None = None) -> list[Specimen]:
    path, encoding, notes = Path(path), checked_encoding(encoding), list[str]()
    with blaming(path):
        check_file(path)
        specimens = _read(path, encoding, notes)
        for _, marks, _ in specimens:
            if np.abs(marks.points[marks.placed]).max(initial=0) > MAX_COORDINATE:
                raise FormatError(f"a coordinate is beyond the limit of {MAX_COORDINATE:g}")
            marks.points[~marks.placed], marks.notes = np.nan, tuple(notes)
    return specimens


def _read(path: Path, encoding: str | None, notes: list[str]) -> list[Specimen]:
    with path.open("rb") as stream:
        start, suffix = stream.read(1000), path.suffix.lower()
    if suffix == ".tps":
        return tps.read(path, encoding, notes)
    if suffix in matrices.NTSYS_SUFFIXES:
        return matrices.read_ntsys(path, encoding, notes)
    if suffix in (".json", ".pp"):
        return [
            Specimen("", (markups if suffix == ".json" else picked).read(path, encoding, notes))
        ]
    if suffix == ".fcsv" or b"# Markups fiducial" in start[:40]:  # it may have been saved as .csv
        return [Specimen("", fcsv.read(path, encoding, notes))]
    if matrices.MORPHOLOGIKA in start.lower():
        return matrices.read_morphologika(path, encoding, notes)
    return table.read(path, encoding, notes)


def write_landmarks(path: str | os.PathLike[str], marks: Landmarks) -> None:
    """Write `name,x,y,z`, TPS, or a format of MeshLab or 3D Slicer, with the same coordinates."""
    path = Path(path)
    check_suffix(path, LANDMARK_SUFFIXES, "a landmark file")
    writers = {".json": markups, ".fcsv": fcsv, ".tps": tps, ".pp": picked}
    writers.get(path.suffix.lower(), table).write(path, marks)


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
    for suffix in (*reversed(LANDMARK_SUFFIXES), *matrices.NTSYS_SUFFIXES):
        if found := files.get(folded(shape.stem + suffix)):
            return found
    raise InputError(f"{place}: it has no landmark file named like {shape.name}")

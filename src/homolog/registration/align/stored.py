"""The file of poses: JSON with each scan's name, group and transform."""

import json
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from homolog.inputs.sources import Source, shared_start
from homolog.io.atomic import write_text
from homolog.io.matrix import read_matrix
from homolog.io.parsing import FormatError, blaming, check_file, read_json
from homolog.io.stored import StoredFormat
from homolog.shape import InputError

STORED = StoredFormat("poses", 1)


def write_poses(path: Path, result: dict[str, Any]) -> None:
    write_text(path, json.dumps(STORED.header(**result), indent=1) + "\n")


def read_poses(path: Path, sources: list[Source]) -> list[np.ndarray | None]:
    """Each scan's pose from such a file, or from a folder of NAME.pose.txt. None if it has none."""
    if path.is_dir():
        files = [path / f"{source.stem}.pose.txt" for source in sources]
        poses = [read_matrix(file) if file.exists() else None for file in files]
    else:
        with blaming(path):
            check_file(path)
            poses = _from_json(path, sources)
    if all(pose is None for pose in poses):
        raise InputError(
            f"{path}: it has no pose for any of these scans, such as {sources[0].name}"
        )
    return poses


def _from_json(path: Path, sources: list[Source]) -> list[np.ndarray | None]:
    if isinstance(tree := read_json(path), dict):
        STORED.check(tree, path)
    try:
        names = [str(scan["name"]) for scan in tree["scans"]]
        poses = [
            np.array(scan["transform"], float) if scan.get("in_frame", True) else None
            for scan in tree["scans"]
        ]
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError) as error:
        raise FormatError("expected 'scans', each with a 'name' and a 'transform'") from error
    rows_by_file: dict[str, list[int]] = {}
    for row, name in enumerate(names):
        rows_by_file.setdefault(PureWindowsPath(name).name, []).append(row)
    found: list[np.ndarray | None] = []
    for source in sources:
        rows = rows_by_file.get(PureWindowsPath(source.name).name, [])
        fits = [_shared_ending(names[row], source.location) for row in rows]
        if fits.count(max(fits, default=0)) > 1:
            raise FormatError(f"several of its poses could be that of {source.name}")
        found.append(poses[rows[np.argmax(fits)]] if rows else None)
    return found


def _shared_ending(*paths: str) -> int:
    """In how many names the paths end alike, with either kind of slash."""
    return shared_start(PureWindowsPath(path).parts[::-1] for path in paths)

"""The file of poses: JSON with each scan's name, group and transform."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from homolog.io.atomic import write_text
from homolog.io.matrix import read_matrix
from homolog.io.parsing import FormatError, blaming, check_file, read_json
from homolog.registration.align.sources import Source
from homolog.shape import InputError

FORMAT_VERSION = 1


def write_poses(path: Path, result: dict[str, Any]) -> None:
    write_text(path, json.dumps({"format_version": FORMAT_VERSION} | result, indent=1) + "\n")


def read_poses(path: Path, sources: list[Source]) -> list[np.ndarray | None]:
    """Each scan's pose from such a file, or from a folder of NAME.pose.txt. None if it has none."""
    if path.is_dir():
        files = [path / f"{source.stem}.pose.txt" for source in sources]
        poses = [read_matrix(file) if file.exists() else None for file in files]
    else:
        with blaming(path):
            check_file(path)
            poses = _from_json(read_json(path), sources)
    if all(pose is None for pose in poses):
        raise InputError(
            f"{path}: it has no pose for any of these scans, such as {sources[0].name}"
        )
    return poses


def _from_json(tree: Any, sources: list[Source]) -> list[np.ndarray | None]:
    try:
        if tree.get("format_version", 1) > FORMAT_VERSION:
            raise FormatError(f"its format {tree['format_version']} needs a newer homolog")
        entries = [
            (str(scan["name"]), np.array(scan["transform"], float), scan.get("in_frame", True))
            for scan in tree["scans"]
        ]
    except FormatError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError) as error:
        raise FormatError("expected 'scans', each with a 'name' and a 'transform'") from error
    by_name: dict[str, list[np.ndarray | None]] = {}
    for name, pose, in_frame in entries:
        for spelling in {name, Path(name.replace("\\", "/")).name}:
            by_name.setdefault(spelling, []).append(pose if in_frame else None)
    found = [by_name.get(s.name) or by_name.get(Path(s.name).name, [None]) for s in sources]
    for source, poses in zip(sources, found, strict=True):
        if len(poses) > 1:
            raise FormatError(f"several of its poses could be that of {source.name}")
    return [poses[0] for poses in found]

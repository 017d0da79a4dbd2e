"""Read the scans of a file one at a time. E57 and PTX hold several, and any other file is one."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from homolog.io import crs, read
from homolog.io.document import checked_read
from homolog.io.formats import format_of, stem_of
from homolog.io.parsing import blaming, check_file
from homolog.io.stations import RawScan, StationsDocument, joined
from homolog.io.textures import Companions
from homolog.shape import PathLike, Shape


class Scan(NamedTuple):
    name: str  # as the file has it, or else the file's own, with a number if it holds several
    shape: Shape  # in the scanner's frame
    pose: np.ndarray | None  # (4, 4) into the file's frame, if one is stored


def scan_count(path: PathLike) -> int:
    path = Path(path)
    with blaming(path):
        check_file(path)
        return format_of(path).module.scan_count(path) if _holds_scans(path) else 1


def read_scan(path: PathLike, index: int = 0, **reading: Any) -> Scan:
    """`reading` has the options of `read`."""
    path, count = Path(path), scan_count(path)
    if not 0 <= index < count:
        raise IndexError(f"{path} has {count} scans, and none numbered {index}")
    if not _holds_scans(path):
        return Scan(stem_of(path), read(path, **reading), None)
    with blaming(path):
        station, shape = format_of(path).module.read_scan(path, index)
        alone = joined([RawScan(replace(station, pose=None), shape)])
        companions = Companions(path)
        crs.declare(alone, station.system, companions.notes)
        shape = checked_read(alone, companions)
    name = station.name or (f"{path.stem}_{index}" if count > 1 else path.stem)
    return Scan(name, shape, station.pose)


def read_scans(path: PathLike, **reading: Any) -> Iterator[Scan]:
    """`reading` are the options of `read`."""
    return (read_scan(path, n, **reading) for n in range(scan_count(path)))


def _holds_scans(path: Path) -> bool:
    return path.suffix.lower() in StationsDocument.suffixes

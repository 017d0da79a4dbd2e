"""Leica's PTX: for each scan the size of its grid, its pose, and a line for every cell."""

from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from pathlib import Path

import numpy as np

from homolog.io import parsing
from homolog.io.atomic import atomic_write
from homolog.io.numerals import format_table, parse_numbers, parse_rows, words_per_line
from homolog.io.parsing import FormatError, truncated
from homolog.io.radiometry import SHARES, intensities, scaled_intensities
from homolog.io.stations import RawScan, Station, joined
from homolog.io.textures import Companions
from homolog.io.validate import as_colors, check_counts
from homolog.shape import Shape

_HEADER_WORDS = [1, 1, 3, 3, 3, 3, 4, 4, 4, 4]  # in each line
_CHUNK_ROWS = 2**16
_NO_INTENSITY = 0.5


def read(path: Path, _companions: Companions) -> Shape:
    check_counts(path, sum(station.count for station, _ in _index(path)))
    return joined(read_scan(path, n) for n in range(scan_count(path)))


def scan_count(path: Path) -> int:
    return len(_index(path))


def read_scan(path: Path, index: int) -> RawScan:
    station, start = _index(path)[index]
    check_counts(path, station.count)
    with path.open("rb") as stream:
        stream.seek(start)
        lines = islice(stream, station.count)
        chunks = iter(lambda: b"".join(islice(lines, _CHUNK_ROWS)), b"")
        blocks = [_rows(chunk) for chunk in chunks]
    width = max(block.shape[1] for block in blocks)
    table = np.vstack([np.pad(block, ((0, 0), (0, width - block.shape[1]))) for block in blocks])
    shape = Shape(np.where(table[:, :3].any(axis=1, keepdims=True), table[:, :3], np.nan))
    if width > 3 and width != 6:
        shape.properties["intensity"] = table[:, 3].copy()
        shape.intensity_limits = SHARES
    if width >= 6:
        colors = table[:, 3:6] if width == 6 else table[:, 4:7]
        shape.colors = as_colors(colors, may_be_shares=bool((colors != colors.round()).any()))
    return RawScan(replace(station), shape)


def _rows(chunk: bytes) -> np.ndarray:
    """Cells without a return may lack their colour."""
    rows = parse_rows(chunk)
    if rows.lengths.min() < 3:
        raise FormatError("one of its points is incomplete, or an empty line is among them")
    return rows.padded(min(rows.lengths.max(), 7), 0)


def _index(path: Path) -> list[tuple[Station, int]]:
    """Each scan, and where its points start."""
    status = path.stat()
    return _cached_index(path.resolve(), status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=16)  # finding a scan means passing all those before it
def _cached_index(path: Path, _modified: int, size: int) -> list[tuple[Station, int]]:
    found = []
    with path.open("rb") as stream:
        while header := list(islice(filter(bytes.strip, stream), len(_HEADER_WORDS))):
            station = _station(parsing.decode(b"".join(header)))
            found.append((station, stream.tell()))
            last = deque(enumerate(islice(stream, min(station.count, size)), 1), maxlen=1)
            if not last or last[0][0] < station.count:
                raise truncated(station.count, "points")
    return found


def _station(header: str) -> Station:
    lines = header.strip().split("\n")
    if words_per_line("\n".join([*lines, ""]).encode()).tolist() != _HEADER_WORDS:
        raise FormatError(
            "not a PTX file, or a damaged one: a scan must start with its columns, its rows, "
            "the scanner's position and axes, and a 4 x 4 matrix"
        )
    columns, rows = (parsing.parse_count(line.strip(), "size of a grid") for line in lines[:2])
    pose = parse_numbers("\n".join(lines[6:])).reshape(4, 4).T  # stored for row vectors
    pose[3] = 0, 0, 0, 1
    if not (np.abs(pose) < 1e30).all() or not np.linalg.det(pose) > 0:
        raise FormatError("the matrix of one of its scans is no pose")
    if not columns * rows:
        raise FormatError("one of its scans is empty")
    return Station(pose=pose, count=columns * rows, grid=(columns, rows))


def write(path: Path, shape: Shape) -> None:
    write_scans(path, [RawScan(Station(), shape)])


def write_scans(path: Path, scans: Iterable[RawScan], _photographs: object = ()) -> None:
    with atomic_write(path) as stream:
        for station, shape in scans:
            count = len(shape.vertices)
            pose = np.eye(4) if station.pose is None else station.pose
            stream.write("{}\n{}\n".format(*station.grid or (count, 1)).encode())
            stream.writelines(format_table(pose[:3, [3, 0, 1, 2]].T))
            stream.writelines(format_table(pose.T))
            # Three zeros stand for a cell without a return, so a point there moves by a hair.
            vertices = np.where(shape.vertices.any(axis=1, keepdims=True), shape.vertices, 1e-30)
            lit = intensities(shape) is not None
            shares = scaled_intensities(shape, SHARES) if lit else np.full(count, np.nan)
            blocks = [
                _short(np.nan_to_num(vertices), pose),
                np.nan_to_num(shares, nan=_NO_INTENSITY).round(9),
            ]
            if shape.colors is not None:
                blocks.append(shape.colors)
            stream.writelines(format_table(*blocks))


def _short(points: np.ndarray, pose: np.ndarray) -> np.ndarray:
    """Without the last digits that the way through the pose and back has disturbed."""
    noise = 2e-15 * (np.abs(points).max(axis=1, keepdims=True) + np.abs(pose[:3, 3]).max())
    rounded = points.round(6)
    return np.where((np.abs(rounded - points) <= noise) & (rounded != 0), rounded, points)

"""What E57 and PTX share: a file holds scans, each in its own frame and with its pose."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from homolog.geometry.rigid import as_matrix, closest_rotation
from homolog.io.document import Document, Revision
from homolog.io.joining import concatenated, points_at, without_gaps
from homolog.io.moving import move_shape
from homolog.io.parsing import FormatError
from homolog.io.radiometry import HAS_COLOR, Limits
from homolog.shape import Shape

SCAN = "scan"  # the property that holds each point's scan, counted from 0


class Field(NamedTuple):
    """How E57 stores one value of each point."""

    whole: bool  # as whole numbers
    limits: Limits | None = None


class Photograph(NamedTuple):
    tree: dict[str, Any]  # all that E57 says of it, with the image's bytes
    pose: np.ndarray | None  # (4, 4) from the camera's frame into the file's


@dataclass
class Station:
    """A scan without its points."""

    name: str = ""
    pose: np.ndarray | None = None  # (4, 4) from the scanner's frame into the file's
    count: int = 0  # rows, those without a return included
    grid: tuple[int, int] | None = None  # PTX: columns, rows
    details: dict[str, Any] = field(default_factory=dict)  # E57: sensor, times and the like
    fields: dict[str, Field] = field(default_factory=dict)  # E57: what its points have
    system: str = ""  # E57: the file's coordinate system, in its own words


class RawScan(NamedTuple):
    station: Station
    shape: Shape  # in the scanner's frame, with NaN where it had no return


@dataclass(eq=False, kw_only=True, repr=False)
class StationsDocument(Document):
    suffixes = (".e57", ".ptx")

    stations: list[Station]
    photographs: Sequence[Photograph] = ()

    def needs_all_rows(self) -> bool:
        return False

    def write(self, path: Path, shape: Shape, revision: Revision) -> None:
        module = import_module(f"homolog.io{path.suffix.lower()}")
        photographs = [
            Photograph(tree, _moved(pose, revision.motion)) for tree, pose in self.photographs
        ]
        module.write_scans(path, self._scans(shape, revision.motion), photographs)

    def left_out(self, path: Path, shape: Shape, revision: Revision, lost: list[str]) -> list[str]:
        implied = (SCAN, HAS_COLOR) if len(self.stations) > 1 else ()
        photographs = bool(self.photographs) and path.suffix.lower() != ".e57"
        return [name for name in lost if name not in implied] + ["photographs"] * photographs

    def _scans(self, shape: Shape, motion: np.ndarray) -> Iterator[RawScan]:
        """The motion goes into the poses, so the scanners stay at the origins of their frames."""
        ends = np.cumsum([station.count for station in self.stations])
        if len(shape.vertices) != ends[-1]:
            ends = np.searchsorted(np.asarray(shape.rows), ends)
        for station, start, end in zip(self.stations, [0, *ends], ends, strict=False):
            pose = _moved(station.pose, motion)
            part = without_gaps(points_at(shape, slice(start, end)))
            grid = station.grid if end - start == station.count else None
            placed = replace(station, pose=pose, count=end - start, grid=grid)
            yield RawScan(placed, move_shape(part, np.linalg.inv(pose)))


def _moved(pose: np.ndarray | None, motion: np.ndarray) -> np.ndarray:
    pose = motion if pose is None else motion @ pose
    return as_matrix(closest_rotation(pose[:3, :3]), pose[:3, 3])


def joined(scans: Iterable[RawScan], photographs: Sequence[Photograph] = ()) -> Shape:
    """All scans as one shape in the file's frame."""
    stations, parts = list[Station](), list[Shape]()
    for station, shape in scans:
        stations.append(station)
        parts.append(shape if station.pose is None else move_shape(shape, station.pose))
    if not parts:
        raise FormatError("it is empty: there are no scans")
    shape = concatenated(parts)
    if len(stations) > 1:
        counts = [station.count for station in stations]
        shape.properties[SCAN] = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
    posed = any(s.pose is not None and (s.pose != np.eye(4)).any() for s in stations)
    shape.document = StationsDocument(
        structure=["scanner poses"] * posed + ["photographs"] * bool(photographs),
        stations=stations,
        photographs=photographs,
    )
    return shape

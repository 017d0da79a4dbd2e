"""What E57 and PTX share: a file holds scans, each in its own frame and with its pose."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from homolog.geometry.rigid import as_matrix, closest_rotation
from homolog.io.columns import Columns, columns_of, common_types, filled, shape_from_columns
from homolog.io.document import Document, Revision
from homolog.io.moving import move_shape
from homolog.io.parsing import FormatError
from homolog.shape import Shape

SCAN = "scan"  # the property that holds each point's scan, counted from 0


@dataclass
class Station:
    """A scan without its points."""

    name: str = ""
    pose: np.ndarray | None = None  # (4, 4) from the scanner's frame into the file's
    count: int = 0  # rows, those without a return included
    grid: tuple[int, int] | None = None  # PTX: columns, rows
    details: dict[str, Any] = field(default_factory=dict)  # E57: sensor, times and the like
    project: dict[str, Any] = field(default_factory=dict)  # E57: the same of the whole file


class RawScan(NamedTuple):
    station: Station
    shape: Shape  # in the scanner's frame, with NaN where it had no return


@dataclass(eq=False, kw_only=True, repr=False)
class StationsDocument(Document):
    suffixes = (".e57", ".ptx")

    stations: list[Station]
    skipped: list[str] = field(default_factory=list)  # what is not even kept

    def needs_all_rows(self) -> bool:
        return False

    def write(self, path: Path, shape: Shape, revision: Revision) -> None:
        module = import_module(f"homolog.io{path.suffix.lower()}")
        module.write_scans(path, self._scans(shape, revision.motion))

    def left_out(self, shape: Shape, revision: Revision, lost: list[str]) -> list[str]:
        return [name for name in lost if name != SCAN or len(self.stations) == 1] + self.skipped

    def _scans(self, shape: Shape, motion: np.ndarray) -> Iterator[RawScan]:
        """The motion goes into the poses, so the scanners stay at the origins of their frames."""
        ends = np.cumsum([station.count for station in self.stations])
        if len(shape.vertices) != ends[-1]:
            ends = np.searchsorted(np.asarray(shape.rows), ends)
        columns = columns_of(shape)
        for station, start, end in zip(self.stations, [0, *ends], ends, strict=False):
            pose = motion @ (np.eye(4) if station.pose is None else station.pose)
            pose = as_matrix(closest_rotation(pose[:3, :3]), pose[:3, 3])
            part = shape_from_columns({name: c[start:end] for name, c in columns.items()})
            grid = station.grid if end - start == station.count else None
            placed = replace(station, pose=pose, count=end - start, grid=grid)
            yield RawScan(placed, move_shape(part, np.linalg.inv(pose)))


def joined(scans: Iterable[RawScan], skipped: list[str]) -> Shape:
    """All scans as one shape in the file's frame."""
    stations, parts = list[Station](), list[Columns]()
    for station, shape in scans:
        stations.append(station)
        parts.append(columns_of(shape if station.pose is None else move_shape(shape, station.pose)))
    if not parts:
        raise FormatError("it is empty: there are no scans")
    types = common_types(parts)
    parts = [filled(part, types) for part in parts]
    shape = shape_from_columns({name: np.concatenate([p[name] for p in parts]) for name in types})
    if len(stations) > 1:
        counts = [station.count for station in stations]
        shape.properties[SCAN] = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
    posed = any(s.pose is not None and (s.pose != np.eye(4)).any() for s in stations)
    shape.document = StationsDocument(
        structure=["scanner poses"] * posed + skipped, stations=stations, skipped=skipped
    )
    return shape

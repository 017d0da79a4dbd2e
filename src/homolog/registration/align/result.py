"""What `align` returns."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from homolog.inputs.checks import checked_length
from homolog.inputs.sources import Source
from homolog.io import move_shape
from homolog.io.joining import concatenated, declarations
from homolog.io.merged import write_merged
from homolog.io.outputs import check_outputs
from homolog.io.validate import keep_vertices
from homolog.parallel import Runner
from homolog.registration.align.foreground import Foreground
from homolog.registration.align.merging import cloud_parts
from homolog.registration.align.meshing import fused, suited_cell
from homolog.registration.align.sensors import likely_sensors
from homolog.registration.align.stored import write_poses
from homolog.registration.reduction import Cloud
from homolog.shape import Floats, Indices, InputError, Mask, PathLike, Shape
from homolog.stages import Result

Status = Literal["matched", "implied", "dropped", "undecided", "unmatched"]


class ScanPair(NamedTuple):
    """Two scans that were tried, or that overlap in the result.

    matched: they were registered, and the result agrees.
    implied: they overlap where the other pairs put them, and were refined there.
    dropped: alone they would be joined in a pose that the other pairs contradict.
    undecided: they have a likely pose, which was not enough to join their groups.
    unmatched: no likely pose was found.
    """

    source: int
    target: int
    status: Status
    overlap: float  # in the result: the share of the smaller scan within one voxel of the other
    rmse: float  # of that part, along the target's normals; NaN if there is none
    confidence: float  # the chance of the pair's best pose, judged alone; NaN if it was not tried

    @property
    def is_used(self) -> bool:
        return self.status in ("matched", "implied") and self.overlap > 0


@dataclass(frozen=True, eq=False, repr=False)
class Alignment(Result):
    """Where each scan belongs. Lengths are in the scans' unit."""

    transforms: Floats  # (k, 4, 4) each scan into its group's frame
    groups: Indices  # (k,) scans with the same number are joined; 0 is the largest group
    # (k,) the scans of the merged cloud: the reference's group or else group 0, and those that
    # their start poses put into the same frame
    in_frame: Mask
    pairs: tuple[ScanPair, ...]
    doubts: tuple[str, ...]  # for each scan, why its group is not joined to the main one
    voxel: float  # the length that the scans were worked at
    anchor: int  # the scan that stayed where it was, or at its start, and so gives the main frame
    sources: tuple[Source, ...] = field(repr=False)
    clouds: tuple[Cloud, ...] = field(repr=False)  # the reduced scans, for a report
    # Of each scan, the part that the poses are for, if its background moved otherwise.
    foregrounds: tuple[Foreground, ...] | None = field(default=None, repr=False)

    @property
    def names(self) -> list[str]:
        return [source.name for source in self.sources]

    @property
    def rmse(self) -> float:
        """The median over the pairs that were refined; NaN if there are none."""
        kept = [pair.rmse for pair in self.pairs if pair.is_used]
        return float(np.median(kept)) if kept else np.nan

    def moved(self, scan: int) -> Shape:
        """The scan of that number in its group's frame, ready to be written in its own format."""
        return self._placed(self.sources[scan].load().shape, scan)

    def merged(self, voxel: float | None = None, *, group: int | None = None) -> Shape:
        """One cloud with the scans' colours and properties, and each point's number in "scan".

        voxel: keep one point in each cube of this size.
        group: those scans, in place of the ones `in_frame`.
        """
        return concatenated(list(self._parts(voxel, group, Runner())))

    def write_merged(
        self,
        path: PathLike,
        voxel: float | None = None,
        *,
        group: int | None = None,
        runner: Runner | None = None,
    ) -> list[str]:
        """Likewise, with one scan in memory at a time. Returns what the format cannot hold."""
        check_outputs([Path(path)], [file for source in self.sources for file in source.files])
        return write_merged(path, self._parts(voxel, group, runner or Runner()))

    def mesh(
        self, voxel: float | None = None, *, group: int | None = None, runner: Runner | None = None
    ) -> Shape:
        """One surface with the scans' colours: closed where they saw all round, and open elsewhere.

        voxel: about the length of its edges. By default as fine as the spacing and noise allow.
        """
        numbers = self._members(group)
        clouds, transforms = [self.clouds[k] for k in numbers], self.transforms[numbers]
        voxel = None if voxel is None else checked_length(voxel, "voxel")
        cell = suited_cell(map(self._followed, numbers[:: len(numbers) // 5 + 1]), clouds, voxel)
        scans = map(self._followed, (runner or Runner()).counted("meshing", numbers))
        mesh = fused(zip(scans, transforms, likely_sensors(clouds, transforms), strict=True), cell)
        system = self._systems[int(self.in_frame[numbers[0]])]
        return replace(system, vertices=mesh.vertices, faces=mesh.faces, colors=mesh.colors)

    def _parts(self, voxel: float | None, group: int | None, runner: Runner) -> Iterator[Shape]:
        numbers = runner.counted("merging", self._members(group))
        scans = ((number, self._placed(self._followed(number), number)) for number in numbers)
        return cloud_parts(scans, None if voxel is None else checked_length(voxel, "voxel"))

    def _members(self, group: int | None) -> list[int]:
        numbers = np.flatnonzero(self.in_frame if group is None else self.groups == group).tolist()
        if not numbers:
            raise InputError(f"group must be from 0 to {self.groups.max()}, not {group!r}")
        return numbers

    def _followed(self, scan: int) -> Shape:
        shape = self.sources[scan].load().shape
        if self.foregrounds is None:
            return shape
        return keep_vertices(shape, np.flatnonzero(self.foregrounds[scan].holds(shape.vertices)))

    def _placed(self, shape: Shape, scan: int) -> Shape:
        return move_shape(shape, self.transforms[scan], self._systems[int(self.in_frame[scan])])

    @cached_property
    def _systems(self) -> tuple[Shape, Shape]:
        """Empty shapes with the coordinate system of other frames, and of the main one."""
        unknown, anchor = Shape(np.empty((0, 3))), self.sources[self.anchor].load().shape
        if not np.array_equal(self.transforms[self.anchor], np.eye(4)):
            return unknown, unknown
        return unknown, declarations(anchor)

    def save(self, path: PathLike) -> None:
        """Write the poses as JSON, which `init` reads."""
        write_poses(Path(path), {key: v for key, v in self.to_dict().items() if key != "stages"})

    def _details(self) -> dict[str, Any]:
        columns = {
            "name": self.names,
            "group": self.groups.tolist(),
            "in_frame": self.in_frame.tolist(),
            "doubt": self.doubts,
            "transform": self.transforms.tolist(),
        }
        return {
            "groups": self.groups.tolist(),
            "voxel": self.voxel,
            "rmse": self.rmse,
            "scans": [
                dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
            ],
            "pairs": [pair._asdict() for pair in self.pairs],
        }

    def __repr__(self) -> str:
        sizes = " + ".join(map(str, np.bincount(self.groups)))
        return f"<Alignment: {self.verdict}, {sizes} scans>"

"""The scans with what is known of them beforehand, and where they have been put so far."""

from dataclasses import dataclass, field

import numpy as np

from homolog.registration.align.description import Scan

Ends = tuple[int, int]  # the numbers of a pair's scans


@dataclass(frozen=True, eq=False)
class Scene:
    scans: list[Scan]
    starts: list[np.ndarray | None]  # into the caller's common frame, in the files' unit
    ups: np.ndarray | None  # (k, 3) the vertical in each scan's own frame

    def __len__(self) -> int:
        return len(self.scans)

    @property
    def voxel(self) -> float:
        """In the files' unit."""
        return min(self.scans, key=lambda scan: bool(scan.misfit)).cloud.frame.unit

    def ordered(self, first: int, second: int) -> Ends:
        """A pair's source and target. The source is the smaller, as poses are compared on it."""
        sizes = [
            (len(self.scans[k].cloud.points), self.scans[k].radius, k) for k in (first, second)
        ]
        return int(min(sizes)[2]), int(max(sizes)[2])

    def closest_pairs(self, poses: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """(m, 2) the pairs between two sets of scans that may meet, nearest first."""
        radii = np.array([scan.radius for scan in self.scans])
        offsets = poses[first, None, :3, 3] - poses[second, :3, 3]
        spans = np.linalg.norm(offsets, axis=2) / (radii[first, None] + radii[second])
        rows, columns = np.nonzero(spans < 2)
        order = np.argsort(spans[rows, columns], kind="stable")
        return np.column_stack([first[rows[order]], second[columns[order]]])


@dataclass(eq=False)
class Layout:
    poses: np.ndarray  # (k, 4, 4) in voxels, from each scan into its group's frame
    groups: np.ndarray  # (k,) the number of one of each group's scans
    links: list[Ends] = field(default_factory=list)  # span each group as a tree

    @classmethod
    def apart(cls, count: int) -> "Layout":
        return cls(np.tile(np.eye(4), (count, 1, 1)), np.arange(count))

    def members(self) -> list[np.ndarray]:
        return [np.flatnonzero(self.groups == group) for group in np.unique(self.groups)]

    def between(self, ends: np.ndarray) -> np.ndarray:
        """The poses from the sources to the targets of (..., 2) pairs."""
        return np.linalg.inv(self.poses[ends[..., 1]]) @ self.poses[ends[..., 0]]

    def are_joined(self, ends: np.ndarray) -> np.ndarray:
        return self.groups[ends[..., 0]] == self.groups[ends[..., 1]]

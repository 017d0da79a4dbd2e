"""From each group's frame in voxels to one in the files' coordinates."""

from typing import NamedTuple

import numpy as np

from homolog.geometry.rigid import Frame, world_pose
from homolog.registration.align.scene import Layout, Scene

_WRONG_START = 0.5  # radii between a scan and its start, beyond which the start was wrong


class Placement(NamedTuple):
    transforms: np.ndarray  # (k, 4, 4)
    groups: np.ndarray  # (k,) from 0, by falling size
    in_frame: np.ndarray  # (k,) those that share the main frame
    anchor: int  # the scan that gives it
    notes: tuple[str, ...]


def lift(scene: Scene, layout: Layout, reference: int | None) -> Placement:
    """One scan of each group stays where it was, or at its start."""
    count = len(scene)
    transforms, groups = np.empty((count, 4, 4)), np.empty(count, int)
    started, strayed = np.zeros((2, count), bool)
    by_size = sorted(layout.members(), key=lambda m: (-len(m), reference not in m, m[0]))
    anchors = []
    for number, members in enumerate(by_size):
        known = np.array([k for k in members if scene.starts[k] is not None], int)
        anchor = members[0]
        if len(known):
            # The start that most others agree with, since some may be wrong.
            judges = known[:: len(known) // 16 + 1]
            agree = np.array([_keep_starts(scene, layout, judge, known) for judge in judges])
            best = agree.sum(axis=1).argmax()
            anchor, strayed[known] = judges[best], ~agree[best]
        if reference is not None and reference in members:
            anchor = reference
        anchors.append(int(anchor))
        transforms[members], groups[members] = _anchored(scene, layout, anchor, members), number
        started[members] = scene.starts[anchor] is not None
    anchor = anchors[0] if reference is None else reference
    main = groups == groups[anchor]
    # Starts that have proved right also place the scans that overlap no other.
    trusted = started[main].all() and strayed[main].mean() < 0.5
    notes = [f"{scan.name}: {note}" for scan in scene.scans for note in scan.notes]
    far = "its start pose is far from where it fits, and was not kept"
    notes += [f"{scene.scans[k].name}: {far}" for k in np.flatnonzero(strayed)]
    return Placement(transforms, groups, main | (started & trusted), anchor, tuple(notes))


def _anchored(scene: Scene, layout: Layout, anchor: int, members: np.ndarray) -> np.ndarray:
    frames: list[Frame] = [scan.cloud.frame for scan in scene.scans]
    poses = np.linalg.solve(layout.poses[anchor], layout.poses[members])
    transforms = np.array(
        [world_pose(p, frames[k], frames[anchor]) for p, k in zip(poses, members, strict=True)]
    )
    transforms[members == anchor] = np.eye(4)
    start = scene.starts[anchor]
    return transforms if start is None else start @ transforms


def _keep_starts(scene: Scene, layout: Layout, anchor: int, known: np.ndarray) -> list[bool]:
    kept = []
    for k, transform in zip(known, _anchored(scene, layout, anchor, known), strict=True):
        scan = scene.scans[k]
        to_world = scan.cloud.frame.to_world
        apart = scan.distance.apart(transform @ to_world, scene.starts[k] @ to_world)
        kept.append(apart < _WRONG_START * scan.cloud.frame.unit)
    return kept

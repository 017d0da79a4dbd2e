"""What the caller knows beforehand: start poses, the reference scan, and the vertical."""

import os
from collections.abc import Iterable
from numbers import Integral
from pathlib import Path
from typing import TypeAlias

import numpy as np

from homolog.geometry.rigid import as_matrix, closest_rotation
from homolog.inputs.checks import checked_pose
from homolog.inputs.sources import Source
from homolog.registration.align.description import Scan
from homolog.registration.align.result import Alignment
from homolog.registration.align.scene import Scene
from homolog.registration.align.stored import read_poses
from homolog.shape import InputError, PathLike, PoseLike

Starts: TypeAlias = Iterable[PoseLike | None] | Alignment | PathLike


def checked_starts(init: Starts | None, sources: list[Source]) -> list[np.ndarray | None] | None:
    """One for each scan, or None to take those that the files store."""
    if init is None:
        return None
    if isinstance(init, str) and init in ("identity", "none"):
        return [np.eye(4) if init == "identity" else None] * len(sources)
    if isinstance(init, str | os.PathLike):
        init = read_poses(Path(init), sources)
    elif isinstance(init, Alignment):
        placed = zip(init.transforms, init.in_frame, strict=True)
        init = [pose if in_frame else None for pose, in_frame in placed]
    poses = list(init) if isinstance(init, Iterable) else []
    if len(poses) != len(sources):
        raise InputError(
            f"init must hold a 4 x 4 pose, or None, for each of the {len(sources)} scans"
        )
    return [
        _checked(pose, f"{source.name}: its start pose")
        for pose, source in zip(poses, sources, strict=True)
    ]


def _checked(pose: PoseLike | None, name: str) -> np.ndarray | None:
    return None if pose is None else checked_pose(pose, name)


def checked_reference(reference: int | PathLike | None, sources: list[Source]) -> int | None:
    """The number of the scan, given that or its name, with or without its folder."""
    if reference is None:
        return None
    if isinstance(reference, str | os.PathLike):
        named = [k for k, source in enumerate(sources) if source.is_called(os.fspath(reference))]
        if len(named) == 1:
            return named[0]
        if named:
            raise InputError(f"{reference}: several scans have that name; give its path or number")
        if str(reference).isdecimal():
            reference = int(str(reference))
    if isinstance(reference, Integral) and 0 <= int(reference) < len(sources):
        return int(reference)
    raise InputError(
        f"the reference must be one of the scans, by its name or by its number from 0 to "
        f"{len(sources) - 1}, not {reference}"
    )


def scene_of(
    scans: list[Scan], starts: list[np.ndarray | None] | None, up: np.ndarray | None
) -> Scene:
    if starts is None:
        starts = [_checked(scan.stored_pose, f"{scan.name}: its stored pose") for scan in scans]
        stored = np.array([pose for pose in starts if pose is not None])
        if len(stored) and (stored == np.eye(4)).all():  # as scanners write before registration
            starts = [None] * len(scans)
    starts = [
        None if pose is None else _exact(pose, s) for pose, s in zip(starts, scans, strict=True)
    ]
    if up is None:
        return Scene(scans, starts, None)
    return Scene(scans, starts, np.array([up if s is None else up @ s[:3, :3] for s in starts]))


def _exact(pose: np.ndarray, scan: Scan) -> np.ndarray:
    """Files round a pose's entries. The scan's centre stays where the pose puts it."""
    turn = closest_rotation(pose[:3, :3])
    if np.abs(turn - pose[:3, :3]).max() < 1e-12:
        return pose
    return as_matrix(turn, (pose[:3, :3] - turn) @ scan.cloud.frame.centre + pose[:3, 3])

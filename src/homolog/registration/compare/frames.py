"""Bring two files into one unit and one set of axes, by what they declare."""

from typing import NamedTuple

import numpy as np

from homolog.inputs.prepared import Prepared
from homolog.io.crs import axis_metres, differ, unit_named
from homolog.shape import METRES, InputError

_SPELLED = {"ft": "feet", "us-ft": "US survey feet", "in": "inches", "m": "metres"}


class Frames(NamedTuple):
    scales: tuple[np.ndarray, np.ndarray]  # from each file's x, y and z into the unit
    unit: str | None
    in_place: np.ndarray  # (4, 4) the pose of a scan that is aligned already
    notes: list[str]

    def between_files(self, pose: np.ndarray) -> np.ndarray:
        """A pose in the common unit, as one from the scan's file into the reference's."""
        return pose * np.r_[self.scales[0], 1] / np.r_[self.scales[1], 1][:, None]

    def in_unit(self, pose: np.ndarray) -> np.ndarray:
        return pose / np.r_[self.scales[0], 1] * np.r_[self.scales[1], 1][:, None]


def frames_of(scan: Prepared, reference: Prepared, unit: str | None, aligned: bool) -> Frames:
    """A file that declares no unit is in the caller's, or else in the other file's."""
    notes = []
    if names := differ(scan.shape, reference.shape):
        clash = f"{scan.name} is in the coordinate system {names[0]}"
        clash += f", and {reference.name} in {names[1]}"
        if aligned:
            raise InputError(f"{clash}; reproject one of them, or let the scan be aligned")
        notes.append(f"{clash}; the alignment stands in for a reprojection.")
    in_place, spaces = np.eye(4), (scan.shape.space, reference.shape.space)
    if None not in spaces and spaces[0] != spaces[1]:
        in_place = np.diag([-1.0, -1, 1, 1])
        notes.append(f"The scan was converted from {spaces[0]} to the reference's {spaces[1]}.")
    own, theirs = axis_metres(scan.shape), axis_metres(reference.shape)
    declared = own if theirs is None else theirs
    if declared is None:
        return Frames((np.ones(3), np.ones(3)), unit, in_place, notes)
    metre = METRES.get(unit or "", declared[0])
    assumed = declared if np.isclose(metre, declared[0], 1e-5) else np.full(3, metre)
    sizes = [assumed if each is None else each for each in (own, theirs)]
    for role, size in zip(("scan", "reference"), sizes, strict=True):
        if (changed := ~np.isclose(size, metre, 1e-5, 0)).any():
            what = "lengths" if changed[0] else "heights"
            source = _spelled(size[changed.argmax()])
            notes.append(f"The {role}'s {what} were converted from {source} to {_spelled(metre)}.")
    scales = [np.where(np.isclose(size, metre, 1e-9, 0), 1.0, size / metre) for size in sizes]
    return Frames((scales[0], scales[1]), unit or unit_named(metre), in_place, notes)


def _spelled(metres: float) -> str:
    name = unit_named(metres) or f"units of {metres:g} m"
    return _SPELLED.get(name, name)

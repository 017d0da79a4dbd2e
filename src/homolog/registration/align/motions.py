"""Where an object and its background have moved differently, find both motions and take one."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from homolog.geometry.rigid import degrees_between, moved
from homolog.geometry.scatter import some_rows
from homolog.inputs.sources import Source
from homolog.registration.align.description import Scan
from homolog.registration.align.foreground import Foreground, foregrounds, still_share
from homolog.registration.align.result import Alignment
from homolog.shape import Shape

Follow = Literal["object", "background"]
Join = Callable[[list[Source]], Alignment]

_KEPT = 100_000  # points of each part of a scan
_SAME_DEGREES, _SAME_SHIFT = 4.0, 0.15  # the shift is in the object's radii
_STILL = 0.3  # of a scan, where it lies in the others as their files have them


def followed(
    whole: Alignment, scans: Sequence[Scan], join: Join, follow: Follow | None
) -> Alignment:
    """`whole` is by all that the scans hold. `join` aligns other scans in the same way."""
    in_place = np.tile(np.eye(4), (len(scans), 1, 1))
    if follow == "background" and _is_joined(whole) and not _sensor_stood(scans, in_place):
        return whole
    regions = foregrounds(scans, [whole.transforms] * _is_joined(whole) + [in_place])
    by_object = regions and join(_cut(whole.sources, regions, inside=True))
    if not regions or not by_object or by_object.groups.max() > whole.groups.max():
        return _noted(whole, follow, "no object could be told from a background and joined")
    if by_object.verdict == "failed":
        return whole
    by_object = _of_whole_scans(by_object, whole)
    by_background = whole if _is_joined(whole) and _apart(whole, by_object, regions) else None
    if by_background is None and _sensor_stood(scans, in_place):
        rest = _of_whole_scans(join(_cut(whole.sources, regions, inside=False)), whole)
        by_background = rest if _is_joined(rest) and _apart(rest, by_object, regions) else None
    if by_background is None:
        if _is_joined(whole):
            return whole
        why = "They were joined by the object, since its background fixes no pose."
        return replace(by_object, reason=f"{by_object.reason} {why}")
    degrees = max(map(degrees_between, _relative(by_object), _relative(by_background)))
    both = f"The object moved against its background, turning by up to {degrees:.0f} degrees."
    if follow == "background":
        return replace(
            by_background, reason=f"{by_background.reason} {both} The poses are the background's."
        )
    left_out = "the background moved otherwise, so the merged cloud and the mesh leave it out"
    by_object = replace(by_object, foregrounds=tuple(regions), notes=(*by_object.notes, left_out))
    reason = f"{by_object.reason} {both} The poses are the object's"
    if follow == "object":
        return replace(by_object, reason=f"{reason}.")
    choice = "choose with --follow object or --follow background (follow=)"
    return replace(by_object, verdict="ambiguous", reason=f"{reason}; {choice}.")


def _is_joined(alignment: Alignment) -> bool:
    return not alignment.groups.any()


def _sensor_stood(scans: Sequence[Scan], in_place: np.ndarray) -> bool:
    return all(still_share(scans, in_place, k) > _STILL for k in (0, len(scans) - 1))


def _noted(whole: Alignment, follow: Follow | None, note: str) -> Alignment:
    return replace(whole, notes=(*whole.notes, note)) if follow == "object" else whole


def _cut(sources: Sequence[Source], regions: Sequence[Foreground], inside: bool) -> list[Source]:
    parts = []
    for source, region in zip(sources, regions, strict=True):
        points = source.load().shape.vertices
        points = points[region.holds(points) == inside]
        parts.append(Source(source.name, source.stem, Shape(points[some_rows(len(points), _KEPT)])))
    return parts


def _of_whole_scans(part: Alignment, whole: Alignment) -> Alignment:
    return replace(
        part, sources=whole.sources, stages=whole.stages + part.stages, notes=whole.notes
    )


def _relative(alignment: Alignment) -> np.ndarray:
    return np.linalg.solve(alignment.transforms[0], alignment.transforms)


def _apart(first: Alignment, second: Alignment, regions: Sequence[Foreground]) -> bool:
    """Whether the two put the object of some scan in different poses."""
    together = (first.groups == first.groups[0]) & (second.groups == second.groups[0])
    for region, a, b, counts in zip(
        regions, _relative(first), _relative(second), together, strict=True
    ):
        centre = region.frame.world(region.centre)
        shift = np.linalg.norm(moved(centre, a) - moved(centre, b)) / region.frame.unit
        if counts and (
            degrees_between(a, b) > _SAME_DEGREES or shift > _SAME_SHIFT * region.radius
        ):
            return True
    return False

"""Find the table that a part lies on."""

import numpy as np

from homolog.geometry.scatter import Plane, Resolution, is_face_of, large_planes, some_rows
from homolog.geometry.signed import SignedSurface
from homolog.registration.compare.settings import SETTINGS
from homolog.registration.compare.states import Measurement

_CORNERS = 5000


def tables(
    surface: SignedSurface, measured: Measurement, off: np.ndarray, slack: float
) -> list[Plane]:
    """Large planes that have the model on their upper side, and lie behind what was seen of it.

    `off` are the points that are clearly off the model, which may dip `slack` into a table.
    """
    points, heights, directions = measured.points, measured.deviation, measured.directions
    corners = surface.vertices[some_rows(len(surface.vertices), _CORNERS)]
    resolution, outside = Resolution(measured.spacing, measured.noise), off & (heights > 0)
    facing = directions[~off].sum(axis=0) / max(np.count_nonzero(~off), 1)
    found = []
    for plane in large_planes(
        points[outside], resolution, int(SETTINGS.support_share * len(points))
    ):
        plane = plane if plane.heights(corners).mean() > 0 else plane.flipped()
        # The top of a boss has the model on one side too, but it lies in front of a face.
        held, seen_from_above = plane.holds(points) & outside, facing @ plane.normal
        is_behind = seen_from_above > SETTINGS.from_above or (
            seen_from_above > -SETTINGS.from_above
            and not is_face_of(plane, heights[held], directions[held], np.inf)
        )
        if is_behind and plane.heights(corners).min() > -plane.thickness - slack:
            found.append(plane)
    # Two that hold the model between them are the sides of a plate that is too long.
    touching = [each for each in found if each.heights(corners).min() < each.thickness + slack]
    sides = [
        each for each in touching if any(each.normal @ other.normal < -0.9 for other in touching)
    ]
    return [each for each in found if not any(each is side for side in sides)]

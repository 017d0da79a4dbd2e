"""Where the sensor stood, by a shape's file."""

import numpy as np

from homolog.geometry.rigid import moved
from homolog.io.depth import DepthDocument
from homolog.io.pcd import PcdDocument
from homolog.io.stations import SCAN, StationsDocument
from homolog.shape import Shape


def viewpoints_of(shape: Shape) -> np.ndarray | None:
    """(3,) for all points, or (n, 3) for each; None if the file does not say.

    A pose that was left at the origin says nothing, unless the points lie in the scanner's grid.
    """
    document = shape.document
    if isinstance(document, PcdDocument):
        is_known = document.layout.viewpoint[:3].any() or min(document.layout.grid) > 1
        places = document.layout.viewpoint[None, :3]
    elif isinstance(document, StationsDocument):
        poses = [np.eye(4) if each.pose is None else each.pose for each in document.stations]
        places = np.array(poses)[:, :3, 3]
        is_known = bool(places.any() or document.stations[0].grid or "rowIndex" in shape.properties)
    elif isinstance(document, DepthDocument):
        is_known, places = True, np.zeros((1, 3))
    else:
        return None
    if not is_known or (revision := document.revision(shape)) is None:
        return None
    places = moved(places, revision.motion)
    if len(places) == 1:
        return places[0]
    return places[shape.properties[SCAN]] if SCAN in shape.properties else None

"""Fit a skeleton into its own skin after that has been wrapped onto another shape."""

import numpy as np

from homolog.geometry.rigid import closest_rotation, fit_rigid, moved, rotation_about
from homolog.io.gltf.skeletons import Skeleton
from homolog.matching.transfer.settings import SETTINGS


def body_frame(
    before: np.ndarray, after: np.ndarray, areas: np.ndarray, scale: float, mirrored: bool
) -> np.ndarray:
    """The similarity from the source's frame into the target's, in which clips will play.

    Raised arms tilt the best fit by some degrees, which would make every clip lean. So the axes
    that come close to one of the target's are put on it, the upward one first.
    """
    mirror = np.diag([-1.0 if mirrored else 1, 1, 1])
    turn = fit_rigid(before @ mirror, after, areas)[:3, :3] @ mirror
    for axis in (1, 2):  # in glTF, up and forward
        nearest = np.round(turn[:, axis])
        if np.abs(turn[:, axis]).max() < np.cos(np.radians(SETTINGS.snap_degrees)):
            break
        turn = _swing(turn[:, axis], nearest) @ turn
    frame = np.eye(4)
    frame[:3, :3] = scale * turn
    frame[:3, 3] = np.average(after - before @ frame[:3, :3].T, axis=0, weights=areas)
    return frame


def fitted_pose(
    skeleton: Skeleton, before: np.ndarray, after: np.ndarray, areas: np.ndarray
) -> np.ndarray:
    """(k, 4, 4) the skeleton's nodes for the vertices `after`, in the frame of `before`.

    A joint moves with the skin around it, and turns with the skin that it carries.
    """
    bind, parents = skeleton.bind, skeleton.parents
    flesh = skeleton.weights.T * areas.astype(np.float32)
    has_flesh = flesh.sum(axis=1) > 1e-6 * areas.sum()
    places, turns = bind[:, :3, 3].copy(), np.tile(np.eye(3), (len(bind), 1, 1))
    around = list[np.ndarray | None]()  # the skin that a node lies in; none above the body
    for node, parent in enumerate(parents):
        outer = around[parent] if parent >= 0 else None
        around.append(flesh[node] if has_flesh[node] else outer)
        if (skin := around[node]) is not None:
            near = skin if outer is None else skin + outer
            places[node] = _carried(places[node], before, after, near)
    for node, parent in enumerate(parents):
        if has_flesh[node]:
            turns[node] = _local_fit(before, after, flesh[node])[:3, :3]
        elif parent >= 0:
            turns[node] = turns[parent]
        turns[node] = closest_rotation(turns[node])
        # A clip's rotations mean the same only if a bone keeps its direction in its joint's axes.
        children = np.flatnonzero(parents == node)
        if has_flesh[node] and len(children) == 1:
            bone = turns[node] @ (bind[children[0], :3, 3] - bind[node, :3, 3])
            turns[node] = _swing(bone, places[children[0]] - places[node]) @ turns[node]
    fitted = bind.copy()
    fitted[:, :3, :3], fitted[:, :3, 3] = turns @ bind[:, :3, :3], places
    return fitted


def _carried(
    point: np.ndarray, before: np.ndarray, after: np.ndarray, skin: np.ndarray
) -> np.ndarray:
    # With the fourth power, a limb counts about as far along it as it is thick.
    squares = ((before - point) ** 2).sum(axis=1)
    nearest = squares[skin > 0.1 * skin.max()].min()
    return moved(point, _local_fit(before, after, skin / (squares + nearest + 1e-30) ** 2))


def _local_fit(before: np.ndarray, after: np.ndarray, weights: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(weights)
    if len(rows) < 3:
        shift = np.eye(4)
        shift[:3, 3] = (after[rows] - before[rows]).mean(axis=0)
        return shift
    return fit_rigid(before[rows], after[rows], weights[rows] / weights.max(), scale=True)


def _swing(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The smallest rotation from one direction to another."""
    axis = np.cross(start, end)
    sine = np.linalg.norm(axis)
    return rotation_about(axis * np.arctan2(sine, start @ end) / max(sine, 1e-300))

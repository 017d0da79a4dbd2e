"""RGM's graph matching (Fu et al., 2021) of two clouds' tokens, before or after a first pose."""

from typing import NamedTuple

import numpy as np

from homolog.geometry.neighbours import build_tree, nearest
from homolog.geometry.rigid import moved
from homolog.geometry.sampling import farthest_points
from homolog.models import Model
from homolog.registration.moments import moments
from homolog.registration.reduction import Cloud

REACH = 15.0  # voxels; tokens of the two clouds that lie nearer than this attract each other


class Prior(NamedTuple):
    odds: np.ndarray  # (t, t) logarithms, from the asking cloud's tokens to the asked one's
    asking: np.ndarray  # each sample's token
    asked: np.ndarray


def placed(tokens: np.ndarray, pose: np.ndarray | None) -> np.ndarray:
    """(2, t, 6) positions and normals, laid together by `pose`, or else out of reach."""
    (source, target), normals = tokens[..., :3], tokens[..., 3:].copy()
    if pose is None:
        source, target = source - source.mean(0), target - target.mean(0)
        target[:, 0] += source[:, 0].max() - target[:, 0].min() + REACH
    else:
        source, target = moved(source, pose) - target.mean(0), target - target.mean(0)
        normals[0] = normals[0] @ pose[:3, :3].T
    return np.dstack([[source, target], normals]).astype(np.float32)


def token_inputs(
    clouds: tuple[Cloud, Cloud], count: int, pose: np.ndarray | None = None
) -> tuple[list[np.ndarray], dict[str, np.ndarray]]:
    """For each cloud the rows of its tokens; then the network's inputs."""
    count = min(count, *(len(cloud.points) for cloud in clouds))
    picks = [farthest_points(cloud.points, count) for cloud in clouds]
    chosen = list(zip(clouds, picks, strict=True))
    tokens = np.stack([np.c_[cloud.points, cloud.normals][rows] for cloud, rows in chosen])
    values = np.stack([moments(cloud, rows) for cloud, rows in chosen])
    return picks, {"token_moments": values, "tokens": placed(tokens, pose)}


def graph_priors(
    clouds: tuple[Cloud, Cloud], model: Model, pose: np.ndarray | None = None
) -> tuple[Prior, Prior]:
    """The soft matching, as the source and as the target would ask."""
    picks, inputs = token_inputs(clouds, model.settings["tokens"], pose)
    matching = model.run(moments=inputs["token_moments"][0, :2], **inputs)[3][0, :-1, :-1]
    trees = [(build_tree(c.points[k]), c.points) for c, k in zip(clouds, picks, strict=True)]
    own, theirs = (tree.order[nearest(tree, points, np.inf)[0]] for tree, points in trees)
    odds = np.log(matching + np.float32(1e-3))
    return Prior(odds, own, theirs), Prior(odds.T.copy(), theirs, own)

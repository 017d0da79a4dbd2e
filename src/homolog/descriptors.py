"""`describe`: the networks' descriptors at a caller's own points."""

from typing import overload

import numpy as np
from scipy.spatial import KDTree

from homolog import registration
from homolog.inputs.checks import checked_seed
from homolog.inputs.prepared import Prepared, prepare
from homolog.matching import description, problem
from homolog.models import Model, load_model
from homolog.registration.description import describe as describe_cloud
from homolog.shape import Both, Floats, InputError, PathLike, ShapeLike


@overload
def describe(
    shape: ShapeLike, other: None = None, *, model: PathLike = "match", seed: int = 0
) -> Floats: ...
@overload
def describe(
    shape: ShapeLike, other: ShapeLike, *, model: PathLike = "match", seed: int = 0
) -> Both: ...
def describe(
    shape: ShapeLike, other: ShapeLike | None = None, *, model: PathLike = "match", seed: int = 0
) -> Floats | Both:
    """A unit vector for each vertex of `shape`; with `other`, a pair of such arrays.

    Corresponding vertices have a large inner product, in any pose. A vertex has the descriptor of
    its nearest sample, and NaN if it is not finite.

    other: describe both shapes together. Only then can their descriptors be compared well.
    model: "match" describes the place on the whole shape, however it is bent; "register" describes
        the surface nearby. Or a model file of either architecture.
    """
    network, seed = load_model(model, None, 1), checked_seed(seed)
    if network.architecture not in ("matcher", "registrar"):
        raise InputError(f"{model}: an {network.architecture} model gives no descriptors")
    first = prepare(shape, "the shape")
    inputs = first, first if other is None else prepare(other, "the other shape")
    found = (_of_matcher if network.job == "match" else _of_registrar)(inputs, network, seed)
    here, there = map(_by_vertex, found, inputs)
    return here if other is None else (here, there)


def _of_matcher(inputs: tuple[Prepared, Prepared], model: Model, seed: int) -> list[np.ndarray]:
    pair = description.describe(problem.reduce(*inputs, model=model, seed=seed))
    descriptors = description.merged(pair.descriptions).descriptors
    return [rows[shape.fine.owner] for rows, shape in zip(descriptors, pair.shapes, strict=True)]


def _of_registrar(inputs: tuple[Prepared, Prepared], model: Model, seed: int) -> list[np.ndarray]:
    clouds = registration.reduce_pair(registration.Problem(model, inputs, seed=seed))
    found = []
    for cloud, given in zip(clouds, inputs, strict=True):
        nearest = KDTree(cloud.points).query(cloud.frame.local(given.shape.vertices))[1]
        # Summed over both signs of the normal, which is unknown.
        found.append(describe_cloud(cloud, model).descriptors.sum(0)[nearest])
    return found


def _by_vertex(descriptors: np.ndarray, given: Prepared) -> np.ndarray:
    descriptors = descriptors / np.linalg.norm(descriptors, axis=1, keepdims=True)
    if given.kept is None:
        return descriptors
    rows = np.full((given.count, descriptors.shape[1]), np.nan, descriptors.dtype)
    rows[given.kept] = descriptors
    return rows

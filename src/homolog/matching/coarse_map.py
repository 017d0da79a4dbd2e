"""What a proposer says about two reduced shapes."""

from dataclasses import dataclass

import numpy as np

from homolog.matching.problem import Description, Problem
from homolog.shape import Both

_UNKNOWN = 0.3  # the fit neither seeks nor shuns a partner for a node with this chance of one


@dataclass(frozen=True, eq=False)
class CoarseMap:
    method: str  # as `Correspondence.method`
    # Rows for the fine nodes whose inner products are log-likelihoods of being partners.
    features: Both | None = None
    trust: float = 1.0  # in them, against the shapes' own geometry
    motion: np.ndarray | None = None  # (4, 4) from the source's reduced frame to the target's
    close: bool = False  # the motion lays details onto each other, which a wide fit would undo
    shared: Both | None = None  # the chance that a fine node has a partner; 1 if None
    scale: float = 1.0  # of the source, once it is laid onto the target
    mirrored: bool = False  # it is about the source's mirror image
    description: Description | None = None  # the network's, if the map is from one


def as_part(problem: Problem, side: int | None, other: np.ndarray | None = None) -> Both:
    """The value of `shared` for one `side` that lies wholly within the other, or for neither."""
    shared = [np.ones_like(shape.fine.areas) for shape in problem.shapes]
    if side is not None:
        shared[1 - side] = _UNKNOWN * shared[1 - side] if other is None else other
    return shared[0], shared[1]


def distance_features(first: np.ndarray, second: np.ndarray) -> Both:
    """Features whose inner products are minus half the squared distances between rows."""
    squares = [-0.5 * (rows**2).sum(1) for rows in (first, second)]
    return (
        np.c_[first, squares[0], np.ones(len(first))].astype(np.float32),
        np.c_[second, np.ones(len(second)), squares[1]].astype(np.float32),
    )

"""What a proposer says about two reduced shapes."""

from dataclasses import dataclass

import numpy as np

from homolog.shape import Both


@dataclass(frozen=True, eq=False)
class CoarseMap:
    method: str  # as `Correspondence.method`
    # Rows for the fine nodes whose inner products are log-likelihoods of being partners.
    features: Both | None = None
    motion: np.ndarray | None = None  # (4, 4) from the source's reduced frame to the target's
    close: bool = False  # the motion lays details onto each other, which a wide fit would undo
    shared: Both | None = None  # the chance that a fine node has a partner; 1 if None
    scale: float = 1.0  # of the source, once it is laid onto the target
    mirrored: bool = False  # it is about the source's mirror image
    part: int | None = None  # the side that it takes to lie wholly within the other
    descriptors: Both | None = None  # the network's, if the map is from them
    limb_odds: float | None = None  # the network's log-odds that the part is the limb it was shown


def distance_features(first: np.ndarray, second: np.ndarray) -> Both:
    """Features whose inner products are minus half the squared distances between rows."""
    squares = [-0.5 * (rows**2).sum(1) for rows in (first, second)]
    return (
        np.c_[first, squares[0], np.ones(len(first))].astype(np.float32),
        np.c_[second, np.ones(len(second)), squares[1]].astype(np.float32),
    )

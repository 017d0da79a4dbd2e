"""RGM's published procedure: match, move, match again, in both directions, then one SVD."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from homolog.geometry.rigid import Frame, fit_rigid, moved
from homolog.geometry.sampling import spread_sample
from homolog.models import Model
from homolog.shape import InputError

# Two clouds, (n, 3) and (m, 3), to their soft matching (n, m).
Network = Callable[[np.ndarray, np.ndarray], np.ndarray]


def paper_pose(
    source_points: np.ndarray,
    target_points: np.ndarray,
    model: Model,
    seed: int = 0,
    both_ways: bool = True,
) -> tuple[np.ndarray, np.ndarray]:
    """The (4, 4) pose, and for each source point its partner in the target, or -1.

    With no match at all the pose is the identity, as published.
    """
    network, rng = model.checked("rgm").run_pair, np.random.default_rng(seed)
    return estimate(network, model.settings, source_points, target_points, rng, both_ways)


def estimate(
    network: Network,
    settings: dict[str, Any],
    source: np.ndarray,
    target: np.ndarray,
    rng: np.random.Generator,
    both_ways: bool = True,
) -> tuple[np.ndarray, np.ndarray]:
    """Clouds above the trained size are sampled down to it; only those points get partners."""
    rows, columns = (network_sample(cloud, settings, rng) for cloud in (source, target))
    x, y = network_inputs(source[rows], target[columns], settings)
    forward = second_pass(network, x, y, settings["slack"])
    kept = forward >= 0
    if both_ways:
        backward = second_pass(network, y, x, settings["slack"])
        kept &= backward[forward] == np.arange(len(rows))
    matches = np.full(len(source), -1)
    matches[rows[kept]] = columns[forward[kept]]
    return fit_matches(source, target, matches), matches


def network_sample(
    cloud: np.ndarray, settings: dict[str, Any], rng: np.random.Generator
) -> np.ndarray:
    if len(cloud) < settings["neighbours"]:
        raise InputError(
            f"too few points: a cloud has {len(cloud)}, and the model looks at "
            f"{settings['neighbours']} neighbours of each"
        )
    return spread_sample(cloud, settings["points"], rng)


def network_inputs(
    source: np.ndarray, target: np.ndarray, settings: dict[str, Any]
) -> tuple[np.ndarray, np.ndarray]:
    if not settings.get("normalise"):
        return source, target
    frames = network_frames(source, target)
    return frames[0].local(source), frames[1].local(target)


def network_frames(source: np.ndarray, target: np.ndarray) -> tuple[Frame, Frame]:
    """Each cloud's centre, and the one unit that puts both inside the unit sphere."""
    radius = max(np.linalg.norm(p - p.mean(0), axis=1).max() for p in (source, target))
    return Frame(source.mean(0), radius), Frame(target.mean(0), radius)


def second_pass(
    network: Network, source: np.ndarray, target: np.ndarray, slack: bool
) -> np.ndarray:
    """The matches found after the source is moved by the pose of a first pass."""
    pose = fit_matches(source, target, assign(network(source, target), slack))
    return assign(network(moved(source, pose), target), slack)


def assign(matching: np.ndarray, slack: bool) -> np.ndarray:
    """The best one-to-one matches of the points that keep over half their mass from the slack."""
    if not np.isfinite(matching).all():
        raise InputError("the network's output is not finite: scale the clouds to the unit sphere")
    least = 0.5 if slack else -np.inf
    rows, columns = (np.flatnonzero(matching.sum(axis) > least) for axis in (1, 0))
    chosen = linear_sum_assignment(matching[np.ix_(rows, columns)], maximize=True)
    matches = np.full(len(matching), -1)
    matches[rows[chosen[0]]] = columns[chosen[1]]
    return matches


def fit_matches(source: np.ndarray, target: np.ndarray, matches: np.ndarray) -> np.ndarray:
    matched = matches >= 0
    return fit_rigid(source[matched], target[matches[matched]]) if matched.any() else np.eye(4)

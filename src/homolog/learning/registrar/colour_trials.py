"""Match the patterns of painted walls and cans, and keep each pose's evidence and its error."""

from collections.abc import Callable, Iterator

import numpy as np

from homolog.geometry.rigid import as_matrix, moved, random_rotation
from homolog.inputs.prepared import prepare
from homolog.learning.registrar.fitting import Trial
from homolog.learning.synthesis.objects import waves
from homolog.registration.colour import agreeing_poses
from homolog.registration.pair import describe_pair, reduce_pair
from homolog.registration.problem import Problem
from homolog.registration.proposers import quick_search
from homolog.shape import Shape

Paint = Callable[[np.ndarray], np.ndarray]  # from (n, 2) places on the surface, in metres

_POINTS = 6000


def colour_trials(count: int, rng: np.random.Generator) -> Iterator[Trial]:
    """One pair in five is of two surfaces that have only their kind of pattern in common."""
    for _ in range(count):
        paints, bend = _paints(rng), rng.choice([0.0, rng.uniform(0.5, 1.5)])
        related, motion = rng.random() < 0.8, as_matrix(random_rotation(rng))
        noise, shift = np.exp(rng.uniform(-4, -0.5)), rng.uniform(0, (1.2, 0.6))
        source = _painted(paints[0], bend, shift, noise, motion, rng)
        target = _painted(paints[not related], bend, 0 * shift, noise, np.eye(4), rng)
        problem = Problem(shapes=(prepare(source), prepare(target)), method="classical")
        pair = describe_pair(problem, reduce_pair(problem))
        if agreeing := agreeing_poses(quick_search(pair)):
            errors = pair.distance.apart(agreeing.found.poses, pair.in_voxels(motion.T))
            yield Trial(agreeing.features, errors if related else np.full(len(errors), np.inf))


def _paints(rng: np.random.Generator) -> tuple[Paint, Paint]:
    """Murals, over the same tiles or stripes or over nothing."""
    period, axes = rng.uniform(0.2, 0.7, 2), rng.choice([0, 0, 1, 2, 2])
    tile, lengths = int(rng.integers(2**32)), rng.uniform(0.04, 0.15) * np.array([1, 2.5])
    marked = rng.choice([0, rng.uniform(0, 0.6)]) if axes else 1

    def field(places: np.ndarray, seed: int, sizes: np.ndarray) -> np.ndarray:
        own = np.random.default_rng(seed)
        places = np.pad(places, ((0, 0), (0, 3 - places.shape[1])))
        return np.mean([waves(places, own, size)[:, 0] for size in sizes], axis=0)

    def paint(seed: int) -> Paint:
        def brightness(places: np.ndarray) -> np.ndarray:
            angles = 2 * np.pi * places / period
            phases = np.sin(np.c_[angles[:, :axes], angles[:, :axes].sum(axis=1) + 1])
            return marked * field(places, seed, lengths) + bool(axes) * field(
                phases, tile, np.ones(2)
            )

        return brightness

    return paint(int(rng.integers(2**32))), paint(int(rng.integers(2**32)))


def _painted(
    paint: Paint,
    bend: float,
    corner: np.ndarray,
    noise: float,
    motion: np.ndarray,
    rng: np.random.Generator,
) -> Shape:
    """Two metres of a wall whose curvature is `bend`, under uneven light."""
    places = corner + rng.random((_POINTS, 2)) * (2, 1.5)
    along, height = places.T
    turn = max(bend, 1e-6)
    points = np.c_[np.sin(turn * along) / turn, height, (1 - np.cos(turn * along)) / turn]
    values = (
        paint(places)
        + rng.normal(0, noise, _POINTS)
        + rng.uniform(0, 0.4) * waves(points, rng, 0.6)[:, 0]
    )
    colours = np.outer(128 + 45 * values, np.ones(3)).clip(0, 255).astype(np.uint8)
    return Shape(moved(points + rng.normal(0, 0.001, points.shape), motion), colors=colours)

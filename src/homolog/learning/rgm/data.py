"""The objects that RGM trains on, and the batches drawn from them."""

from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from homolog.evaluation.object_sets import ObjectSet, object_cloud, read_objects
from homolog.evaluation.rigid_pairs import (
    POINTS,
    TRUTH_RADIUS,
    Disturbance,
    RigidPair,
    random_pair,
    resampled_pair,
)
from homolog.geometry.rigid import as_matrix, local_pose, moved, rotation_about
from homolog.geometry.sampling import spread_sample
from homolog.learning.cache import cached_arrays
from homolog.learning.rgm.network import RgmSettings
from homolog.learning.settings import require, require_positive
from homolog.learning.synthesis.objects import MAKERS, Stock
from homolog.learning.task import Sources
from homolog.registration.paper import network_frames
from homolog.shape import Shape

Clouds = list[np.ndarray]


@dataclass(frozen=True)
class DataSettings:
    protocol: Disturbance = "partial"
    objects: int = 400  # the most that are taken from the material, or made procedurally
    procedural: int = 0  # objects made procedurally beside those of the material
    whole: float = 0.0  # the share of steps on clean or noisy pairs, so that one model serves all
    shared_points: int = POINTS  # drawn from an object for both clouds, before any crop
    stretch: float = 0.0  # the deviation of the logarithm of an object's extent along each axis
    nearly_aligned: float = 0.0  # the share of pairs that look as the second pass's do
    swapped: float = 0.0  # the share that look as the swapped direction's do
    resampled: float = 0.0  # the share whose clouds are sampled apart, as users' clouds are
    pairs: int = 4  # in a step
    truth_radius: float = TRUTH_RADIUS  # widen it for a network that sees few points
    validation_pairs: int = 40

    def __post_init__(self) -> None:
        require_positive(self, "data", "objects", "pairs", "truth_radius", "validation_pairs")
        require(self.shared_points >= 32, "data.shared_points must be at least 32")
        require(self.stretch >= 0, "data.stretch must be 0 or more")
        require(self.procedural >= 0, "data.procedural must be 0 or more")
        for key in ("whole", "nearly_aligned", "swapped", "resampled"):
            require(0 <= getattr(self, key) <= 1, f"data.{key} must be in [0, 1]")


def load_clouds(data: DataSettings, sources: Sources) -> tuple[Clouds, Clouds]:
    """The objects to train on, and those to validate on."""
    if sources.shapes is None:
        return _synthetic(data, sources, False), _synthetic(data, sources, True)
    objects = read_objects(sources.shapes, "train")
    unseen_split = data.protocol == "unseen" and objects.is_split
    tests = read_objects(sources.shapes, "test") if unseen_split else None
    for note in objects.notes:
        sources.progress(note)
    chosen = list(range(len(objects.categories)))
    if data.protocol == "unseen":
        chosen = objects.half(second=False)
    sources.progress(f"reading {len(chosen):,} objects")
    clouds = [objects.cloud(index) for index in chosen]
    if tests is not None:
        return clouds, [tests.cloud(index) for index in tests.half(second=False)]
    if len(clouds) < 5:
        return clouds, clouds
    # The last fifth validates, as published; in a sorted set that would be whole categories.
    categories = [objects.categories[index] for index in chosen]
    if len(list(groupby(categories))) == len(set(categories)):
        clouds = [clouds[index] for index in np.random.default_rng(0).permutation(len(clouds))]
    return clouds[: len(clouds) * 4 // 5], clouds[len(clouds) * 4 // 5 :]


def draw_pairs(
    clouds: Clouds, network: RgmSettings, data: DataSettings, rng: np.random.Generator
) -> list[RigidPair]:
    """Pairs of the protocol, of one size, sampled down to `points` as they are at test time."""
    if data.whole and rng.random() < data.whole:
        data = replace(data, protocol="clean" if rng.random() < 0.4 else "noise")
    chosen = [clouds[index] for index in rng.integers(len(clouds), size=data.pairs)]
    if data.stretch:
        chosen = [_stretched(cloud, data.stretch, rng) for cloud in chosen]
    pairs = [_pair(cloud, data, rng) for cloud in chosen]
    if network.normalise:
        pairs = [_normalised(pair) for pair in pairs]
    pairs = [
        _realigned(pair, rng) if rng.random() < data.nearly_aligned else pair for pair in pairs
    ]
    size = min(
        network.points, *(len(cloud) for pair in pairs for cloud in (pair.source, pair.target))
    )

    def sampled(pair: RigidPair) -> RigidPair:
        if len(pair.source) == len(pair.target) == size:
            return replace(pair, radius=data.truth_radius)
        source, target = (p[spread_sample(p, size, rng)] for p in (pair.source, pair.target))
        return RigidPair(source, target, pair.transform, radius=data.truth_radius)

    return [sampled(pair) for pair in pairs]


def _pair(cloud: np.ndarray, data: DataSettings, rng: np.random.Generator) -> RigidPair:
    if data.resampled and rng.random() < data.resampled:
        source, target = (cloud[spread_sample(cloud, data.shared_points, rng)] for _ in range(2))
        pair = resampled_pair(source, target, data.protocol, rng)
    else:
        pair = random_pair(cloud, data.protocol, rng, data.shared_points)
    if data.swapped and rng.random() < data.swapped:
        return RigidPair(pair.target, pair.source, np.linalg.inv(pair.transform))
    return pair


def _normalised(pair: RigidPair) -> RigidPair:
    first, second = network_frames(pair.source, pair.target)
    source, target = first.local(pair.source), second.local(pair.target)
    return replace(
        pair, source=source, target=target, transform=local_pose(pair.transform, first, second)
    )


def _realigned(pair: RigidPair, rng: np.random.Generator) -> RigidPair:
    """Either cloud moved roughly onto the other.

    The protocol always turns one way, so a network learns to expect that of a second pass too.
    """
    miss = as_matrix(rotation_about(rng.normal(0, 0.14, 3)), rng.normal(0, 0.06, 3))
    if rng.random() < 0.5:
        source = moved(pair.source, miss @ pair.transform)
        return replace(pair, source=source, transform=np.linalg.inv(miss))
    motion = np.linalg.inv(pair.transform) @ miss
    return replace(pair, target=moved(pair.target, motion), transform=motion @ pair.transform)


def _stretched(cloud: np.ndarray, deviation: float, rng: np.random.Generator) -> np.ndarray:
    """Another object of the kind: other proportions, and facing another of the four ways."""
    heading = rotation_about(np.array([0, rng.integers(4) * np.pi / 2, 0]))
    cloud = (cloud * np.exp(rng.normal(0, deviation, 3))) @ heading
    return cloud / np.linalg.norm(cloud, axis=1).max()


def _synthetic(data: DataSettings, sources: Sources, held_out: bool) -> Clouds:
    """The stock's objects and procedural ones; a ninth as many are kept out."""
    counts = data.objects, data.procedural if sources.material else data.objects
    stored, procedural = (-(-count // 9) if held_out else count for count in counts)

    def build() -> dict[str, np.ndarray]:
        if not held_out:
            lacking = "without --material, procedural objects stand in for stored ones"
            sources.progress("sampling objects" if sources.material else lacking)
        rng = np.random.default_rng([sources.seed, 2, held_out])
        stock = Stock(sources.material, held_out)
        rows = [stock.objects[index] for index in rng.permutation(len(stock.objects))[:stored]]
        named = [(category, Shape(*mesh)) for mesh, category, _ in rows]
        named += _procedural(procedural, rng)
        points = np.array([object_cloud(shape, rng) for _, shape in named], np.float32)
        return {"points": points, "category": np.array([category for category, _ in named])}

    key = ("rgm", sources.seed, held_out, stored, procedural, sources.material)
    objects = ObjectSet.from_arrays(**cached_arrays(sources.cache, key, build))
    unseen = data.protocol == "unseen" and not held_out
    chosen = objects.half(second=False) if unseen else range(len(objects.categories))
    return [objects.cloud(index) for index in chosen]


def _procedural(count: int, rng: np.random.Generator) -> list[tuple[str, Shape]]:
    makers = [MAKERS[index % len(MAKERS)] for index in range(count)]
    return [(make.__name__, Shape(*make(rng))) for make in makers]

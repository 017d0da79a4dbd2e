"""The shapes that AttPos trains on, in families within which any two correspond."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from homolog.geometry.rigid import fit_rigid
from homolog.geometry.sampling import farthest_points
from homolog.learning.attpos.bodies import Order, synthetic_bodies
from homolog.learning.attpos.network import AttPosSettings
from homolog.learning.attpos.settings import DataSettings
from homolog.learning.settings import require
from homolog.learning.task import Sources
from homolog.learning.user_shapes import UserShapes, read_user_groups
from homolog.matching.paper.sampling import Sampler
from homolog.matching.paper.upright import upright_rotations
from homolog.models import load_model
from homolog.shape import InputError, Shape


@dataclass(frozen=True, eq=False)
class Held:
    """A shape kept out of training."""

    surface: Shape
    pool: np.ndarray  # its vertices that stand in the place of a family's points


@dataclass(frozen=True, eq=False)
class Family:
    points: np.ndarray  # (shapes, pool, 3), in farthest-point order, so that a prefix is spread
    held: list[tuple[Held, Held]]
    corresponds: bool = True  # whether column i is the same point on every shape
    listed: np.ndarray | None = None  # (k, 2) the only pairs to train on

    @cached_property
    def places(self) -> np.ndarray:
        """(pool, 3) where each point is on the mean shape, with the thin axes widened."""
        mean = self.points[:2000].mean(0, dtype=float)
        mean -= mean.mean(0)
        return mean / (mean.std(0) * mean.std() + 1e-12) ** 0.5


def load_families(network: AttPosSettings, data: DataSettings, sources: Sources) -> list[Family]:
    size = max(1000, 2 * network.points)
    if sources.shapes is None:
        families = _synthetic(network, data, sources, size)
    else:
        groups = read_user_groups(sources.shapes, data.known, sources.progress)
        require(len(groups[0].shapes) >= 2, f"{sources.shapes}: matching takes two shapes or more")
        paired = all(group.templates is not None for group in groups)
        if not paired:
            sources.progress("training on Chamfer distances, without correspondences")
        families = [_own(group, paired, network, data, size) for group in groups]
    fewest = min(family.points.shape[1] for family in families)
    require(fewest >= network.points, _too_few(f"{data.kind}: the shapes offer", fewest, network))
    return families


def _too_few(subject: str, count: int, network: AttPosSettings) -> str:
    return f"{subject} {count} points; lower network.points from {network.points}"


def _synthetic(
    network: AttPosSettings, data: DataSettings, sources: Sources, size: int
) -> list[Family]:
    count, held = data.shapes // data.families, max(2, data.validation_pairs // data.families)
    order = Order(data.kind, data.families, count, held, size, data.upright, network.finds_upright)
    families = []
    for bodies in synthetic_bodies(order, sources):
        kept = [Held(Shape(each.astype(float), bodies.faces), bodies.pool) for each in bodies.held]
        families.append(Family(bodies.points, _in_a_ring(kept)))
    return families


def _own(
    own: UserShapes, paired: bool, network: AttPosSettings, data: DataSettings, size: int
) -> Family:
    clouds = [shape.vertices * data.scale for shape in own.shapes]
    if paired and own.templates is not None:
        pools = own.templates[:, farthest_points(clouds[0][own.templates[0]], size)]
        smallest = 0
    else:
        smallest = int(np.argmin([len(cloud) for cloud in clouds]))
        pools = np.stack([farthest_points(c, min(size, len(clouds[smallest]))) for c in clouds])
    if pools.shape[1] < network.points:
        raise InputError(_too_few(f"{own.names[smallest]} offers", pools.shape[1], network))
    if network.finds_upright:
        clouds = _stood_upright(clouds, pools, paired)
    kept = [
        Held(Shape(cloud, shape.faces), pool)
        for cloud, shape, pool in zip(clouds, own.shapes, pools, strict=True)
    ]
    training, held = own.split()
    points = np.stack([clouds[index][pools[index]] for index in training])
    if (listed := own.pairs(training)) is None:
        return Family(points, _in_a_ring([kept[index] for index in held]), paired)
    pairs = [(kept[first], kept[second]) for first, second in own.pairs(held) or ()]
    return Family(points, pairs, paired, np.searchsorted(training, listed))


def _stood_upright(clouds: list[np.ndarray], pools: np.ndarray, paired: bool) -> list[np.ndarray]:
    """As the shipped model would stand them, so that tuning need not learn another way up."""
    model = load_model("attpos", "match")
    samples = [cloud[pool] for cloud, pool in zip(clouds, pools, strict=True)]

    def upright(sample: np.ndarray) -> np.ndarray:
        samplers = [Sampler(sample, model.settings)] * 2
        return upright_rotations(model.run_pair, samplers, np.random.default_rng(0))[0]

    if not paired:
        return [cloud @ upright(sample) for cloud, sample in zip(clouds, samples, strict=True)]
    first = samples[0] @ upright(samples[0])
    return [c @ fit_rigid(s, first)[:3, :3].T for c, s in zip(clouds, samples, strict=True)]


def _in_a_ring(shapes: list[Held]) -> list[tuple[Held, Held]]:
    return [(shapes[index - 1], shape) for index, shape in enumerate(shapes)]

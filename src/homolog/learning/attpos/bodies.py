"""Synthetic bodies for AttPos, as arrays that are kept on disk."""

from itertools import cycle, islice
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from homolog.geometry.rigid import fit_rigid
from homolog.geometry.sampling import face_areas, farthest_points
from homolog.learning.cache import cached_arrays
from homolog.learning.synthesis.families import Menagerie
from homolog.learning.synthesis.rig import Rig
from homolog.learning.task import Sources

_RELATIVES = 4  # in a procedural family, so that its pairs are of different species
_STANDING_SHARE = 0.6  # of random poses
_MOST_TILT = np.radians(30)  # from its rest pose, of a body that counts as upright


class Order(NamedTuple):
    kind: str
    families: int
    trained: int  # the bodies of a family to train on, and to keep out
    held: int
    pool: int  # the points of each body to train on
    standing: bool  # leave out the bodies that lie or crouch
    righted: bool  # stand up those that lie


class Bodies(NamedTuple):
    """One family."""

    points: np.ndarray  # (trained, pool, 3)
    held: np.ndarray  # (held, vertices, 3)
    faces: np.ndarray
    pool: np.ndarray  # the vertices that `points` has


def synthetic_bodies(order: Order, sources: Sources) -> list[Bodies]:
    def build() -> dict[str, np.ndarray]:
        sources.progress(f"synthesising {order.families * order.trained:,} {order.kind}")
        rng = np.random.default_rng([sources.seed, 1])
        return {
            f"{name}{number}": array
            for number, kin in enumerate(_rigs(order.kind, order.families, sources, rng))
            for name, array in _family(kin, order, rng)._asdict().items()
        }

    arrays = cached_arrays(sources.cache, ("attpos", order, sources.seed, sources.material), build)
    numbers = range(order.families)
    return [Bodies(*(arrays[f"{name}{number}"] for name in Bodies._fields)) for number in numbers]


def _family(kin: list[Rig], order: Order, rng: np.random.Generator) -> Bodies:
    def draw(rig: Rig, count: int) -> np.ndarray:
        bodies = (_standing_bodies if order.standing else _bodies)(rig, count, rng)
        return _righted(bodies, rig.builds[0]) if order.righted else bodies

    rig, *others = kin[: order.trained]
    pool = farthest_points(rig.builds[0], order.pool)
    pooled = [rig.restricted(pool)]
    pooled += [each.restricted(KDTree(each.places).query(pooled[0].places)[1]) for each in others]
    shares = np.array_split(np.arange(order.trained), len(pooled))
    held = draw(rig, order.held)
    points = np.concatenate([draw(each, len(n)) for each, n in zip(pooled, shares, strict=True)])
    # The papers' shapes have an area near 1, which a scaled FAUST body has too.
    scale = float(np.mean([face_areas(shape, rig.faces).sum() for shape in held])) ** -0.5
    points -= points.mean(1, keepdims=True)
    return Bodies((points * scale).astype(np.float16), held * scale, rig.faces, pool)


def _rigs(kind: str, count: int, sources: Sources, rng: np.random.Generator) -> list[list[Rig]]:
    """Each family's. Half of the animals are the stored ones, and half procedural."""
    menagerie = Menagerie(sources.material, sources.cache)
    if kind == "people" and not menagerie.has_bodies:
        sources.progress("without --material and anny, procedural figures stand in for people")
    if kind == "animals" and sources.material is None:
        sources.progress("without --material, procedural quadrupeds stand in for animals")
    if kind == "people":
        return [[rig] for rig in islice(cycle(menagerie.people(rng, count)), count)]
    stored = menagerie.animals(rng, count) if kind == "animals" else []
    families = [[rig] for rig in islice(cycle(stored), -(-count // 2))]
    plan = "quadrupeds" if kind == "animals" else kind
    return families + [menagerie.family(plan, rng, _RELATIVES) for _ in range(len(families), count)]


def _bodies(rig: Rig, count: int, rng: np.random.Generator) -> np.ndarray:
    return np.array([rig.draw(rng).astype(np.float32) for _ in range(count)])


def _standing_bodies(rig: Rig, count: int, rng: np.random.Generator) -> np.ndarray:
    """Random bodies, most of whose surface keeps the height that it has at rest."""
    drawn = _bodies(rig, round(count / _STANDING_SHARE), rng)
    spread = farthest_points(rig.builds[0], 1000)
    rises = drawn[:, spread, 1] - rig.builds[0, spread, 1]
    slumps = np.median(np.abs(rises - np.median(rises, 1, keepdims=True)), 1)
    return drawn[np.sort(np.argsort(slumps)[:count])]


def _righted(bodies: np.ndarray, rest: np.ndarray) -> np.ndarray:
    """Bodies that lie or somersault, turned back until they count as upright."""
    few = farthest_points(rest, 64)
    starts = bodies[:, few].astype(float)
    fits = fit_rigid(starts, np.broadcast_to(rest[few].astype(float), starts.shape))
    vectors = Rotation.from_matrix(fits[:, :3, :3]).as_rotvec()
    excess = 1 - _MOST_TILT / np.linalg.norm(vectors, axis=1, keepdims=True).clip(_MOST_TILT)
    return bodies @ Rotation.from_rotvec(vectors * excess).as_matrix().mT.astype(np.float32)

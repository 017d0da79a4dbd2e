"""Run the search on synthetic pairs, and keep each pose's evidence and its error."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import combinations
from typing import cast

import numpy as np

from homolog.geometry.neighbours import nearest
from homolog.geometry.rigid import as_matrix, local_pose, moved, random_rotation
from homolog.learning.registrar.fitting import Trial
from homolog.learning.registrar.scenes import ROOM_SEVERITY, Kind, make_scene
from homolog.learning.synthesis.objects import Mesh, Stock, waves
from homolog.learning.synthesis.rooms import building, room_scans
from homolog.learning.synthesis.scanner import Sensor
from homolog.models import Model
from homolog.registration.description import describe
from homolog.registration.evidence import evidence_for
from homolog.registration.odds import features
from homolog.registration.pair import DescribedPair, pair_up
from homolog.registration.problem import Problem
from homolog.registration.proposers import PROPOSERS, Proposals, matched_poses, search, variants
from homolog.registration.reduction import Cloud, Normalised, choose_voxel, downsample, normalise
from homolog.registration.refinement import refine_and_score
from homolog.registration.settings import SETTINGS, Effort
from homolog.shape import Shape
from homolog.stages import Proposer

EFFORT = Effort(600, 1, 60, 14)
_ROOMS = 3  # of one building, which follow one another and so are each other's strangers


def cloud_pairs(
    kind: str, count: int, stock: Stock, rng: np.random.Generator
) -> Iterator[tuple[Cloud, Cloud, np.ndarray | None]]:
    """Pairs of clouds and the true pose in voxels, or None if they show different things."""
    if kind == "maps":
        yield from _map_pairs(count, stock, rng)
        return
    stranger = None
    for views in _scenes(kind, count, stock, rng):
        turns = [as_matrix(random_rotation(rng)) for _ in views]
        shapes = [normalise(Shape(moved(*each))) for each in zip(views, turns, strict=True)]
        voxel = max(choose_voxel(shapes[:2]), *(each.finest_voxel for each in shapes))
        clouds = [downsample(each, voxel) for each in shapes]
        for a, b in combinations(range(len(clouds)), 2):
            truth, seen = _overlap(clouds[a], clouds[b], turns[b] @ turns[a].T)
            if seen > 0.08 and (kind != "clouds" or b == a + 1):
                yield clouds[a], clouds[b], truth
        if kind == "rooms":
            part = downsample(_part(shapes[0], rng), voxel)
            truth, seen = _overlap(part, clouds[1], turns[1] @ turns[0].T)
            yield part, clouds[1], truth if seen > 0.1 else None
        if stranger is not None:
            yield from ((each, stranger, None) for each in clouds[: 1 + (kind == "rooms")])
        stranger = clouds[1]


def _scenes(
    kind: str, count: int, stock: Stock, rng: np.random.Generator
) -> Iterator[list[np.ndarray]]:
    if kind != "rooms":
        yield from (make_scene(cast(Kind, kind), stock, rng, 4).views for _ in range(count))
        return
    for mesh in _rooms(count, stock, rng):
        if len(scans := room_scans(mesh, rng, 4, Sensor.drawn(rng, ROOM_SEVERITY))) >= 2:
            yield [_disturbed(points, rng) for points in scans]


def _rooms(count: int, stock: Stock, rng: np.random.Generator) -> Iterator[Mesh]:
    for start in range(0, count, _ROOMS):
        yield from building(stock, rng, min(_ROOMS, count - start))


def _map_pairs(
    count: int, stock: Stock, rng: np.random.Generator
) -> Iterator[tuple[Cloud, Cloud, np.ndarray | None]]:
    """Parts of single scans, and a room merged from scans that are each a little off."""
    strangers: list[np.ndarray] = []
    for mesh in _rooms(count, stock, rng):
        scans = [_disturbed(each, rng) for _ in range(5) for each in room_scans(mesh, rng, 2)]
        if len(scans) < 4:
            continue
        drift = rng.uniform(0, 0.015)
        merged = np.vstack([each + waves(each, rng, 1.5) * drift for each in scans[1:]])
        voxel = rng.uniform(0.04, 0.06)
        whole = downsample(normalise(Shape(merged)), voxel)
        for number, scan in enumerate(scans + strangers):
            turn = as_matrix(random_rotation(rng))
            part = downsample(_part(normalise(Shape(moved(scan, turn))), rng), voxel)
            truth, seen = _overlap(part, whole, turn.T)
            yield part, whole, truth if seen > 0.1 and number < len(scans) else None
        strangers = scans[:2]


def _overlap(source: Cloud, target: Cloud, transform: np.ndarray) -> tuple[np.ndarray, float]:
    pose = local_pose(transform, source.frame, target.frame)
    return pose, float(np.mean(nearest(target.tree, moved(source.points, pose), 1.0)[0] >= 0))


def _part(whole: Normalised, rng: np.random.Generator) -> Normalised:
    points = whole.frame.world(whole.points)
    order = np.linalg.norm(points - points[rng.integers(len(points))], axis=1).argsort()
    return normalise(Shape(points[order[: int(len(points) * rng.uniform(0.06, 0.3))]]))


def _disturbed(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A real sensor drifts, and things get moved between scans. In metres."""
    points = points + waves(points, rng, 0.3) * rng.uniform(0, 0.012)
    for centre in rng.choice(points, rng.poisson(1.5)):
        moves = np.linalg.norm(points - centre, axis=1) < rng.uniform(0.1, 0.3)
        points[moves] += rng.normal(0, 0.05, 3)
    return points


def poses_found(pair: DescribedPair, truth: np.ndarray | None, offer_truth: bool) -> np.ndarray:
    """The present odds choose which poses get variants, as they would in use."""
    poses = matched_poses(pair, EFFORT)
    if truth is not None and offer_truth:
        poses = np.concatenate([poses, truth[None]])
    named = {each.name: each for each in PROPOSERS}  # of the local searches, the last
    first: Proposer = Proposer("first", lambda *_: Proposals(poses))
    again = Proposer("again", named["variants"].propose)
    found = search(pair, [first, named["second pass"], again, named["local search"]])
    if truth is not None and found.evidence.sparse:  # near misses that the local search must refuse
        near = variants(pair, truth, [0.3, -0.3], [0.15, -0.15, 0.35, -0.35])
        found = (found + refine_and_score(pair, near, SETTINGS.local)).ranked()
    return found.poses


def gather(
    scenes: dict[str, int],
    stock: Stock,
    models: list[Model | None],
    seed: int,
    progress: Callable[[str], None] = lambda message: None,
) -> list[dict[str, list[Trial]]]:
    """For each model, its evidence on the first one's poses, by the kind of that evidence."""
    trials: list[dict[str, list[Trial]]] = [defaultdict(list) for _ in models]
    described = lru_cache(16)(describe)
    for number, (kind, count) in enumerate(scenes.items()):
        progress(f"{kind}: {count} scenes")
        rng = np.random.default_rng([seed, number])
        for source, target, truth in cloud_pairs(kind, count, stock, rng):
            pairs = [
                pair_up(described(source, m), described(target, m), Problem(m)) for m in models
            ]
            # Or a symmetric object's perfect fits would all be examples of a failure.
            poses = poses_found(pairs[0], truth, offer_truth=kind in ("scans", "clouds"))
            errors = np.full(len(poses), np.inf)
            if truth is not None:
                errors = pairs[0].distance.between(truth[None], poses)[0]
            for pair, own in zip(pairs, trials, strict=True):
                evidence = evidence_for(pair.clouds, pair.tallied, poses)
                wrong_from = SETTINGS.same * (1 if evidence.sparse else 2)
                own[evidence.kind].append(Trial(features(evidence), errors, wrong_from))
    return trials

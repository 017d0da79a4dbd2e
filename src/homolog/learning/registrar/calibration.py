"""Fit the odds by which `register` ranks poses and gives its verdict, on synthetic pairs.

python -m homolog.learning.registrar.calibration [--material DIR] MODEL.onnx

The odds go into the model's file. With --classical FILE, those of the classical description are
fitted too, and written there.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp

from homolog.geometry.frame import local_pose
from homolog.geometry.neighbours import nearest
from homolog.geometry.rigid import as_matrix, moved, random_rotation
from homolog.io.atomic import write_text
from homolog.learning.calibration import write_calibration
from homolog.learning.registrar.scenes import Kind, make_scene
from homolog.learning.synthesis.objects import Stock, waves
from homolog.learning.synthesis.rooms import room, room_scans
from homolog.models import Model, load_model
from homolog.registration import odds
from homolog.registration.describe import describe
from homolog.registration.evidence import Evidence, weigh
from homolog.registration.pair import DescribedPair, pair_up
from homolog.registration.problem import Problem
from homolog.registration.proposers import PROPOSERS, Proposals, matched_poses, search, variants
from homolog.registration.reduce import Cloud, Normalised, choose_voxel, downsample, normalise
from homolog.registration.refine import examine
from homolog.registration.settings import SETTINGS, Effort
from homolog.shape import Shape
from homolog.stages import Proposer

SCENES = {"rooms": 70, "streets": 2, "scans": 24, "clouds": 240, "maps": 24}
EFFORT = Effort(600, 1, 60, 14)
# The weight of the squared coefficients against the summed loss.
SMOOTHING = {"dense": 0.1, "map": 0.1, "sparse": 0.3}


class Trial(NamedTuple):
    """The poses found for one pair."""

    evidence: Evidence
    errors: np.ndarray  # each pose's gap to the truth; infinite for unrelated shapes


def cloud_pairs(
    kind: str, count: int, stock: Stock, rng: np.random.Generator
) -> Iterator[tuple[Cloud, Cloud, np.ndarray | None]]:
    """Pairs of clouds and the true pose in voxels, or None if they show different things."""
    if kind == "maps":
        yield from _map_pairs(count, stock, rng)
        return
    stranger = None
    for _ in range(count):
        views = make_scene(cast(Kind, kind), stock, rng, 4).views
        if kind == "rooms":
            views = [_disturbed(points, rng) for points in views]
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
            yield clouds[0], stranger, None
        stranger = clouds[1]


def _map_pairs(
    count: int, stock: Stock, rng: np.random.Generator
) -> Iterator[tuple[Cloud, Cloud, np.ndarray | None]]:
    """Parts of single scans, and a room merged from scans that are each a little off."""
    strangers: list[np.ndarray] = []
    for _ in range(count):
        mesh = room(stock, rng)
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
    first = Proposer("first", lambda *_: Proposals(poses))
    again = Proposer("again", named["variants"].propose)
    found = search(pair, [first, named["second pass"], again, named["local search"]])
    if truth is not None and found.evidence.sparse:  # near misses that the local search must refuse
        near = variants(pair, truth, [0.3, -0.3], [0.15, -0.15, 0.35, -0.35])
        found = (found + examine(pair, near, SETTINGS.local)).ranked()
    return found.poses


def gather(
    scenes: dict[str, int], stock: Stock, models: list[Model | None], seed: int
) -> list[dict[str, list[Trial]]]:
    """For each model, its evidence on the first one's poses, by the kind of that evidence."""
    trials: list[dict[str, list[Trial]]] = [defaultdict(list) for _ in models]
    described = lru_cache(16)(describe)
    for number, (kind, count) in enumerate(scenes.items()):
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
                evidence = weigh(pair.clouds, pair.tallied, poses)
                own[evidence.kind].append(Trial(evidence, errors))
    return trials


def fit_table(trials: list[Trial]) -> dict[str, np.ndarray]:
    """Logistic regression in which each pair's poses compete with each other and with "none"."""
    width = max(len(each.errors) for each in trials) + 1
    rows = [odds.features(each.evidence) for each in trials]
    every = np.vstack(rows)
    mean, spread = every.mean(axis=0), every.std(axis=0) + 1e-6
    values = np.zeros((len(trials), width, len(mean) + 1))
    offered, wanted = np.full((2, len(trials), width), -np.inf)
    for number, (row, each) in enumerate(zip(rows, trials, strict=True)):
        right = each.errors < SETTINGS.same
        clear = right | (each.errors > SETTINGS.same * (1 if each.evidence.sparse else 2))
        values[number, : len(row)] = np.column_stack([(row - mean) / spread, np.full(len(row), 5)])
        offered[number, [*np.flatnonzero(clear), -1]] = 0
        wanted[number, np.flatnonzero(right) if right.any() else -1] = 0

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        parts = values @ flat.reshape(-1, accounts)
        scores = np.logaddexp.reduce(parts, axis=2)
        shares = np.exp(parts - scores[..., None])
        scores[:, -1] = shares[:, -1] = 0
        total, hit = (logsumexp(scores + mask, 1, keepdims=True) for mask in (offered, wanted))
        slopes = np.exp(scores + offered - total) - np.exp(scores + wanted - hit)
        gradient = np.tensordot(values, slopes[..., None] * shares, ((0, 1), (0, 1))).ravel()
        return (total - hit).sum() + smoothing * flat @ flat, gradient + 2 * smoothing * flat

    accounts, smoothing = 1 + trials[0].evidence.sparse, SMOOTHING[trials[0].evidence.kind]
    start = np.random.default_rng(0).normal(0, 0.1, (len(mean) + 1) * accounts)
    best = minimize(loss, start, jac=True, method="L-BFGS-B", tol=1e-6).x.reshape(-1, accounts)
    weights = best[:-1] / spread[:, None]
    limits = {"low": every.min(axis=0), "high": every.max(axis=0)}
    return {"weights": weights, "bias": 5 * best[-1] - mean @ weights, **limits}


def calibration(trials: dict[str, list[Trial]]) -> dict[str, dict[str, list]]:
    return {
        name: {key: np.round(value, 5).tolist() for key, value in fit_table(each).items()}
        for name, each in trials.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="the model file to calibrate, in place")
    parser.add_argument("--material", type=Path, help="a folder of objects and rooms")
    parser.add_argument("--classical", type=Path, help="where to write the classical odds")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    models = [load_model(args.model, "register", 1), *([None] if args.classical else [])]
    learned, *classical = gather(SCENES, Stock(args.material), models, args.seed)
    write_calibration(args.model, calibration(learned))
    for trials in classical:
        write_text(args.classical, json.dumps(calibration(trials)) + "\n")


if __name__ == "__main__":
    main()

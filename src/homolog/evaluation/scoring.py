"""Run one method on one pair, and measure its answer."""

import math
import time
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np

from homolog.evaluation.map_metrics import chamfer_figures
from homolog.evaluation.map_pairs import MapPair, Side
from homolog.evaluation.methods import Method, PoseAnswer, map_answer, pose_answer
from homolog.evaluation.rigid_metrics import match_errors, match_figures, pose_figures
from homolog.evaluation.rigid_pairs import RigidPair, pair_up
from homolog.evaluation.saved import Saved
from homolog.geometry.rigid import moved
from homolog.shape import InputError


class Score(NamedTuple):
    pair: str
    category: str
    figures: dict[str, float]
    errors: np.ndarray  # of each scored point over the diameter, or of each predicted match


def score_map(pair: MapPair, method: Method | Saved) -> Score:
    source, target = pair
    if isinstance(method, Saved):
        given, seconds = method.map(pair), math.nan
    else:
        given, seconds = _timed(method, source.shape, target.shape)
    answer = map_answer(given)
    errors, ahead = _one_way(source, target, answer.forward, answer.moved_source)
    behind = dict.fromkeys(ahead, math.nan)
    if answer.backward is not None:
        behind = _one_way(target, source, answer.backward, answer.moved_target)[1]
    figures = ahead | {f"{key}_back": value for key, value in behind.items()}
    return Score(f"{source.name} {target.name}", "", figures | {"seconds": seconds}, errors)


def _timed(method: Method, *inputs: Any) -> tuple[Any, float]:
    """The method gets copies, so that it cannot change what the next one sees."""
    copies, start = deepcopy(inputs), time.perf_counter()
    return method(*copies), time.perf_counter() - start


def _one_way(
    start: Side, end: Side, found: np.ndarray, landed: np.ndarray | None
) -> tuple[np.ndarray, dict[str, float]]:
    found, goal = np.asarray(found), end.shape.vertices
    fits = found.shape == start.original.shape and found.dtype.kind in "iu"
    if not fits or found.min() < 0 or found.max() >= len(goal):
        raise InputError(f"a map must give each vertex of {start.name} a vertex of {end.name}")
    errors = end.errors(found[start.known])
    mean = float(errors.mean())
    figures = {
        "age": mean / end.ruler.diameter,
        "age_plain": mean,
        "age_area": float(mean / end.ruler.root_area),
    }
    figures |= chamfer_figures(goal[found] if landed is None else landed, goal)
    return errors / end.ruler.diameter, figures


def score_pose(pair: RigidPair, method: Method | Saved) -> Score:
    if isinstance(method, Saved):
        given, seconds = PoseAnswer(method.pose(pair)), math.nan
    else:
        given, seconds = _timed(method, pair.source, pair.target)
    transform, matches, verdict = pose_answer(given)
    transform = np.asarray(transform, float)
    if (
        transform.shape != (4, 4)
        or not np.isfinite(transform).all()
        or np.linalg.det(transform) <= 0
    ):
        raise InputError(f"pair {pair.name}: a pose must be a finite 4 x 4 matrix, not a mirroring")
    if matches is None:  # those that its pose implies, by the rule that builds the true ones
        matches = pair_up(moved(pair.source, transform), pair.target, pair.radius)
    figures = pose_figures(pair, transform) | match_figures(matches, pair.true_matches())
    if verdict is not None:
        good = 100.0 * (verdict() == "good")
        figures |= {"good": good, "good_but_wrong": good * (not figures["recall"])}
    errors = match_errors(pair, matches)[matches >= 0]
    return Score(pair.name, pair.category, figures | {"seconds": seconds}, errors)

"""Run methods over a protocol."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from homolog.evaluation.map_pairs import MapPairs
from homolog.evaluation.methods import Method, methods_for
from homolog.evaluation.pose_pairs import PosePairs
from homolog.evaluation.protocols import protocol_named
from homolog.evaluation.results import Evaluation
from homolog.evaluation.saved import Saved
from homolog.evaluation.scoring import Score, score_map, score_pose
from homolog.evaluation.selection import Selection
from homolog.shape import InputError

Place = str | os.PathLike[str]


def evaluate(
    protocol: str,
    data: Place | Sequence[Place],
    methods: Mapping[str, Method | Saved] | None = None,
    selection: Selection | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Evaluation:
    """Score each method on the same pairs. The default is the shipped model and the baselines.

    A matching method takes two `Shape`s and returns each source vertex's target vertex, and may
    add each target vertex's source vertex. A rigid one takes two clouds and returns the 4 x 4
    pose, and may add each source point's partner (-1 for none). Either may return what
    `homolog.match` or `homolog.register` does, or be a folder of `Saved` answers.
    """
    rules, selection = protocol_named(protocol), selection or Selection()
    paths = [Path(data)] if isinstance(data, str | os.PathLike) else [Path(path) for path in data]
    methods = methods_for(protocol, seed=selection.seed) if methods is None else methods
    if not methods or not paths:
        raise InputError("an evaluation takes data and at least one method")
    pairs = (MapPairs if rules.job == "match" else PosePairs)(rules, paths, selection)
    score: Callable[[Any, Any], Score] = score_map if rules.job == "match" else score_pose
    scores: dict[str, list[Score]] = {name: [] for name in methods}
    for number in range(len(pairs)):
        pair = pairs[number]
        for name, method in methods.items():
            scores[name].append(score(pair, method))
        progress(number + 1, len(pairs))
    return Evaluation(rules, selection, scores, tuple(pairs.notes))

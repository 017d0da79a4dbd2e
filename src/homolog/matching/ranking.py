"""The learned judges that a model file holds: of whole maps, and of their nodes.

`learning/matcher/calibration.py` fits them.
"""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from homolog.matching.problem import Problem
from homolog.models import calibration_of

# A map's score; and the odds that a node has a counterpart, lands near it, and lands far off.
Question = Literal["ranking", "shared", "near", "far"]
WITH_NETWORK, WITHOUT_NETWORK = "learned", "geometry"

_UNKNOWN_KIND = 0.5  # the weight of a map's odds by geometry alone, beside those with the network


def log_odds(problem: Problem, question: Question, evidence: Mapping[str, Any]) -> np.ndarray:
    judges = calibration_of(problem.model, "match")
    if question not in judges:  # a calibration from before there were these judges
        judges = calibration_of(None, "match")
    if not problem.descriptions:
        return answer(judges[question][WITHOUT_NETWORK], evidence)
    odds = answer(judges[question][WITH_NETWORK], evidence)
    if question != "ranking":
        return odds
    # The network may not know this kind of shape, and landmarks may ask for what it would not.
    prior = 0.0 if problem.landmarks is not None else np.log(_UNKNOWN_KIND)
    return np.logaddexp(odds, answer(judges[question][WITHOUT_NETWORK], evidence) + prior)


def answer(judge: Mapping[str, Any], evidence: Mapping[str, Any]) -> np.ndarray:
    """A linear term plus one hidden layer. Evidence is held to the range that it was fitted on."""
    inputs = np.stack([evidence[name] for name in judge["inputs"]], -1).clip(*judge["range"])
    terms = inputs @ np.array(judge["weights"]) + judge["biases"]
    return terms[..., 0] + np.tanh(terms[..., 1:]) @ judge["outputs"]


def chances(scores: np.ndarray, alike: np.ndarray) -> np.ndarray:
    """Each map's chance of being the right one, against the others and against none of them.

    Of maps that are `alike`, (n, n), only the best competes; the others get 0.
    """
    order = np.argsort(np.argsort(-scores, kind="stable"))
    odds = np.exp(scores) * ~(alike & (order < order[:, None])).any(1)
    return odds / (1 + odds.sum())

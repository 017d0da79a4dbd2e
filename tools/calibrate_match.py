"""Fit `match`'s verdict and confidence on synthetic pairs, and store them in the model file.

python tools/calibrate_match.py --material FOLDER [--model FILE] [--pairs 100]

Training never sees these shapes. A fifth of the pairs are unrelated. A part that fits in a wrong
place too gives a second, wrong example: it is what `match` returns when it misses the right one.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.spatial import cKDTree

from homolog import matching
from homolog.learning.calibration import write_calibration
from homolog.learning.matcher.population import Population
from homolog.learning.matcher.views import shape_of
from homolog.learning.task import Sources
from homolog.matching.hypotheses import Hypothesis, rivals
from homolog.matching.verdict import map_evidence, node_evidence
from homolog.models import Model
from homolog.stages import StageLog, escalate

RELATED = [
    *["people", "heads", "animals", "creatures", "people", "things"],
    *["heads", "hands", "people", "quadrupeds", "creatures"],
]
UNRELATED = [
    *[("heads", "things"), ("people", "objects"), ("things", "heads"), ("animals", "hands")],
    *[("heads", "objects"), ("objects", "animals"), ("hands", "people"), ("things", "objects")],
    *[("heads", "animals"), ("things", "people"), ("creatures", "hands")],
]
RIGHT_NODE, RIGHT_MAP = 0.05, 0.12  # misses on the body at rest, over the root of the area
HELPS = {"relief", "roughness"}  # any other evidence can only lower the probability
FREE = {"constant"}


class Example(NamedTuple):
    kinds: tuple[str, str]
    evidence: dict[str, float]
    miss: float
    nodes: dict[str, np.ndarray]  # the evidence at some of the source's nodes that have a partner
    misses: np.ndarray


def examples(population: Population, model: Model, number: int) -> Iterator[Example]:
    rng, related = np.random.default_rng(number), number % 5 < 4
    kind = RELATED[(number - number // 5) % len(RELATED)]
    kinds = (kind, kind) if related else UNRELATED[number // 5 % len(UNRELATED)]
    subjects = [population.draw(rng, kind)[0] for kind in kinds]
    subjects[1] = subjects[0] if related else subjects[1]
    cloud = rng.random() < 0.35
    partial = rng.random() < (0.25 if related else 0.6) and kinds[0] != "heads"  # cut already
    views = [shape_of(subjects[k], rng, cloud, partial and not k) for k in (0, 1)]
    problem = matching.describe(matching.reduce(views[0][0], views[1][0], model=model))
    keys = []
    for subject, (shape, nodes), reduced in zip(subjects, views, problem.shapes, strict=True):
        vertices = cKDTree(reduced.local(shape.vertices)).query(reduced.fine.points)[1]
        keys.append(subject.keys[nodes[vertices], :3])
    rows = np.flatnonzero(cKDTree(keys[1]).query(keys[0])[0] < RIGHT_NODE)[::5]
    rows = rows if related and len(rows) else np.arange(1)

    def example(found: list[Hypothesis]) -> Example:
        found, fit = matching.refine_best(problem, found)
        misses = np.linalg.norm(keys[0] - keys[1][fit.sides[0].partners], axis=1)[rows]
        evidence = map_evidence(problem, found[0], fit)
        nodes = {name: each[rows] for name, each in node_evidence(fit, 0, evidence).items()}
        return Example(kinds, evidence, misses.mean() if related else np.inf, nodes, misses)

    found = escalate(matching.PROPOSERS["auto"], problem, [], matching.refine, StageLog("match"))
    if related and rivals(problem, found):
        return  # a symmetric shape is ambiguous whatever its probability
    yield example(found)
    if related and kinds[0] == "heads":
        others = (example([each]) for each in found[1:4] if each.relief < 0.8 * found[0].relief)
        yield from [each for each in others if each.miss > RIGHT_MAP][:1]


def logistic(evidence: dict[str, np.ndarray], right: np.ndarray) -> dict[str, float]:
    """Weights with fixed signs, so that no sign of trouble ever adds trust."""
    names = [*evidence, "constant"]
    features = np.column_stack([*evidence.values(), np.ones(len(right))])

    def loss(weights: np.ndarray) -> float:
        margins = np.where(right, 1, -1) * (features @ weights)
        return np.logaddexp(0, -margins).mean() + 2e-5 * weights[:-1] @ weights[:-1]

    bounds = [(0 if name in HELPS else None, None if name in HELPS | FREE else 0) for name in names]
    weights = minimize(loss, np.zeros(len(names)), bounds=bounds).x.round(2)
    return dict(zip(names, weights.tolist(), strict=True))


def calibration(found: list[Example]) -> dict[str, dict[str, float]]:
    def of_maps(some: list[Example], names: list[str]) -> dict[str, float]:
        evidence = {name: np.array([each.evidence[name] for each in some]) for name in names}
        return logistic(evidence, np.array([each.miss < RIGHT_MAP for each in some]))

    learned = [each for each in found if "unlikeness" in each.evidence]
    right = [each for each in found if each.miss < RIGHT_MAP]
    nodes = {name: np.concatenate([each.nodes[name] for each in right]) for name in right[0].nodes}
    names = list(learned[0].evidence)
    return {
        "geometry": of_maps(found, [name for name in names if name != "unlikeness"]),
        "learned": of_maps(learned, names),
        "node": logistic(nodes, np.concatenate([each.misses for each in right]) < RIGHT_NODE),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--material", type=Path, required=True)
    parser.add_argument("--cache", type=Path, default=Path("runs/cache"))
    parser.add_argument("--model", type=Path, help="by default the shipped one")
    parser.add_argument("--pairs", type=int, default=100)
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    population = Population(Sources(0, options.cache, options.material), held_out=True)
    model = matching.load_matcher(options.model)
    found = [each for n in range(options.pairs) for each in examples(population, model, n)]
    print(f"{sum(each.miss < RIGHT_MAP for each in found)} of {len(found)} maps are right")
    print(json.dumps(weights := calibration(found), indent=2))
    write_calibration(model.path, weights)


if __name__ == "__main__":
    main()

"""AttPos's published procedure: centre, move each shape onto the other, take nearest points."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from homolog.geometry.rigid import fit_rigid, moved
from homolog.matching.paper.sampling import Sampler
from homolog.matching.paper.upright import Network, mirror, upright_rotations
from homolog.models import Model
from homolog.shape import InputError

MOST_PASSES = 4  # unless the model says otherwise


@dataclass(frozen=True, eq=False)
class Prediction:
    """Both shapes, and where the network puts each on the other."""

    source: np.ndarray
    target: np.ndarray
    moved_source: np.ndarray
    moved_target: np.ndarray
    bidirectional: bool = True

    def maps(self) -> tuple[np.ndarray, np.ndarray]:
        """Both maps come from whichever moved shape lies closer on its goal."""
        onto_source = _nearest_both_ways(self.source, self.moved_target)
        onto_target = _nearest_both_ways(self.moved_source, self.target)
        better = self.bidirectional and onto_source[0] < onto_target[0]
        return (onto_source if better else onto_target)[1:]


def paper_maps(
    source_points: np.ndarray, target_points: np.ndarray, model: Model, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """For each source point its target point, and for each target point its source point."""
    return paper_prediction(source_points, target_points, model, seed).maps()


def paper_prediction(source: np.ndarray, target: np.ndarray, model: Model, seed: int) -> Prediction:
    network, rng = model.checked("attpos").run_pair, np.random.default_rng(seed)
    return predict(network, model.settings, source, target, rng)


def predict(
    network: Network,
    settings: dict[str, Any],
    source: np.ndarray,
    target: np.ndarray,
    rng: np.random.Generator,
) -> Prediction:
    """Shapes above the trained size are sampled several times, and the answers averaged."""
    count, most = settings["points"], settings.get("passes", MOST_PASSES)
    passes = most if max(len(source), len(target)) > count else 1
    samplers = Sampler(source, settings), Sampler(target, settings)
    upright = upright_rotations(network, samplers, rng)
    sums = [np.zeros(source.shape), np.zeros(target.shape)]
    for number in range(passes):
        turns = upright * mirror(settings, number)
        (rows, first), (columns, second) = (sampler.draw(rng) for sampler in samplers)
        x, y = first.local(source), second.local(target)
        output = network(x[rows] @ turns[0], y[columns] @ turns[1])
        if not np.isfinite(output).all():
            raise InputError("the network's output is not finite: scale the shapes to an area of 1")
        # The network answers in the other shape's frame.
        sums[0] += second.world(_lifted(output[: len(rows)] @ turns[1].T, x, rows))
        sums[1] += first.world(_lifted(output[len(rows) + 1 :] @ turns[0].T, y, columns))
    return Prediction(source, target, sums[0] / passes, sums[1] / passes, settings["bidirectional"])


def _lifted(values: np.ndarray, points: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """The places of all points from those of a sample: one rigid motion, and what it leaves."""
    if len(sample) == len(points):
        return values
    gaps, nearest = KDTree(points[sample]).query(points, np.arange(min(4, len(sample))) + 1)
    weights = 1 / (gaps + 1e-9 * gaps.max() + 1e-30) ** 2
    rigid = moved(points, fit_rigid(points[sample], values))
    rest = (values - rigid[sample])[nearest]
    return rigid + np.einsum("nk,nkc->nc", weights / weights.sum(1, keepdims=True), rest)


def _nearest_both_ways(
    first: np.ndarray, second: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """The Chamfer distance, as a sum of two plain means, and the nearest points each way."""
    ahead, behind = KDTree(second).query(first), KDTree(first).query(second)
    return ahead[0].mean() + behind[0].mean(), ahead[1], behind[1]

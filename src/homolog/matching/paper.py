"""AttPos's published procedure: centre, move each shape onto the other, take nearest points."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from homolog.geometry.rigid import Frame, fit_rigid, moved
from homolog.geometry.sampling import spread_sample
from homolog.models import Model
from homolog.shape import InputError

MOST_PASSES = 4  # unless the model says otherwise
_BODY_SPACING = 0.8  # of n farthest-point samples on a body of area 1, times the root of n
_UP_TO_Y = Rotation.from_euler(
    "xz", [(0, 0), (90, 0), (-90, 0), (180, 0), (0, 90), (0, -90)], degrees=True
).as_matrix()
_HEADINGS = Rotation.from_euler("y", [[90], [180], [270]], degrees=True).as_matrix()
_Y_UP_FAVOUR = 0.6  # another axis must do clearly better than the one that training had
# Two centred shapes, (n, 3) and (m, 3), to the network's (n + 1 + m, 3) rows.
Network = Callable[[np.ndarray, np.ndarray], np.ndarray]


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
    network, settings = model.checked("attpos").run_pair, model.settings
    rng = np.random.default_rng(seed)
    if not settings.get("normalise"):
        return predict(network, settings, source, target, rng)
    first, second = (upright_turn(network, settings, points, rng) for points in (source, target))
    found = predict(network, settings, source @ first, target @ second, rng)
    moved_shapes = found.moved_source @ second.T, found.moved_target @ first.T
    return Prediction(source, target, *moved_shapes, found.bidirectional)


def upright_turn(
    network: Network, settings: dict[str, Any], points: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The turn that stands the shape as the network knows it, if one of the file's axes is up.

    Only then can the network match the shape to a copy that faces another way.
    """
    misses = np.zeros(len(_UP_TO_Y))
    for heading in _HEADINGS:
        (x, rows), (y, columns) = (sampled_and_centred(points, settings, rng) for _ in range(2))
        for number, turn in enumerate(_UP_TO_Y):
            output = network(x[rows] @ turn, y[columns] @ turn @ heading)[: len(rows)]
            misses[number] += np.linalg.norm(output - y[rows] @ turn @ heading, axis=1).mean()
    misses[0] *= _Y_UP_FAVOUR
    return _UP_TO_Y[misses.argmin()]


def predict(
    network: Network,
    settings: dict[str, Any],
    source: np.ndarray,
    target: np.ndarray,
    rng: np.random.Generator,
) -> Prediction:
    """Shapes above the trained size are sampled several times, and the answers averaged."""
    count, most = settings["points"], settings.get("passes", MOST_PASSES)
    passes = min(-(-max(len(source), len(target)) // count), most)
    sums = [np.zeros(source.shape), np.zeros(target.shape)]
    for _ in range(passes):
        rows, columns = spread_sample(source, count, rng), spread_sample(target, count, rng)
        frames = network_frame(source[rows], settings), network_frame(target[columns], settings)
        x, y = frames[0].local(source), frames[1].local(target)
        output = network(x[rows], y[columns])
        if not np.isfinite(output).all():
            raise InputError("the network's output is not finite: scale the shapes to an area of 1")
        # The network answers in the other shape's frame.
        sums[0] += frames[1].world(_lifted(output[: len(rows)], x, rows))
        sums[1] += frames[0].world(_lifted(output[len(rows) + 1 :], y, columns))
    return Prediction(source, target, sums[0] / passes, sums[1] / passes, settings["bidirectional"])


def sampled_and_centred(
    points: np.ndarray, settings: dict[str, Any], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """All points about the centre of those that the network will see, and their indices."""
    sample = spread_sample(points, settings["points"], rng)
    return network_frame(points[sample], settings).local(points), sample


def network_frame(sample: np.ndarray, settings: dict[str, Any]) -> Frame:
    """The sample's centre and, for a model that normalises, about the root of the shape's area."""
    unit = 1.0
    if settings.get("normalise"):
        spacing = cKDTree(sample).query(sample, [2])[0].mean()
        unit = float(spacing) * len(sample) ** 0.5 / _BODY_SPACING
    return Frame(area_centre(sample, settings["area_radius"] * unit), unit)


def area_centre(points: np.ndarray, radius: float) -> np.ndarray:
    """The mean, with each point weighed down by the number of points within `radius` of it."""
    crowd = cKDTree(points).query_ball_point(points, radius, return_length=True)
    return np.average(points, 0, 1 / crowd)


def _lifted(values: np.ndarray, points: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """The places of all points from those of a sample: one rigid motion, and what it leaves."""
    if len(sample) == len(points):
        return values
    gaps, nearest = cKDTree(points[sample]).query(points, np.arange(min(4, len(sample))) + 1)
    weights = 1 / (gaps + 1e-9 * gaps.max() + 1e-30) ** 2
    rigid = moved(points, fit_rigid(points[sample], values))
    rest = (values - rigid[sample])[nearest]
    return rigid + np.einsum("nk,nkc->nc", weights / weights.sum(1, keepdims=True), rest)


def _nearest_both_ways(
    first: np.ndarray, second: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """The Chamfer distance, as a sum of two plain means, and the nearest points each way."""
    ahead, behind = cKDTree(second).query(first), cKDTree(first).query(second)
    return ahead[0].mean() + behind[0].mean(), ahead[1], behind[1]

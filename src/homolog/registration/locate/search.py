"""From many rough poses to a few exact ones. Every part of the scene keeps its best."""

import numpy as np

from homolog.geometry.voxels import cell_keys, group
from homolog.parallel.threads import Workers
from homolog.registration.locate.fitting import Widths, fitted
from homolog.registration.locate.scene import Reduced, Scene
from homolog.registration.locate.settings import SETTINGS
from homolog.registration.locate.template import Samples, Template

_ROUGH = Widths(0.06, 0.14), Widths(0.04, 0.11), Widths(0.03, 0.09)
_CLOSE = (Widths(0.03, 0.1),) * 3 + (Widths(0.02, 0.07),) * 3
_EXACT = (Widths(0.02, 0.06),) * 3 + (Widths(0.012, 0.05),) * 4
_ROUGH_SAMPLES, _CLOSE_SAMPLES = 140, 450  # of which a sensor sees about a third
_PLACE = 0.5  # the size of the cells within which poses compete first
_CROWDING = 0.9  # a pose's score counts this much less for each better one in its cell
_VOTERS_A_POSE = 30, 300  # a larger scene than the least numbers of poses allow for gets more
_SAME_POSE = 0.15  # as `PoseDistance` has it: about radians
_BLOCK = 128  # poses in one task


def refined(
    template: Template, scan: Reduced, poses: np.ndarray, votes: np.ndarray, workers: Workers
) -> np.ndarray:
    """The distinct poses that are worth judging."""
    tried, judged = (len(scan.voters) // each for each in _VOTERS_A_POSE)
    poses = poses[_best(poses, votes, max(SETTINGS.tried, tried))]
    rough, close = (template.spread.take(slice(n)) for n in (_ROUGH_SAMPLES, _CLOSE_SAMPLES))
    poses, scores = _in_blocks(rough, scan.scene.coarse(), poses, _ROUGH, workers)
    poses = _distinct_best(template, poses, scores, 2 * max(SETTINGS.judged, judged))
    poses, scores = _in_blocks(close, scan.scene, poses, _CLOSE, workers)
    return _distinct_best(template, poses, scores, max(SETTINGS.judged, judged))


def polished(template: Template, scene: Scene, poses: np.ndarray, workers: Workers) -> np.ndarray:
    return _in_blocks(template.dense, scene, poses, _EXACT, workers)[0]


def _in_blocks(
    samples: Samples,
    scene: Scene,
    poses: np.ndarray,
    schedule: tuple[Widths, ...],
    workers: Workers,
) -> tuple[np.ndarray, np.ndarray]:
    if not len(poses):
        return poses, np.zeros(0)
    blocks = np.array_split(poses, len(poses) // _BLOCK + 1)
    poses, scores = zip(
        *workers.map(lambda some: fitted(samples, scene, some, schedule), blocks), strict=True
    )
    return np.concatenate(poses), np.concatenate(scores)


def _distinct_best(
    template: Template, poses: np.ndarray, scores: np.ndarray, count: int
) -> np.ndarray:
    order = np.argsort(-scores, kind="stable")[: min(3 * count, np.count_nonzero(scores > 0))]
    order = order[template.distance.distinct(poses[order], _SAME_POSE)]
    return poses[order[_best(poses[order], scores[order], count)]]


def _best(poses: np.ndarray, scores: np.ndarray, count: int) -> np.ndarray:
    """Rows. A copy in full view must not take all places from one that is half hidden."""
    places = group(cell_keys(poses[:, :3, 3], _PLACE))[0]
    order = np.lexsort((-scores, places))
    ranks = np.arange(len(order)) - np.searchsorted(places[order], places[order])
    return order[np.argsort(-scores[order] * _CROWDING**ranks, kind="stable")[:count]]

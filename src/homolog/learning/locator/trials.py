"""Search synthetic scans as `locate` does, and note how far each pose is from the truth."""

from collections.abc import Iterator
from typing import NamedTuple, get_args

import numpy as np

from homolog.geometry.rigid import local_pose
from homolog.geometry.sampling import sample_faces
from homolog.learning.locator.scenes import Kind, drawn_scan
from homolog.learning.synthesis.objects import Stock
from homolog.parallel.threads import SERIAL
from homolog.registration.locate.evidence import Evidence, gather
from homolog.registration.locate.scene import reduce_scan
from homolog.registration.locate.search import refined
from homolog.registration.locate.settings import SETTINGS
from homolog.registration.locate.template import Template, template_of
from homolog.registration.locate.voting import pair_table, voted_poses
from homolog.shape import Shape

_AS_CLOUD = 0.1  # the share of the models that are given without faces
_LEAST_POINTS = 1000


class Trial(NamedTuple):
    template: Template
    poses: np.ndarray
    evidence: Evidence
    gaps: np.ndarray  # (copies, poses) how far each pose puts the model off each copy

    @property
    def errors(self) -> np.ndarray:
        return self.gaps.min(axis=0, initial=2 * SETTINGS.same)


def trials_of(stock: Stock, number: int, kind: Kind, seed: int = 0) -> Iterator[Trial]:
    """One for each model that is sought in the scan of this number."""
    rng = np.random.default_rng([seed, number, get_args(Kind).index(kind)])
    points, viewpoint, sought = drawn_scan(stock, rng, kind)
    for model, truth in sought if len(points) >= _LEAST_POINTS else ():
        as_cloud = rng.random() < _AS_CLOUD
        template = template_of(
            Shape(sample_faces(*model, 5000, rng)) if as_cloud else Shape(*model)
        )
        scan = reduce_scan(points, template.frame.unit, viewpoint)
        proposed = voted_poses(pair_table(template.voters), scan, SERIAL)
        if len(poses := refined(template, scan, *proposed, SERIAL)):
            gaps = gaps_from(template, local_pose(truth, template.frame, scan.frame), poses)
            yield Trial(template, poses, gather(template, scan.scene, poses), gaps)


def gaps_from(template: Template, truth: np.ndarray, poses: np.ndarray) -> np.ndarray:
    gaps = np.full((len(truth), len(poses)), 2 * SETTINGS.same)
    for row, pose in enumerate(truth):
        near = np.linalg.norm(poses[:, :3, 3] - pose[:3, 3], axis=1) < 2 * SETTINGS.same
        gaps[row, near] = template.gaps(np.linalg.inv(pose) @ poses[near])
    return gaps

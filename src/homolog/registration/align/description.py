"""Reduce and describe each scan once, at the one voxel that all share."""

import threading
from dataclasses import dataclass
from functools import partial

import numpy as np

from homolog.geometry.icp import Side
from homolog.geometry.neighbours import build_tree
from homolog.geometry.rigid import PoseDistance
from homolog.inputs.sources import Source
from homolog.parallel import Runner, Task, fingerprint
from homolog.registration.align.settings import SETTINGS
from homolog.registration.description import Described, describe
from homolog.registration.hulls import hull_planes
from homolog.registration.problem import network_for
from homolog.registration.reduction import Cloud, downsample, normalise
from homolog.registration.refinement import real_points_of
from homolog.shape import Method, PathLike

_full_scans = threading.Semaphore(SETTINGS.full_scans)


@dataclass(frozen=True)
class Describer:
    """The caller's choices, in a form that can be sent to a worker."""

    method: Method = "auto"
    model: PathLike | None = None
    seed: int = 0


@dataclass(frozen=True, eq=False)
class Scan:
    """All that is kept of a scan. Lengths are in voxels, about its own centre."""

    name: str
    described: Described
    real: Side
    hull: np.ndarray  # (4, planes) outward normals, and how far along each the samples reach
    distance: PoseDistance
    misfit: str  # why its size keeps it from being aligned with the others, if it does
    stored_pose: np.ndarray | None  # in the file's unit
    notes: tuple[str, ...]
    key: str  # it changes whenever the scan does

    @property
    def cloud(self) -> Cloud:
        return self.described.cloud

    @property
    def radius(self) -> float:
        return self.distance.radius


def describe_scans(sources: list[Source], describer: Describer, runner: Runner) -> list[Scan]:
    count = min(len(sources), SETTINGS.sized_scans)
    some = [sources[k] for k in np.linspace(0, len(sources) - 1, count).round().astype(int)]
    tasks = [Task(s.name, partial(_voxels, s, describer.seed), files=s.files) for s in some]
    voxel = _common_voxel(np.array(list(runner.map("sizing scans", tasks))))
    work = [Task(s.name, partial(_describe, s, voxel, describer), files=s.files) for s in sources]
    return list(runner.map("describing scans", work))


def _voxels(source: Source, seed: int) -> tuple[float, float]:
    with _full_scans:
        shape = normalise(source.load().shape, source.name, seed)
    return shape.suited_voxel, shape.finest_voxel


def _common_voxel(voxels: np.ndarray) -> float:
    """From each scan's suited and finest voxel. A scan in another unit has no say."""
    octaves = np.log2(voxels)
    middle = np.sort(octaves[:, 0])[len(octaves) // 2]
    suited, finest = octaves[np.abs(octaves[:, 0] - middle) < np.log2(SETTINGS.size_ratio)].T
    # In steps, so that one more scan seldom outdates the journal.
    return float(2 ** (np.round(6 * max(suited.mean(), np.quantile(finest, 0.75))) / 6))


def _describe(source: Source, voxel: float, describer: Describer) -> Scan:
    with _full_scans:
        prepared, stored_pose = source.load_posed()
        shape, notes = normalise(prepared.shape, source.name, describer.seed), prepared.shape.notes
        key = fingerprint(prepared.shape.vertices, prepared.shape.faces)
        del prepared
    own = max(shape.suited_voxel, shape.finest_voxel)
    misfit = ""
    if not 1 / (2 * SETTINGS.size_ratio) < shape.suited_voxel / voxel < SETTINGS.size_ratio:
        size = (
            f"{own / voxel:.0f} times larger" if own > voxel else f"{voxel / own:.0f} times smaller"
        )
        misfit, voxel = f"about {size} than the others; is it in another unit?", own
    cloud = downsample(shape, voxel)
    tree = build_tree(shape.points[: SETTINGS.real_points] * (shape.frame.unit / voxel))
    return Scan(
        source.name,
        describe(cloud, network_for(describer.method, describer.model)),
        real_points_of(cloud, tree, SETTINGS.fine_samples),
        hull_planes(cloud.points),
        PoseDistance.of(cloud.points),
        misfit,
        stored_pose,
        notes,
        key,
    )

"""The pairs that `register` is measured on, and the rule for a right pose in each suite.

Object sets are `NAME/shapes.npz` with `points` (shapes, n, 3) in the unit sphere. Scan sets are
`NAME/SCAN.npz` with `points`, listed in `NAME/pairs.json` as source, target and transform.
`depth_parts/NAME.npz` has `points`, a mesh as `vertices` and `faces`, the equivalent true `poses`
of the mesh in the scan, and whether any turn about the mesh's y is right too (`revolved`).
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from homolog.evaluation.rigid_metrics import pose_figures
from homolog.evaluation.rigid_pairs import POINTS, RigidPair, random_pair, resampled_pair
from homolog.geometry.rigid import as_matrix, degrees_between, moved, random_rotation
from homolog.geometry.voxels import voxel_means


class Case(NamedTuple):
    source: np.ndarray
    target: np.ndarray | tuple[np.ndarray, np.ndarray]
    voxel: float  # for the peers alone
    is_right: Callable[[np.ndarray], bool]


class Scans(NamedTuple):
    folders: str
    degrees: float
    shift: float
    voxel: float


SCANS = {
    "3dmatch": Scans("3dmatch_*", 15, 0.3, 0.05),
    "3dlomatch": Scans("3dmatch_*", 15, 0.3, 0.05),
    "stanford": Scans("stanford_*", 2, 0.002, 0.003),
    "stanford-low": Scans("stanford_*", 2, 0.002, 0.003),
    "fgr": Scans("fgr", 2, 0.02, 0.04),
    "lidar": Scans("[kl]i[td]*", 1, 0.3, 0.3),
}
OBJECTS = ("rgm-clean", "rgm-noise", "rgm-partial", "shapenet-partial", "rgm-turned", "resampled")
SUITES = (*OBJECTS, *SCANS, "map", "depth")


def cases(suite: str, data: Path, count: int, seed: int) -> Iterator[Case]:
    make = _scan_cases if suite in SCANS else _object_cases
    make = {"map": _map_cases, "depth": _depth_cases}.get(suite, make)
    return make(suite, data, count, np.random.default_rng(seed))


def _object_cases(suite: str, data: Path, count: int, rng: np.random.Generator) -> Iterator[Case]:
    folder = "modelnet40_1024" if suite.startswith("rgm") else "shapenet"
    shapes = np.load(data / folder / "shapes.npz")["points"].astype(float)
    protocol = suite.rpartition("-")[2]
    for shape in shapes[np.resize(rng.permutation(len(shapes)), count)]:
        whole = rng.permutation(shape)
        if protocol == "resampled":
            pair = resampled_pair(whole[:POINTS], whole[POINTS:], "partial", rng)
        else:
            pair = random_pair(whole, "partial" if protocol == "turned" else protocol, rng)
        if protocol in ("turned", "resampled"):
            turn = as_matrix(random_rotation(rng))
            pair = replace(pair, source=moved(pair.source, turn), transform=pair.transform @ turn.T)
        yield Case(pair.source, pair.target, 0.06, partial(_object_is_right, protocol, pair, whole))


def _object_is_right(protocol: str, pair: RigidPair, whole: np.ndarray, found: np.ndarray) -> bool:
    error = found @ np.linalg.inv(pair.transform)
    degrees, shift = degrees_between(error, np.eye(4)), np.linalg.norm(error[:3, 3])
    if protocol == "turned":
        return bool(degrees <= 2 and shift <= 0.05)
    if protocol == "resampled":  # a symmetry of the whole object is right too
        tree = cKDTree(whole)
        spacing = np.median(tree.query(whole, 2)[0][:, 1])
        symmetry = np.percentile(tree.query(moved(whole, error))[0], 95) < 1.4 * spacing
        return bool(symmetry or (degrees <= 5 and shift <= 0.05))
    return pose_figures(pair, found)["recall"] > 0


def _map_cases(suite: str, data: Path, count: int, rng: np.random.Generator) -> Iterator[Case]:
    """A ball that holds an eighth of one scan, against all the scans of its room together."""
    folders = sorted(data.glob("3dmatch_*"))
    for number, folder in enumerate(folders):
        scans = _placed_scans(folder)
        merged = voxel_means(np.vstack(scans), 0.025)
        for _ in range(number, count, len(folders)):
            scan = scans[rng.integers(len(scans))]
            part = scan[np.linalg.norm(scan - rng.choice(scan), axis=1).argsort()[: len(scan) // 8]]
            motion = as_matrix(random_rotation(rng), rng.normal(size=3))
            part, truth = moved(part, motion), np.linalg.inv(motion)
            is_right = partial(_scan_is_right, SCANS["3dmatch"], truth, part.mean(0))
            yield Case(part, merged, 0.05, is_right)


def _depth_cases(suite: str, data: Path, count: int, rng: np.random.Generator) -> Iterator[Case]:
    for file in sorted((data / "depth_parts").glob("*.npz"))[:count]:
        case, motion = dict(np.load(file)), as_matrix(random_rotation(rng), rng.normal(0, 50, 3))
        is_right = partial(_part_is_right, motion @ case["poses"], bool(case["revolved"]))
        yield Case(moved(case["points"], motion), (case["vertices"], case["faces"]), 0, is_right)


def _part_is_right(truths: np.ndarray, revolved: bool, found: np.ndarray) -> bool:
    errors = found @ truths
    tilts = np.degrees(np.arccos(np.abs(errors[:, 1, 1]).clip(0, 1)))
    turns = tilts if revolved else [degrees_between(each, np.eye(4)) for each in errors]
    return bool(min(turns) <= 10 and np.linalg.norm(errors[0, :3, 3]) <= 10)


def _placed_scans(folder: Path) -> list[np.ndarray]:
    """In one frame, by the chain of pairs that overlap most."""
    pairs = sorted(json.loads((folder / "pairs.json").read_text()), key=lambda p: -p["overlap"])
    poses = {pairs[0]["target"]: np.eye(4)}
    while pair := next(
        (p for p in pairs if (p["source"] in poses) != (p["target"] in poses)), None
    ):
        if pair["target"] in poses:
            poses[pair["source"]] = poses[pair["target"]] @ pair["transform"]
        else:
            poses[pair["target"]] = poses[pair["source"]] @ np.linalg.inv(pair["transform"])
    return [moved(np.load(folder / f"{name}.npz")["points"], pose) for name, pose in poses.items()]


def _scan_cases(suite: str, data: Path, count: int, rng: np.random.Generator) -> Iterator[Case]:
    rule = SCANS[suite]
    listed = [
        (folder, pair)
        for folder in sorted(data.glob(rule.folders))
        for pair in json.loads((folder / "pairs.json").read_text())
        if pair.get("benchmark", suite).lower() == suite
        and (not suite.startswith("stanford") or (pair["overlap"] >= 0.3) == (suite == "stanford"))
    ]
    for index in rng.permutation(len(listed))[:count]:
        folder, pair = listed[index]
        source, target = (
            np.load(folder / f"{pair[end]}.npz")["points"].astype(float)
            for end in ("source", "target")
        )
        away = rng.normal(0, source.std(0).max(), (2, 3))  # hides where the sensors stood
        motion = as_matrix(random_rotation(rng), away[0])
        truth = as_matrix(np.eye(3), away[1]) @ pair["transform"] @ np.linalg.inv(motion)
        # 3DMatch's rule measures the shift at the sensor; the others, at the scan's middle.
        place = moved(np.zeros(3) if suite.startswith("3d") else source.mean(0), motion)
        source, target = rng.permutation(moved(source, motion)), rng.permutation(target + away[1])
        yield Case(source, target, rule.voxel, partial(_scan_is_right, rule, truth, place))


def _scan_is_right(rule: Scans, truth: np.ndarray, place: np.ndarray, found: np.ndarray) -> bool:
    shift = np.linalg.norm(moved(place, found) - moved(place, truth))
    return bool(degrees_between(found, truth) <= rule.degrees and shift <= rule.shift)

"""What speaks against the best pose: rivals, free motions, and patches that do not fit."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import expm

from homolog.geometry.icp import ToField
from homolog.geometry.rigid import degrees_between, moved
from homolog.geometry.scatter import continues_surface, patches
from homolog.geometry.signed import SignedSurface
from homolog.geometry.surface_fit import stiffness_on
from homolog.registration.cad.attempts import Attempt, Task
from homolog.registration.cad.model import Model, signed_surface
from homolog.registration.cad.ranking import Ranking, beats
from homolog.registration.cad.scan import Scan, reduce_scan
from homolog.registration.cad.search import Search
from homolog.registration.cad.settings import SETTINGS
from homolog.registration.problem import Problem
from homolog.shape import Verdict

_STIFF = 0.05  # a motion that lifts this share of its square off the surface is not worth a try


class Doubts(NamedTuple):
    rivals: np.ndarray  # (k, 4, 4)
    outdone: bool  # the first rival fits clearly better, which only a given start allows
    free: np.ndarray  # (k, 6) in the model's frame
    symmetric: bool  # there are rivals or free motions, and none changes the model
    patch: float  # how far the worst patch lies off the model, in radii; 0 if none does


class Judgement(NamedTuple):
    verdict: Verdict
    reason: str
    doubts: Doubts


def judge(task: Task, attempt: Attempt) -> Judgement | None:
    """None where the exact surface adds nothing to the verdict at the voxel."""
    if not attempt.is_fit:
        return None
    rough, model, scan, found = attempt
    doubts = _doubts(model, signed_surface(task.mesh), scan, found)
    partial, slides = found.share_on() < SETTINGS.mostly, len(doubts.free) and not doubts.symmetric
    if (partial and doubts.patch) or (slides and (partial or rough.verdict == "failed")):
        return None
    if doubts.patch and not doubts.outdone and _fits_mirrored(task, attempt):
        reason = "The scan is the model's mirror image, which no rigid motion aligns."
        return Judgement("failed", reason, doubts._replace(rivals=doubts.rivals[:0]))
    verdict, clause = _verdict(doubts, found.poses[0], model.radius, task.problem)
    if verdict == "good":  # a start has chosen between any rivals
        doubts = doubts._replace(rivals=doubts.rivals[:0], symmetric=False)
    left_out, share = 1 - len(scan.dense) / len(task.points), found.share_on()
    shared = f"{share:.0%} of the scan lies on the model"
    if left_out:
        shared = f"Without a support plane, which is {left_out:.0%} of it, {shared}"
    return Judgement(verdict, f"{shared}, {clause}", doubts)


def _fits_mirrored(task: Task, attempt: Attempt) -> bool:
    """As when a left-hand part is checked against the right-hand model."""
    _, model, scan, found = attempt
    flip = np.array([-1, 1, 1])
    scan = reduce_scan(scan.points * flip, 1.0)
    theirs = Search(model, scan, task.problem.workers).from_scratch(found.poses[:0]).distances[0]
    ours, far = found.distances[0], SETTINGS.patch_widths * found.width
    return beats(theirs, ours, found.width) and bool(np.sum(theirs > far) < np.sum(ours > far) / 4)


def _doubts(model: Model, surface: SignedSurface, scan: Scan, found: Ranking) -> Doubts:
    pose, own, width = found.poses[0], found.distances[0], found.width
    rivals, same = [], []
    for other, distances in zip(found.poses[1:], found.distances[1:], strict=True):
        is_same = model.is_symmetry(other @ np.linalg.inv(pose), width)
        if is_same or not (
            beats(own, distances, width) or _beaten_on_all(model, scan, found, other)
        ):
            rivals.append(other)
            same.append(is_same)
        if len(rivals) == SETTINGS.most_rivals:
            break
    free = _free_motions(model, scan, found)
    same += [model.is_symmetry(_along(motion, 10 * found.apart), width) for motion in free]
    outdone = len(found.poses) > 1 and beats(found.distances[1], own, width)
    patch = _worst_patch(model, surface, scan, found)
    return Doubts(np.reshape(rivals, (-1, 4, 4)), outdone, free, bool(same) and all(same), patch)


def _beaten_on_all(model: Model, scan: Scan, found: Ranking, other: np.ndarray) -> bool:
    if len(scan.dense) == len(scan.points):
        return False
    ours, theirs = model.clearances(scan.dense, np.array([found.poses[0], other]))[1]
    return beats(ours, theirs, found.width)


def _along(motion: np.ndarray, amount: float) -> np.ndarray:
    twist = np.zeros((4, 4))
    twist[:3, :3], twist[:3, 3] = np.cross(np.eye(3), motion[:3]), motion[3:]
    return expm(amount * twist)


def _free_motions(model: Model, scan: Scan, found: Ranking) -> np.ndarray:
    """The loosest motions are tried: a flat face is held by its outline, not by its normals."""
    pose, own = found.poses[0], found.distances[0]
    points = scan.points[own < found.width]
    shares, motions = stiffness_on(ToField(model.grid, points), pose, 3 * found.fit_width)
    free = []
    for share, motion in zip(shares[shares < _STIFF], motions, strict=False):
        # The walls of one small hole fix a turn exactly, yet only a long move takes many off.
        amount = found.apart * (3 if share * len(points) >= SETTINGS.holding_points else 1)
        nudged = np.array([_along(motion, side * amount) @ pose for side in (1, -1)])
        if not all(
            beats(own, each, found.width) for each in model.clearances(scan.points, nudged)[1]
        ):
            free.append(motion)
    return np.reshape(free, (-1, 6))


def _worst_patch(model: Model, surface: SignedSurface, scan: Scan, found: Ranking) -> float:
    """Of patches within the material, or that carry its surface on. Others are fixtures."""
    placed, distances = moved(scan.points, found.poses[0]), found.distances[0]
    depth = max(SETTINGS.patch_widths * found.width, SETTINGS.least_patch_depth)
    off = distances > 2 * found.width
    labels = patches(placed[off], scan.spacing)
    deep = distances[off] > depth
    large = np.bincount(labels, deep) >= SETTINGS.patch_points
    if not large.any():
        return 0.0
    rows = np.flatnonzero(deep & large[labels])[: SETTINGS.final_points]
    inside = surface.offsets(moved(placed[off][rows], np.linalg.inv(model.from_file))).heights < 0
    ours = np.bincount(labels[rows], inside, len(large)) >= SETTINGS.patch_points
    ours |= continues_surface(placed, off, labels, scan.spacing)
    return float(distances[off][(large & ours)[labels]].max(initial=0))


def _verdict(
    doubts: Doubts, pose: np.ndarray, radius: float, problem: Problem
) -> tuple[Verdict, str]:
    """The verdict, and the end of a sentence that says how much of the scan lies on the model."""
    started = problem.init is not None
    angle = degrees_between(pose, doubts.rivals[0]) if len(doubts.rivals) else 0
    change = f"turned by {angle:.0f} degrees" if angle >= 5 else "shifted"
    if doubts.outdone:
        return "ambiguous", f"but a pose {change} fits better than the given start."
    if doubts.patch:
        return (
            "ambiguous",
            f"but a patch lies up to {doubts.patch * radius:.2g} off it, far above the noise.",
        )
    if doubts.symmetric and (len(doubts.free) or not started):
        how = "turn or slide in itself" if len(doubts.free) else f"be {change}"
        return (
            "ambiguous",
            f"and the model is symmetric: it can {how}, so the rivals are equivalent.",
        )
    if len(doubts.free):
        ways = "one direction" if len(doubts.free) == 1 else f"{len(doubts.free)} directions"
        return "ambiguous", f"but that part can slide or turn in {ways} and still fit."
    if started:
        return "good", "near the given start, and no near-symmetry of that pose fits better."
    if len(doubts.rivals):
        return (
            "ambiguous",
            f"but another pose, {change}, fits as well: the scan misses what tells them apart.",
        )
    given = " that agrees with the landmarks" if problem.landmarks else ""
    return "good", f"and no other pose{given} fits as well."

"""What speaks against the best pose: rivals, free twists, and patches that do not fit."""

from itertools import islice
from typing import NamedTuple

import numpy as np
import scipy

from homolog.geometry.icp import ToField
from homolog.geometry.rigid import as_matrix, degrees_between, moved
from homolog.geometry.scatter import continues_surface, patches
from homolog.geometry.signed import SignedSurface
from homolog.geometry.surface_fit import stiffness_on
from homolog.registration.cad.attempts import Attempt, Task
from homolog.registration.cad.constraints import Constraints
from homolog.registration.cad.model import Model, signed_surface
from homolog.registration.cad.ranking import Ranking, beats
from homolog.registration.cad.scan import Scan, reduce_scan
from homolog.registration.cad.search import Search
from homolog.registration.cad.settings import SETTINGS
from homolog.registration.problem import Problem
from homolog.registration.result import Registration
from homolog.registration.settings import SETTINGS as REGISTER
from homolog.shape import Verdict

_STIFF = 0.05  # a twist that lifts this share of its square off the surface is not worth a try


class Doubts(NamedTuple):
    rivals: np.ndarray  # (k, 4, 4)
    chances: np.ndarray  # (1 + k,) of the pose, then of those. Equivalent poses have the same
    contested: bool  # the first rival is no equivalent of the pose
    is_sure: bool  # the fit is not by chance
    outdone: bool  # the first rival fits clearly better, which only a given start allows
    free: np.ndarray  # (k, 6) in the model's frame
    symmetric: bool  # there are rivals or free twists, and none changes the model
    patch: float  # how far the worst patch lies off the model, in radii; 0 if none does

    def without_rivals(self) -> "Doubts":
        return self._replace(rivals=self.rivals[:0], chances=self.chances[:1], symmetric=False)


class Judgement(NamedTuple):
    verdict: Verdict
    reason: str
    pose: np.ndarray
    doubts: Doubts
    notes: tuple[str, ...] = ()


def judge(task: Task, attempt: Attempt, rough: Registration) -> Judgement | None:
    """None where the exact surface adds nothing to the verdict at the voxel."""
    if not attempt.is_fit:
        return None
    found, chances = attempt.found, attempt.chances
    if not attempt.is_exact:  # the odds rank the poses, but a given start stays first
        order = np.argsort(-chances, kind="stable")
        order = order if task.problem.init is None else np.r_[0, order[order > 0]]
        found, chances = found.rows(order), chances[order]
    pose, doubts = found.poses[0], _doubts(task, attempt, found, chances)
    partial = found.share_on() < SETTINGS.mostly
    slides = len(doubts.free) > len(attempt.search.symmetries.axes)
    if (partial and doubts.patch) or (slides and (partial or rough.verdict == "failed")):
        return None
    if doubts.patch and not doubts.outdone and _fits_mirrored(task, attempt.scan, found):
        reason = "The scan is the model's mirror image, which no rigid motion aligns."
        return Judgement(
            "failed", reason, pose, doubts.without_rivals()._replace(chances=np.zeros(1))
        )
    verdict, clause = _verdict(doubts, pose, attempt, task.problem)
    if verdict == "good":  # a start has chosen between any rivals
        doubts = doubts.without_rivals()
    left_out = 1 - len(attempt.scan.dense) / len(task.points)
    shared = f"{found.share_on():.0%} of the scan lies on the model"
    if left_out:
        shared = f"Without a support plane, which is {left_out:.0%} of it, {shared}"
    unsaid = task.symmetries.exist and not doubts.symmetric
    notes = ("The model is symmetric, so other poses on it are equivalent.",) * unsaid
    return Judgement(verdict, f"{shared}, {clause}", pose, doubts, notes)


def _fits_mirrored(task: Task, scan: Scan, found: Ranking) -> bool:
    """As when a left-hand part is checked against the right-hand model."""
    mirrored = reduce_scan(scan.points * (-1, 1, 1), 1.0)
    search = Search(task.model, task.symmetries, mirrored, task.problem.workers, Constraints())
    theirs = search.from_scratch(found.poses[:0]).distances[0]
    ours, far = found.distances[0], SETTINGS.patch_widths * found.width
    return beats(theirs, ours, found.width) and bool(np.sum(theirs > far) < np.sum(ours > far) / 4)


def _doubts(task: Task, attempt: Attempt, found: Ranking, chances: np.ndarray) -> Doubts:
    search, own, width = attempt.search, found.distances[0], found.width
    if attempt.is_exact:
        others = (k for k in range(1, len(chances)) if not beats(own, found.distances[k], width))
        unbeaten = (
            k
            for k in others
            if not _beaten_on_all(search.model, search.scan, found, found.poses[k])
        )
        rows = list(islice(unbeaten, SETTINGS.most_rivals))
        outdone = rows[:1] == [1] and beats(found.distances[1], own, width)
    else:
        rows = [k for k in range(1, len(chances)) if chances[k] >= REGISTER.rival * chances[0]]
        outdone = bool(rows) and chances[1] > np.exp(REGISTER.better_odds) * chances[0]
    images = search.symmetries.steps[1:] @ found.poses[0]
    images = images[search.constraints.allow(images)]
    rivals = np.r_[found.poses[rows], images][: SETTINGS.most_rivals]
    chances = np.r_[chances[[0, *rows]], np.full(len(images), chances[0])][: 1 + len(rivals)]
    turns, slides = np.pad(search.symmetries.axes, ((0, 0), (0, 3))), _free_twists(search, found)
    is_sure = attempt.is_exact or bool(chances[: 1 + len(rows)].sum() >= REGISTER.good)
    symmetric = bool(len(images) + len(turns) and is_sure and not rows and not len(slides))
    patch = _worst_patch(search.model, signed_surface(task.mesh), search.scan, found)
    return Doubts(
        rivals, chances, bool(rows), is_sure, bool(outdone), np.r_[turns, slides], symmetric, patch
    )


def _beaten_on_all(model: Model, scan: Scan, found: Ranking, other: np.ndarray) -> bool:
    if len(scan.dense) == len(scan.points):
        return False
    ours, theirs = model.clearances(scan.dense, np.array([found.poses[0], other]))[1]
    return beats(ours, theirs, found.width)


def _along(twist: np.ndarray, amount: float) -> np.ndarray:
    return scipy.linalg.expm(
        amount * (as_matrix(np.cross(np.eye(3), twist[:3]), twist[3:]) - np.diag([0, 0, 0, 1]))
    )


def _free_twists(search: Search, found: Ranking) -> np.ndarray:
    """Besides the model's own. The loosest are tried: a flat face is held by its outline."""
    model, scan, pose, own = search.model, search.scan, found.poses[0], found.distances[0]
    among = search.constraints.twists
    if len(axes := search.symmetries.axes):
        among = scipy.linalg.null_space(axes @ among[:, :3].T).T @ among
    points = scan.points[own < found.width]
    shares, twists = stiffness_on(ToField(model.grid, points), pose, 3 * found.fit_width, among)
    free = []
    for share, twist in zip(shares[shares < _STIFF], twists, strict=False):
        # The walls of one small hole fix a turn exactly, yet only a long move takes many off.
        amount = found.apart * (3 if share * len(points) >= SETTINGS.holding_points else 1)
        nudged = np.array([_along(twist, side * amount) @ pose for side in (1, -1)])
        if not all(
            beats(own, each, found.width) for each in model.clearances(scan.points, nudged)[1]
        ):
            free.append(twist)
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
    doubts: Doubts, pose: np.ndarray, attempt: Attempt, problem: Problem
) -> tuple[Verdict, str]:
    """The verdict, and the end of a sentence that says how much of the scan lies on the model."""
    started, symmetries = problem.init is not None, attempt.search.symmetries
    angle = degrees_between(pose, doubts.rivals[0]) if len(doubts.rivals) else 0
    change = f"turned by {angle:.0f} degrees" if angle >= 5 else "shifted"
    if doubts.outdone:
        return "ambiguous", f"but a pose {change} fits better than the given start."
    if doubts.patch:
        depth = doubts.patch * attempt.model.radius
        return "ambiguous", f"but a patch lies up to {depth:.2g} off it, far above the noise."
    if doubts.symmetric and (len(doubts.free) or not started):
        how = "turn in itself" if len(doubts.free) else f"be {change}"
        return (
            "ambiguous",
            f"and the model is symmetric: it can {how}, so the rivals are equivalent.",
        )
    if len(doubts.free) > len(symmetries.axes):
        ways = "one direction" if len(doubts.free) == 1 else f"{len(doubts.free)} directions"
        return "ambiguous", f"but that part can slide or turn in {ways} and still fit."
    if doubts.contested and (len(doubts.free) or not started):
        missed = "the scan misses what tells them apart"
        return "ambiguous", f"but another pose, {change}, fits as well: {missed}."
    if not doubts.is_sure:
        return "ambiguous", "but the scan is too noisy to rule out a chance fit."
    if started:
        return "good", "near the given start, and no similar pose fits better."
    given = " that agrees with the landmarks" if problem.landmarks else ""
    return "good", f"and no other pose{given} fits as well."

"""The pairs between two sets of scans vote on how the sets fit, and their surfaces check it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from homolog.geometry.icp import allowed_motions, free_motions
from homolog.geometry.rigid import moved
from homolog.registration.align.contact import shared_and_clashing, shared_surface
from homolog.registration.align.scene import Layout, Scene
from homolog.registration.align.settings import SETTINGS
from homolog.registration.align.votes import Votes
from homolog.registration.settings import SETTINGS as REGISTER

Doubt = Literal["weak", "clash", "rival", "slides"]

_MOST_PROPOSALS = 16
_CLASH_EXAMPLES = 24


@dataclass(frozen=True, eq=False)
class Voting:
    scene: Scene
    layout: Layout
    votes: Votes
    usual_clash: float  # clashing over shared surface, in a right pose of these scans
    is_checked: bool = False  # each likely join has had the votes of the pairs that it implies

    @classmethod
    def among(cls, scene: Scene, layout: Layout, votes: Votes, is_checked: bool) -> "Voting":
        """Scans that look all around, or hide much, clash even in their surest pairs."""
        surest = np.argsort(-votes.odds, kind="stable")[: min(len(scene) - 1, _CLASH_EXAMPLES)]
        areas = [
            shared_and_clashing(scene.scans[source], scene.scans[target], pose)
            for (source, target), pose in zip(votes.ends[surest], votes.poses[surest], strict=True)
        ]
        clash = np.median([clashing / (shared + 1) for shared, clashing in areas] or [0])
        return cls(scene, layout, votes, max(SETTINGS.usual_clash, 3 * float(clash)), is_checked)

    def candidates(self, moving: np.ndarray, fixed: np.ndarray) -> list["Candidate"]:
        """The different motions that the votes between two sets propose, best supported first."""
        sides = np.zeros(len(self.scene), int)
        sides[moving], sides[fixed] = 1, -1
        rows = np.flatnonzero(sides[self.votes.ends].prod(axis=1) < 0)
        votes = self.votes.rows(rows[np.argsort(-self.votes.odds[rows], kind="stable")])
        sources, targets = self.layout.poses[votes.ends.T]
        forward = (sides[votes.ends[:, 0]] > 0)[:, None, None]
        motions = targets @ votes.poses @ np.linalg.inv(sources)
        motions = np.where(forward, motions, np.linalg.inv(motions))
        spokes = np.where(forward, sources, targets @ votes.poses) @ votes.spokes  # moving's frame

        found: list[Candidate] = []
        counted = np.zeros(len(rows), bool)
        while not counted.all() and len(found) < _MOST_PROPOSALS:
            first = counted.argmin()
            levers = np.linalg.norm(spokes[:, :3, 3] - spokes[first, :3, 3], axis=1)
            allowed = SETTINGS.agreement * votes.radii + SETTINGS.drift * levers
            misses = np.linalg.norm((motions[first] - motions) @ spokes, axis=(1, 2)) / allowed
            closest = votes.one_a_pair(misses)
            voters = np.sort(closest[(misses[closest] < 1) & ~counted[closest]])
            counted[voters] = counted[first] = True
            if len(voters):
                found.append(Candidate(self, moving, fixed, motions[first], votes.rows(voters)))
        return sorted(found, key=lambda candidate: -candidate.support)


@dataclass(eq=False)
class Candidate:
    """One way to fit two sets of scans. It holds only until either is joined to another."""

    voting: Voting
    moving: np.ndarray
    fixed: np.ndarray
    motion: np.ndarray  # of the moving set's frame
    voters: Votes  # best first
    bonus: float = 0.0  # from a loop through a third set

    @property
    def support(self) -> float:
        return SETTINGS.least_odds + self.bonus + _pooled(self.voters.odds - SETTINGS.least_odds)

    @property
    def score(self) -> float:
        """The support, less a penalty for the surfaces that clash."""
        shared, clashing = self.areas
        excess = np.hypot(clashing / (shared + 1) / self.voting.usual_clash, 1)
        return self.support - min(SETTINGS.clash_weight * np.log(excess), self.most_penalty)

    @property
    def most_penalty(self) -> float:
        """Walls fit walls anywhere, so weak votes cannot outweigh a clash by their number."""
        return SETTINGS.most_penalty if self.voters.odds[0] >= SETTINGS.trusted_odds else np.inf

    @property
    def from_start(self) -> bool:
        return "start" in self.voters.efforts

    @cached_property
    def layout(self) -> Layout:
        """Of the two sets, as it would be."""
        return self._after(self.motion)

    @cached_property
    def areas(self) -> np.ndarray:
        """The shared and the clashing surface between the sets, whether or not a pair was tried."""
        scene = self.voting.scene
        near = scene.closest_pairs(self.layout.poses, self.moving, self.fixed)
        pairs = np.vstack([self.voters.ends[: SETTINGS.voters], near[: SETTINGS.contact_pairs]])
        pairs = np.unique(np.sort(pairs, axis=1), axis=0)
        placed = zip(pairs, self.layout.between(pairs), strict=True)
        return np.sum(
            [shared_and_clashing(scene.scans[a], scene.scans[b], p) for (a, b), p in placed], 0
        )

    def slides(self, leeway: float = 1.0) -> bool:
        """Whether all that the voters share could slide along itself, as a plane or tube can."""
        scene, ends = self.voting.scene, self.voters.ends[: SETTINGS.voters]
        points, normals, flatness = [], [], []
        for (source, target), pose in zip(ends, self.voters.poses, strict=False):
            met = shared_surface(
                scene.scans[source], scene.scans[target], pose, REGISTER.fine_probes
            )
            frame = self.layout.poses[target]
            points.append(moved(met.points, frame))
            normals.append(met.normals @ frame[:3, :3].T)
            flatness.append(met.flatness)
        weights = np.concatenate(flatness) + 0.02
        if len(weights) < 6:
            return True
        motions = allowed_motions(
            axis=None if scene.ups is None else frame[:3, :3] @ scene.ups[target]
        )
        own, theirs = np.concatenate(normals, axis=1)
        return bool(
            len(free_motions(np.concatenate(points), own, theirs, weights, motions, leeway))
        )

    def miss(self, motion: np.ndarray) -> float:
        """How far another motion of the moving set is from this one's best vote, in radii."""
        return float(self.voters.misses(self._after(motion))[0])

    def _after(self, motion: np.ndarray) -> Layout:
        poses = self.voting.layout.poses.copy()
        poses[self.moving] = motion @ poses[self.moving]
        return Layout(poses, np.zeros(len(poses), int))

    def is_twin_of(self, leader: "Candidate") -> bool:
        """Whether it trails only because some pairs did not come upon it, as in a symmetry."""
        if self.voters.odds[0] < leader.voters.odds[0] - SETTINGS.margin or leader.from_start:
            return False
        theirs, ours = np.nonzero((leader.voters.ends[:, None] == self.voters.ends).all(axis=2))
        if _pooled(leader.voters.odds[theirs] - self.voters.odds[ours]) >= SETTINGS.margin:
            return False
        (shared, clashing), (most, least) = self.areas, leader.areas
        return bool(shared > 0.95 * most and clashing < least + 0.02 * most)


def _pooled(gains: np.ndarray) -> float:
    """Of pairs, best first. The k-th counts 1/k, since neighbouring pairs err alike."""
    gains = gains[: SETTINGS.voters]
    return float(gains @ (1 / np.arange(1, len(gains) + 1)))


class Result(NamedTuple):
    winner: Candidate | None
    doubt: Doubt | None = None


def elect(candidates: list[Candidate], needed: float) -> Result:
    """The candidate that has the needed score, and no rival."""
    if not candidates or candidates[0].support < needed:
        return Result(None, "weak")
    best = candidates[0]
    for other in candidates[1:]:
        best = best if _leads(best, [other], 0) else other
    if not _reaches(best, needed):
        return Result(None, "clash")
    others = [c for c in candidates if c is not best and c.miss(best.motion) > SETTINGS.basin]
    if not best.voting.is_checked and any(other.is_twin_of(best) for other in others):
        return Result(None, "rival")
    if not _leads(best, others, SETTINGS.margin):
        return Result(None, "rival")
    # Only a wide search tries the slides, and so shows that a little detail speaks against them.
    leeway = SETTINGS.slight_detail if "wide" in best.voters.efforts else 1.0
    if not best.from_start and best.slides(leeway):
        return Result(None, "slides")
    return Result(best)


def _reaches(candidate: Candidate, score: float) -> bool:
    """The surfaces are asked only if they can change the answer."""
    surplus = candidate.support - score
    return surplus >= candidate.most_penalty or (surplus >= 0 and candidate.score >= score)


def _leads(best: Candidate, others: list[Candidate], margin: float) -> bool:
    return all(
        _reaches(best, o.support + margin) or _reaches(best, o.score + margin) for o in others
    )

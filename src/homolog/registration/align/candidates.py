"""The edges between two sets of scans propose how the sets fit, and their surfaces check it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from homolog.geometry.rigid import PoseDistance, moved
from homolog.geometry.twists import allowed_twists, free_twists
from homolog.registration.align.contact import shared_and_clashing, shared_surface
from homolog.registration.align.edges import Edges
from homolog.registration.align.scene import Layout, Scene
from homolog.registration.align.settings import SETTINGS
from homolog.registration.settings import SETTINGS as REGISTER

Doubt = Literal["weak", "clash", "rival", "slides"]

_MOST_PROPOSALS = 16
_CLASH_EXAMPLES = 24


@dataclass(frozen=True, eq=False)
class PoseGraph:
    scene: Scene
    layout: Layout
    edges: Edges
    usual_clash: float  # clashing over shared surface, in a right pose of these scans
    is_checked: bool = False  # each likely join has had the edges of the pairs that it implies

    @classmethod
    def among(cls, scene: Scene, layout: Layout, edges: Edges, is_checked: bool) -> "PoseGraph":
        """Scans that look all around, or hide much, clash even in their surest pairs."""
        surest = np.argsort(-edges.odds, kind="stable")[: min(len(scene) - 1, _CLASH_EXAMPLES)]
        areas = [
            shared_and_clashing(scene.scans[source], scene.scans[target], pose)
            for (source, target), pose in zip(edges.ends[surest], edges.poses[surest], strict=True)
        ]
        clash = np.median([clashing / (shared + 1) for shared, clashing in areas] or [0])
        return cls(scene, layout, edges, max(SETTINGS.usual_clash, 3 * float(clash)), is_checked)

    def candidates(self, moving: np.ndarray, fixed: np.ndarray) -> list["Candidate"]:
        """The different motions that the edges between two sets propose, best supported first."""
        sides = np.zeros(len(self.scene), int)
        sides[moving], sides[fixed] = 1, -1
        rows = np.flatnonzero(sides[self.edges.ends].prod(axis=1) < 0)
        edges = self.edges.rows(rows[np.argsort(-self.edges.odds[rows], kind="stable")])
        sources, targets = self.layout.poses[edges.ends.T]
        forward = (sides[edges.ends[:, 0]] > 0)[:, None, None]
        motions = targets @ edges.poses @ np.linalg.inv(sources)
        motions = np.where(forward, motions, np.linalg.inv(motions))
        spokes = np.where(forward, sources, targets @ edges.poses) @ edges.spokes  # moving's frame

        found: list[Candidate] = []
        counted = np.zeros(len(rows), bool)
        while not counted.all() and len(found) < _MOST_PROPOSALS:
            first = counted.argmin()
            levers = np.linalg.norm(spokes[:, :3, 3] - spokes[first, :3, 3], axis=1)
            allowed = SETTINGS.agreement * edges.radii + SETTINGS.drift * levers
            misses = PoseDistance(spokes, allowed).apart(motions[first], motions)
            closest = edges.one_a_pair(misses)
            supporters = np.sort(closest[(misses[closest] < 1) & ~counted[closest]])
            counted[supporters] = counted[first] = True
            if len(supporters):
                found.append(Candidate(self, moving, fixed, motions[first], edges.rows(supporters)))
        return sorted(found, key=lambda candidate: -candidate.support)


@dataclass(eq=False)
class Candidate:
    """One way to fit two sets of scans. It holds only until either is joined to another."""

    graph: PoseGraph
    moving: np.ndarray
    fixed: np.ndarray
    motion: np.ndarray  # of the moving set's frame
    supporters: Edges  # best first
    bonus: float = 0.0  # from a loop through a third set

    @property
    def support(self) -> float:
        return (
            SETTINGS.least_odds + self.bonus + _pooled(self.supporters.odds - SETTINGS.least_odds)
        )

    @property
    def score(self) -> float:
        """The support, less a penalty for the surfaces that clash."""
        shared, clashing = self.areas
        excess = np.hypot(clashing / (shared + 1) / self.graph.usual_clash, 1)
        return self.support - min(SETTINGS.clash_weight * np.log(excess), self.most_penalty)

    @property
    def most_penalty(self) -> float:
        """Walls fit walls anywhere, so weak edges cannot outweigh a clash by their number."""
        return SETTINGS.most_penalty if self.supporters.odds[0] >= SETTINGS.trusted_odds else np.inf

    @property
    def from_start(self) -> bool:
        return "start" in self.supporters.efforts

    @cached_property
    def layout(self) -> Layout:
        """Of the two sets, as it would be."""
        return self._after(self.motion)

    @cached_property
    def areas(self) -> np.ndarray:
        """The shared and the clashing surface between the sets, whether or not a pair was tried."""
        scene = self.graph.scene
        near = scene.closest_pairs(self.layout.poses, self.moving, self.fixed)
        pairs = np.vstack(
            [self.supporters.ends[: SETTINGS.supporters], near[: SETTINGS.contact_pairs]]
        )
        pairs = np.unique(np.sort(pairs, axis=1), axis=0)
        placed = zip(pairs, self.layout.between(pairs), strict=True)
        return np.sum(
            [shared_and_clashing(scene.scans[a], scene.scans[b], p) for (a, b), p in placed], 0
        )

    def slides(self, leeway: float = 1.0) -> bool:
        """Whether all that its pairs share could slide along itself, as a plane or tube can."""
        scene, ends = self.graph.scene, self.supporters.ends[: SETTINGS.supporters]
        points, normals, flatness = [], [], []
        for (source, target), pose in zip(ends, self.supporters.poses, strict=False):
            met = shared_surface(
                scene.scans[source], scene.scans[target], pose, REGISTER.fine_samples
            )
            frame = self.layout.poses[target]
            points.append(moved(met.points, frame))
            normals.append(met.normals @ frame[:3, :3].T)
            flatness.append(met.flatness)
        weights = np.concatenate(flatness) + 0.02
        if len(weights) < 6:
            return True
        motions = allowed_twists(
            axis=None if scene.ups is None else frame[:3, :3] @ scene.ups[target]
        )
        own, theirs = np.concatenate(normals, axis=1)
        return bool(len(free_twists(np.concatenate(points), own, theirs, weights, motions, leeway)))

    def miss(self, motion: np.ndarray) -> float:
        """How far another motion of the moving set is from this one's best edge, in radii."""
        return float(self.supporters.misses(self._after(motion))[0])

    def _after(self, motion: np.ndarray) -> Layout:
        poses = self.graph.layout.poses.copy()
        poses[self.moving] = motion @ poses[self.moving]
        return Layout(poses, np.zeros(len(poses), int))

    def is_twin_of(self, leader: "Candidate") -> bool:
        """Whether it trails only because some pairs did not come upon it, as in a symmetry."""
        if (
            self.supporters.odds[0] < leader.supporters.odds[0] - SETTINGS.margin
            or leader.from_start
        ):
            return False
        theirs, ours = np.nonzero(
            (leader.supporters.ends[:, None] == self.supporters.ends).all(axis=2)
        )
        if _pooled(leader.supporters.odds[theirs] - self.supporters.odds[ours]) >= SETTINGS.margin:
            return False
        (shared, clashing), (most, least) = self.areas, leader.areas
        return bool(shared > 0.95 * most and clashing < least + 0.02 * most)


def _pooled(gains: np.ndarray) -> float:
    """Of pairs, best first. The k-th counts 1/k, since neighbouring pairs err alike."""
    gains = gains[: SETTINGS.supporters]
    return float(gains @ (1 / np.arange(1, len(gains) + 1)))


class Selection(NamedTuple):
    winner: Candidate | None
    doubt: Doubt | None = None


def select(candidates: list[Candidate], needed: float) -> Selection:
    """The candidate that has the needed score, and no rival."""
    if not candidates or candidates[0].support < needed:
        return Selection(None, "weak")
    best = candidates[0]
    for other in candidates[1:]:
        best = best if _leads(best, [other], 0) else other
    if not _reaches(best, needed):
        return Selection(None, "clash")
    others = [c for c in candidates if c is not best and c.miss(best.motion) > SETTINGS.basin]
    if not best.graph.is_checked and any(other.is_twin_of(best) for other in others):
        return Selection(None, "rival")
    if not _leads(best, others, SETTINGS.margin):
        return Selection(None, "rival")
    # Only a wide search tries the slides, and so shows that a little detail speaks against them.
    leeway = SETTINGS.slight_detail if "wide" in best.supporters.efforts else 1.0
    if not best.from_start and best.slides(leeway):
        return Selection(None, "slides")
    return Selection(best)


def _reaches(candidate: Candidate, score: float) -> bool:
    """The surfaces are asked only if they can change the answer."""
    surplus = candidate.support - score
    return surplus >= candidate.most_penalty or (surplus >= 0 and candidate.score >= score)


def _leads(best: Candidate, others: list[Candidate], margin: float) -> bool:
    return all(
        _reaches(best, o.support + margin) or _reaches(best, o.score + margin) for o in others
    )

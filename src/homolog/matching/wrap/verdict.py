"""How well a wrap fits, and the verdict."""

from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from homolog.geometry import relief
from homolog.geometry.graphs import smoothed
from homolog.geometry.neighbours import nearest
from homolog.matching.wrap.fitting import Fit, Problem
from homolog.matching.wrap.settings import SETTINGS
from homolog.matching.wrap.starts import InitialMap
from homolog.shape import Verdict

OTHER_BUILD = (
    "the scan is of a very different build, so the template took its proportions from the map and "
    "its details may be misplaced; look at the report, or give a few landmarks"
)

_MOST_FLAWS = 3


class Evidence(NamedTuple):
    """Of a coarse fit, which is too stiff to hide a wrong place by following every bump."""

    supported: float  # the share of the template that lies on the target
    covered: float  # the share of the target that it lies on
    strain: float  # the root mean square where it does
    relief: float  # 1 if its ridges and hollows match the target's there, and 0 if by chance

    @property
    def overlap(self) -> float:
        """Either shape may be a part of the other."""
        return max(self.supported, self.covered)

    @property
    def margin(self) -> float:
        """A smooth shape has no relief to agree on, so little strain is enough by itself."""
        return self.relief - self.strain if self.strain > SETTINGS.slight_strain else 1.0

    @property
    def misfit(self) -> float:
        return self.strain + 1 - self.overlap + (1 - self.relief) / 2

    @property
    def sound(self) -> bool:
        return self.margin >= SETTINGS.least_margin[1] and self.overlap > SETTINGS.whole

    @property
    def mutual_misfit(self) -> float:
        """For shapes that were cut alike, where a finger that either leaves over is a fault."""
        return self.misfit + 1 - min(self.supported, self.covered)


def evidence_of(problem: Problem, fit: Fit) -> Evidence:
    level, other = fit.level, fit.other
    agreement, covered = fit.agreement(SETTINGS.middle.facing)
    areas = level.areas * problem.guides.at(level, fit.frame).fitted + 1e-12
    on = agreement > 0.1
    areas = np.where(level.inside & ~on, 1e-12, areas)  # a scan is not expected to have these
    ours, theirs = (relief.relief(each.links, each.points, each.normals) for each in (level, other))
    below = other.tree.order[nearest(other.tree, fit.bend.positions[on], np.inf)[0]]
    return Evidence(
        float(np.average(agreement, weights=areas)),
        float(np.average(covered, weights=other.areas)),
        float(np.average(fit.strain**2, weights=areas * (agreement + 1e-6))) ** 0.5,
        float(relief.agreement(fit.bend.rotate(ours)[on], theirs[below])),
    )


class Flaw(NamedTuple):
    """A region of the finished wrap that is ruined."""

    share: float  # of the area
    text: str  # what is wrong, and where


def flaws_of(fit: Fit, spoilt: np.ndarray, rows: np.ndarray, vertices: np.ndarray) -> list[Flaw]:
    """The largest first. `rows` are the `vertices` that the finest level's nodes are."""
    level = fit.level
    strain = smoothed(level.links, fit.strain * ~level.inside, 2)
    flags = spoilt | (strain > SETTINGS.most_strain)
    nodes = np.flatnonzero(flags | (level.links @ flags > 0))
    region = connected_components(level.links[nodes][:, nodes], directed=False)[1]
    shares, flaws = np.bincount(region, (level.areas * flags)[nodes]), []
    for label in np.argsort(-shares)[:_MOST_FLAWS]:
        if shares[label] >= SETTINGS.ruined[0]:
            members = nodes[region == label]
            crossed = level.areas[members] @ spoilt[members] > shares[label] / 2
            points = vertices[rows[members]]
            middle = points[np.linalg.norm(points - points.mean(0), axis=1).argmin()]
            what = "folds or passes through itself" if crossed else "is badly stretched"
            place = ", ".join(f"{each:.6g}" for each in middle)
            flaws.append(Flaw(float(shares[label]), f"the template {what} around ({place})"))
    return flaws


def with_flaws(verdict: Verdict, reason: str, flaws: list[Flaw]) -> tuple[Verdict, str, list[str]]:
    """The verdict, its reason and the notes."""
    texts = [each.text for each in flaws if verdict != "failed"]
    if verdict == "good" and flaws and flaws[0].share >= SETTINGS.ruined[1]:
        reason = f"most of it fits, but {texts[0]}; give a landmark there, or make it free"
        return "ambiguous", reason, texts[1:]
    return verdict, reason, texts


def verdict_of(evidence: Evidence, initial: InitialMap, mirrored: bool) -> tuple[Verdict, str]:
    """The wrap can add to the doubts about its map. It lifts none, but may soften a failure.

    The reason speaks of the template and the scan, which stay what they are in an inverted map.
    """
    if evidence.overlap < SETTINGS.least_overlap[0] or evidence.margin < SETTINGS.least_margin[0]:
        return "failed", (
            "the template does not fit the scan without much strain, and their ridges and hollows "
            "do not match; they may be unrelated, or need a few landmarks"
        )
    if evidence.margin < SETTINGS.least_margin[1]:
        verdict: Verdict = "failed" if initial.verdict == "failed" else "ambiguous"
        return verdict, (
            "the template is strained, and many of its ridges and hollows miss the scan's, so some "
            "may be misplaced; look at the report, or give a few landmarks"
        )
    if initial.verdict != "good":
        return (
            "ambiguous",
            f"the template fits, but the map that it started from is doubtful: {initial.reason}",
        )
    if evidence.overlap < SETTINGS.least_overlap[1]:
        return "ambiguous", (
            f"only {evidence.supported:.0%} of the template and {evidence.covered:.0%} of the "
            "scan meet; look at the report"
        )
    what = "the template's mirror image" if mirrored else "the template"
    if evidence.supported < SETTINGS.whole:
        return "good", (
            f"about {evidence.supported:.0%} of {what} lies on the scan, and their features "
            "match; the rest keeps its own form"
        )
    return "good", f"{what} lies on the scan, and their features match"

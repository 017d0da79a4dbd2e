"""The poses under consideration, each with its evidence and its odds of being right."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from homolog.geometry.rigid import fit_rigid, moved
from homolog.registration.evidence import Evidence, evidence_for
from homolog.registration.odds import chances_from, log_odds
from homolog.registration.pair import DescribedPair
from homolog.registration.settings import SETTINGS


@dataclass(frozen=True, eq=False)
class Hypotheses:
    pair: DescribedPair
    poses: np.ndarray  # (n, 4, 4) in voxels
    evidence: Evidence
    odds: np.ndarray  # (n,) logarithms, against "none of these"
    proposers: np.ndarray  # (n,) their names

    def __len__(self) -> int:
        return len(self.poses)

    def __getitem__(self, rows: np.ndarray | slice) -> "Hypotheses":
        tallies, facing = self.evidence.tallies[rows], self.evidence.facing[rows]
        evidence = self.evidence._replace(tallies=tallies, facing=facing)
        odds, proposers = self.odds[rows], self.proposers[rows]
        return Hypotheses(self.pair, self.poses[rows], evidence, odds, proposers)

    def __add__(self, other: "Hypotheses") -> "Hypotheses":
        ours, theirs = self.evidence, other.evidence
        tallies, facing = np.r_[ours.tallies, theirs.tallies], np.r_[ours.facing, theirs.facing]
        evidence = ours._replace(tallies=tallies, facing=facing)
        odds, proposers = np.r_[self.odds, other.odds], np.r_[self.proposers, other.proposers]
        return Hypotheses(self.pair, np.r_[self.poses, other.poses], evidence, odds, proposers)

    def ranked(self) -> "Hypotheses":
        """Best first, and without duplicates."""
        order = np.argsort(-self.odds, kind="stable")
        return self[order[self.pair.distance.distinct(self.poses[order], SETTINGS.duplicate)]]

    def answers(self, count: int) -> np.ndarray:
        """The best poses that clearly differ."""
        return self.poses[
            self.pair.distance.distinct(self.poses[: 5 * count + 1], 2 * SETTINGS.same)[:count]
        ]

    @property
    def transforms(self) -> np.ndarray:
        """The poses between the files' coordinates."""
        return self.pair.in_files(self.poses)

    @cached_property
    def chances(self) -> np.ndarray:
        return chances_from(self.odds)

    @property
    def plausibility(self) -> float:
        """The chance that any of the poses is right."""
        return float(self.chances.sum())

    @cached_property
    def confidence(self) -> float:
        """The chance that the first pose is right."""
        return float(self.support(self.poses[:1]).sum())

    def support(self, poses: np.ndarray) -> np.ndarray:
        """The chance of each pose: that of the hypotheses which give the same answer."""
        return (self.pair.distance.between(poses, self.poses) < SETTINGS.same) @ self.chances


def score(pair: DescribedPair, poses: np.ndarray, proposer: str = "") -> Hypotheses:
    """Weigh poses as they are, and keep their order."""
    evidence = evidence_for(pair.clouds, pair.tallied, poses)
    odds = log_odds(evidence, pair.problem.model)
    if pair.problem.landmarks is not None:
        odds += _landmark_odds(pair, poses, *pair.problem.landmarks)
    return Hypotheses(pair, poses, evidence, odds, np.full(len(poses), proposer))


def _landmark_odds(
    pair: DescribedPair, poses: np.ndarray, source: np.ndarray, target: np.ndarray
) -> np.ndarray:
    """Student's likelihood, since only the picks' own misfit tells how rough they are."""
    start, end = pair.clouds[0].frame.local(source), pair.clouds[1].frame.local(target)
    least = ((moved(start, fit_rigid(start, end)) - end) ** 2).sum()
    misses = np.array([((moved(start, pose) - end) ** 2).sum() for pose in poses])
    floor, freedom = 2 * SETTINGS.landmark_error**2, 3 * len(start) + 2
    surprise = freedom / 2 * np.log((misses + floor) / (least + floor))
    contradicted = misses > 9 * least + len(start) * SETTINGS.landmark_limit**2
    # The true pose's own surprise is about 6.
    return SETTINGS.landmark_odds - (surprise - 6).clip(0) - 100 * contradicted

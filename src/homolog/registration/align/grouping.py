"""Join groups of scans where their votes are clear."""

from itertools import combinations

import numpy as np

from homolog.registration.align.scene import Layout
from homolog.registration.align.settings import SETTINGS
from homolog.registration.align.voting import Candidate, Voting, elect
from homolog.registration.settings import SETTINGS as REGISTER

_PAIR_SCORE = float(np.log(REGISTER.good / (1 - REGISTER.good)))

Ballots = dict[tuple[int, int], list[Candidate]]  # by the two groups' numbers, rising


def needed_score(scan_count: int) -> float:
    """The more scans there are, the more often one fits some other by chance."""
    return min(_PAIR_SCORE + 0.8 * float(np.log(scan_count - 1)), SETTINGS.last_score)


def join_groups(voting: Voting, needed: float) -> list[list[Candidate]]:
    """Surest first, so that a doubtful join is judged between groups that have grown.

    Returns the candidates between each two groups that remain.
    """
    ballots: Ballots = {}
    for score in np.arange(needed + 3, needed - 0.1, -0.75):
        while _join_once_around(voting, ballots, score):
            pass
    while _reward_loops(ballots) and _join_once_around(voting, ballots, needed):
        while _join_once_around(voting, ballots, needed):
            pass
    return list(ballots.values())


def _join_once_around(voting: Voting, ballots: Ballots, needed: float) -> bool:
    groups, joined = voting.layout.groups, False
    for ends in voting.votes.ends[np.argsort(-voting.votes.odds, kind="stable")]:
        first, second = key = tuple(sorted(groups[ends]))
        if first == second:
            continue
        if key not in ballots:
            ballots[key] = voting.candidates(*(np.flatnonzero(groups == group) for group in key))
        if winner := elect(ballots[key], needed).winner:
            apply(winner, voting.layout)
            joined = True
            for outdated in [other for other in ballots if first in other or second in other]:
                del ballots[outdated]
    return joined


def apply(winner: Candidate, layout: Layout) -> None:
    layout.poses[winner.moving] = winner.motion @ layout.poses[winner.moving]
    layout.groups[winner.moving] = layout.groups[winner.fixed[0]]
    layout.links.append(tuple(winner.voters.ends[0].tolist()))


def _reward_loops(ballots: Ballots) -> bool:
    """Three groups whose motions close a loop confirm one another. Whether any were found."""
    likely = {
        key: [c for c in found[:3] if c.support > 0 and c.score > 0]
        for key, found in ballots.items()
    }
    later: dict[int, list[int]] = {}
    for first, second in sorted(key for key in likely if likely[key]):
        later.setdefault(first, []).append(second)
    loops = [
        (ab, bc, ac)
        for a in later
        for b, c in combinations(later[a], 2)
        for bc in likely.get((b, c), ())
        for ab in likely[a, b]
        for ac in likely[a, c]
        if ac.miss(bc.motion @ ab.motion) < 1.5 * SETTINGS.agreement
    ]
    supports = {each: each.score - each.bonus for loop in loops for each in loop}
    for loop in loops:
        for each in loop:
            weakest = min(supports[other] for other in loop if other is not each)
            each.bonus = max(each.bonus, (weakest - SETTINGS.least_odds) / 2)
    for found in ballots.values():
        found.sort(key=lambda candidate: -candidate.support)
    return bool(loops)

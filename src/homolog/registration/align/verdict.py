"""Say what became of each pair and each scan, and whether the whole can be trusted."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from homolog.geometry.rigid import moved
from homolog.registration.align.candidates import PoseGraph, select
from homolog.registration.align.description import Scan
from homolog.registration.align.grouping import needed_score
from homolog.registration.align.pairs import Pairs
from homolog.registration.align.result import ScanPair, Status
from homolog.registration.align.revision import contested
from homolog.registration.align.settings import SETTINGS
from homolog.registration.residuals import contact
from homolog.registration.settings import SETTINGS as REGISTER
from homolog.shape import Verdict

_DOUBTS = {
    "rival": "fits the others in more than one way",
    "slides": "fits the others, but could slide or turn along them",
    "clash": "fits some others only by getting in the way of the rest",
    "weak": "shares too little with the others to rule out a chance fit",
}
_UNRELATED = "shares no surface that was found with the others"
_MOST_NAMED = 8


class Judgement(NamedTuple):
    verdict: Verdict
    reason: str
    doubts: tuple[str, ...]  # for each scan, why its group is apart from the main one


def judge(graph: PoseGraph, groups: np.ndarray, main: int) -> Judgement:
    scans, count = graph.scene.scans, len(groups)
    doubts = {g: _doubt(graph, groups, g) if g != main else "" for g in np.unique(groups)}
    joined, sentences = np.count_nonzero(groups == main), []
    if len(doubts) == count:
        undecided = any(doubt in (_DOUBTS["rival"], _DOUBTS["slides"]) for doubt in doubts.values())
        verdict: Verdict = "ambiguous" if undecided else "failed"
        sentences.append(f"None of the {count:,} scans could be joined.")
    elif joined < count:
        verdict = "ambiguous"
        sentences.append(f"{joined:,} of {count:,} scans are joined in the main group.")
    else:
        verdict = "good"
        sentences.append(
            "Both scans are joined." if count == 2 else f"All {count:,} scans are joined."
        )
    del doubts[main]
    for group, doubt in list(doubts.items())[:_MOST_NAMED]:
        members = [scans[k] for k in np.flatnonzero(groups == group)]
        subject = _names(members) if len(members) == 1 else f"The group of {_names(members)}"
        sentences.append(f"{subject} {doubt}{'' if doubt.endswith('?') else '.'}")
    if rest := [scans[k] for k in np.flatnonzero(np.isin(groups, list(doubts)[_MOST_NAMED:]))]:
        sentences.append(f"Also apart: {_names(rest)}.")
    for ends in list(dict.fromkeys(contested(graph)))[:2]:
        verdict = "ambiguous"
        names = _names([scans[k] for k in sorted(ends)])
        sentences.append(f"{names} fit about as well in a pose that the other pairs contradict.")
    return Judgement(verdict, " ".join(sentences), tuple(doubts.get(g, "") for g in groups))


def _doubt(graph: PoseGraph, groups: np.ndarray, group: int) -> str:
    members = np.flatnonzero(groups == group)
    if misfit := graph.scene.scans[members[0]].misfit:
        return f"is {misfit}"
    ends = groups[graph.edges.ends]
    others = np.setdiff1d(ends[(ends == group).any(axis=1)], group)
    joins = [graph.candidates(members, np.flatnonzero(groups == other)) for other in others]
    best = max(joins, key=lambda candidates: candidates[0].support, default=[])
    if not best or best[0].support < 0:
        return _UNRELATED
    doubt = select(best, needed_score(len(groups))).doubt or "weak"
    return _DOUBTS["slides" if doubt == "rival" and best[0].slides() else doubt]


def _names(scans: list[Scan]) -> str:
    names = [Path(scan.name).name for scan in scans[:_MOST_NAMED]]
    if len(scans) > _MOST_NAMED:
        names.append(f"{len(scans) - _MOST_NAMED:,} more")
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def measured_pairs(pairs: Pairs, graph: PoseGraph, refined: np.ndarray) -> tuple[ScanPair, ...]:
    """Those that were tried, and those that were `refined` together, in the scans' order."""
    layout, edges, scans = graph.layout, graph.edges, graph.scene.scans
    agreeing = {
        tuple(ends) for ends in edges.ends[edges.misses(layout) < SETTINGS.agreement].tolist()
    }
    overlapping, odds, found = {tuple(ends) for ends in refined.tolist()}, pairs.best_odds(), []
    for ends in overlapping | pairs.attempts.keys():
        source, target = sorted(ends)
        confidence = 1 / (1 + np.exp(-odds[ends])) if ends in pairs.attempts else np.nan
        is_joined = layout.are_joined(np.array(ends))
        status: Status = "unmatched"
        if ends in agreeing:
            status = "matched"
        elif confidence >= REGISTER.good:
            status = "dropped" if is_joined else "undecided"
        elif ends in overlapping:
            status = "implied"
        overlap, rmse = 0.0, np.nan
        if is_joined:
            overlap, rmse = _residual(
                scans[ends[0]], scans[ends[1]], layout.between(np.array(ends))
            )
        found.append(ScanPair(source, target, status, overlap, rmse, float(confidence)))
    return tuple(sorted(found))


def _residual(source: Scan, target: Scan, pose: np.ndarray) -> tuple[float, float]:
    """The share of the source within a voxel of the target, and that part's RMSE."""
    met = contact(moved(source.real.samples.points, pose), target.real, target.cloud)[0]
    return met.overlap, met.rmse * target.cloud.frame.unit

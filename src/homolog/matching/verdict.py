"""Judge: the probability that a map is right, its rivals, the verdict, and each node's confidence.

The logistic weights are the model's calibration, which `tools/calibrate_match.py` fits.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from homolog.geometry.graphs import smoothed
from homolog.matching.evidence import overlaps, residuals_of
from homolog.matching.fitting import Fit
from homolog.matching.hypotheses import Hypothesis, rivals
from homolog.matching.problem import Problem
from homolog.models import calibration_of
from homolog.shape import Both, Verdict


class Judgement(NamedTuple):
    hypothesis: Hypothesis  # the best
    verdict: Verdict
    reason: str
    probability: float
    confidence: Both  # that a fine node's partner is within 5% of the root of the area


def judge(problem: Problem, found: list[Hypothesis], fit: Fit) -> Judgement:
    """`fit` is the fine fit of the first of the ranked hypotheses `found`."""
    calibration = calibration_of(problem.model, "match")
    evidence = map_evidence(problem, found[0], fit)
    # A close fit needs no word from the network, which may not know this kind of shape.
    kinds = ["geometry"] + ["learned"] * ("unlikeness" in evidence)
    probability = float(max(_logistic(calibration[kind], evidence) for kind in kinds))

    verdict, reason = _verdict(problem, found, fit, probability)
    # Whatever makes a map ambiguous also leaves each of its nodes at about even odds, at best.
    trust = 0.2 + 0.8 * (probability if verdict == "good" else min(probability, 0.4))

    def confidence(side: int) -> np.ndarray:
        local = _logistic(calibration["node"], node_evidence(fit, side, evidence))
        return (local * fit.pair.shared[side] * trust).astype(np.float32)

    for shape, role in zip(problem.shapes, ("source", "target"), strict=True):
        if count := shape.loose_pieces:
            pieces = f"{count} loose piece{'s' * (count > 1)}"
            reason += f"; the {role} has {pieces}, mapped with the nearest surface"
    return Judgement(found[0], verdict, reason, probability, problem.team.both(confidence))


def map_evidence(problem: Problem, best: Hypothesis, fit: Fit) -> dict[str, float]:
    """What speaks for and against the best map as a whole."""
    clouds = [shape.fine.normals for shape in problem.shapes if shape.is_cloud]
    # Noise raises the misfit of a right map too.
    roughness = sum(1 - float(np.linalg.norm(each, axis=1).mean()) for each in clouds) / 2
    evidence = {"misfit": best.misfit, "roughness": roughness, "relief": best.relief}
    if descriptors := best.map.descriptors:
        cosines = []
        for side in fit.pair.deforming:
            partners = descriptors[1 - side][fit.sides[side].partners]
            products = np.einsum("ij,ij->i", descriptors[side], partners)
            cosines.append(np.average(products, weights=fit.pair.shared[side] + 1e-9))
        evidence["unlikeness"] = 1 - float(np.mean(cosines))
    return evidence


def node_evidence(fit: Fit, side: int, whole: dict[str, float]) -> dict[str, np.ndarray]:
    edges, residuals = fit.pair.graphs[side].edges, residuals_of(fit, side)
    evidence = dict(zip(residuals._fields, smoothed(edges, np.transpose(residuals)).T, strict=True))
    around = smoothed(edges, evidence["strain"] + evidence["drift"], 6)
    return evidence | {"around": around, "roughness": np.full(len(around), whole["roughness"])}


def _logistic(weights: Mapping[str, float], evidence: Mapping[str, Any]) -> np.ndarray:
    return expit(weights["constant"] + sum(weights.get(k, 0) * evidence[k] for k in evidence))


def _verdict(
    problem: Problem, found: list[Hypothesis], fit: Fit, probability: float
) -> tuple[Verdict, str]:
    best, settings = found[0], problem.settings
    if probability < settings.failed:
        return "failed", "no way to bend one shape onto the other fits; they may be unrelated"
    if best.relief < settings.good_relief and problem.landmarks is None:
        return "ambiguous", (
            "the outlines fit but the details on them do not, so the shapes may be unrelated, "
            "or one may lie in the wrong place; a few landmarks would settle it"
        )
    if probability < settings.good:
        return "ambiguous", (
            "the best map needs much stretching or tearing, so parts of it may be wrong; "
            "look at the confidence, or give a few landmarks"
        )
    if rivals(problem, found):
        return "ambiguous", (
            "a quite different map fits about as well, as on a symmetric shape; "
            "a few landmarks would settle it"
        )
    what, covered = "the source" + "'s mirror image" * best.map.mirrored, overlaps(fit)
    if min(covered) < 0.9:
        return "good", (
            f"the shapes fit where they overlap, on {covered[0]:.0%} of {what} "
            f"and {covered[1]:.0%} of the target"
        )
    return "good", f"{what} bends onto the target with little strain, and no other map does"

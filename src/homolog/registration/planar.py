"""Curves in a plane, such as floor plans and 2D scans, are solved as upright ribbons."""

from dataclasses import replace

import numpy as np

from homolog.inputs.prepared import prepare
from homolog.registration.method import solve
from homolog.registration.outlines import flat_outline, ribbon
from homolog.registration.problem import Problem
from homolog.registration.result import Registration

_PARALLEL = 0.999  # a cosine


def are_outlines(problem: Problem) -> bool:
    return all(flat_outline(each.points, each.frame) for each in problem.normalised())


def solve_planar(problem: Problem) -> Registration:
    """Turning an outline over is the second choice."""
    source, target = (flat_outline(each.points, each.frame) for each in problem.normalised())
    assert source is not None
    assert target is not None
    voxel = problem.voxel or max(target.detail, 0 if problem.scale else source.detail)
    details = source.detail if problem.scale else voxel, voxel
    sides = zip((source, target), details, problem.shapes, strict=True)
    shapes = tuple(prepare(ribbon(each, detail), given.name) for each, detail, given in sides)
    ups = problem.up or (source.normal, target.normal)
    turned = ups[0] if problem.init is None else problem.init[:3, :3] @ ups[0]
    sign = np.copysign(1, turned @ ups[1])
    results, is_parallel = [], abs(source.normal @ target.normal) > _PARALLEL
    for flip in (sign, -sign) if problem.init is None and problem.up is None else (sign,):
        up = problem.up or (ups[0], flip * ups[1])
        centres = source.centre, target.centre
        results.append(solve(replace(problem, shapes=shapes, up=up, planes=centres, voxel=voxel)))
        if results[0].verdict == "good" and is_parallel:
            break
    best, *other = sorted(results, key=lambda each: (each.verdict != "good", -each.confidence))
    if not other or other[0].verdict != "good":
        # Between planes that are not parallel, neither side is the upper one.
        turned_over = source.normal @ best.transform[:3, :3] @ source.normal < 0
        if is_parallel and turned_over and best.verdict != "failed":
            mirrored = (
                "The source was turned over: within its plane, it is the target's mirror image."
            )
            return replace(best, reason=f"{best.reason} {mirrored}")
        return best
    reason = "The outline fits as well when it is turned over."
    tie = {"confidence": 0.5, "rivals": (other[0].transform,), "rival_scores": (0.5,)}
    return replace(best, verdict="ambiguous", reason=reason, **tie)  # type: ignore[arg-type]

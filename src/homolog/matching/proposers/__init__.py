"""Propose: the sources of coarse maps, in their order, and when each is needed."""

from homolog.matching.coarse_map import CoarseMap
from homolog.matching.evidence import overlaps
from homolog.matching.hypotheses import Hypothesis
from homolog.matching.problem import Problem
from homolog.matching.proposers import learned, limbs, patches, rigid, spectral
from homolog.stages import Proposer

Found = list[Hypothesis]
MapProposer = Proposer[Problem, Found, list[CoarseMap]]


def _above(found: Found, misfit: float) -> bool:
    return not found or found[0].misfit > misfit


def _details_differ(problem: Problem, found: Found) -> bool:
    """A smooth shape slides into a close fit anywhere; only its relief shows the wrong place."""
    if found and found[0].relief > problem.settings.convincing_relief:
        return False
    partial = any(shape.boundary for shape in problem.shapes) or learned.likely_parts(problem)
    dense = any(len(shape.clean_owner) > 2 * len(shape.fine.points) for shape in problem.shapes)
    return dense and bool(partial or _above(found, problem.settings.fair))


def _unconvinced(problem: Problem, found: Found) -> bool:
    return problem.landmarks is not None or _above(found, problem.settings.convincing)


def _whole_unconvinced(problem: Problem, found: Found) -> bool:
    return found[0].map.part is None and _above(found, problem.settings.convincing)


def _part_unconvinced(problem: Problem, found: Found) -> bool:
    return any(each.map.part is not None for each in found) and _unconvinced(problem, found)


def _small_part(problem: Problem, found: Found) -> bool:
    small = min(overlaps(found[0].fit)) < problem.settings.small_part
    return _above(found, problem.settings.fair) or (small and _unconvinced(problem, found))


def _maybe_mirrored(problem: Problem, found: Found) -> bool:
    """Landmarks may ask for a mirrored map, which a turned one can pass for."""
    return problem.landmarks is not None or _above(found, problem.settings.fair)


def _landmarks_unmet(problem: Problem, found: Found) -> bool:
    return problem.landmarks is not None and _above(found, problem.settings.fair)


def _nearly_rigid(problem: Problem, found: Found) -> bool:
    aligned = any(each.proposer == "principal axes" for each in found)
    return aligned and _above(found, problem.settings.exact)


def _from_landmarks(problem: Problem, found: Found) -> list[CoarseMap]:
    """Empty maps, since landmarks steer every map."""
    return [CoarseMap("landmarks"), CoarseMap("landmarks", mirrored=True)]


_AUTO: tuple[MapProposer, ...] = (
    Proposer("descriptors", learned.from_descriptors),
    Proposer("patches", patches.from_patches, _details_differ),
    Proposer("more samplings", learned.from_more_samplings, _unconvinced),
    Proposer("cut contacts", learned.without_contacts, _whole_unconvinced),
    Proposer("part tips", learned.from_part_tips, _part_unconvinced),
    Proposer("limbs", limbs.from_limbs, _small_part),
    Proposer("mirrored descriptors", learned.from_mirror_image, _maybe_mirrored),
    Proposer("principal axes", rigid.from_axes),
    Proposer("eigenfunctions", spectral.from_eigenfunctions, lambda problem, _: not problem.model),
    Proposer("landmarks", _from_landmarks, _landmarks_unmet),
    Proposer("mirrored axes", rigid.from_mirrored_axes, _nearly_rigid),
)
_CLASSICAL = "principal axes", "eigenfunctions", "landmarks", "mirrored axes", "patches"
PROPOSERS = {
    "auto": _AUTO,
    "learned": tuple(each for each in _AUTO if each.name not in _CLASSICAL),
    "classical": tuple(each for name in _CLASSICAL for each in _AUTO if each.name == name),
}

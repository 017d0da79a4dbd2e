"""`atlas`: wrap a central specimen onto all, average, wrap the mean, and analyse."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace

import numpy as np
from numpy.typing import ArrayLike

from homolog.inputs import checks
from homolog.matching.atlas.central import by_centrality, first_template
from homolog.matching.atlas.marks import checked_marks, evenly_spread, pooled
from homolog.matching.atlas.model import ShapeModel, aligned_members, modes_of
from homolog.matching.atlas.placing import placed
from homolog.matching.atlas.result import Atlas
from homolog.matching.atlas.rounds import Solver, compared, wrapped_onto_all
from homolog.matching.atlas.settings import SETTINGS
from homolog.matching.atlas.specimen import Specimen
from homolog.matching.atlas.tasks import SpecimenSource, specimen_sources
from homolog.parallel import Runner
from homolog.shape import InputError, Landmarks, Method, PathLike, Shape, ShapeLike, Space

_MOST_CENTRAL = 3  # specimens that are tried as the first template


def atlas(
    shapes: PathLike | Iterable[ShapeLike],
    landmarks: Mapping[int, ArrayLike | Landmarks] | None = None,
    *,
    keep_size: bool = False,
    vertices: int = SETTINGS.vertices,
    pseudo_landmarks: int = SETTINGS.pseudo_landmarks,
    rounds: int = SETTINGS.rounds,
    model_space: Space = "LPS",
    max_distance: float | None = None,
    allow_outside: bool = False,
    segment: str | int | Sequence[str | int] = (),
    threshold: float | None = None,
    method: Method = "auto",
    model: PathLike | None = None,
    seed: int = 0,
    threads: int | None = None,
    runner: Runner | None = None,
) -> Atlas:
    """The mean of some specimens, its modes of variation, and landmarks on each.

    shapes: meshes or clouds in any pose, left or right, or their folder. Files are read in turn.
    landmarks: for some specimens, by index, (l, 3) positions or `Landmarks`; NaN where unplaced.
    keep_size: leave size in the analysis, in place of scaling every specimen to the mean size.
    vertices: about how many the mean has, if the specimens have many more.
    pseudo_landmarks: how many evenly spread points stand in if there are no `landmarks`.
    rounds: how often every specimen is wrapped; from the second on, by the mean.
    runner: processes, a cluster or a journal, in place of `threads` in this process.
    The other options are as for `transfer_landmarks`, `read` and `match`.
    """
    keep_size, rounds = (
        checks.checked_flag(keep_size, "keep_size"),
        checks.checked_count(rounds, "rounds", 1),
    )
    vertices = checks.checked_count(vertices, "vertices", 100)
    count = checks.checked_count(pseudo_landmarks, "pseudo_landmarks", 3)
    with runner or Runner(threads=threads) as runner:
        solver = Solver.checked(method, model, seed, runner)
        reading = {"allow_outside": allow_outside, "segment": segment, "threshold": threshold}
        sources = specimen_sources(shapes, runner, reading)
        marked, deep = checked_marks(landmarks, sources, model_space, max_distance)
        template, specimens = _first_round(sources, vertices, solver, runner)
        for number in range(2, rounds + 1):
            members = [each for each in _with_members(specimens) if each.in_model]
            template = replace(template, vertices=aligned_members(members, False)[0].mean(0))
            starts = [each if each.verdict == "good" else None for each in specimens]
            specimens = wrapped_onto_all(
                f"round {number}", template, sources, starts, solver, runner
            )
        specimens = _with_members(specimens)
        aligned, size = aligned_members([each for each in specimens if each.in_model], keep_size)
        points, components, variances = modes_of(aligned)
        del aligned
        mean = replace(template, vertices=points)
        on_mean = pooled(mean, specimens, marked, deep) if marked else evenly_spread(mean, count)
        found = ShapeModel(mean, components, variances, size, *on_mean)
        specimens = placed(found, sources, specimens, solver, runner)
    for index, marks in marked.items():
        specimens[index] = _with_own(specimens[index], marks)
    model_parts = {each.name: getattr(found, each.name) for each in fields(found)}
    return Atlas(**model_parts, specimens=tuple(specimens), notes=found.mean_landmarks.notes)


def _first_round(
    sources: Sequence[SpecimenSource], vertices: int, solver: Solver, runner: Runner
) -> tuple[Shape, list[Specimen]]:
    """Another specimen is tried if most do not fit the first. The commoner side gives the hand."""
    order, tried = by_centrality(sources, runner), []
    for index in order[:_MOST_CENTRAL]:
        template = first_template(sources[index].load(), vertices)
        found = wrapped_onto_all(
            "round 1", template, sources, [None] * len(sources), solver, runner
        )
        tried.append((sum(each.verdict != "failed" for each in found), template, found))
        if 2 * tried[-1][0] > len(order):
            break
    _, template, found = max(tried, key=lambda each: each[0])
    if not any(each.readable for each in found):
        raise InputError(f"no specimen could be wrapped; {found[0].name}: {found[0].reason}")
    hands = [each.mirrored for each in found if each.verdict != "failed"]
    if 2 * sum(hands) > len(hands):
        faces = None if template.faces is None else template.faces[:, ::-1]
        template = replace(template, vertices=template.vertices * [-1, 1, 1], faces=faces)
        found = [replace(each, mirrored=each.readable and not each.mirrored) for each in found]
    return template, found


def _with_members(specimens: Sequence[Specimen]) -> list[Specimen]:
    """The good specimens make the model. If hardly any is good, the doubtful ones join them."""
    judged = compared(specimens, specimens)
    for verdicts in (("good",), ("good", "ambiguous"), ("good", "ambiguous", "failed")):
        chosen = [each.readable and each.verdict in verdicts for each in judged]
        if sum(chosen) >= (1 if "ambiguous" in verdicts else 2):
            break
    return [replace(each, in_model=flag) for each, flag in zip(judged, chosen, strict=True)]


def _with_own(specimen: Specimen, marks: Landmarks) -> Specimen:
    """A marked specimen keeps its own points."""
    points = np.where(marks.placed[:, None], marks.points, specimen.landmarks)
    return replace(specimen, landmarks=points, spread=np.where(marks.placed, 0, specimen.spread))

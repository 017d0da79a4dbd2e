"""Specimens as a finished model sees them: scores, missing parts and landmarks."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from homolog.matching.atlas.carrying import Carrier
from homolog.matching.atlas.marks import snapped
from homolog.matching.atlas.model import ShapeModel
from homolog.matching.atlas.procrustes import centroid_size
from homolog.matching.atlas.rounds import Solver, specimen_of, template_key, wrap_task
from homolog.matching.atlas.settings import SETTINGS
from homolog.matching.atlas.specimen import Specimen
from homolog.matching.atlas.tasks import SpecimenSource
from homolog.matching.transfer.depth import is_deep
from homolog.parallel import Runner, fingerprint


def placed(
    model: ShapeModel,
    sources: Sequence[SpecimenSource],
    specimens: Sequence[Specimen],
    solver: Solver,
    runner: Runner,
) -> list[Specimen]:
    found = [replace(each, scores=_scores(model, each)) for each in specimens]
    _complete(model, sources, found, solver, runner)
    marks = model.mean_landmarks.points
    deep, is_marked = is_deep(marks, model.mean), bool(np.isfinite(model.mean_spread).any())
    carrier = Carrier(marks, model.mean, deep, tips=is_marked)
    points = [each.unmirrored(carrier.onto(each.unmirrored())) for each in found]
    tasks = [
        source.task(snapped, rough, key=fingerprint(rough))
        for source, rough in zip(sources, points, strict=True)
    ]
    return [
        replace(
            each,
            landmarks=np.where(deep[:, None], rough, arrays.get("points", rough)),
            spread=_spread(model, carrier, each),
        )
        for each, rough, arrays in zip(found, points, runner.map("landmarks", tasks), strict=True)
    ]


def _spread(model: ShapeModel, carrier: Carrier, specimen: Specimen) -> np.ndarray:
    """Where the model has filled in, a landmark may be off by all that the specimens vary."""
    vertices, guessed = carrier.on.corners[:, 0], np.zeros(len(carrier.known))
    guessed[carrier.known] = model.local_variation[vertices] * ~specimen.supported[vertices]
    scale = specimen.size / centroid_size(model.mean.vertices)
    spread = np.hypot(model.mean_spread, guessed) * scale
    return np.full_like(spread, np.nan) if specimen.verdict == "failed" else spread


def _is_broken(specimen: Specimen) -> bool:
    lacking = 1 - specimen.supported.mean() > SETTINGS.missing_share
    return bool(lacking and not specimen.in_model and specimen.verdict != "failed")


def _scores(model: ShapeModel, specimen: Specimen) -> np.ndarray:
    if not specimen.readable:
        return np.full(len(model.variances), np.nan)
    return model.project(
        specimen.unmirrored(), specimen.supported if _is_broken(specimen) else None
    )


def _complete(
    model: ShapeModel,
    sources: Sequence[SpecimenSource],
    specimens: list[Specimen],
    solver: Solver,
    runner: Runner,
) -> None:
    """Wrap the likeliest whole onto each broken specimen: it keeps its form over the gaps."""
    rows, tasks = [row for row, each in enumerate(specimens) if _is_broken(each)], []
    for row in rows:
        whole = model.make(specimens[row].scores)
        key = template_key(whole, solver)
        tasks.append(wrap_task(sources[row], specimens[row], whole, key, solver))
    for row, arrays in zip(rows, runner.map("completing", tasks) if tasks else (), strict=True):
        again = specimen_of(sources[row].name, arrays, model.mean)
        if again.readable:
            specimens[row] = replace(
                specimens[row], vertices=again.vertices, supported=again.supported
            )

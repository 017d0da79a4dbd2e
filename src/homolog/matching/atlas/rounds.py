"""One template wrapped onto every specimen, and which of the results to doubt."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np

from homolog.inputs.checks import checked_method, checked_seed
from homolog.inputs.prepared import Prepared, prepare
from homolog.matching import load_matcher, match
from homolog.matching.atlas.settings import SETTINGS
from homolog.matching.atlas.specimen import Specimen
from homolog.matching.atlas.tasks import SpecimenSource
from homolog.matching.wrap.guides import Constraints
from homolog.matching.wrap.pipeline import wrap_from
from homolog.matching.wrap.starts import InitialMap
from homolog.parallel import Arrays, Runner, Task, fingerprint, per_process
from homolog.parallel.threads import workers
from homolog.shape import InputError, Method, PathLike, Shape, Space, Verdict
from homolog.stages import StageLog


@dataclass(frozen=True)
class Solver:
    """The options of each wrap."""

    method: Method = "auto"
    model: Path | None = None
    seed: int = 0
    threads: int = 1

    @staticmethod
    def checked(method: Method, model: PathLike | None, seed: int, runner: Runner) -> "Solver":
        """A bad option must stop the run, and not fail each specimen."""
        method, seed = checked_method(method, model), checked_seed(seed)
        if method == "paper":
            raise InputError("method 'paper' checks none of its maps, so it cannot make an atlas")
        if model is not None:
            load_matcher(model)
        return Solver(
            method, None if model is None else Path(model).absolute(), seed, runner.threads_each
        )


def wrapped_onto_all(
    title: str,
    template: Shape,
    sources: Sequence[SpecimenSource],
    earlier: Sequence[Specimen | None],
    solver: Solver,
    runner: Runner,
) -> list[Specimen]:
    """Each starts from its `earlier` wrap, if there is one, and else from `match`."""
    key = template_key(template, solver)
    tasks = [wrap_task(*each, template, key, solver) for each in zip(sources, earlier, strict=True)]
    found = runner.map(title, tasks)
    return [
        specimen_of(each.name, arrays, template)
        for each, arrays in zip(sources, found, strict=True)
    ]


def template_key(template: Shape, solver: Solver) -> str:
    return fingerprint(template.vertices, template.faces, solver.method, solver.model, solver.seed)


def wrap_task(
    source: SpecimenSource, earlier: Specimen | None, template: Shape, key: str, solver: Solver
) -> Task[Arrays]:
    start = () if earlier is None else (earlier.vertices, earlier.mirrored)
    return source.task(_wrapped, earlier, template, key, solver, key=fingerprint(key, *start))


def _wrapped(
    target: Prepared, earlier: Specimen | None, template: Shape, key: str, solver: Solver
) -> Arrays:
    ours = per_process(key, lambda: prepare(template, "the mean"))
    options: dict[str, Any] = {"method": solver.method, "model": solver.model, "seed": solver.seed}
    matcher = partial(match, threads=1, **options)
    if earlier is None:
        initial = InitialMap.of(match(ours, target, threads=solver.threads, **options))
    else:
        confidence = np.where(earlier.supported, 1.0, 0.2)
        initial = InitialMap(earlier.vertices, confidence, earlier.mirrored, "good", earlier.reason)
    with workers(solver.threads) as pool:
        constraints, log = Constraints(unbiased=True), StageLog("wrap")
        skin = wrap_from((ours, target), initial, constraints, matcher, pool, log)
    names = "verdict", "reason", "vertices", "supported", "mirrored", "strain"
    arrays = {name: np.asarray(getattr(skin, name)) for name in names}
    return arrays | {"space": np.array(target.shape.space or "")}


def specimen_of(name: str, arrays: Arrays, template: Shape) -> Specimen:
    if "error" in arrays:
        nowhere = np.broadcast_to(np.nan, template.vertices.shape)
        return Specimen(name, "failed", str(arrays["error"]), nowhere, np.zeros(len(nowhere), bool))
    return Specimen(
        name,
        cast(Verdict, str(arrays["verdict"])),
        str(arrays["reason"]),
        arrays["vertices"],
        arrays["supported"],
        bool(arrays["mirrored"]),
        float(arrays["strain"]),
        cast(Space, str(arrays["space"])) or None,
    )


def compared(specimens: Sequence[Specimen], peers: Sequence[Specimen]) -> list[Specimen]:
    """A wrap is doubted if it lacks a part that its peers have, or is far more strained."""
    peers = [each for each in peers if each.verdict == "good"]
    if not peers:
        return list(specimens)
    usual = np.quantile([each.supported.mean() for each in peers], 0.6)
    strains = np.array([each.strain for each in peers])
    median = np.median(strains)
    deviation = 1.4826 * np.median(np.abs(strains - median))
    limit = max(median + SETTINGS.odd_deviations * deviation, SETTINGS.odd_ratio * median, 0.02)

    def judged(specimen: Specimen) -> Specimen:
        missing = usual - specimen.supported.mean()
        if specimen.readable and missing > SETTINGS.unrelated_share:
            share = specimen.supported.mean()
            reason = f"only {share:.0%} of the mean fits it: it is a fragment, or of another kind"
            return replace(specimen, verdict="failed", reason=reason)
        good = specimen.verdict == "good"
        if specimen.verdict != "failed" and missing > SETTINGS.missing_share:
            reason = f"it lacks {missing:.0%} of the surface that the others have"
            reason += "" if good else f"; {specimen.reason}"
        elif good and specimen.strain > limit and len(peers) >= SETTINGS.fewest_to_compare:
            times = specimen.strain / (median + 1e-9)
            reason = f"the mean must bend {times:.1f} times as much as usual to fit it"
        else:
            return specimen
        return replace(specimen, verdict="ambiguous", reason=reason)

    return [judged(each) for each in specimens]

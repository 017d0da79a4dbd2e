"""Every method, model and baseline behind one call for each job."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import homolog
from homolog.evaluation import baselines
from homolog.evaluation.protocols import Protocol, protocol_named
from homolog.io.extras import missing
from homolog.matching.paper.procedure import paper_prediction
from homolog.models import Job, Model, load_model
from homolog.registration.paper import paper_pose
from homolog.registration.problem import Problem
from homolog.registration.published import judged
from homolog.shape import InputError, PathLike, Shape

OWN_METHODS = ("auto", "learned", "classical", "paper")
PAPER_ARCHITECTURES = ("attpos", "rgm")
BASELINES: dict[Job, dict[str, Callable[[Any, Any], Any]]] = {
    "match": {"nearest": baselines.nearest},
    "register": {"icp": baselines.icp, "fgr": baselines.fgr},
}


class MapAnswer(NamedTuple):
    forward: np.ndarray  # each source vertex's target vertex
    backward: np.ndarray | None = None
    # Where the method puts each shape on the other, if not on those vertices.
    moved_source: np.ndarray | None = None
    moved_target: np.ndarray | None = None


class PoseAnswer(NamedTuple):
    transform: np.ndarray
    matches: np.ndarray | None = None  # each source point's partner, or -1
    verdict: Callable[[], str] | None = None  # called once the method has been timed


# Takes two `Shape`s and gives a map, a `MapAnswer`'s fields or a `Correspondence`; or takes two
# clouds and gives a pose, a `PoseAnswer`'s fields or a `Registration`.
Method = Callable[[Any, Any], Any]


def methods_for(
    protocol: str,
    names: Sequence[str] | None = (),
    models: Sequence[PathLike] = (),
    with_baselines: bool = True,
    seed: int = 0,
    threads: int | None = None,
) -> dict[str, Method]:
    """A row for each model and each name. A paper's model runs its paper's procedure.

    With neither, the row is "auto", unless `names` is None.
    """
    rules = protocol_named(protocol)
    names = names or ([] if models or names is None else ["auto"])
    job, known = rules.job, (*OWN_METHODS, *BASELINES[rules.job])
    for name in names:
        if name not in known:
            raise InputError(f"unknown method {name!r} for {job}; choose from {', '.join(known)}")
    if "fgr" in names and baselines.open3d() is None:
        raise missing("open3d", None, "the method fgr")
    loaded = [load_model(path, job, threads) for path in models]
    if "paper" in names:
        shipped = load_model(rules.paper_model, job, threads)
        loaded += [] if any(model.path.samefile(shipped.path) for model in loaded) else [shipped]

    rows: dict[str, Method] = {}
    learned = [name for name in names if name in ("auto", "learned")]
    for model, label in zip(loaded, model_labels(loaded), strict=True):
        for name in ["paper"] if model.architecture in PAPER_ARCHITECTURES else learned or ["auto"]:
            plain = name == "paper" and label not in known
            rows[label if plain else f"{label} ({name})"] = model_method(
                rules, model, name, seed, threads
            )
    shipped_replaced = any(model.architecture not in PAPER_ARCHITECTURES for model in loaded)
    for name in names:
        if name in BASELINES[job]:
            rows[name] = BASELINES[job][name]
        elif name == "classical" or (name != "paper" and not shipped_replaced):
            rows[name] = _own(job, method=name, seed=seed, threads=threads)
    for name, method in BASELINES[job].items() if with_baselines else ():
        if name != "fgr" or baselines.open3d() is not None:
            rows.setdefault(name, method)
    return rows


def model_labels(models: Sequence[Model]) -> list[str]:
    return numbered([model.path.stem for model in models])


def numbered(labels: list[str]) -> list[str]:
    """Numbered if they are not all different."""
    distinct = len({label.casefold() for label in labels}) == len(labels)
    return labels if distinct else [f"{label}-{number}" for number, label in enumerate(labels, 1)]


def model_method(
    protocol: Protocol, model: Model, name: str, seed: int, threads: int | None = None
) -> Method:
    """A paper's model runs its published procedure, and any other the method `name`."""
    if model.architecture in PAPER_ARCHITECTURES:
        return _paper(protocol, model, seed)
    return _own(protocol.job, method=name, model=model.path, seed=seed, threads=threads)


def _own(job: Job, **options: Any) -> Method:
    return partial(homolog.match if job == "match" else homolog.register, **options)


def map_answer(given: Any) -> MapAnswer:
    """Whatever a matching method may return."""
    if isinstance(given, homolog.Correspondence):
        back = given.inverse()
        return MapAnswer(given.indices, back.indices, given.points, back.points)
    is_several = isinstance(given, tuple | list) and 0 < len(given) <= 4 and np.ndim(given[0]) == 1
    return MapAnswer(*given) if is_several else MapAnswer(given)


def pose_answer(given: Any) -> PoseAnswer:
    if isinstance(given, homolog.Registration):
        return PoseAnswer(given.transform, verdict=lambda: given.verdict)
    return PoseAnswer(*given) if isinstance(given, tuple) and len(given) < 4 else PoseAnswer(given)


def _paper(protocol: Protocol, model: Model, seed: int) -> Method:
    def attpos(source: Shape, target: Shape) -> MapAnswer:
        found = paper_prediction(source.vertices, target.vertices, model, seed)
        moved_target = found.moved_target if found.bidirectional else None
        return MapAnswer(*found.maps(), found.moved_source, moved_target)

    def rgm(source: np.ndarray, target: np.ndarray) -> PoseAnswer:
        both_ways = protocol.name != "3dmatch"  # published without the swapped direction
        transform, matches = paper_pose(source, target, model, seed, both_ways)
        shapes = homolog.prepare(source), homolog.prepare(target)
        problem = Problem(shapes=shapes, method="paper", seed=seed)
        return PoseAnswer(transform, matches, lambda: judged(problem, transform).verdict)

    return attpos if protocol.job == "match" else rgm

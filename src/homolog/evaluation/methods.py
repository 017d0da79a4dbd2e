"""Every method, model and baseline behind one call for each job."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import homolog
from homolog.evaluation import baselines
from homolog.evaluation.protocols import Protocol, protocol_named
from homolog.matching.paper import paper_prediction
from homolog.models import Job, Model, load_model
from homolog.models.loader import paper_path
from homolog.registration.paper import paper_pose
from homolog.shape import InputError, Shape

OWN_METHODS = ("auto", "learned", "classical", "paper")
PAPER_ARCHITECTURES = ("attpos", "rgm")
BASELINES: dict[Job, dict[str, Callable[[Any, Any], Any]]] = {
    "match": {"nearest": baselines.nearest},
    "register": {"icp": baselines.icp, "fgr": baselines.fgr},
}


class MapAnswer(NamedTuple):
    forward: np.ndarray  # each source vertex's target vertex
    backward: np.ndarray
    # Where the method puts each shape on the other, if not on those vertices.
    moved_source: np.ndarray | None = None
    moved_target: np.ndarray | None = None


class PoseAnswer(NamedTuple):
    transform: np.ndarray
    matches: np.ndarray | None = None  # each source point's partner, or -1


# Takes two `Shape`s and gives a `MapAnswer`'s fields, or takes two clouds and gives a pose or a
# `PoseAnswer`'s fields.
Method = Callable[[Any, Any], Any]


def methods_for(
    protocol: str,
    names: Sequence[str] = (),
    models: Sequence[Path] = (),
    with_baselines: bool = True,
    seed: int = 0,
    threads: int | None = None,
) -> dict[str, Method]:
    """A row for each model and each name. A paper's model runs its paper's procedure."""
    rules = protocol_named(protocol)
    job, known = rules.job, (*OWN_METHODS, *BASELINES[rules.job])
    for name in names:
        if name not in known:
            raise InputError(f"unknown method {name!r} for {job}; choose from {', '.join(known)}")
    if "fgr" in names and baselines.open3d() is None:
        raise InputError("the method fgr needs Open3D: pip install open3d")
    loaded = [load_model(path, job, threads) for path in models]
    if "paper" in names and not any(m.architecture in PAPER_ARCHITECTURES for m in loaded):
        loaded.append(load_model(paper_path(job), job, threads))

    rows: dict[str, Method] = {}
    learned = [name for name in names if name in ("auto", "learned")]
    for model, label in zip(loaded, model_labels(loaded), strict=True):
        for name in ["paper"] if model.architecture in PAPER_ARCHITECTURES else learned or ["auto"]:
            plain = name == "paper" and label not in known
            rows[label if plain else f"{label} ({name})"] = model_method(
                rules, model, name, seed, threads
            )
    shipped_replaced = any(model.architecture not in PAPER_ARCHITECTURES for model in loaded)
    for name in names if names or models else ["auto"]:
        if name in BASELINES[job]:
            rows[name] = BASELINES[job][name]
        elif name == "classical" or (name != "paper" and not shipped_replaced):
            rows[name] = _own(job, method=name, seed=seed, threads=threads)
    for name, method in BASELINES[job].items() if with_baselines else ():
        if name != "fgr" or baselines.open3d() is not None:
            rows.setdefault(name, method)
    return rows


def model_labels(models: Sequence[Model]) -> list[str]:
    """The files' names, numbered if they are not all different."""
    stems = [model.path.stem for model in models]
    distinct = len({stem.casefold() for stem in stems}) == len(stems)
    return stems if distinct else [f"{stem}-{number}" for number, stem in enumerate(stems, 1)]


def model_method(
    protocol: Protocol, model: Model, name: str, seed: int, threads: int | None = None
) -> Method:
    """A paper's model runs its published procedure, and any other the method `name`."""
    if model.architecture in PAPER_ARCHITECTURES:
        return _paper(protocol, model, seed)
    return _own(protocol.job, method=name, model=model.path, seed=seed, threads=threads)


def _own(job: Job, **options: Any) -> Method:
    return partial(_match if job == "match" else _register, **options)


def _match(source: Shape, target: Shape, **options: Any) -> MapAnswer:
    fit = homolog.match(source, target, **options)
    back = fit.inverse()
    return MapAnswer(fit.indices, back.indices, fit.points, back.points)


def _register(source: np.ndarray, target: np.ndarray, **options: Any) -> np.ndarray:
    return homolog.register(source, target, **options).transform


def _paper(protocol: Protocol, model: Model, seed: int) -> Method:
    def attpos(source: Shape, target: Shape) -> MapAnswer:
        found = paper_prediction(source.vertices, target.vertices, model, seed)
        moved_target = found.moved_target if found.bidirectional else None
        return MapAnswer(*found.maps(), found.moved_source, moved_target)

    def rgm(source: np.ndarray, target: np.ndarray) -> PoseAnswer:
        both_ways = protocol.name != "3dmatch"  # published without the swapped direction
        return PoseAnswer(*paper_pose(source, target, model, seed, both_ways))

    return attpos if protocol.job == "match" else rgm

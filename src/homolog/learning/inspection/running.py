"""Choose the pair to look at, and write every figure that fits the models."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from homolog.evaluation import Selection, evaluate
from homolog.evaluation.map_metrics import Ruler
from homolog.evaluation.map_pairs import MapPair, MapPairs, Side
from homolog.evaluation.methods import map_answer, model_labels, model_method
from homolog.evaluation.plots import draw_histograms
from homolog.evaluation.pose_pairs import PosePairs
from homolog.evaluation.protocols import PROTOCOLS, Protocol, protocol_named
from homolog.evaluation.rigid_pairs import RigidPair
from homolog.evaluation.scoring import Score
from homolog.evaluation.shape_sets import same_connectivity
from homolog.geometry.rigid import moved
from homolog.inputs.prepared import prepare
from homolog.io.atomic import atomic_write
from homolog.io.outputs import check_outputs
from homolog.learning.export import load_network
from homolog.learning.inspection import figures
from homolog.learning.inspection.probes import Insight, Shapes, probe
from homolog.learning.inspection.textures import draw_textures
from homolog.models import Model, load_model
from homolog.models.loader import shipped_path
from homolog.shape import InputError, PathLike

# What a pair of the user's own files is treated as.
OWN_PAIR = {"match": PROTOCOLS["shapes"], "register": PROTOCOLS["objects-partial"]}
KINDS = ("attention", "embeddings", "scatter", "graph", "histograms")


@dataclass(frozen=True, eq=False)
class Subject:
    name: str
    shapes: Shapes
    truth: MapPair | RigidPair | None


def inspect(
    what: str,
    data: Sequence[Path],
    model_files: Sequence[PathLike],
    folder: Path,
    number: int = 0,
    selection: Selection | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
    paper: bool = False,
) -> Iterator[Path]:
    """Yields each picture once it is written, with its arrays in a .npz file of the same name.

    `what` is a protocol, whose pair `number` is shown, or a job, with two shapes as `data`.
    `paper` adds the shipped model of the paper's architecture.
    """
    selection, protocol = selection or Selection(), OWN_PAIR.get(what) or protocol_named(what)
    chosen = [*model_files, *([protocol.paper_model] if paper else [])]
    models = [load_model(file, protocol.job) for file in chosen or [shipped_path(protocol.job)]]
    labelled = dict(zip(model_labels(models), models, strict=True))
    names = [*(f"{label}-{kind}" for label in labelled for kind in KINDS), "errors", "textures"]
    outputs = [folder / f"{name}{suffix}" for name in names for suffix in (".png", ".npz")]
    check_outputs(outputs, [*data, *(model.path for model in models)])
    if what in OWN_PAIR:
        subject = _own_pair(what, data, selection)
    else:
        subject = _protocol_pair(protocol, data, number, selection)
    for label, model in labelled.items():
        insight = probe(load_network(model.path), subject.shapes, selection.seed)
        yield from _draw_insight(insight, subject, label, folder)
        if isinstance(subject.truth, RigidPair):
            method = {label: model_method(protocol, model, "learned", selection.seed)}
            scores = evaluate(what, data, method, selection, progress).scores[label]
            file = folder / f"{label}-histograms.png"
            yield draw_match_errors(scores, label, protocol.name, file)
    if protocol.job == "match":
        yield from _draw_maps(protocol, subject, labelled, selection.seed, folder)


def draw_match_errors(scores: list[Score], label: str, protocol: str, path: Path) -> Path:
    title = f"{label} on {protocol}: correspondence errors (number of matches)"
    draw_histograms(scores, title, path)
    categories = np.repeat([s.category for s in scores], [len(s.errors) for s in scores])
    errors = np.concatenate([score.errors for score in scores])
    return _with_arrays(path, {"errors": errors, "categories": categories})


def _draw_insight(insight: Insight, subject: Subject, label: str, folder: Path) -> Iterator[Path]:
    portraits, title = _portraits(subject), f"{label} on {subject.name}"
    files = {kind: folder / f"{label}-{kind}.png" for kind in KINDS}
    tokens = {f"{role}_tokens": t for role, t in zip(figures.ROLES, insight.tokens, strict=True)}
    if insight.attention:
        figures.draw_attention(insight, title, files["attention"])
        yield _with_arrays(files["attention"], tokens | insight.attention)
    figures.draw_embeddings(insight, portraits, title, files["embeddings"])
    yield _with_arrays(files["embeddings"], tokens | insight.embeddings)
    figures.draw_scatter(insight, title, files["scatter"])
    components = {k: figures.principal_components(each) for k, each in insight.embeddings.items()}
    yield _with_arrays(files["scatter"], tokens | components)
    if insight.edges:
        shared = _shared(insight, subject.truth)
        figures.draw_graphs(insight, portraits, shared, title, files["graph"])
        flags = {} if shared is None else {"shared": np.concatenate(shared)}
        yield _with_arrays(files["graph"], tokens | insight.edges | flags)


def _with_arrays(picture: Path, arrays: dict[str, np.ndarray]) -> Path:
    """Write what a picture shows beside it."""
    with atomic_write(picture.with_suffix(".npz")) as stream:
        np.savez(stream, allow_pickle=False, **arrays)
    return picture


def _own_pair(job: str, data: Sequence[Path], selection: Selection) -> Subject:
    if len(data) != 2:
        raise InputError(f"inspect {job} takes two shapes, a source and a target")
    shapes, name = (prepare(data[0]), prepare(data[1])), f"{data[0].name} and {data[1].name}"
    if job == "register" or not same_connectivity(shapes[0].shape, shapes[1].shape):
        return Subject(name, shapes, None)
    everyone = np.arange(len(shapes[0].shape.vertices))
    known = np.random.default_rng(selection.seed).permutation(everyone)[: selection.points]
    source, target = (Side(s.name, s.shape, known, everyone, Ruler(s.shape)) for s in shapes)
    return Subject(name, shapes, (source, target))


def _protocol_pair(
    protocol: Protocol, data: Sequence[Path], number: int, selection: Selection
) -> Subject:
    pairs = (MapPairs if protocol.job == "match" else PosePairs)(protocol, [*data], selection)
    if not 0 <= number < len(pairs):
        raise InputError(f"there is no pair {number}: they run from 0 to {len(pairs) - 1}")
    pair = pairs[number]
    if isinstance(pair, RigidPair):
        shapes = prepare(pair.source), prepare(pair.target)
        return Subject(f"{pair.category} {pair.name}", shapes, pair)
    source, target = (prepare(side.shape, side.name) for side in pair)
    return Subject(f"{source.name} and {target.name}", (source, target), pair)


def _portraits(subject: Subject) -> list[figures.Portrait]:
    """Where the true pose is known, both clouds are seen from the same side."""
    target, truth = figures.Portrait(subject.shapes[1].shape), subject.truth
    rotation = target.rotation @ truth.transform[:3, :3] if isinstance(truth, RigidPair) else None
    return [figures.Portrait(subject.shapes[0].shape, rotation), target]


def _shared(insight: Insight, truth: MapPair | RigidPair | None) -> list[np.ndarray] | None:
    if not isinstance(truth, RigidPair):
        return None
    placed = moved(insight.tokens[0], truth.transform), insight.tokens[1]
    others = truth.target, moved(truth.source, truth.transform)
    return [KDTree(o).query(p)[0] < truth.radius for p, o in zip(placed, others, strict=True)]


def _draw_maps(
    protocol: Protocol, subject: Subject, models: dict[str, Model], seed: int, folder: Path
) -> Iterator[Path]:
    shapes = [each.shape for each in subject.shapes]
    maps = {
        label: map_answer(model_method(protocol, model, "learned", seed)(*shapes)).forward
        for label, model in models.items()
    }
    errors, scored, title = {}, np.zeros(0, int), f"{subject.name}: the true map is not known"
    true_map = {}
    if isinstance(subject.truth, tuple):
        (source, target), title = subject.truth, subject.name
        scored, diameter = source.known, target.ruler.diameter
        errors = {label: target.errors(found[scored]) / diameter for label, found in maps.items()}
        nearest_known = KDTree(shapes[0].vertices[scored]).query(shapes[0].vertices)[1]
        true_map = {"truth": target.known[nearest_known]}
    arrays = {role: shape.vertices for role, shape in zip(figures.ROLES, shapes, strict=True)}
    arrays |= {f"{label} map": found for label, found in (true_map | maps).items()}
    figures.draw_maps(shapes, maps, errors, scored, title, folder / "errors.png")
    misses = {f"{label} errors": each for label, each in errors.items()}
    yield _with_arrays(folder / "errors.png", arrays | misses | {"scored": scored})
    coordinates = draw_textures(shapes, true_map | maps, title, folder / "textures.png")
    yield _with_arrays(folder / "textures.png", arrays | coordinates)

"""Scenes sampled as `register` would sample them, kept on disk for the length of a run."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from homolog.geometry.neighbours import build_tree, nearest
from homolog.geometry.rigid import random_rotation
from homolog.geometry.voxels import clustered
from homolog.io.atomic import atomic_write
from homolog.learning.registrar.scenes import Scene
from homolog.registration.reduction import CLUSTER_GAP, Samples, choose_voxel, downsample, normalise
from homolog.shape import Shape

FORMAT_VERSION = 1
SCENES_IN_A_FILE = 50
# A view has a row for each sample. Lengths are in voxels, in the frame that its scene shares.
POINT, NORMAL, FLATNESS, ROUGHNESS, EXACT = slice(0, 3), slice(3, 6), 6, 7, slice(8, 11)


@dataclass(frozen=True)
class Sampled:
    views: list[np.ndarray]
    shared: bool  # the views are noisy copies of the same points, which their EXACT columns hold


def sample_scene(scene: Scene, rng: np.random.Generator) -> Sampled:
    turns = [random_rotation(rng) for _ in scene.views]  # so that no two share a grid
    shapes = [
        normalise(Shape(points @ turn), "a training shape")
        for points, turn in zip(scene.views, turns, strict=True)
    ]
    voxel = choose_voxel(shapes[:2]) * np.exp(rng.normal(0, 0.08))
    voxel = max(voxel, *(0.95 * each.finest_voxel for each in shapes))
    views = []
    for number, (each, turn) in enumerate(zip(shapes, turns, strict=True)):
        cloud = downsample(each, voxel)
        exact = points = (cloud.points + each.frame.centre / voxel) @ turn.T
        if scene.exact is not None:
            given = build_tree(scene.views[number] / voxel)
            exact = scene.exact[number][given.order[nearest(given, points, np.inf)[0]]] / voxel
        columns = [points, cloud.normals @ turn.T, cloud.flatness, cloud.roughness, exact]
        views.append(np.column_stack(columns)[cloud.shuffled].astype(np.float32))
    return Sampled(views, scene.exact is not None)


def as_samples(view: np.ndarray) -> tuple[Samples, np.ndarray]:
    """The view as the library's samples, and their exact positions."""
    tree = build_tree(view[:, POINT])
    view = view[tree.order]
    traits = view[:, NORMAL], view[:, FLATNESS], view[:, ROUGHNESS]
    return Samples(tree, *traits, clustered(tree, CLUSTER_GAP)), view[:, EXACT]


def cached_scenes(
    folder: Path, name: str, count: int, make: Callable[[np.random.Generator], Scene]
) -> list[Sampled]:
    """`name` must tell apart all that changes the scenes; it also seeds them."""
    digest = hashlib.sha256(f"{FORMAT_VERSION} {name}".encode()).hexdigest()[:12]
    scenes: list[Sampled] = []
    for start in range(0, count, SCENES_IN_A_FILE):
        size = min(SCENES_IN_A_FILE, count - start)
        file = folder / f"views-{digest}-{start}-{size}.npz"
        if not file.exists():
            rng = np.random.default_rng([int(digest, 16), start])
            _save(file, [sample_scene(make(rng), rng) for _ in range(size)])
        scenes += _load(file)
    return scenes


def _save(file: Path, scenes: list[Sampled]) -> None:
    views = [view for scene in scenes for view in scene.views]
    with atomic_write(file) as stream:
        np.savez(
            stream,
            rows=np.vstack(views),
            view_sizes=[len(view) for view in views],
            scene_sizes=[len(scene.views) for scene in scenes],
            shared=[scene.shared for scene in scenes],
        )


def _load(file: Path) -> list[Sampled]:
    with np.load(file) as stored:
        views = iter(np.split(stored["rows"], np.cumsum(stored["view_sizes"])[:-1]))
        sizes = zip(stored["scene_sizes"], stored["shared"], strict=True)
        return [Sampled([next(views) for _ in range(size)], bool(shared)) for size, shared in sizes]

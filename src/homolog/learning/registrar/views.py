"""Scenes sampled as `register` would sample them, and drawn afresh as a run goes on."""

from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np

from homolog.geometry.neighbours import build_tree, nearest
from homolog.geometry.rigid import random_rotation
from homolog.geometry.voxels import clustered
from homolog.learning.registrar.scenes import Maker, Scene
from homolog.learning.task import Stopwatch
from homolog.registration.reduction import CLUSTER_GAP, Samples, choose_voxel, downsample, normalise
from homolog.shape import Shape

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


class Pool:
    """A window on an endless row of scenes. Each is made when it is first drawn.

    A scene depends on `seed` and its number alone, so a resumed run finds the same ones.
    """

    def __init__(self, make: Maker, size: int, seed: tuple[int, ...], setup: Stopwatch) -> None:
        self.size, self._make, self._seed, self._setup = size, make, seed, setup
        self._scenes: dict[int, Sampled] = {}
        self._first, self._initial = 0, -1  # the scenes before `_initial` first fill the window

    def move_to(self, first: int) -> None:
        self._first = first
        self._initial = first + self.size if self._initial < 0 else self._initial
        self._scenes = {number: each for number, each in self._scenes.items() if number >= first}

    def draw(self, rng: np.random.Generator) -> Sampled:
        number = self._first + int(rng.integers(self.size))
        if number not in self._scenes:
            own = np.random.default_rng([*self._seed, number])
            with self._setup() if number < self._initial else nullcontext():
                self._scenes[number] = sample_scene(self._make(own), own)
        return self._scenes[number]

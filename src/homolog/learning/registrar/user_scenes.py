"""Scenes from a user's folder: scans with known poses, or any meshes and clouds."""

import hashlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from homolog.evaluation.scan_sets import FragmentPair, read_fragment_pairs
from homolog.learning.registrar.scenes import Scene, object_scans, sparse_clouds
from homolog.learning.synthesis.objects import Mesh
from homolog.learning.user_shapes import read_user_shapes
from homolog.registration.settings import SETTINGS
from homolog.shape import Shape

Maker = Callable[[np.random.Generator], Scene]


def user_makers(folder: Path, views: int) -> tuple[list[Maker], list[Maker]]:
    """For each pair or shape a maker of scenes: those to train on, and the tenth kept out."""
    makers: list[Maker]
    if any(next(folder.rglob(name), None) for name in ("gt.log", "pairs.json")):
        makers = [partial(_from_scans, pair) for pair in read_fragment_pairs(folder)]
    else:
        shapes = read_user_shapes(folder, "none").shapes
        makers = [partial(_from_shape, shape, views) for shape in shapes]
    if len(makers) < 5:  # none can be spared
        return makers, makers
    return [make for number, make in enumerate(makers) if number % 10 != 4], makers[4::10]


def fingerprint(folder: Path) -> str:
    """Changes when the folder's files do."""
    files = sorted(file for file in folder.resolve().rglob("*") if file.is_file())
    listing = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return hashlib.sha256(repr(listing).encode()).hexdigest()


def any_of(makers: list[Maker], rng: np.random.Generator) -> Scene:
    return makers[rng.integers(len(makers))](rng)


def _from_scans(pair: FragmentPair, _: np.random.Generator) -> Scene:
    clouds = pair.clouds()
    # Samples are stored in single precision, which map coordinates would use up.
    return Scene([points - np.median(clouds[1], axis=0) for points in clouds])


def _from_shape(shape: Shape, count: int, rng: np.random.Generator) -> Scene:
    if shape.faces is None:
        return _crops(shape.vertices - np.median(shape.vertices, axis=0), count, rng)
    mesh = Mesh(shape.vertices, shape.faces).standing()
    if rng.random() < 0.5:
        scans = [points for points in object_scans(mesh, rng, count) if len(points) >= 200]
        if len(scans) >= 2:
            return Scene(scans)
    return sparse_clouds(mesh, rng, count)


def _crops(points: np.ndarray, count: int, rng: np.random.Generator) -> Scene:
    """Overlapping parts of a cloud. A dense one is dealt out, so that views share few points."""
    dense, crops = len(points) > 2 * SETTINGS.few_points, []
    for _ in range(count):
        dealt = rng.choice(points, min(len(points) // 2, 60_000), False) if dense else points
        heights = dealt @ rng.normal(size=3)
        crops.append(dealt[heights >= np.quantile(heights, rng.uniform(0.1, 0.45))])
    noise = np.median(np.linalg.norm(points, axis=1)) * rng.uniform(0, 0.004 if dense else 0.02)
    views = [crop + rng.normal(0, noise, crop.shape) for crop in crops]
    return Scene(views, crops if len(points) <= SETTINGS.few_points else None)

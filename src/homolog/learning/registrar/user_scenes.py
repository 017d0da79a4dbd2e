"""Scenes from a user's folder: scans with known poses, or any meshes and clouds."""

from functools import partial
from pathlib import Path

import numpy as np

from homolog.evaluation.scan_sets import FragmentPair, read_fragment_pairs
from homolog.learning.registrar.scenes import Maker, Scene, object_scans, sparse_clouds
from homolog.learning.synthesis.objects import Mesh
from homolog.learning.user_shapes import Progress, read_user_shapes
from homolog.registration.settings import SETTINGS
from homolog.shape import Shape

_FEWEST_TO_SPARE = 5


def user_makers(
    folder: Path, views: int, progress: Progress = lambda message: None
) -> tuple[list[Maker], list[Maker]]:
    """For each pair or shape a maker of scenes: those to train on, and those kept out.

    The two are the same if none can be spared.
    """
    if any(next(folder.rglob(name), None) for name in ("gt.log", "pairs.json")):
        trained, held = split_by_scan(read_fragment_pairs(folder))
        return [partial(_from_scans, p) for p in trained], [partial(_from_scans, p) for p in held]
    shapes = read_user_shapes(folder, "none", progress).shapes
    makers: list[Maker] = [partial(_from_shape, shape, views) for shape in shapes]
    if len(makers) < _FEWEST_TO_SPARE:
        return makers, makers
    return [make for number, make in enumerate(makers) if number % 10 != 4], makers[4::10]


def split_by_scan(pairs: list[FragmentPair]) -> tuple[list[FragmentPair], list[FragmentPair]]:
    """The pairs that have none of about a tenth of the scans, and the pairs among that tenth."""
    scans = {scan for pair in pairs for scan in (pair.source, pair.target)}
    held: set[Path] = set()
    while len(held) < max(len(scans) / 10, 2):
        # The scans of neighbouring pairs, which lose the fewest others and also pair up most.
        new = [pair for pair in pairs if not {pair.source, pair.target} <= held]
        if not new:
            break
        chosen = max(reversed(new), key=lambda pair: len({pair.source, pair.target} & held))
        held |= {chosen.source, chosen.target}
    trained = [pair for pair in pairs if not {pair.source, pair.target} & held]
    if len(pairs) < _FEWEST_TO_SPARE or not trained:
        return pairs, pairs
    return trained, [pair for pair in pairs if {pair.source, pair.target} <= held]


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

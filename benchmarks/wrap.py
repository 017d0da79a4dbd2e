"""Measure `homolog.wrap`: its accuracy and time on a set with known maps, or its memory.

    python benchmarks/wrap.py set FOLDER [--pairs 8] [--with match]
    python benchmarks/wrap.py set FOLDER --with meshmonk     # needs `pip install meshmonk`
    python benchmarks/wrap.py size

FOLDER is a set as `homolog evaluate` reads it, with a list of pairs. Time it on an idle machine.
"""

import argparse
import resource
import sys
import time
from pathlib import Path

import numpy as np
import trimesh

import homolog
from homolog.demo import BODIES
from homolog.evaluation.shape_sets import ShapeSet
from homolog.geometry.facets import hinges
from homolog.geometry.mesh import split_long_edges
from homolog.geometry.rigid import fit_rigid, moved, random_rotation
from homolog.geometry.sampling import face_areas, sample_faces
from homolog.geometry.surface import Surface

Mesh = tuple[np.ndarray, np.ndarray]
FIGURES = "miss", "miss, % of size", "folds, %", "collapsed, %", "uncovered, %", "s", "core-s"


def disguised(shape: homolog.Shape, rng: np.random.Generator) -> tuple[Mesh, np.ndarray]:
    """Turned, shifted and renumbered; and each old vertex's new number."""
    order = rng.permutation(len(shape.vertices))
    vertices = shape.vertices[order] @ random_rotation(rng) + rng.normal(0, shape.vertices.std(), 3)
    return (vertices, np.argsort(order)[shape.faces]), np.argsort(order)


def by_meshmonk(template: Mesh, target: Mesh, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """MeshMonk needs a start, so it gets the best similarity between the true positions."""
    import meshmonk

    placed = moved(template[0], fit_rigid(template[0][starts], target[0][ends], scale=True))
    meshes = (trimesh.Trimesh(*mesh, process=False) for mesh in ((placed, template[1]), target))
    return meshmonk.pyramid_register(*meshes).aligned_vertices.astype(float)


SOLVERS = {
    "wrap": lambda template, target, *_: homolog.wrap(template, target).vertices,
    "match": lambda template, target, *_: homolog.match(template, target).points,
    "meshmonk": by_meshmonk,
}


def faults(template: Mesh, wrapped: np.ndarray, target: Mesh) -> list[float]:
    """The shares of edges that fold, of faces that collapse, and of the target left uncovered."""
    vertices, faces = template
    folds = (hinges(vertices, faces).cosines > 0.5) & (hinges(wrapped, faces).cosines < -0.5)
    before, after = face_areas(vertices, faces), face_areas(wrapped, faces)
    samples = sample_faces(*target, 10_000, np.random.default_rng(0))
    gaps = Surface(wrapped, faces).project(samples).distances / face_areas(*target).sum() ** 0.5
    return [
        folds.mean(),
        np.mean(after / after.sum() < 0.1 * before / before.sum()),
        np.mean(gaps > 0.005),
    ]


def on_set(folder: Path, count: int, solver: str, seed: int) -> None:
    shapes, rng, rows = ShapeSet(folder), np.random.default_rng(seed), []
    homolog.wrap(*BODIES)  # loads the model and the compiled loops
    for names in rng.permutation(shapes.listed_pairs())[:count]:
        members = [shapes.load(name) for name in names]
        (template, here), (target, there) = (disguised(each.shape, rng) for each in members)
        starts, ends = shapes.truth(*members)
        start, work = time.perf_counter(), time.process_time()
        wrapped = SOLVERS[solver](template, target, here[starts], there[ends])
        seconds = time.perf_counter() - start, time.process_time() - work
        miss = np.linalg.norm(wrapped[here[starts]] - target[0][there[ends]], axis=1).mean()
        shares = [miss / face_areas(*target).sum() ** 0.5, *faults(template, wrapped, target)]
        rows.append([miss, *(100 * share for share in shares), *seconds])
    means = (f"{name} {value:.3g}" for name, value in zip(FIGURES, np.mean(rows, 0), strict=True))
    print(f"{folder.name}, {len(rows)} pairs, {solver}: {'; '.join(means)}")


def at_size(count: int) -> None:
    """The demo bodies, with their long edges halved until each has at least `count` vertices."""
    meshes = [
        split_long_edges(each.vertices, each.faces, 0, count)[:2]
        for each in map(homolog.read, BODIES)
    ]
    start = time.perf_counter()
    skin = homolog.wrap(*meshes)
    gap, seconds = skin.gap[skin.supported].mean(), time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    counts = " onto ".join(f"{len(mesh[0]):,}" for mesh in meshes)
    print(f"{counts} vertices: {skin.verdict}, mean gap {gap:.2g}")
    print(f"{seconds:.1f} s, peak memory of the process {peak / 1e9:.2f} GB")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("what", choices=["set", "size"])
    parser.add_argument("folders", type=Path, nargs="*")
    parser.add_argument("--pairs", type=int, default=8)
    parser.add_argument("--with", dest="solver", choices=SOLVERS, default="wrap")
    parser.add_argument("--vertices", type=int, default=500_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.what == "size":
        at_size(options.vertices)
    for folder in options.folders:
        on_set(folder, options.pairs, options.solver, options.seed)


if __name__ == "__main__":
    main()

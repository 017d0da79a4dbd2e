"""Time `homolog.match` against pyFM, and measure how its time and memory grow.

    python benchmarks/match.py speed FOLDER     # meshes to pair up; needs `pip install pyfmaps`
    python benchmarks/match.py size

Run it on an idle machine.
"""

import argparse
import multiprocessing
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import trimesh

import homolog
from homolog.demo import BODIES
from homolog.evaluation.shape_sets import ShapeSet

Mesh = tuple[np.ndarray, np.ndarray]


def seconds(function: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def functional_map(source: Mesh, target: Mesh) -> np.ndarray:
    """pyFM's usual pipeline: wave kernel descriptors, the orientation term, ZoomOut to 100."""
    from pyFM.functional import FunctionalMapping
    from pyFM.mesh import TriMesh

    meshes = [TriMesh(*mesh, area_normalize=True, center=True) for mesh in (target, source)]
    mapping = FunctionalMapping(*meshes)
    mapping.preprocess(n_descr=100, subsample_step=5, k_process=128)
    mapping.fit(K=(30, 30), w_orient=1)
    return mapping.get_p2p(mapping.zoomout_refine(nit=14, step=5))


def speed(folder: Path, pairs: int) -> None:
    collection, rng = ShapeSet(folder), np.random.default_rng(0)
    homolog.match(*BODIES)  # loads the model and the compiled loops
    rows = []
    for _ in range(pairs):
        shapes = [collection.load(name).shape for name in rng.choice(collection.names, 2, False)]
        source, target = ((shape.vertices, shape.faces) for shape in shapes)
        template = homolog.prepare(source)
        whole, again = (seconds(homolog.match, template, target) for _ in range(2))
        rows.append((whole, again, seconds(functional_map, source, target)))
    whole, again, peer = np.median(rows, 0)
    print(f"median of {pairs} pairs: homolog {whole:.2f} s, with a prepared template {again:.2f} s")
    print(f"pyFM {peer:.2f} s; homolog takes {whole / peer:.2f} of that")


def at_size(subdivisions: int) -> str:
    homolog.match(*BODIES)
    meshes = []
    for shape in map(homolog.read, BODIES):
        mesh = shape.vertices, shape.faces
        for _ in range(subdivisions):
            mesh = trimesh.remesh.subdivide(*mesh)
        order = np.random.default_rng(0).permutation(len(mesh[0]))  # the worst case for the cache
        meshes.append((mesh[0][order], np.argsort(order)[mesh[1]].astype(np.int32)))
    took = seconds(homolog.match, *meshes)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    counts = " and ".join(f"{len(mesh[0]):,}" for mesh in meshes)
    return f"{counts} vertices: {took:.1f} s, peak memory of the process {peak / 1e9:.2f} GB"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("what", choices=["speed", "size"])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--pairs", type=int, default=9)
    options = parser.parse_args()
    if options.what == "speed":
        speed(options.folder or parser.error("speed needs a folder of meshes"), options.pairs)
        return
    # A fresh process for each size, so that each peak is its own.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for line in pool.imap(at_size, (2, 3, 4)):
            print(line, flush=True)


if __name__ == "__main__":
    main()

"""Landmark error, time and memory of `homolog.atlas`.

    python benchmarks/atlas.py FOLDER [--copies 25]

FOLDER holds one .npz a specimen, with `vertices`, `faces`, and `template`: its landmarks' vertices.
One atlas is built. Then each specimen in turn, and each three in a row, gives its landmarks to the
rest. With --copies each specimen is used so many times, each time stretched a little at random so
that the model has all its components; that is for time and memory alone.
"""

import argparse
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.spatial.distance import pdist

import homolog
from homolog.geometry.rigid import random_rotation
from homolog.matching.atlas.carrying import Carrier
from homolog.matching.atlas.marks import pooled
from homolog.matching.atlas.procrustes import procrustes


def disguise(file: Path, path: Path, rng: np.random.Generator, stretch: bool) -> np.ndarray:
    """Write the specimen turned, shifted and renumbered at random, and return its landmarks."""
    with np.load(file) as stored:
        points, faces, marks = (stored[key] for key in ("vertices", "faces", "template"))
    if stretch:
        points = points @ random_rotation(rng) * rng.uniform(0.97, 1.03, 3)
    points = points @ random_rotation(rng) + rng.normal(0, np.ptp(points), 3)
    order = rng.permutation(len(points))
    homolog.write(path, (points[order], np.argsort(order)[faces]))
    return points[marks]


def errors(found: homolog.Atlas, truth: np.ndarray, marked: list[int]) -> tuple[float, ...]:
    """The mean miss and spread, and how the Procrustes distances follow the true ones."""
    names, deep = [str(number) for number in range(truth.shape[1])], np.zeros(truth.shape[1], bool)
    given = {index: homolog.Landmarks(names, truth[index]) for index in marked}
    on_mean, spread = pooled(found.mean, found.specimens, given, deep)
    carrier = Carrier(on_mean.points, found.mean, deep, tips=True)
    points = np.array(
        [each.unmirrored(carrier.onto(each.unmirrored())) for each in found.specimens]
    )
    rest = [index for index in range(len(truth)) if index not in marked]
    distances = [
        pdist(
            procrustes([found.specimens[k].unmirrored(each[k]) for k in rest], 1.0).reshape(
                len(rest), -1
            )
        )
        for each in (points, truth)
    ]
    miss = np.linalg.norm(points - truth, axis=2)[rest].mean()
    return miss, spread.mean(), np.corrcoef(distances)[0, 1]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--copies", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    rng, files = (
        np.random.default_rng(options.seed),
        sorted(options.folder.glob("*.npz")) * options.copies,
    )
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, f"{file.stem}-{n}.ply") for n, file in enumerate(files)]
        truth = np.array(
            [disguise(*each, rng, options.copies > 1) for each in zip(files, paths, strict=True)]
        )
        start, work = time.perf_counter(), time.process_time()
        found = homolog.atlas(paths, {0: truth[0]}, threads=options.threads)
        seconds, work = time.perf_counter() - start, time.process_time() - work
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    count = len(files)
    print(found.reason)
    print(f"a specimen: {seconds / count:.1f} s, {work / count:.1f} core-seconds")
    print(f"peak memory: {peak / 1e9:.2f} GB")
    for size in (1, 3) if options.copies == 1 else ():
        rows = [errors(found, truth, [(n + k) % count for k in range(size)]) for n in range(count)]
        misses, spreads, correlations = np.transpose(rows)
        print(
            f"{size} marked: miss {misses.mean():.3g} ({misses.min():.3g} to {misses.max():.3g}), "
            f"spread {spreads.mean():.3g}, median correlation {np.median(correlations):.3f}"
        )


if __name__ == "__main__":
    main()

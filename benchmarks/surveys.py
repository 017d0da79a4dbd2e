"""Volumes and times between surveys: python benchmarks/surveys.py volumes|peer|growth [--points N]

volumes: heaps, pits and slopes of known volume, in both orders. With --ground FILE they are made in
    one half of a real survey's points, and the other half is the reference.
peer: `compare` beside py4dgeo's M3C2, with equal settings and every point as a core point.
growth: the time for a tenth of the points, and for all.

Times are CPU seconds on one thread, with the search trees.
"""

import argparse
import contextlib
import os
import tempfile
import time

import numpy as np

import homolog

# Heights over x and y, which run from -1 to 1 and rise by about a quarter; and their integrals.
CHANGES = {
    "cone": (lambda x, y: (0.35 - 0.7 * np.hypot(x, y)).clip(0), np.pi * 0.25 * 0.35 / 3),
    "heap": (lambda x, y: 0.1 * np.exp(-(x * x + y * y) / 0.09), np.pi * 0.09 * 0.1),
    "pit": (lambda x, y: -0.3 * ((np.abs(x) < 0.5) & (np.abs(y) < 0.3)), -0.3 * 0.6),
    "slope": (lambda x, y: 0.1 * (x + 0.7) * (np.maximum(abs(x), abs(y)) < 0.7), 0.07 * 1.96),
}


def hills(count: int, seed: int) -> np.ndarray:
    """Four points to the square metre, with 2 cm of noise, around the origin."""
    rng, half = np.random.default_rng(seed), np.sqrt(count) / 4
    x, y = rng.uniform(-half, half, (2, count))
    x, y = np.array([x, y])[:, np.lexsort((x, y // 0.5))]  # in lines, as a scanner leaves them
    return np.c_[x, y, 0.2 * x + np.sin(x / 9) * np.cos(y / 13) + rng.normal(0, 0.02, count)]


def halves(path: str, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Of the ground within 50 units of its middle."""
    shape = homolog.read(path)
    points = shape.vertices[shape.properties["classification"] == 2]
    points = points - np.median(points, axis=0)
    points = np.random.default_rng(seed).permutation(points[np.abs(points[:, :2]).max(axis=1) < 50])
    return points[::2], points[1::2]


def volumes(args: argparse.Namespace) -> None:
    for name, (height, integral) in CHANGES.items():
        errors, bounds = [], []
        for seed in range(args.seeds):
            if args.ground:
                before, after = halves(args.ground, seed)
            else:
                before, after = (hills(args.points or 40_000, 2 * seed + k) for k in (0, 1))
            size = 0.6 * np.abs(after[:, :2]).max()
            after[:, 2] += size * height(*after[:, :2].T / size)
            for pair, truth in (((after, before), integral), ((before, after), -integral)):
                net = homolog.compare(*pair, aligned=True).net
                errors.append(net / (truth * size**3) - 1)
                bounds.append(net.uncertainty / abs(truth * size**3))
        held = np.sum(np.abs(errors) <= bounds)
        print(
            f"{name}: worst error {np.abs(errors).max():.2%}, stated uncertainty "
            f"{np.mean(bounds):.2%}, which holds {held} of {len(errors)}"
        )


def timed(count: int, **options: float) -> tuple[float, homolog.Comparison]:
    before, after = hills(count, 0), hills(count, 1)
    after[:, 2] += np.exp(-np.vecdot(after[:, :2], after[:, :2]) / (count / 400))
    start = time.process_time()
    found = homolog.compare(after, before, aligned=True, threads=1, **options)
    return time.process_time() - start, found


def peer(args: argparse.Namespace) -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    import py4dgeo

    count = args.points or 1_000_000
    ours, found = timed(count, radius=1.25, normal_radius=2.5, max_distance=5.0)
    before, after = hills(count, 0), hills(count, 1)
    start = time.process_time()
    epochs = py4dgeo.Epoch(before), py4dgeo.Epoch(after)
    settings = {"normal_radii": [2.5], "cyl_radius": 1.25, "max_distance": 5.0}
    py4dgeo.M3C2(epochs=epochs, corepoints=after, **settings).run()
    theirs = time.process_time() - start
    rest = sum(each.seconds for each in found.stages if each.name != "measure")
    print(
        f"{count:,} points: py4dgeo {theirs:.2f} s; the distances take {(ours - rest) / theirs:.2f}"
        f" of that, and with volumes and regions {ours / theirs:.2f}"
    )


def growth(args: argparse.Namespace) -> None:
    count = args.points or 10_000_000
    few, many = timed(count // 10)[0], timed(count)[0]
    print(f"{count // 10:,} points: {few:.1f} s; {count:,}: {many:.1f} s; {many / few:.1f} times")


def main() -> None:
    jobs = {job.__name__: job for job in (volumes, peer, growth)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--points", type=int)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--ground", type=os.path.abspath, help="a LAS file with ground in class 2")
    args = parser.parse_args()
    timed(20_000)  # so that compiling is not counted
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):  # py4dgeo writes a log
        jobs[args.job](args)


if __name__ == "__main__":
    main()

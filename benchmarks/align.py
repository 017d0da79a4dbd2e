"""Time and memory of `homolog align` against the number of scans, on a simulated site.

python benchmarks/align.py [--scans 12 25 50 100] [--points 20000]

The site is rough ground with boxes on it. Scans lie on a grid, overlap their neighbours by about
40%, and get a random pose and order. Each count runs the command once, files to merged file.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import homolog
from homolog.geometry.rigid import as_matrix, degrees_between, moved, random_rotation

RADIUS = 1.0  # of a scan, which is also the distance between neighbours
NOISE = 0.002
FEATURES = 12  # for each scan


def write_scans(folder: Path, count: int, points: int, rng: np.random.Generator) -> np.ndarray:
    """Returns the poses that put the files back, in the order of their names."""
    across = int(np.ceil(np.sqrt(count)))
    spots = rng.permutation(RADIUS * np.column_stack(np.divmod(np.arange(count), across)))
    total = FEATURES * (across + 1) ** 2
    centres = rng.uniform(-RADIUS, RADIUS * across, (total, 2))
    stretches = rng.normal(0, 6, (total, 2, 2)) + 5 * np.eye(2)
    heights, are_boxes = rng.uniform(-0.12, 0.2, total), rng.random(total) < 0.5
    poses = []
    for number, spot in enumerate(spots):
        turns, spans = rng.uniform(0, 2 * np.pi, points), RADIUS * np.sqrt(rng.random(points))
        ground = spot + spans[:, None] * np.column_stack([np.cos(turns), np.sin(turns)])
        height = rng.normal(0, NOISE, points)
        for k in np.flatnonzero(np.linalg.norm(centres - spot, axis=1) < RADIUS + 0.6):
            offsets = ground - centres[k]
            near = np.flatnonzero(np.vecdot(offsets, offsets) < 0.6**2)
            x, y = (offsets[near] @ stretches[k]).T
            outside = np.maximum(abs(x), abs(y)) ** 4 if are_boxes[k] else x * x + y * y
            fade = 1 - np.vecdot(offsets[near], offsets[near]) / 0.6**2
            height[near] += heights[k] * np.exp(-outside) * fade
        poses.append(as_matrix(random_rotation(rng), rng.normal(size=3)))
        cloud = moved(np.column_stack([ground, height]), np.linalg.inv(poses[-1]))
        colors = np.broadcast_to(rng.integers(256, size=3, dtype=np.uint8), cloud.shape)
        homolog.write(folder / f"{number}.ply", homolog.Shape(cloud.astype("f4"), None, colors))
    return np.array(poses)


def measure(count: int, points: int, seed: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        poses = write_scans(Path(folder, "scans"), count, points, np.random.default_rng(seed))
        command = sys.executable, "-m", "homolog", "align", "scans", "-o", "all.ply"
        start = time.perf_counter()
        child = subprocess.Popen(
            command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        usage = os.wait4(child.pid, 0)[2]
        seconds = time.perf_counter() - start
        result = json.loads(Path(folder, "all.poses.json").read_text())
    found = np.array([scan["transform"] for scan in result["scans"]])
    joined = np.flatnonzero(np.array(result["groups"]) == 0)
    errors = found[joined] @ np.linalg.inv(poses[joined])
    worst = max(degrees_between(error, errors[0]) for error in errors)
    tried = sum(pair["confidence"] is not None for pair in result["pairs"])
    peak = usage.ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)
    processor = usage.ru_utime + usage.ru_stime
    times = f"{seconds:.1f} s | {processor:.1f} s"
    return f"| {count} | {len(joined)} | {tried} | {worst:.2f}° | {times} | {peak:.2f} GB |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scans", type=int, nargs="+", default=[12, 25, 50, 100])
    parser.add_argument("--points", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    measure(3, 20_000, arguments.seed)  # compiles
    print("| Scans | Joined | Pairs tried | Worst error | Time | Processor time | Peak memory |")
    for count in arguments.scans:
        print(measure(count, arguments.points, arguments.seed), flush=True)


if __name__ == "__main__":
    main()

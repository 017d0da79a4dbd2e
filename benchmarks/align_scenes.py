"""Accuracy of `homolog.align` on real scans with published poses.

python benchmarks/align_scenes.py SCENE... [--degrees 15] [--shift 0.3] [--seed 0]

A scene is a folder as docs/evaluation.md describes for 3DMatch. Scenes joined by + are mixed, and
should come apart. Scans get a random pose and order. A published pair is right if its scans are
joined, with a relative pose within both limits.
"""

import argparse
import time
from pathlib import Path

import numpy as np

import homolog
from homolog.evaluation.scan_sets import read_fragment_pairs
from homolog.geometry.rigid import as_matrix, degrees_between, moved, random_rotation


def measure(folders: list[Path], degrees: float, shift: float, rng: np.random.Generator) -> str:
    pairs = [pair for folder in folders for pair in read_fragment_pairs(folder)]
    scenes = {file: pair.scene for pair in pairs for file in (pair.source, pair.target)}
    files = list(rng.permutation(sorted(scenes)))
    points = {}
    for pair in pairs:
        if not {pair.source, pair.target} <= points.keys():
            placed, points[pair.target] = pair.clouds()
            points[pair.source] = moved(placed, np.linalg.inv(pair.transform))
    clouds = [points[file] for file in files]
    motions = np.array([as_matrix(random_rotation(rng), rng.normal(0, c.std(), 3)) for c in clouds])
    start = time.perf_counter()
    found = homolog.align([moved(*each) for each in zip(clouds, motions, strict=True)])
    seconds, poses, rows = time.perf_counter() - start, found.transforms @ motions, []
    for pair in pairs:
        a, b = files.index(pair.source), files.index(pair.target)
        pose = np.linalg.solve(poses[b], poses[a])
        turn, miss = degrees_between(pose, pair.transform), (pose - pair.transform)[:3, 3]
        is_right = turn <= degrees and np.linalg.norm(miss) <= shift
        rows.append((found.groups[a] == found.groups[b], is_right, turn))
    joined, right, turns = np.array(rows).T
    groups = set(found.groups)
    mixed = len(set(zip(found.groups, map(scenes.get, files), strict=True))) - len(groups)
    return (
        f"{len(files)} scans, {len(pairs)} pairs: right {np.mean(joined * right):.1%}, joined but "
        f"wrong {np.mean(joined * (1 - right)):.1%}, median {np.median(turns):.2f}°, "
        f"{len(groups)} groups, {mixed} of mixed scenes, {seconds:.1f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", nargs="+")
    parser.add_argument("--degrees", type=float, default=15)
    parser.add_argument("--shift", type=float, default=0.3, help="in the scans' unit")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for scene in arguments.scenes:
        folders, rng = list(map(Path, scene.split("+"))), np.random.default_rng(arguments.seed)
        print(f"{scene}: {measure(folders, arguments.degrees, arguments.shift, rng)}", flush=True)


if __name__ == "__main__":
    main()

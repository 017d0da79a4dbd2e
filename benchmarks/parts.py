"""Inspect made-up machined parts: python benchmarks/parts.py [KIND ...] [--seeds N]

Each kind is scanned from one side in each scene, with 0.03 mm of noise and a dent 0.3 mm deep.
A pose is right if it leaves every point of the model within 0.1 mm of the model's surface. A clamp
is marked by its own model. On a table, a second scan has an extra boss and a third an extra hole.
Diameters are measured on a scan of 100,000 points against a model that is 0.5% smaller.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np

import homolog
from homolog.geometry.rigid import as_matrix, moved, random_rotation

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import machined_parts as made

TOLERANCE = 0.15
# What stands around the part, the flat faces to a circle, and millimetres to the files' unit.
SCENES = {
    "alone": (lambda part: [], 64, 1.0),
    "table": (lambda part: [made.table(part)], 16, 25.4),
    "pallet": (lambda part: [made.table(part, 3)], 32, 1000.0),
    "clamp": (lambda part: [made.table(part), made.clamp(part)], 48, 1.0),
}


def trial(kind: str, scene: str, seed: int, threads: int | None) -> dict[str, float]:
    rng = np.random.default_rng([seed, list(made.KINDS).index(kind), list(SCENES).index(scene)])
    around, sides, unit = SCENES[scene]
    part = made.KINDS[kind](rng, sides)
    vertices, faces = made.mesh_of(part)
    sound = made.scanned(part, rng, around(part))
    view, middle = made.dented(sound, rng)
    motion = as_matrix(random_rotation(rng) / unit, rng.normal(0, 100 / unit, 3))
    model = homolog.prepare((vertices / unit, faces))
    start = time.perf_counter()
    marks = None
    if scene == "clamp":
        marks = made.mesh_of(made.clamp(part))
    options = {"tolerance": TOLERANCE / unit, "ignore": marks, "threads": threads}
    found = homolog.compare(moved(view.points, motion), model, **options)
    seconds, whole = time.perf_counter() - start, found.transform @ motion
    miss = np.abs(homolog.deviation(moved(vertices, whole), model)).max() * unit
    hits = [
        np.linalg.norm(each.position - moved(middle, whole)) * unit < 2 for each in found.regions
    ]
    again = homolog.compare(moved(sound.points, whole), model, aligned=True, **options)
    pose = found.registration
    figures = {
        "right": miss < 0.1,
        "good": miss < 0.1 and pose.verdict == "good",
        "symmetric": miss < 0.1 and pose.symmetric,
        "wrongly good": miss >= 0.1 and pose.verdict == "good",
        "dent found": hits == [True],
        "sound passed": bool(again.passed),
        "on part right": np.mean(found.on_part == view.on_part),
    }
    if not ((figures["good"] or figures["symmetric"]) and figures["dent found"] and again.passed):
        print(
            f"{kind}, {scene}, seed {seed}: {miss:.2f} mm off, {len(hits)} regions. {pose.reason}"
        )
    return figures | {"seconds": seconds}


def faults(kind: str, seed: int) -> list[bool]:
    """Whether a boss, and a hole, fail the part with a region at their place."""
    rng = np.random.default_rng([seed, list(made.KINDS).index(kind)])
    part, found = made.KINDS[kind](rng, 48), []
    model = homolog.prepare(made.mesh_of(part))
    x, y, z = made.dented(made.scanned(part, rng), rng)[1]
    for faulty in (part + made.pin(x, y, 4, 48, z - 1, z + 8), part - made.pin(x, y, 4, 48)):
        points = made.scanned(faulty, rng, [made.table(part)]).points
        motion = as_matrix(random_rotation(rng), rng.normal(0, 100, 3))
        result = homolog.compare(moved(points, motion), model, tolerance=TOLERANCE)
        back = np.linalg.inv(result.transform @ motion)
        near = [
            np.linalg.norm(moved(each.position, back)[:2] - (x, y)) < 6 for each in result.regions
        ]
        found.append(result.passed is False and any(near))
        if not found[-1]:
            print(f"{kind}, fault {len(found)}, seed {seed}: {result.reason}")
    return found


def diameter_errors(kind: str, seed: int) -> list[float]:
    """Of the bores and bosses that were seen; NaN for the others."""
    rng = np.random.default_rng([seed, list(made.KINDS).index(kind)])
    part = made.KINDS[kind](rng, 48)
    points, growth = made.scanned(part, rng, count=100_000).points, 1.005
    features = homolog.compare(points * growth, made.mesh_of(part), aligned=True).features
    rounds = [each for each in features if each.nominal]
    return [abs(each.measured - growth * each.nominal) if each.seen else np.nan for each in rounds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=list(made.KINDS))
    parser.add_argument("--scenes", nargs="+", default=list(SCENES))
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--threads", type=int)
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    rows = [
        trial(kind, scene, seed, args.threads)
        for seed in seeds
        for kind in args.kinds
        for scene in args.scenes
    ]
    seconds = np.median([row.pop("seconds") for row in rows])
    shares = (f"{name} {np.mean([row[name] for row in rows]):.1%}" for name in rows[0])
    print(f"{len(rows)} scans: {', '.join(shares)}, median {seconds:.2f} s")
    cases = [(kind, seed) for seed in seeds for kind in args.kinds]
    found = np.sum([faults(*case) for case in cases], axis=0)
    print(f"Of {len(cases)} each, {found[0]} bosses and {found[1]} holes are found")
    errors = np.concatenate([diameter_errors(*case) for case in cases])
    if len(seen := errors[np.isfinite(errors)]):
        print(
            f"{len(seen)} of {len(errors)} diameters seen, {np.sum(seen <= 0.02)} within 0.02 mm;"
            f" median {np.median(seen):.4f}, worst {seen.max():.4f}"
        )


if __name__ == "__main__":
    main()

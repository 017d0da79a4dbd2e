"""Accuracy and speed of `homolog.locate` on depth frames with known poses.

python benchmarks/locate.py SET... [--count N] [--blind] [--absent MESH] [--seed 0]
python benchmarks/locate.py SET --points 300000 3000000
python benchmarks/locate.py SET --proposers [--count N]

A set is a folder of FRAME.npz, with `depth`, `camera` (3, 3), and for each copy its name in
`models`, its pose in `poses` and its `visible` share; and of models/NAME.npz. A pose is right if
all of the model lies within a tenth of its diameter of a copy that no likelier pose has found.
Recall is over the copies that are at least half visible, and only as many poses count as there
are copies.
"""

import argparse
import resource
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

import homolog
from homolog.geometry.rigid import as_matrix, local_pose, moved, random_rotation
from homolog.parallel.threads import SERIAL
from homolog.registration.description import describe
from homolog.registration.graph import graph_priors
from homolog.registration.locate.scene import reduce_scan
from homolog.registration.locate.search import refined
from homolog.registration.locate.settings import SETTINGS
from homolog.registration.locate.template import Template, template_of
from homolog.registration.locate.voting import pair_table, voted_poses
from homolog.registration.pair import pair_up
from homolog.registration.problem import Problem, network_for
from homolog.registration.proposers import matched_poses
from homolog.registration.reduction import downsample, normalise
from homolog.registration.settings import SETTINGS as REGISTER

ORIGIN = np.zeros(3)
VOXEL = 0.035  # of the registrar's descriptors, in the model's diameters


class Case(NamedTuple):
    model: homolog.Shape
    points: np.ndarray
    poses: np.ndarray
    visible: np.ndarray


def frames(folder: Path, count: int, rng: np.random.Generator) -> Iterator[list[Case]]:
    """A case for each model of a frame. The model is given a random pose."""
    for file in rng.permutation(sorted(folder.glob("*.npz")))[:count]:
        frame, cases = np.load(file), []
        v, u = np.nonzero(frame["depth"])
        rays = np.c_[u, v, np.ones(len(u))] @ np.linalg.inv(frame["camera"]).T
        points = rays * frame["depth"][v, u, None]
        for name in np.unique(frame["models"]):
            mesh, own = homolog.read(folder / "models" / f"{name}.npz"), frame["models"] == name
            motion = as_matrix(random_rotation(rng), rng.normal(0, mesh.vertices.std(), 3))
            model = homolog.Shape(moved(mesh.vertices, motion), mesh.faces)
            poses = frame["poses"][own] @ np.linalg.inv(motion)
            cases.append(Case(model, points, poses, frame["visible"][own]))
        yield cases


def hits(template: Template, truth: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """(copies, poses), both as transforms between the files' coordinates."""
    motions = np.linalg.inv(truth)[:, None] @ np.reshape(poses, (-1, 4, 4))
    motions = local_pose(motions.reshape(-1, 4, 4), template.frame, template.frame)
    return template.gaps(motions).reshape(len(truth), -1) < SETTINGS.same


def accuracy(all_cases: Iterator[list[Case]], blind: bool, absent: homolog.Shape | None) -> str:
    recalled, right, chances, seconds, strangers = [], [], [], [], []
    viewpoint = None if blind else ORIGIN
    for cases in all_cases:
        for model, points, truth, visible in cases:
            start = time.process_time()
            found = homolog.locate(model, points, viewpoint=viewpoint, threads=1).instances
            seconds.append(time.process_time() - start)
            on = hits(template_of(model), truth, [each.transform for each in found])
            recalled += on[visible >= 0.5, : len(truth)].any(axis=1).tolist()
            right += (on & (on.cumsum(axis=1) == 1)).any(axis=0).tolist()
            chances += [each.probability for each in found]
        if absent:
            strangers.append(homolog.locate(absent, points, viewpoint=viewpoint, threads=1).verdict)
    is_right, good = np.array(right), np.array(chances) >= SETTINGS.good
    return (
        f"recall {sum(recalled)} of {len(recalled)}; right: {is_right[good].sum()} of {good.sum()} "
        f"good, {is_right[~good].sum()} of {(~good).sum()} ambiguous; absent model good in "
        f"{strangers.count('good')} of {len(strangers)}, ambiguous in "
        f"{strangers.count('ambiguous')}; median {np.median(seconds):.2f} s of processor time"
    )


def scaling(case: Case, counts: list[int], rng: np.random.Generator) -> str:
    """The frame's points are repeated, each moved by up to half a pixel across the view."""
    lines = []
    for count in [counts[0], *counts]:  # the first call loads the compiled loops
        points = case.points[np.arange(count) * len(case.points) // count]
        points[:, :2] += rng.uniform(-0.0009, 0.0009, (count, 2)) * points[:, 2:]
        start = time.process_time()
        found = homolog.locate(case.model, points, viewpoint=ORIGIN, threads=1)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        lines.append(
            f"{count:,} points: {time.process_time() - start:.2f} s, {peak:.2f} GB, {found}"
        )
    return "\n".join(lines[1:])


def proposers(all_cases: Iterator[list[Case]]) -> str:
    """How many copies each source of poses reaches, after the same refinement."""
    network, wanted = network_for("learned", None), 0
    totals = {name: np.zeros(2) for name in ("point pairs", "descriptors", "with the graph", "all")}
    for model, points, truth, visible in (case for cases in all_cases for case in cases):
        if not len(truth := truth[visible >= 0.5]):
            continue
        template = template_of(model)
        scan, clock = reduce_scan(points, template.frame.unit, ORIGIN), [time.process_time()]
        proposed = [voted_poses(pair_table(template.voters), scan, SERIAL)]
        clock.append(time.process_time())
        # The registrar too is spared the tables and walls.
        objects = homolog.Shape(points[np.isin(scan.scene.owners[scan.cell_of], scan.voters)])
        clouds = [downsample(normalise(s), VOXEL * template.frame.unit) for s in (model, objects)]
        pair = pair_up(describe(clouds[0], network), describe(clouds[1], network), Problem(network))
        for with_graph in (False, True):
            guides = {"priors": graph_priors(pair.clouds, network)} if with_graph else {}
            poses = pair.in_files(matched_poses(pair, REGISTER.in_map, **guides))
            proposed.append((local_pose(poses, template.frame, scan.frame), np.ones(len(poses))))
            clock.append(time.process_time())
        reached = []
        for poses, votes in proposed:
            poses = scan.frame.to_world @ refined(template, scan, poses, votes, SERIAL)
            reached.append(hits(template, truth, poses @ np.linalg.inv(template.frame.to_world)))
        counts = [each.any(axis=1).sum() for each in (*reached, np.hstack(reached))]
        seconds = np.array(clock)[[1, 2, 3, 3]] - np.array(clock)[[0, 1, 1, 0]]
        for total, row in zip(totals.values(), np.c_[counts, seconds], strict=True):
            total += row
        wanted += len(truth)
    return "; ".join(f"{k} {n:.0f} of {wanted} in {s:.1f} s" for k, (n, s) in totals.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--count", type=int, default=20, help="frames of each set")
    parser.add_argument("--blind", action="store_true", help="give no viewpoint")
    parser.add_argument("--absent", type=homolog.read, help="a model that is in no frame")
    parser.add_argument("--points", type=int, nargs="+", help="time one frame at these sizes")
    parser.add_argument("--proposers", action="store_true", help="compare sources of poses")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    for folder in args.sets:
        rng = np.random.default_rng(args.seed)
        cases = frames(folder, args.count, rng)
        if args.points:
            result = scaling(max(next(cases), key=lambda c: c.visible.max()), args.points, rng)
        else:
            result = (
                proposers(cases) if args.proposers else accuracy(cases, args.blind, args.absent)
            )
        print(f"{folder.name}: {result}", flush=True)


if __name__ == "__main__":
    main()

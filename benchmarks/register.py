"""Measure `homolog.register`: its recall and verdicts, its time against peers, and its growth.

    python benchmarks/register.py recall DATA [SUITE ...] [--with METHOD_OR_PEER]
    python benchmarks/register.py proposers DATA [SUITE ...] [--with learned]
    python benchmarks/register.py without DATA [SUITE ...] --proposer NAME [--with learned]
    python benchmarks/register.py speed DATA [SUITE ...] [--cpu]
    python benchmarks/register.py command DATA
    python benchmarks/register.py size

Run all but the first three on an idle machine. `register_suites.py` gives the layout of DATA.
"""

import argparse
import json
import multiprocessing
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import register_peers
from register_suites import SUITES, cases

import homolog
from homolog.geometry.rigid import as_matrix, degrees_between, moved, random_rotation
from homolog.geometry.sampling import sample_faces
from homolog.learning.synthesis.objects import Stock
from homolog.learning.synthesis.rooms import room
from homolog.parallel.threads import single_blas
from homolog.registration.method import solve
from homolog.registration.pair import describe_pair, reduce_pair
from homolog.registration.problem import Problem, network_for
from homolog.registration.proposers import PROPOSERS, refined, search
from homolog.stages import escalate

PEERS = {"open3d": register_peers.open3d, "kiss": register_peers.kiss}
RIVAL_OF = {"3dmatch": "kiss", "lidar": "kiss", "rgm-partial": "open3d"}


def seconds(work: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    start = clock()
    work()
    return clock() - start


def recall(suite: str, data: Path, pairs: int, seed: int, solver: str) -> dict[str, float]:
    rows = []
    for source, target, voxel, is_right in cases(suite, data, pairs, seed):
        if solver in PEERS:
            rows.append((is_right(PEERS[solver](source, target, voxel)), True))
        else:
            pose = homolog.register(source, target, method=solver)
            rows.append((is_right(pose.transform), pose.verdict == "good" or pose.symmetric))
    right, good = np.array(rows).T
    return {
        "recall": 100 * right.mean(),
        "good_but_wrong": 100 * (good & ~right).sum() / max(good.sum(), 1),
        "right_called_good": 100 * (good & right).sum() / max(right.sum(), 1),
        "pairs": len(rows),
    }


def proposers(suite: str, data: Path, pairs: int, seed: int, method: str) -> dict[str, float]:
    """The share of pairs whose best hypothesis is right, as each proposer is added in its turn."""
    rows, model = [], network_for(method, None)
    for source, target, _, is_right in cases(suite, data, pairs, seed):
        problem = Problem(model, (homolog.prepare(source), homolog.prepare(target)), method)
        with single_blas:
            found, row = search(describe_pair(problem, reduce_pair(problem)), ()), {}
            for proposer in PROPOSERS:
                found = escalate([proposer], problem, found, refined, problem.log)
                if len(found):
                    row[proposer.name] = 100 * is_right(found.transforms[0])
        rows.append(row)
    return {name: np.mean([row[name] for row in rows]) for name in rows[0]}


def without(name: str, suite: str, data: Path, pairs: int, seed: int, method: str) -> dict:
    """The final recall with all proposers and with all but one, and the pairs that differ."""
    rows, model = [], network_for(method, None)
    others = [each for each in PROPOSERS if each.name != name]
    for source, target, _, is_right in cases(suite, data, pairs, seed):
        problem = Problem(model, (homolog.prepare(source), homolog.prepare(target)), method)
        with single_blas:
            on = solve(problem)
            off = solve(problem, others) if f"propose {name}" in dict(on.stages) else on
        rows.append((is_right(on.transform), is_right(off.transform)))
    on, off = np.array(rows).T
    changes = {"won": (on & ~off).sum(), "lost": (off & ~on).sum()}
    return {"on": 100 * on.mean(), "off": 100 * off.mean(), **changes, "pairs": len(rows)}


def compared(rows: list[list[float]], peer: str) -> dict[str, float]:
    ours, theirs = np.median(rows, axis=0)
    return {"homolog": ours, peer: theirs, "ratio": ours / theirs, "runs": len(rows)}


def speed(suite: str, data: Path, pairs: int, seed: int, cpu: bool) -> dict[str, float]:
    """Median seconds a pair. The two tools take turns, after one run each to load."""
    peer, rows = RIVAL_OF.get(suite, "kiss"), []
    for source, target, voxel, _ in cases(suite, data, pairs, seed):
        tools = (
            partial(homolog.register, source, target),
            partial(PEERS[peer], source, target, voxel),
        )
        if not rows:
            for tool in tools:
                tool()
        rows.append([])
        for tool in tools:
            time.sleep(0.05)  # the last tool's threads stop spinning
            rows[-1].append(seconds(tool, time.process_time if cpu else time.perf_counter))
    return compared(rows, peer)


def command(data: Path) -> dict[str, float]:
    """Whole processes, on two KITTI sweeps brought to 100,000 points each."""
    rng = np.random.default_rng(0)
    pair = json.loads((data / "kitti" / "pairs.json").read_text())[0]
    with tempfile.TemporaryDirectory() as folder:
        files = [f"{folder}/{end}.npy" for end in ("source", "target")]
        for end, file in zip(("source", "target"), files, strict=True):
            points = rng.permutation(np.load(data / "kitti" / f"{pair[end]}.npz")["points"])
            np.save(file, np.resize(points, (100_000, 3)) + rng.normal(0, 0.01, (100_000, 3)))
        lines = ["-m", "homolog", "register", *files], [register_peers.__file__, *files, "0.3"]
        run = partial(subprocess.run, check=True, capture_output=True)
        rows = [
            [seconds(partial(run, [sys.executable, *line])) for line in lines] for _ in range(6)
        ]
    return compared(rows[1:], "kiss")


def at_size(count: int) -> dict[str, float]:
    """Two noisy samplings of a room. The peak is the whole process's, with both inputs."""
    rng = np.random.default_rng(0)
    mesh, motion = room(Stock(None), rng), as_matrix(random_rotation(rng), 5.0)
    source, target = np.empty((2, count, 3))
    for start in range(0, count, 50_000):
        for cloud, pose in ((source, np.eye(4)), (target, motion)):
            points = sample_faces(*mesh, 50_000, rng) + rng.normal(0, 0.002, (50_000, 3))
            cloud[start : start + 50_000] = moved(points, pose)
    homolog.register(source[:500], source[:500])
    start = time.perf_counter()
    pose = homolog.register(source, target)
    elapsed = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "seconds": elapsed,
        "peak_gb": peak * (1 if sys.platform == "darwin" else 1024) / 1e9,
        "degrees_off": degrees_between(pose.transform, motion),
    }


def show(name: str, figures: dict[str, float]) -> None:
    print(
        f"{name:<17}", "  ".join(f"{key} {value:.4g}" for key, value in figures.items()), flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    modes = ["recall", "proposers", "without", "speed", "command", "size"]
    parser.add_argument("what", choices=modes)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("suites", nargs="*")
    solvers = ["auto", "learned", "classical", *PEERS]
    parser.add_argument("--with", dest="solver", choices=solvers, default="auto")
    parser.add_argument("--proposer", choices={each.name for each in PROPOSERS}, default="graph")
    parser.add_argument("--cpu", action="store_true", help="for speed: CPU time, of all threads")
    parser.add_argument("--pairs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if args.what != "size" and not (args.data and args.data.is_dir()):
        parser.error("name the data folder")
    if unknown := set(args.suites) - set(SUITES):
        parser.error(f"no suite {unknown.pop()}; choose from {', '.join(SUITES)}")
    clouds = [suite for suite in SUITES if suite != "depth"]  # the peers and `solve` take no mesh
    if args.what == "recall":
        for suite in args.suites or (clouds if args.solver in PEERS else SUITES):
            show(suite, recall(suite, args.data, args.pairs, args.seed, args.solver))
    elif args.what == "proposers":
        for suite in args.suites or clouds:
            show(suite, proposers(suite, args.data, args.pairs, args.seed, args.solver))
    elif args.what == "without":
        for suite in args.suites or clouds:
            show(
                suite, without(args.proposer, suite, args.data, args.pairs, args.seed, args.solver)
            )
    elif args.what == "speed":
        for suite in args.suites or RIVAL_OF:
            show(suite, speed(suite, args.data, args.pairs, args.seed, args.cpu))
    elif args.what == "command":
        show("whole command", command(args.data))
    else:
        for count in (50_000, 500_000, 5_000_000):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                show(f"{count:,} points", fresh.submit(at_size, count).result())


if __name__ == "__main__":
    main()

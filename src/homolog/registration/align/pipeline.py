"""`align`: describe, choose and register pairs, join, refine, judge, lift."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np

from homolog.inputs import checks
from homolog.inputs.sources import Source, sources_of
from homolog.parallel import Runner
from homolog.parallel.threads import Workers, workers
from homolog.registration.align.description import Describer, describe_scans
from homolog.registration.align.lifting import lift
from homolog.registration.align.motions import Follow, followed
from homolog.registration.align.pairs import Pairs
from homolog.registration.align.refinement import overlapping_pairs, refine_jointly
from homolog.registration.align.result import Alignment
from homolog.registration.align.scene import Layout, Scene
from homolog.registration.align.search import close_loops, follow_starts, search_groups
from homolog.registration.align.starts import Starts, checked_reference, checked_starts, scene_of
from homolog.registration.align.verdict import judge, measured_pairs
from homolog.shape import Direction, InputError, Method, PathLike, ShapeLike
from homolog.stages import StageLog

MOST_SCANS = 2000  # their descriptions take about 4 MB each


def scan_sources(scans: PathLike | Iterable[ShapeLike | Source], **reading: Any) -> list[Source]:
    sources = sources_of(scans, "scan", reading, split=True, most=MOST_SCANS)
    if len(sources) < 2:
        given = f"{sources[0].name}: it is one scan" if sources else "scans: there are none"
        raise InputError(f"{given}, and aligning needs at least two")
    return sources


def align(
    scans: Iterable[ShapeLike | Source] | PathLike,
    *,
    init: Starts | None = None,
    reference: int | PathLike | None = None,
    up: Direction | None = None,
    follow: Follow | None = None,
    method: Method = "auto",
    model: PathLike | None = None,
    seed: int = 0,
    threads: int | None = None,
    runner: Runner | None = None,
) -> Alignment:
    """Bring scans of one object or place into one frame, from any order and pose.

    `scans` is a list of what `register` takes, a folder, or an E57 or PTX file of several scans.
    Files are read one at a time. Scans that cannot be placed come out as groups of their own.

    init: start poses into one frame, which the result keeps: a 4 x 4 matrix or None for each
        scan, an `Alignment`, a file of poses, or "identity". By default those that the files
        store; "none" ignores them.
    reference: the scan that does not move, by its number or name.
    up: the vertical of levelled scans, as "z", "-y" or a vector. With starts, in their frame.
    follow: "object" or "background", where the one turned while the other stood still.
    method, model, seed: as for `register`, without "paper".
    threads: by default all cores. The result does not depend on it.
    runner: in place of `threads`, for processes, a Dask cluster, progress or a journal.
    """
    if checks.checked_method(method, model) == "paper":
        raise InputError(
            "method 'paper' registers one pair; align takes auto, learned or classical"
        )
    describer = Describer(method, model, checks.checked_seed(seed))
    vertical = None if up is None else checks.checked_direction(up, "up")
    if follow not in (None, *get_args(Follow)):
        raise InputError(f"follow must be 'object' or 'background', not {follow!r}")
    sources = scan_sources(scans)
    starts, fixed = checked_starts(init, sources), checked_reference(reference, sources)
    with runner or Runner(threads=threads) as runner, workers(runner.threads) as pool:
        job = _Job(describer, starts, fixed, vertical, runner, pool)
        whole, scene = job.join(sources)
        if follow is None and not whole.groups.any() and any(s is not None for s in scene.starts):
            return whole  # the starts say which motion is meant
        parts = replace(job, starts=scene.starts)
        return followed(whole, scene.scans, lambda cut: parts.join(cut)[0], follow)


@dataclass(frozen=True)
class _Job:
    describer: Describer
    starts: list[np.ndarray | None] | None
    reference: int | None
    up: np.ndarray | None
    runner: Runner
    workers: Workers

    def join(self, sources: list[Source]) -> tuple[Alignment, Scene]:
        describer, runner, log = self.describer, self.runner, StageLog("align")
        with log.stage("describe"):
            scene = scene_of(describe_scans(sources, describer, runner), self.starts, self.up)
        keys = None if runner.journal is None else [scan.key for scan in scene.scans]
        pairs, layout = Pairs(scene, describer, runner, keys), Layout.apart(len(scene))
        with log.stage("pairs"):
            follow_starts(pairs, layout)
            search_groups(pairs, layout)
        with log.stage("loops"):
            graph = close_loops(pairs, layout)
        with log.stage("refine"):
            overlapping = overlapping_pairs(scene, layout, graph.edges)
            refine_jointly(scene, layout, overlapping, self.workers)
        with log.stage("judge"):
            placed = lift(scene, layout, self.reference)
            judgement = judge(graph, placed.groups, placed.groups[placed.anchor])
            measured = measured_pairs(pairs, graph, overlapping)
        alignment = Alignment(
            **placed._asdict(),
            **judgement._asdict(),
            pairs=measured,
            voxel=scene.voxel,
            stages=tuple(log.stages),
            sources=tuple(sources),
            clouds=tuple(scan.cloud for scan in scene.scans),
        )
        return alignment, scene

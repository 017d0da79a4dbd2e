"""Register chosen pairs of scans, and keep every pose that may be right as an edge."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from homolog.geometry.icp import OneWay
from homolog.geometry.rigid import world_pose
from homolog.parallel import Arrays, Runner, Task, fingerprint
from homolog.registration.align.description import Describer
from homolog.registration.align.edges import Edges
from homolog.registration.align.scene import Ends, Scene
from homolog.registration.align.settings import SETTINGS
from homolog.registration.description import Described
from homolog.registration.pair import pair_up
from homolog.registration.problem import Problem, network_for
from homolog.registration.proposers import PROPOSERS, search
from homolog.registration.refinement import samples_of
from homolog.registration.settings import SETTINGS as REGISTER
from homolog.registration.verdict import rival_rows
from homolog.shape import Both
from homolog.stages import Proposer

# A search, or the refinement of a pose that the caller's starts or the other pairs give.
Effort = Literal["quick", "wide", "start", "implied"]

_BY_NAME = {proposer.name: proposer for proposer in PROPOSERS}
_QUICK, _GIVEN = (_BY_NAME["descriptors"], _BY_NAME["half turns"]), (_BY_NAME["init"],)
# A sure pair is searched on as well, for the rivals that would speak against it.
_WIDE = (Proposer(name, _BY_NAME[name].propose) for name in ("more descriptors", "variants"))
_PROPOSERS = {"quick": _QUICK, "wide": (*_QUICK, *_WIDE), "start": _GIVEN, "implied": _GIVEN}
_COLUMNS = Edges._fields[:3]  # those that a task returns


class Attempt(NamedTuple):
    effort: Effort
    given: np.ndarray | None  # the pose to refine
    result: Arrays


@dataclass(eq=False)
class Pairs:
    """The pairs tried so far."""

    scene: Scene
    describer: Describer
    runner: Runner
    keys: list[str] | None  # of the scans' content, if there is a journal
    attempts: dict[Ends, list[Attempt]] = field(default_factory=dict)

    def search(self, title: str, pairs: Iterable[Iterable[int]], effort: Effort) -> None:
        wanted, done = (
            dict.fromkeys(self.scene.ordered(*pair) for pair in pairs),
            self.tried(effort),
        )
        self._run(title, [(ends, None) for ends in wanted if not done[ends]], effort)

    def refine(self, title: str, posed: Iterable[tuple[Ends, np.ndarray]], effort: Effort) -> None:
        self._run(title, [each for each in posed if self._is_new(*each)], effort)

    def tried(self, *efforts: Effort) -> np.ndarray:
        """(k, k) which pairs have had one of these efforts."""
        done = np.eye(len(self.scene), dtype=bool)
        for ends, attempts in self.attempts.items():
            done[ends] = done[ends[::-1]] = any(each.effort in efforts for each in attempts)
        return done

    def best_odds(self) -> np.ndarray:
        """(k, k) of each pair that was tried."""
        odds = np.full((len(self.scene),) * 2, -np.inf)
        for ends, attempts in self.attempts.items():
            odds[ends] = odds[ends[::-1]] = max(each.result["odds"][0] for each in attempts)
        return odds

    def edges(self) -> Edges:
        parts, widely = [], self.tried("wide")
        for ends, attempts in self.attempts.items():
            source = self.scene.scans[ends[0]]
            for effort, _, result in attempts:
                count = np.count_nonzero(result["odds"] > SETTINGS.least_odds)
                if count and not (effort == "quick" and widely[ends]):  # which found it again
                    own = [result[key][:count] for key in _COLUMNS]
                    same = ends, effort, source.distance.spokes, source.radius
                    parts.append(Edges(*own, *(np.array([each] * count) for each in same)))
        return Edges.concatenated(parts)

    def _is_new(self, ends: Ends, pose: np.ndarray) -> bool:
        attempts, source = self.attempts.get(ends, ()), self.scene.scans[ends[0]]
        known = [known for each in attempts for known in (each.given, *each.result["poses"])]
        moves = [source.distance.apart(pose, each) for each in known if each is not None]
        return bool(min(moves, default=np.inf) > SETTINGS.agreement)

    def _run(
        self, title: str, wanted: Sequence[tuple[Ends, np.ndarray | None]], effort: Effort
    ) -> None:
        if not wanted:
            return
        describer = self.describer
        model = describer.model and Path(describer.model)
        settings = fingerprint(describer.method, model, describer.seed, effort, SETTINGS, REGISTER)
        tasks = [self._task(ends, given, effort, settings) for ends, given in wanted]
        for (ends, given), result in zip(wanted, self.runner.map(title, tasks), strict=True):
            self.attempts.setdefault(ends, []).append(Attempt(effort, given, result))

    def _task(
        self, ends: Ends, given: np.ndarray | None, effort: Effort, settings: str
    ) -> Task[Arrays]:
        scene, (a, b), key = self.scene, ends, ""
        source, target = scene.scans[a], scene.scans[b]
        up = None if scene.ups is None else (scene.ups[a], scene.ups[b])
        if self.keys:
            key = fingerprint(self.keys[a], self.keys[b], scene.voxel, settings, given, *(up or ()))
        init = None if given is None else world_pose(given, source.cloud.frame, target.cloud.frame)
        work = partial(
            _register, source.described, target.described, self.describer, effort, init, up
        )
        return Task(f"{source.name} and {target.name}", work, key)


def _register(
    source: Described,
    target: Described,
    describer: Describer,
    effort: Effort,
    init: np.ndarray | None,
    up: Both | None,
) -> Arrays:
    model = network_for(describer.method, describer.model)
    pair = pair_up(source, target, Problem(model, method=describer.method, init=init, up=up))
    found = search(pair, _PROPOSERS[effort])
    odds = found.odds - 0.8 * max(found.odds[0] - SETTINGS.trusted_odds, 0)
    odds += SETTINGS.start_odds * (effort == "start")
    rivals = rival_rows(found)  # too close for this pair to decide, whatever their odds
    odds[rivals] = odds[rivals].clip(odds[0] - SETTINGS.rival_gap)
    order = np.argsort(-odds, kind="stable")
    rows = order[pair.distance.distinct(found.poses[order], REGISTER.same)[: SETTINGS.hypotheses]]
    rows = rows[: max(np.count_nonzero(odds[rows] > SETTINGS.least_odds), 1)]
    closest = OneWay(samples_of(source.cloud, REGISTER.coarse_samples), target.cloud.tree)
    weighting = REGISTER.fine._replace(point_weight=SETTINGS.point_weight)
    information = closest(found.poses[rows], weighting)[:, :6, :6]
    return dict(zip(_COLUMNS, (found.poses[rows], odds[rows], information), strict=True))

"""The pairs of a registration protocol."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from homolog.evaluation.object_sets import ObjectSet, read_objects
from homolog.evaluation.protocols import Protocol
from homolog.evaluation.rigid_pairs import Disturbance, RigidPair, fragment_pair, published_pair
from homolog.evaluation.scan_sets import FragmentPair, read_fragment_pairs
from homolog.evaluation.selection import Selection
from homolog.shape import InputError

LEAST_OVERLAP = 0.5

Maker = Callable[[], RigidPair]


class PosePairs:
    def __init__(self, protocol: Protocol, paths: list[Path], selection: Selection) -> None:
        path, *more = protocol.locate(paths)
        if more:
            raise InputError(f"{protocol.name} takes one folder")
        if selection.turn or not selection.shuffle:
            raise InputError(f"{protocol.name} fixes its own motions and order of points")
        self.notes: list[str] = []
        if protocol.disturbance is None:
            self._makers = _scan_pairs(path, selection)
        else:
            objects = read_objects(path, "test")
            self.notes += objects.notes
            self._makers = _object_pairs(objects, protocol.disturbance, selection)
        if not self._makers:
            raise InputError(f"{path}: has no pair for {protocol.name}")

    def __len__(self) -> int:
        return len(self._makers)

    def __getitem__(self, number: int) -> RigidPair:
        return self._makers[number]()


def _object_pairs(objects: ObjectSet, kind: Disturbance, selection: Selection) -> list[Maker]:
    """Pair k is seeded by k, as published. Asked for more, the objects come round again."""
    tested = objects.half(second=True) if kind == "unseen" else range(len(objects.categories))
    wanted = selection.wanted([objects.categories[index] for index in tested])
    chosen = [pair for pair in enumerate(tested) if objects.categories[pair[1]] in wanted]
    rounds = -(-(selection.pairs or 1) // len(chosen))
    chosen = [(k + lap * len(tested), index) for lap in range(rounds) for k, index in chosen]

    def make(number: int, index: int) -> RigidPair:
        seed = (number + selection.seed * 1_000_003) % 2**32
        pair = published_pair(objects.cloud(index), kind, seed, selection.shared_points)
        return replace(pair, category=objects.categories[index], name=str(number))

    return [partial(make, *entry) for entry in selection.thinned(chosen)]


def _scan_pairs(path: Path, selection: Selection) -> list[Maker]:
    listed = read_fragment_pairs(path)
    wanted = selection.wanted([pair.scene for pair in listed]) if listed else set()
    chosen = [pair for pair in listed if pair.scene in wanted and pair.overlap() > LEAST_OVERLAP]

    def make(number: int, fragments: FragmentPair) -> RigidPair:
        pair = fragment_pair(*fragments.clouds(), np.random.default_rng([selection.seed, number]))
        name = f"{fragments.source.stem} {fragments.target.stem}"
        return replace(pair, category=fragments.scene, name=name)

    return [partial(make, *entry) for entry in selection.thinned(list(enumerate(chosen)))]

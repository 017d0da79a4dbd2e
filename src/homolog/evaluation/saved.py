"""Maps and poses that another program has saved, and the pairs for it to work on."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

import homolog
from homolog.evaluation.files import read_arrays, vertex_indices
from homolog.evaluation.map_pairs import MapPair, Side
from homolog.evaluation.methods import MapAnswer
from homolog.evaluation.pose_pairs import PosePairs
from homolog.evaluation.rigid_pairs import RigidPair
from homolog.io.matrix import read_matrix
from homolog.io.values import read_values
from homolog.shape import InputError, PathLike, Shape

_MAP_SUFFIXES = (".npz", ".npy", ".txt", ".csv", ".map")
_POSE_SUFFIXES = (".json", ".txt", ".csv", ".npy")


@dataclass(frozen=True)
class Saved:
    """A method whose answers are the files of a folder, one for each pair."""

    folder: PathLike

    def map(self, pair: MapPair) -> MapAnswer:
        """The files number vertices as the data set does, however the pair is shuffled."""
        source, target = pair
        stems = [f"{source.name}__{target.name}", f"{source.name}_{target.name}"]
        if stems[0] in self._archive:
            file = Path(self.folder, "maps.npz")
            return MapAnswer(_as_shown(self._archive[stems[0]], source, target, file))
        file = self._file(stems, _MAP_SUFFIXES)
        if file.suffix == ".npz":
            fit = homolog.Correspondence.load(file)
            return MapAnswer(
                _as_shown(fit.indices, source, target, file),
                _as_shown(fit.inverse().indices, target, source, file),
            )
        values, *_ = read_values(file, source.shape, labels=False).columns.values()
        return MapAnswer(_as_shown(values, source, target, file))

    def pose(self, pair: RigidPair) -> np.ndarray:
        return read_matrix(self._file([_stem(pair)], _POSE_SUFFIXES))

    @cached_property
    def _archive(self) -> dict[str, Any]:
        file = Path(self.folder, "maps.npz")
        return read_arrays(file) if file.is_file() else {}

    def _file(self, stems: list[str], suffixes: tuple[str, ...]) -> Path:
        files = (Path(self.folder, stem + suffix) for stem in stems for suffix in suffixes)
        if (file := next(filter(Path.is_file, files), None)) is None:
            raise InputError(f"{self.folder}: has no {stems[0]} ending in {', '.join(suffixes)}")
        return file


def write_pairs(pairs: PosePairs, folder: Path) -> None:
    """Each pair's clouds, as source/NAME.ply and target/NAME.ply."""
    if any((folder / role).exists() for role in ("source", "target")):
        raise InputError(f"{folder}: it already holds source or target; choose a new folder")
    for number in range(len(pairs)):
        pair = pairs[number]
        for role, points in (("source", pair.source), ("target", pair.target)):
            homolog.write(folder / role / f"{_stem(pair)}.ply", Shape(points))


def _stem(pair: RigidPair) -> str:
    return "_".join([pair.category, *pair.name.split()]).replace("/", "_").replace("\\", "_")


def _as_shown(values: np.ndarray, start: Side, end: Side, file: Path) -> np.ndarray:
    found = vertex_indices(values, len(end.original), int(file.suffix == ".map"), file)
    if len(found) != len(start.original) or found.min() < 0:
        raise InputError(f"{file}: a map must give each vertex of {start.name} one of {end.name}")
    return np.argsort(end.original)[found[start.original]]

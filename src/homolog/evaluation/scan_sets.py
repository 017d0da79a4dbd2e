"""Fragments of scanned scenes with their true poses, as 3DMatch publishes them."""

import json
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

import homolog
from homolog.evaluation.files import read_arrays, read_text, reading
from homolog.geometry.rigid import moved
from homolog.shape import InputError

OVERLAP_RADIUS = 0.0375  # metres


@dataclass(frozen=True, eq=False)
class FragmentPair:
    scene: str
    source: Path
    target: Path
    transform: np.ndarray  # from the source's frame into the target's
    listed_overlap: float | None = None

    def clouds(self) -> tuple[np.ndarray, np.ndarray]:
        """Both fragments in the target's frame."""
        return moved(_points(self.source), self.transform), _points(self.target)

    def overlap(self) -> float:
        """The share of the source that has a target point close by."""
        if self.listed_overlap is not None:
            return self.listed_overlap
        source, target = self.clouds()
        source = source[:: len(source) // 5000 + 1]
        tree = KDTree(target, balanced_tree=False)
        return float(np.isfinite(tree.query(source, distance_upper_bound=OVERLAP_RADIUS)[0]).mean())


def read_fragment_pairs(path: Path) -> list[FragmentPair]:
    """The pairs of one scene's folder, or of every scene in a folder."""
    listed = ("pairs.json", "3dmatch*/pairs.json", "register/3dmatch*/pairs.json", "*/pairs.json")
    for pattern in listed:
        if files := sorted(path.glob(pattern)):
            return [pair for file in files for pair in _from_json(file)]
    beside = path.resolve().with_name(f"{path.resolve().name}-evaluation")
    for folder, pattern in ((path, "gt.log"), (beside, "gt.log"), (path, "*/gt.log")):
        if files := sorted(folder.glob(pattern)):
            return [pair for file in files for pair in _from_log(file)]
    raise InputError(f"{path}: holds no gt.log or pairs.json, nor do its folders")


def _from_json(file: Path) -> list[FragmentPair]:
    with reading(file, "list of pairs"):
        return [
            FragmentPair(
                file.resolve().parent.name,
                file.with_name(f"{entry['source']}.npz"),
                file.with_name(f"{entry['target']}.npz"),
                np.array(entry["transform"], float).reshape(4, 4),
                entry.get("overlap"),
            )
            for entry in json.loads(read_text(file))
        ]


def _from_log(file: Path) -> list[FragmentPair]:
    """Each entry is `i j count` and the matrix that moves fragment j onto fragment i."""
    folder = file.resolve().parent
    scene = folder.with_name(folder.name.removesuffix("-evaluation"))
    with reading(file, "gt.log"):
        entries = np.array(read_text(file).split(), float).reshape(-1, 19)
        return [
            FragmentPair(
                scene.name,
                scene / f"cloud_bin_{int(entry[1])}.ply",
                scene / f"cloud_bin_{int(entry[0])}.ply",
                entry[3:].reshape(4, 4),
            )
            for entry in entries
        ]


@lru_cache(maxsize=16)
def _points(file: Path) -> np.ndarray:
    if file.suffix != ".npz":
        return homolog.prepare(file).shape.vertices
    with reading(file, "fragment"):
        return homolog.prepare(read_arrays(file)["points"], str(file)).shape.vertices

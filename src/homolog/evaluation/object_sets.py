"""Collections of rigid objects: ModelNet40, ShapeNet, or any folder of shapes."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

import homolog
from homolog.evaluation.files import read_arrays, read_table, read_text, reading, visible
from homolog.evaluation.rigid_pairs import choose
from homolog.evaluation.shape_sets import MESH_SUFFIXES
from homolog.geometry.sampling import farthest_points, sample_faces
from homolog.shape import InputError, Shape

Split = Literal["train", "test"]

POINTS = 2048


@dataclass(frozen=True)
class ObjectSet:
    categories: list[str]  # of each object
    order: list[str]  # the categories, as the set numbers them
    cloud: Callable[[int], np.ndarray]  # an object's points, in about the unit sphere
    is_split: bool = True  # into training and test objects

    @classmethod
    def from_arrays(cls, points: np.ndarray, category: np.ndarray) -> "ObjectSet":
        categories = [str(name) for name in category.reshape(len(points))]
        return cls(categories, sorted(set(categories)), lambda k: points[k].astype(float), False)

    def half(self, second: bool) -> list[int]:
        """The objects of the first or second half of the categories, for the unseen protocol."""
        if len(self.order) < 2:
            raise InputError("the unseen protocol needs objects of two categories or more")
        later = set(self.order[len(self.order) // 2 :])
        return [k for k, name in enumerate(self.categories) if (name in later) == second]


def read_objects(path: Path, split: Split) -> ObjectSet:
    """A set that has no splits serves whole for either."""
    if not path.is_dir():
        raise InputError(f"{path}: no such folder")
    if (path / "shapes.npz").is_file():
        return _from_archive(path / "shapes.npz")
    if visible(path, "*.h5"):
        return _from_hdf5(path, split)
    if (path / "synsetoffset2category.txt").is_file():
        return _from_part_annotations(path, split)
    for pattern in (f"*/{split}/*", f"{split}/*/*", f"{split}/*", "*", "*/*"):
        files = [f for f in visible(path, pattern) if f.suffix.lower() in (*MESH_SUFFIXES, ".npy")]
        if files:
            break
    else:
        raise InputError(f"{path}: holds no objects; see the layouts in docs/evaluation.md")
    depth = int(pattern == f"*/{split}/*")
    categories = [(path.resolve() / file.relative_to(path)).parents[depth].name for file in files]

    def cloud(index: int) -> np.ndarray:
        return object_cloud(homolog.prepare(files[index]).shape, np.random.default_rng(index))

    return ObjectSet(categories, sorted(set(categories)), cloud, split in pattern)


def object_cloud(shape: Shape, rng: np.random.Generator) -> np.ndarray:
    """Evenly spread points of a shape, with their mean at 0 and the farthest at 1."""
    if shape.faces is None:
        points = choose(shape.vertices, 4 * POINTS, rng)
    else:
        points = sample_faces(shape.vertices, shape.faces, 4 * POINTS, rng)
    points = points[farthest_points(points, POINTS)]
    points -= points.mean(0)
    return points / np.linalg.norm(points, axis=1).max()


def _stacked(points: np.ndarray, file: Path) -> np.ndarray:
    if points.ndim != 3 or points.shape[2] != 3 or not points.size or not np.isfinite(points).all():
        raise InputError(f"{file}: expected finite clouds of shape (s, n, 3), not {points.shape}")
    return points


def _from_archive(file: Path) -> ObjectSet:
    arrays = read_arrays(file)
    with reading(file, "set of objects"):
        return ObjectSet.from_arrays(_stacked(arrays["points"], file), arrays["category"])


def _from_hdf5(folder: Path, split: Split) -> ObjectSet:
    files = visible(folder, f"*{split}*.h5")
    if not files:
        raise InputError(f"{folder}: has no .h5 file with '{split}' in its name")
    clouds: list[np.ndarray] = []
    labels: list[int] = []
    for file in files:
        arrays = read_arrays(file)
        with reading(file, "set of objects"):
            clouds += list(_stacked(arrays["data"], file))
            labels += arrays["label"].reshape(len(arrays["data"])).astype(int).tolist()
    order = [str(label) for label in range(max(labels) + 1)]
    for listing in visible(folder, "shape_names.txt") + visible(
        folder, "all_object_categories.txt"
    ):
        names = [line.split()[0] for line in read_text(listing).splitlines() if line.strip()]
        if len(names) < len(order):
            raise InputError(f"{listing}: names {len(names)} categories, but {len(order)} are used")
        order = names
    return ObjectSet([order[label] for label in labels], order, lambda k: clouds[k].astype(float))


def _from_part_annotations(folder: Path, split: Split) -> ObjectSet:
    listing = folder / "train_test_split" / f"shuffled_{split}_file_list.json"
    with reading(folder, "ShapeNet part folder"):
        words = read_text(folder / "synsetoffset2category.txt").split()
        names = dict(zip(words[1::2], words[::2], strict=True))
        entries = [entry.split("/")[-2:] for entry in json.loads(read_text(listing))]
        categories = [names[synset] for synset, _ in entries]

    def cloud(index: int) -> np.ndarray:
        synset, name = entries[index]
        file = folder / synset / "points" / f"{name}.pts"
        file = file if file.is_file() else folder / synset / f"{name}.txt"
        points = _stacked(read_table(file)[None, :, :3], file)[0]
        return choose(points / np.abs(points).max(), POINTS, np.random.default_rng(index))

    return ObjectSet(categories, list(names.values()), cloud)

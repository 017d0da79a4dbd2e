"""Collections of rigid objects: ModelNet40, ShapeNet, or any folder of shapes."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

import homolog
from homolog.evaluation.files import read_arrays, read_table, read_text, reading, visible
from homolog.evaluation.layouts import shape_files
from homolog.evaluation.rigid_pairs import choose
from homolog.evaluation.shape_sets import ShapeSet
from homolog.geometry.sampling import farthest_points, sample_faces
from homolog.shape import InputError, Shape

Split = Literal["train", "test"]

POINTS = 2048
_SYNSETS = "synsetoffset2category.txt"


@dataclass(frozen=True)
class ObjectSet:
    categories: list[str]  # of each object
    order: list[str]  # the categories, as the set numbers them
    cloud: Callable[[int], np.ndarray]  # an object's points, in about the unit sphere
    is_split: bool = True  # into training and test objects
    notes: tuple[str, ...] = ()  # on the files that are not used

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
    if not path.exists():
        raise InputError(f"{path}: no such folder or file")
    if (path / "shapes.npz").is_file():
        return _from_archive(path / "shapes.npz")
    if visible(path, "*.h5"):
        return _from_hdf5(path, split)
    if (path / _SYNSETS).is_file():
        return _from_part_annotations(path, split)
    files, notes, is_split = shape_files(path, split)
    if len(files) == 1 or files[0].suffix.lower() in (".mat", ".vert"):
        members = ShapeSet(path)
        categories = [path.resolve().stem] * len(members.names)
        shapes = [partial(lambda name: members.load(name).shape, name) for name in members.names]
    else:
        folders = [file.absolute().parent for file in files]
        categories = [(f.parent if is_split and f.name == split else f).name for f in folders]
        shapes = [partial(lambda file: homolog.prepare(file).shape, file) for file in files]

    def cloud(index: int) -> np.ndarray:
        return object_cloud(shapes[index](), np.random.default_rng(index))

    return ObjectSet(categories, sorted(set(categories)), cloud, is_split, tuple(notes))


def is_packed(path: Path) -> bool:
    """Whether the set is in a layout of its own, and not a file for each shape."""
    return any(visible(path, pattern) for pattern in ("shapes.npz", "*.h5", _SYNSETS))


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
        words = read_text(folder / _SYNSETS).split()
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

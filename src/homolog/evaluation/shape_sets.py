"""Collections of deformable shapes with their true correspondences, in the usual layouts."""

import os
import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import KDTree

import homolog
from homolog.evaluation.files import read_arrays, read_table, read_text, vertex_indices, visible
from homolog.evaluation.layouts import ARRAY_SUFFIXES, pair_named, shape_files
from homolog.io.validate import validate
from homolog.shape import InputError, Shape

# Where downloads keep their templates and maps, from the shapes' folder.
TRUTH_FOLDERS = (".", "corres", "../corres", "../matches/FARMgt_txt", "../FARMgt_txt")


@dataclass(frozen=True, eq=False)
class Member:
    name: str
    shape: Shape
    surface: Shape  # what errors are measured on: the shape, or the clean mesh behind a cloud
    template: np.ndarray | None = None  # its vertex for each of the set's common points, or -1
    scored: np.ndarray | None = None  # the vertices at which a map from it is scored


class ShapeSet:
    """A folder with a file for each shape, or one file that stacks shapes in one vertex order."""

    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        self.path = path
        files, self.notes, _ = shape_files(path)  # a note names what is not used, or is guessed
        self.folder = Path(os.path.commonpath([file.parent for file in files]))
        self._files: dict[str, Path] = {}
        for file in files:
            name = file.relative_to(self.folder).with_suffix("").as_posix()
            if (first := self._files.setdefault(name, file)) != file:
                self.notes.append(f"{file}: not used, since {first.name} has the same name")
        self._stack: dict[str, Any] = {}
        if len(files) == 1 and files[0].suffix.lower() in ARRAY_SUFFIXES:
            arrays = read_arrays(files[0])
            if np.ndim(arrays.get("vertices", 0)) == 3:
                self._stack = arrays
                self._files = {f"{n:03d}": files[0] for n in range(len(arrays["vertices"]))}
        self.names = list(self._files)
        self.load = lru_cache(maxsize=128)(self._load)
        lists = [self.folder / "pairs.txt", self.folder.parent / "test_pairs.txt"]
        lists += [path / "pairs.txt", *visible(self.folder.parent, "PAIRS_list*.txt")]
        self.pair_list = next(filter(Path.is_file, lists), None)

    def listed_pairs(self) -> list[tuple[str, str]] | None:
        """The pairs that the set itself names, if it does. A download may lack some of them."""
        if (file := self.pair_list) is None:
            archived = [(*key.split("__", 1),) for key in self._archived_maps]
            pairs = [(p[0], p[1]) for p in archived if p[1:] and self._files.keys() >= set(p)]
            return [*self._map_files, *pairs] or None
        pairs, unused = [], []
        for number, line in enumerate(read_text(file).splitlines(), 1):
            row = [self._named(word) for word in re.findall(r"[^\s,]+", line)]
            if len(row) not in (0, 2):
                raise InputError(f"{file}: each line must name two shapes; line {number} does not")
            if row and self._files.keys() >= set(row):
                pairs.append((row[0], row[1]))
            elif row:
                unused.append(str(number))
        if not pairs:
            raise InputError(f"{file}: no line names two of the shapes in {self.folder}")
        if unused:
            lines = ", ".join(unused[:5]) + (f" and {len(unused) - 5:,} more" if unused[5:] else "")
            self.notes.append(f"{file}: not used, since a shape is not there: line {lines}")
        return pairs

    def _named(self, word: str) -> str:
        """A list may name a shape with its extension."""
        return word if word in self._files else word.rpartition(".")[0]

    def truth(self, source: Member, target: Member) -> tuple[np.ndarray, np.ndarray]:
        """Vertices of the source, and the vertex of the target that each belongs to."""
        ends = self.stored_map(source, target)
        if ends is not None:
            starts = np.arange(len(ends)) if source.scored is None else source.scored
            ends = ends[starts]
        elif source.template is not None and target.template is not None:
            starts, ends = source.template, target.template
        elif same_connectivity(source.shape, target.shape):
            starts = ends = np.arange(len(source.shape.vertices))
        else:
            starts = ends = np.zeros(0, int)
        if len(starts) != len(ends) or not (known := (starts >= 0) & (ends >= 0)).any():
            raise InputError(
                f"{self.path}: no true correspondence from {source.name} to {target.name}; it "
                "takes .vts files of one length, a map file, or the same triangles in both"
            )
        return starts[known], ends[known]

    def _arrays(self, name: str) -> dict[str, Any]:
        file = self._files[name]
        if self._stack:
            vertices = self._stack["vertices"][int(name)]
            arrays = self._stack | {"vertices": vertices, "template": np.arange(len(vertices))}
        elif file.suffix.lower() in ARRAY_SUFFIXES:
            arrays = read_arrays(file)
        elif file.suffix.lower() == ".vert":
            arrays = {"VERT": read_table(file), "TRIV": read_table(file.with_suffix(".tri"))}
        else:
            shape = homolog.read(file)
            arrays = {"vertices": shape.vertices, "faces": shape.faces}
            if shape.rows is not None and shape.rows[-1] != len(shape.rows) - 1:
                arrays["rows"] = shape.rows
        return arrays

    def _load(self, name: str) -> Member:
        file, arrays = self._files[name], self._arrays(name)
        shape = surface = _checked(Shape(*_geometry(arrays, file)), file)
        count = len(shape.vertices)
        if "clean_faces" in arrays:
            surface = _checked(Shape(arrays["clean_vertices"], arrays["clean_faces"]), file)
        template = scored = None
        for key, first in (("scored", 0), ("smpl_matches", 1)):
            if key in arrays:
                scored = vertex_indices(arrays[key], count, first, file)
        if "template" in arrays:
            template = vertex_indices(arrays["template"], count, 0, file)
        if vts := self._vts_file(name):
            if "rows" in arrays:
                raise InputError(
                    f"{file}: has rows that are not finite, so {vts.name} cannot apply"
                )
            template = vertex_indices(read_table(vts)[:, 0], count, self._vts_start, vts)
        return Member(name, shape, surface, template, scored)

    def _vts_file(self, name: str) -> Path | None:
        files = (self.folder / folder / f"{name}.vts" for folder in TRUTH_FOLDERS)
        return next(filter(Path.is_file, files), None)

    @cached_property
    def _vts_start(self) -> int:
        """1, as is usual, unless the shapes show that their .vts files count from 0."""
        files = {name: file for name in self.names if (file := self._vts_file(name))}
        lists = {name: read_table(files[name])[:, 0].astype(int) for name in list(files)[:2]}
        points = [np.asarray(_geometry(self._arrays(name), self._files[name])[0]) for name in lists]
        if not _counts_from_zero([*lists.values()], points):
            return 1
        self.notes.append(f"{next(iter(files.values()))}: the .vts files count from 0, not from 1")
        return 0

    @cached_property
    def _archived_maps(self) -> dict[str, Any]:
        file = self.folder / "maps.npz"
        return read_arrays(file) if file.is_file() else {}

    @cached_property
    def _map_files(self) -> dict[tuple[str, str], Path]:
        files = [file for name in TRUTH_FOLDERS for file in visible(self.folder / name, "*_*")]
        names, maps = set(self._files), [f for f in files if f.suffix in (".map", ".txt")]
        return {pair: file for file in maps if (pair := pair_named(file, names))}

    def stored_map(self, source: Member, target: Member) -> np.ndarray | None:
        key, count = f"{source.name}__{target.name}", len(target.shape.vertices)
        if key in self._archived_maps:
            file = self.folder / "maps.npz"
            ends = vertex_indices(self._archived_maps[key], count, 0, file)
        elif (source.name, target.name) in self._map_files:
            file = self._map_files[source.name, target.name]
            ends = vertex_indices(read_table(file).ravel(), count, 1, file)
        else:
            return None
        if len(ends) != len(source.shape.vertices):
            raise InputError(f"{file}: the map must have an entry for each vertex of {source.name}")
        return ends


def same_connectivity(first: Shape, second: Shape) -> bool:
    if first.faces is None or second.faces is None:
        return False
    return len(first.vertices) == len(second.vertices) and np.array_equal(first.faces, second.faces)


def _counts_from_zero(lists: list[np.ndarray], shapes: list[np.ndarray]) -> bool:
    """Read from the right start, points that are neighbours on one shape are so on the other."""
    if any(numbers.max() >= len(points) for numbers, points in zip(lists, shapes, strict=True)):
        return False
    has_zero = any(numbers.min() == 0 for numbers in lists)
    if len(lists) < 2 or len(lists[0]) != len(lists[1]) or len(lists[0]) < 20:
        return has_zero
    spreads = []
    for start in (0, 1):
        first, second = (p[(n - start).clip(0)] for n, p in zip(lists, shapes, strict=True))
        neighbours = KDTree(np.nan_to_num(first)).query(np.nan_to_num(first), 4)[1]
        spreads.append(np.linalg.norm(second[neighbours] - second[:, None], axis=2).mean())
    # In one vertex order both starts do equally well, and only a 0 tells.
    return bool(spreads[0] < (1.25 if has_zero else 0.8) * spreads[1])


def _geometry(arrays: dict[str, Any], file: Path) -> tuple[Any, Any]:
    if {"X", "Y", "Z"} <= arrays.keys():
        arrays = {"VERT": np.column_stack([arrays[axis] for axis in "XYZ"])} | arrays
    vertices, faces = (
        next((arrays[key] for key in keys if key in arrays), None)
        for keys in (("vertices", "VERT", "points"), ("faces", "TRIV", "f"))
    )
    if vertices is None:
        raise InputError(f"{file}: has no array named vertices, VERT, points, or X, Y and Z")
    # MATLAB counts from 1, though Python programs also write .mat files.
    if faces is not None and file.suffix.lower() in (".mat", ".vert") and np.min(faces) == 1:
        faces = np.asarray(faces) - 1
    return vertices, faces


def _checked(shape: Shape, file: Path) -> Shape:
    shape, kept = validate(shape, file)
    if kept is not None:
        raise InputError(f"{file}: some of its vertices are not finite")
    return shape

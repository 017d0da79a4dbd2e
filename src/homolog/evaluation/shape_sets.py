"""Collections of deformable shapes with their true correspondences, in the usual layouts."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

import homolog
from homolog.evaluation.files import read_arrays, read_table, read_text, vertex_indices, visible
from homolog.io.validate import validate
from homolog.shape import InputError, Shape

MESH_SUFFIXES = (".off", ".ply", ".obj", ".stl", ".glb", ".gltf", ".xyz", ".pcd", ".las", ".laz")
ARRAY_SUFFIXES = (".npz", ".mat", ".npy")
# Where downloads keep their shapes, templates and maps, if not at the top.
SHAPE_FOLDERS = ("off", "mat", "obj", "shapes", "vtx_5k", "training/registrations", "registrations")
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
        files = [path] if path.is_file() else _shape_files(path)
        self.folder = files[0].parent
        self._files = {file.stem: file for file in files}
        self._stack: dict[str, Any] = {}
        if len(files) == 1 and files[0].suffix.lower() in ARRAY_SUFFIXES:
            arrays = read_arrays(files[0])
            if np.ndim(arrays.get("vertices", 0)) == 3:
                self._stack = arrays
                self._files = {f"{n:03d}": files[0] for n in range(len(arrays["vertices"]))}
        self.names = list(self._files)
        self.load = lru_cache(maxsize=128)(self._load)

    def listed_pairs(self) -> list[tuple[str, str]] | None:
        """The pairs that the set itself names, if it does."""
        lists = [self.folder / "pairs.txt", self.folder.parent / "test_pairs.txt"]
        lists += visible(self.folder.parent, "PAIRS_list*.txt")
        for file in filter(Path.is_file, lists):
            rows = [re.split(r"[\s,]+", line.strip()) for line in read_text(file).splitlines()]
            rows = [row for row in rows if row != [""]]
            if any(len(row) != 2 for row in rows):
                raise InputError(f"{file}: each line must name two shapes")
            pairs = [(a, b) for a, b in rows]
            break
        else:
            pairs = list(self._map_files)
        # A download may be partial.
        return [(a, b) for a, b in pairs if a in self._files and b in self._files] or None

    def truth(self, source: Member, target: Member) -> tuple[np.ndarray, np.ndarray]:
        """Vertices of the source, and the vertex of the target that each belongs to."""
        ends = self._stored_map(source, target)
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

    def _load(self, name: str) -> Member:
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
        for vts in filter(Path.is_file, (self.folder / f / f"{name}.vts" for f in TRUTH_FOLDERS)):
            if "rows" in arrays:
                raise InputError(
                    f"{file}: has rows that are not finite, so {vts.name} cannot apply"
                )
            template = vertex_indices(read_table(vts)[:, 0], count, 1, vts)
        return Member(name, shape, surface, template, scored)

    @cached_property
    def _archived_maps(self) -> dict[str, Any]:
        file = self.folder / "maps.npz"
        return read_arrays(file) if file.is_file() else {}

    @cached_property
    def _map_files(self) -> dict[tuple[str, str], Path]:
        found = {}
        for file in (file for name in TRUTH_FOLDERS for file in visible(self.folder / name, "*_*")):
            if file.suffix in (".map", ".txt"):
                for gap in re.finditer("_", file.stem):
                    pair = file.stem[: gap.start()], file.stem[gap.end() :]
                    if all(name in self._files for name in pair):
                        found[pair] = file
        return found

    def _stored_map(self, source: Member, target: Member) -> np.ndarray | None:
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


def _shape_files(path: Path) -> list[Path]:
    for name in (".", *SHAPE_FOLDERS):
        suffixes = (*MESH_SUFFIXES, *ARRAY_SUFFIXES, ".vert")
        files = [f for f in visible(path / name) if f.suffix.lower() in suffixes]
        files = [file for file in files if file.name != "maps.npz"]
        if files:
            return files
    raise InputError(f"{path}: holds no shapes ({', '.join(MESH_SUFFIXES + ARRAY_SUFFIXES)})")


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

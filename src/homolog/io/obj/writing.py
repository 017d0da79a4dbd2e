"""Write a new OBJ file, or the lines of the one that was read with what has changed in them."""

import copy
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from homolog.geometry.rigid import moved
from homolog.io import parsing
from homolog.io.atomic import atomic_write
from homolog.io.document import Document, Revision, faces_of
from homolog.io.moving import renewed_normals
from homolog.io.numerals import Ragged, format_rows
from homolog.io.obj.editing import OWN_MATERIAL, Edit
from homolog.io.obj.materials import Library, material_changes
from homolog.io.obj.statements import chunks
from homolog.io.parsing import as_bytes
from homolog.io.polygons import Faces, distinct_rows, reversed_runs
from homolog.io.radiometry import HAS_COLOR
from homolog.io.sidecars import sidecar_path, write_sidecar
from homolog.io.textures import ImageFile, image_paths, write_images, write_texture
from homolog.shape import Shape

_USEMTL = rb"(?m)^[ \t]*usemtl\b(.*)"


class Corners(NamedTuple):
    """For each face corner its entry in each list, or -1."""

    vertices: np.ndarray
    uv: np.ndarray
    normals: np.ndarray


_NO_CORNERS = Corners(*np.empty((3, 0), np.int32))


def write(path: Path, shape: Shape) -> None:
    header = _space_remark(shape)
    textured = shape.texture is not None and shape.uv is not None
    if shape.texture is not None and textured:
        image = write_texture(path, shape.texture)
        header += _write_library(path, [f"newmtl {OWN_MATERIAL}", "Kd 1 1 1", f"map_Kd {image}"])
    with atomic_write(path) as stream:
        stream.write(as_bytes(header))
        stream.writelines(_vertex_lines(shape))
        if shape.normals is not None:
            stream.writelines(format_rows(b"vn %s", shape.normals))
        faces = faces_of(shape)
        uv, uv_numbers = _uv_table(faces)
        stream.writelines(format_rows(b"vt %s", uv))
        if textured:
            stream.write(f"usemtl {OWN_MATERIAL}\n".encode())
        normal_numbers = None if shape.normals is None else faces.corners
        stream.writelines(_face_lines(faces, uv_numbers, normal_numbers))


@dataclass(eq=False, kw_only=True, repr=False)
class ObjDocument(Document):
    suffixes = (".obj",)

    data: bytes
    library: Library
    names: list[tuple[int, str, str]]  # of o, g, usemtl and mtllib: the next face, keyword, name
    normals: np.ndarray  # the 'vn' lines
    corners: Corners = _NO_CORNERS

    def write(self, path: Path, shape: Shape, revision: Revision) -> None:
        if revision.repainted and shape.texture is not None and self.uv_layout is not None:
            revision = revision._replace(changed=revision.changed | {"uv"})
        same_space = parsing.declared_space(self.data[:1000].decode("latin-1")) == shape.space
        library = self._write_materials(path, shape, revision)
        normals, normal_numbers = self._normals(shape, revision)
        recolored, relaid = "colors" in revision.changed, "uv" in revision.changed
        edit = Edit(
            positions=_lines(_vertex_lines(shape if recolored else replace(shape, colors=None))),
            recolored=recolored,
            without_space=not same_space,
            without_libraries=bool(library),
            needs_material=revision.repainted and shape.texture is not None,
        )
        # A list whose numbering has changed is written anew, and the faces with it.
        directions = _lines(format_rows(b"vn %s", normals))
        if normal_numbers is None and len(normals):
            edit.normals = directions
        else:
            edit.new_lists = directions
        if relaid or normal_numbers is not None or self.mirrored:
            uv, edit.faces = self._new_faces(shape, relaid, normal_numbers)
            edit.new_lists, edit.without_uv = chain(edit.new_lists, uv), relaid
        with atomic_write(path) as stream:
            stream.write(as_bytes(("" if same_space else _space_remark(shape)) + library))
            stream.writelines(map(edit.applied, chunks(self.data)))
            stream.writelines(line + b"\n" for line in edit.new_lists)  # if there were no faces

    def reversed(self) -> Self:
        other, count = super().reversed(), len(self.corners.vertices) // 3
        order = reversed_runs(np.full(count, 3) if self.polygons is None else self.polygons.sizes)
        other.corners = Corners(*(each[order] for each in self.corners))
        return other

    def left_out(self, path: Path, shape: Shape, revision: Revision, lost: list[str]) -> list[str]:
        others = any(material.other_maps for material in self.library.materials.values())
        lost = [name for name in lost if name != HAS_COLOR]
        return lost + ["other texture maps"] * (others and revision.repainted)

    def companions(self, path: Path, shape: Shape, revision: Revision) -> list[Path]:
        textured = revision.repainted and shape.texture is not None and shape.uv is not None
        if not self.library.lines and not textured:
            return []
        images = [] if revision.repainted else image_paths(path, self.images)
        return [sidecar_path(path, ".mtl"), *images, *[sidecar_path(path, ".png")] * textured]

    def painted(self, images: list[ImageFile]) -> "ObjDocument":
        count = (
            len(self.corners.vertices) // 3 if self.polygons is None else len(self.polygons.sizes)
        )
        changes = material_changes(self.names, count)
        written = [b"", *re.findall(_USEMTL, self.data)]
        decoded = ["", *(name for _, keyword, name in self.names if keyword == "usemtl")]
        spelled = {
            new: parsing.verbatim(old.strip()) for new, old in zip(decoded, written, strict=False)
        }
        names = [spelled.get(name) or OWN_MATERIAL for name in dict.fromkeys(changes.values())]
        painted = copy.copy(self)
        painted.library, painted.images = self.library.painted(names, images, self.images)
        if not changes[0]:
            painted.data = f"usemtl {OWN_MATERIAL}\n".encode() + self.data
        return painted

    def named_parts(self, shape: Shape) -> Iterator[tuple[str, np.ndarray]]:
        vertices = self.corners.vertices
        vertices = vertices if shape.row_vertices is None else shape.row_vertices[vertices]
        sizes = np.full(len(vertices) // 3, 3) if self.polygons is None else self.polygons.sizes
        bounds, current, start = np.r_[0, sizes.cumsum()], dict[str, list[str]](), 0
        for face, keyword, name in [*self.names, (len(sizes), "g", "")]:
            if (end := bounds[face]) > start:
                yield from ((n, vertices[start:end]) for each in current.values() for n in each)
            if keyword != "mtllib":
                current[keyword] = [name, *(name.split() if keyword == "g" else ())]
            start = end

    def _write_materials(self, path: Path, shape: Shape, revision: Revision) -> str:
        """The 'mtllib' lines, or nothing if the file's own stay."""
        if not self.companions(path, shape, revision):
            return ""
        if not revision.repainted:
            names = write_images(path, self.images)
            lines = [
                line.text if line.image is None else line.text + names[line.image]
                for line in self.library.lines
            ]
            missing = "".join(f"mtllib {name}\n" for name in self.library.missing)
            return _write_library(path, lines) + missing
        lines = [line.text for line in self.library.lines if not line.is_map]
        if shape.texture is None or shape.uv is None:
            return _write_library(path, lines)
        used = [parsing.verbatim(name.strip()) for name in re.findall(_USEMTL, self.data)]
        undefined, painted = dict.fromkeys([*used, OWN_MATERIAL]), []
        paint = f"\nKd 1 1 1\nmap_Kd {write_texture(path, shape.texture)}"
        for line in lines:
            keyword, _, rest = line.replace("\t", " ").strip().partition(" ")
            if keyword.lower() == "newmtl":
                undefined.pop(rest.strip(), None)
                painted.append(line + paint)
            elif keyword.lower() != "kd":
                painted.append(line)
        return _write_library(path, painted + [f"newmtl {name}{paint}" for name in undefined])

    def _normals(self, shape: Shape, revision: Revision) -> tuple[np.ndarray, np.ndarray | None]:
        """The 'vn' lines, and each corner's line if that is no longer the file's."""
        vertices, old_numbers = self.corners.vertices, self.corners.normals
        normals, numbers, used = self.normals @ revision.turn.T, old_numbers, old_numbers >= 0
        if not len(vertices):
            same = shape.normals is None and revision.rigid
            given = np.empty((0, 3)) if shape.normals is None else shape.normals
            return (
                (normals, None)
                if same
                else (given, None if len(given) == len(normals) else numbers)
            )
        if used.any() and not revision.rigid and self._step == 1:
            # Corners far apart may share a line, if their normals happened to be equal.
            first, groups = distinct_rows(np.column_stack([vertices, old_numbers]))
            triangles, before = self._triangles(), moved(self._old_rows(shape), revision.motion)
            faces, users, old = vertices[triangles], groups[triangles], normals[old_numbers[first]]
            renewed = renewed_normals(before, shape.vertices, faces, users, old)
            if len(np.unique(old_numbers[first])) == len(first):
                normals[old_numbers[used]] = renewed[groups[used]]
            else:
                normals, numbers = renewed, np.where(used, groups, -1)
        if shape.normals is not None and not (
            used.all() and np.allclose(normals[numbers], shape.normals[vertices], atol=1e-6)
        ):
            normals, numbers = shape.normals, vertices
        same = len(normals) == len(self.normals) and np.array_equal(numbers, old_numbers)
        return normals, None if same else numbers

    def _old_rows(self, shape: Shape) -> np.ndarray:
        """The positions that were read, by file row."""
        if len(self._vertices) == len(shape.vertices):
            return self._vertices
        rows = np.full(shape.vertices.shape, np.nan)
        rows[np.isfinite(shape.vertices).all(axis=1)] = self._vertices
        return rows

    def _triangles(self) -> np.ndarray:
        if self.polygons is None:
            return np.arange(len(self.corners.vertices)).reshape(-1, 3)
        return self.polygons.triangles

    def _new_faces(
        self, shape: Shape, relaid: bool, normal_numbers: np.ndarray | None
    ) -> tuple[Iterator[bytes], Iterator[bytes]]:
        """The new 'vt' lines, and the text that replaces each 'f' line."""
        faces = faces_of(shape if relaid else replace(shape, uv=None))
        uv, uv_numbers = _uv_table(faces) if relaid else (np.empty((0, 2)), self.corners.uv)
        numbers = self.corners.normals if normal_numbers is None else normal_numbers
        lines = _lines(_face_lines(faces, uv_numbers, numbers[faces.places]))
        counts = np.bincount(faces.origins).tolist()
        return _lines(format_rows(b"vt %s", uv)), (b"\n".join(islice(lines, n)) for n in counts)


def _space_remark(shape: Shape) -> str:
    return f"# SPACE={shape.space}\n" if shape.space else ""


def _write_library(model: Path, lines: list[str]) -> str:
    name = write_sidecar(model, ".mtl", as_bytes("\n".join(lines).rstrip("\n") + "\n"))
    return f"mtllib {name}\n"


def _vertex_lines(shape: Shape) -> Iterator[bytes]:
    if shape.colors is None:
        return format_rows(b"v %s", shape.vertices)
    return format_rows(b"v %s %s", shape.vertices, (shape.colors / 255).round(6))


def _lines(texts: Iterator[bytes]) -> Iterator[bytes]:
    return chain.from_iterable(map(bytes.splitlines, texts))


def _uv_table(faces: Faces) -> tuple[np.ndarray, np.ndarray | None]:
    if faces.uv is None:
        return np.empty((0, 2)), None
    first, numbers = distinct_rows(faces.uv)
    return faces.uv[first], numbers


def _face_lines(faces: Faces, uv: np.ndarray | None, normals: np.ndarray | None) -> Iterator[bytes]:
    lists = [faces.corners, uv, normals]
    while len(lists) > 1 and (lists[-1] is None or lists[-1].max(initial=-1) < 0):
        lists.pop()
    table = 1 + np.column_stack(
        [np.full(len(faces.corners), -1) if n is None else n for n in lists]
    )
    rows = Ragged(table.ravel(), len(lists) * faces.sizes[faces.sizes > 0])
    texts = format_rows(b"f %s", rows, separators=b"/" * (len(lists) - 1) + b" ")
    if table[:, -1].all():  # a zero stands for an index that a corner lacks
        return (text.replace(b"/0/", b"//") for text in texts)
    return (re.sub(rb"(/0)+(?=\s)", b"", text).replace(b"/0/", b"//") for text in texts)

"""Write a new OBJ file, or the lines of the one that was read with what has changed in them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from homolog.io import parsing
from homolog.io.atomic import atomic_write
from homolog.io.document import Document, Revision, faces_of
from homolog.io.moving import renewed_normals
from homolog.io.obj.materials import Library
from homolog.io.parsing import as_bytes, format_rows
from homolog.io.polygons import Faces, distinct_rows
from homolog.io.sidecars import sidecar_path, write_sidecar
from homolog.io.textures import image_paths, write_images, write_texture
from homolog.shape import Shape

_OWN_MATERIAL = "surface"
_CHUNK = 2**16


def statements(text: str) -> Iterator[tuple[str, str, str]]:
    """Each line's keyword, what follows it, and the whole line."""
    for line in text.replace("\\\n", " ").split("\n"):
        keyword, _, rest = line.replace("\t", " ").strip().partition(" ")
        yield keyword, rest, line


def write(path: Path, shape: Shape) -> None:
    header = _space_remark(shape)
    textured = shape.texture is not None and shape.uv is not None
    if shape.texture is not None and textured:
        image = write_texture(path, shape.texture)
        header += _write_library(path, [f"newmtl {_OWN_MATERIAL}", "Kd 1 1 1", f"map_Kd {image}"])
    with atomic_write(path) as stream:
        stream.write(as_bytes(header))
        stream.writelines(_vertex_lines(shape))
        if shape.normals is not None:
            stream.writelines(format_rows("vn %r %r %r", shape.normals))
        faces = faces_of(shape)
        uv, uv_numbers = _uv_table(faces)
        stream.writelines(format_rows("vt %r %r", uv))
        if textured:
            stream.write(f"usemtl {_OWN_MATERIAL}\n".encode())
        normal_numbers = None if shape.normals is None else faces.corners
        stream.writelines(map(str.encode, _face_lines(faces, uv_numbers, normal_numbers)))


@dataclass(eq=False, kw_only=True, repr=False)
class ObjDocument(Document):
    suffixes = (".obj",)

    data: bytes
    library: Library
    vertices: np.ndarray  # by file row
    normals: np.ndarray  # the 'vn' lines
    corners: np.ndarray  # each face corner's (v, vt, vn), with -1 for none
    plain_uv: bool = True  # whether the shape's UVs are the file's, not places in an atlas

    def write(self, path: Path, shape: Shape, revision: Revision) -> None:
        if revision.repainted and shape.texture is not None and not self.plain_uv:
            revision = revision._replace(changed=revision.changed | {"uv"})
        text = parsing.verbatim(self.data)
        header = _space_remark(shape) if parsing.declared_space(text[:1000]) != shape.space else ""
        library = self._write_materials(path, text, shape, revision)
        normals, normal_numbers = self._normals(shape, revision)
        # Lists whose numbering has changed are written anew, and the faces with them.
        renumbered = "uv" in revision.changed or normal_numbers is not None
        new_faces = self._new_faces(shape, revision, normal_numbers) if renumbered else None
        recolored = "colors" in revision.changed
        positions = _lines(_vertex_lines(shape if recolored else replace(shape, colors=None)))
        directions = _lines(format_rows("vn %r %r %r", normals))

        def lines() -> Iterator[str]:
            yield header + library
            lists_due, painted = True, revision.repainted and shape.texture is not None
            for keyword, rest, line in statements(text.removesuffix("\n")):
                if keyword == "v":
                    yield (
                        " ".join([next(positions), *([] if recolored else rest.split()[3:])]) + "\n"
                    )
                elif keyword == "vn":
                    if normal_numbers is None and len(normals):
                        yield next(directions) + "\n"
                elif keyword == "f" and new_faces:
                    if lists_due:
                        yield from (f"{vn}\n" for vn in directions if normal_numbers is not None)
                        yield from (f"{vt}\n" for vt in new_faces[0])
                    yield f"usemtl {_OWN_MATERIAL}\n" * painted + next(new_faces[1])
                    lists_due = painted = False
                elif keyword == "f" and painted:
                    yield f"usemtl {_OWN_MATERIAL}\n{line}\n"
                    painted = False
                elif keyword == "mtllib" and library:
                    continue
                elif keyword != "vt" or "uv" not in revision.changed:
                    painted &= keyword != "usemtl"
                    stale = header or not shape.space
                    yield (
                        parsing.without_space(line) if stale and keyword[:1] == "#" else line
                    ) + "\n"
            yield from (f"{vn}\n" for vn in directions if lists_due and normal_numbers is not None)

        with atomic_write(path) as stream:
            stream.writelines(map(as_bytes, lines()))

    def left_out(self, path: Path, shape: Shape, revision: Revision, lost: list[str]) -> list[str]:
        others = any(material.other_maps for material in self.library.materials.values())
        return lost + ["other texture maps"] * (others and revision.repainted)

    def companions(self, path: Path, shape: Shape, revision: Revision) -> list[Path]:
        textured = revision.repainted and shape.texture is not None and shape.uv is not None
        if not self.library.lines and not textured:
            return []
        images = [] if revision.repainted else image_paths(path, self.images)
        return [sidecar_path(path, ".mtl"), *images, *[sidecar_path(path, ".png")] * textured]

    def named_parts(self, shape: Shape) -> Iterator[tuple[str, np.ndarray]]:
        vertices = self.corners[:, 0]
        vertices = vertices if shape.row_vertices is None else shape.row_vertices[vertices]
        names, start, end = dict[str, list[str]](), 0, 0
        text = parsing.decode(self.data, names_matter=False) + "\ng"
        for keyword, rest, _ in statements(text):
            if keyword == "f":
                end += len(rest.partition("#")[0].split())
            elif keyword in ("o", "g", "usemtl"):
                if end > start:
                    yield from ((n, vertices[start:end]) for each in names.values() for n in each)
                names[keyword], start = (
                    [rest.strip(), *(rest.split() if keyword == "g" else ())],
                    end,
                )

    def _write_materials(self, path: Path, text: str, shape: Shape, revision: Revision) -> str:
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
        used = [rest.strip() for keyword, rest, _ in statements(text) if keyword == "usemtl"]
        undefined, painted = dict.fromkeys([*used, _OWN_MATERIAL]), []
        paint = f"\nKd 1 1 1\nmap_Kd {write_texture(path, shape.texture)}"
        for keyword, rest, line in statements("\n".join(lines)):
            if keyword.lower() == "newmtl":
                undefined.pop(rest.strip(), None)
                painted.append(line + paint)
            elif keyword.lower() != "kd":
                painted.append(line)
        return _write_library(path, painted + [f"newmtl {name}{paint}" for name in undefined])

    def _normals(self, shape: Shape, revision: Revision) -> tuple[np.ndarray, np.ndarray | None]:
        """The 'vn' lines, and each corner's line if that is no longer the file's."""
        vertices, old_numbers = self.corners[:, 0], self.corners[:, 2]
        normals, numbers, used = self.normals @ revision.turn.T, old_numbers, old_numbers >= 0
        if not len(self.corners):
            same = shape.normals is None and revision.rigid
            given = np.empty((0, 3)) if shape.normals is None else shape.normals
            return (
                (normals, None)
                if same
                else (given, None if len(given) == len(normals) else numbers)
            )
        if used.any() and not revision.rigid:
            # Corners far apart may share a line, if their normals happened to be equal.
            first, groups = distinct_rows(self.corners[:, ::2])
            triangles = self._triangles()
            faces, users, old = (
                vertices[triangles],
                groups[triangles],
                self.normals[old_numbers[first]],
            )
            renewed = renewed_normals(self.vertices, shape.vertices, faces, users, old)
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

    def _triangles(self) -> np.ndarray:
        if self.polygons is None:
            return np.arange(len(self.corners)).reshape(-1, 3)
        return self.polygons.triangles

    def _new_faces(
        self, shape: Shape, revision: Revision, normal_numbers: np.ndarray | None
    ) -> tuple[Iterator[str], Iterator[str]]:
        """The new 'vt' lines, and the text that replaces each 'f' line."""
        relaid = "uv" in revision.changed
        faces = faces_of(shape if relaid else replace(shape, uv=None))
        uv, uv_numbers = _uv_table(faces) if relaid else (np.empty((0, 2)), self.corners[:, 1])
        numbers = self.corners[:, 2] if normal_numbers is None else normal_numbers
        lines = _face_lines(faces, uv_numbers, numbers[faces.places])
        texts = ("".join(next(lines) for _ in range(n)) for n in np.bincount(faces.origins))
        return _lines(format_rows("vt %r %r", uv)), texts


def _space_remark(shape: Shape) -> str:
    return f"# SPACE={shape.space}\n" if shape.space else ""


def _write_library(model: Path, lines: list[str]) -> str:
    name = write_sidecar(model, ".mtl", as_bytes("\n".join(lines).rstrip("\n") + "\n"))
    return f"mtllib {name}\n"


def _vertex_lines(shape: Shape) -> Iterator[bytes]:
    if shape.colors is None:
        return format_rows("v %r %r %r", shape.vertices)
    return format_rows("v %r %r %r %.6f %.6f %.6f", shape.vertices, shape.colors / 255)


def _lines(chunks: Iterator[bytes]) -> Iterator[str]:
    return (line for chunk in chunks for line in chunk.decode().splitlines())


def _uv_table(faces: Faces) -> tuple[np.ndarray, np.ndarray | None]:
    if faces.uv is None:
        return np.empty((0, 2)), None
    first, numbers = distinct_rows(faces.uv)
    return faces.uv[first], numbers


def _face_lines(faces: Faces, uv: np.ndarray | None, normals: np.ndarray | None) -> Iterator[str]:
    none = np.full(len(faces.corners), -1)
    table = 1 + np.column_stack([faces.corners, *(none if n is None else n for n in (uv, normals))])
    used = table.any(axis=0)
    corner = " %d" + ("/" + "%d" * int(used[1]) + "/%d" if used[2] else "/%d" * int(used[1]))
    bounds = np.r_[0, faces.sizes.cumsum()]
    has_gaps = not table[:, used].all()
    for start in range(0, len(faces.sizes), _CHUNK):
        sizes = faces.sizes[start : start + _CHUNK].tolist()
        numbers = table[bounds[start] : bounds[start + len(sizes)], used].ravel().tolist()
        text = "".join(f"f{corner * size}\n" for size in sizes if size) % tuple(numbers)
        if has_gaps:  # a zero stands for an index that a corner lacks
            text = re.sub(r"(/0)+(?=\s)", "", text).replace("/0/", "//")
        yield from text.splitlines(keepends=True)

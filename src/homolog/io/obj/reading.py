"""An OBJ file's statements as a shape."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from homolog.io import parsing
from homolog.io.obj.materials import Library, Material, add_texture
from homolog.io.obj.writing import ObjDocument, statements
from homolog.io.parsing import FormatError
from homolog.io.polygons import triangulate
from homolog.io.textures import Companions
from homolog.io.validate import as_colors
from homolog.shape import Shape

_LISTS = ("v", "vt", "vn")
_OTHER_GEOMETRY = {"l": "lines", "p": "points", "curv": "curves", "surf": "free-form surfaces"}


@dataclass
class _Statements:
    lists: dict[str, list[str]] = field(default_factory=lambda: {key: [] for key in _LISTS})
    faces: list[str] = field(default_factory=list)
    # For each face: its line, its material, and how long each list was by then.
    contexts: list[tuple[int, int, int, int, int]] = field(default_factory=list)
    materials: dict[str, int] = field(default_factory=lambda: {"": 0})
    libraries: list[str] = field(default_factory=list)
    groups: set[str] = field(default_factory=set)
    others: dict[str, None] = field(default_factory=dict)


def read(path: Path, companions: Companions) -> Shape:
    data = parsing.read_text_bytes(path)
    text = parsing.decode(data, names_matter=False)
    found = _sort_statements(text)
    if not found.lists["v"]:
        raise FormatError("it is empty, or not an OBJ file: there are no vertices")
    table = _table(found.lists["v"], 3, "vertex")
    shape = Shape(table[:, :3], space=parsing.declared_space(text[:1000]))
    if table.shape[1] >= 6:
        shape.colors = as_colors(table[:, 3:6])
    library = Library()
    for reference in found.libraries:
        library.load(reference, companions)
    shape.document = document = ObjDocument(
        unread=["groups"] * (len(found.groups) > 1) + list(found.others),
        images=list(companions.kept.values()),
        data=data,
        library=library,
        vertices=table[:, :3].copy(),
        normals=_table(found.lists["vn"], 3, "normal")[:, :3],
        corners=np.empty((0, 3), np.int64),
    )
    if found.faces:
        _add_faces(shape, document, found, companions)
    elif len(document.normals) == len(table):
        shape.normals = document.normals.copy()
    return shape


def _add_faces(
    shape: Shape, document: ObjDocument, found: _Statements, companions: Companions
) -> None:
    contexts = np.array(found.contexts)
    sizes, corners = _corners(found, contexts)
    polygons = triangulate(sizes, corners[:, 0], shape.vertices)
    document.corners, document.polygons, shape.faces = corners, polygons, polygons.faces
    shape.normals = _vertex_normals(document.normals, corners, len(shape.vertices))
    if shape.normals is None and (corners[:, 2] >= 0).any():
        document.structure.append("normals of each corner")
    library, names = dict(document.library.materials), list(found.materials)
    if len(library) == 1:  # some exporters leave out usemtl
        library[""] = next(iter(library.values()))
    used, material_of_face = np.unique(contexts[polygons.owners, 1], return_inverse=True)
    materials = [library.get(names[number], Material()) for number in used]
    if (corners[:, 1] >= 0).any():
        uv = _table([f"{line} 0" for line in found.lists["vt"]], 2, "texture coordinate")[:, :2]
        shape.uv = uv = np.vstack([uv, [0, 0]])[corners[polygons.triangles, 1]]
        add_texture(shape, materials, material_of_face, companions)
        document.plain_uv = np.array_equal(shape.uv, uv)
    if shape.texture is None and any(material.color is not None for material in materials):
        document.unread.append("material colours")
    elif len(materials) > 1:
        document.structure.append("materials")
    if any(material.other_maps for material in materials):
        document.unread.append("other texture maps")


def _sort_statements(text: str) -> _Statements:
    found, material = _Statements(), 0
    positions, uv, normals = found.lists.values()
    group = {"g": "", "o": ""}
    for number, (keyword, rest, _) in enumerate(statements(text), 1):
        if keyword in found.lists:
            found.lists[keyword].append(rest.partition("#")[0])
        elif keyword == "f":
            found.faces.append(rest.partition("#")[0])
            found.contexts.append((number, material, len(positions), len(uv), len(normals)))
            found.groups.add(group["o"] + group["g"])
        elif keyword == "usemtl":
            material = found.materials.setdefault(rest.strip(), len(found.materials))
        elif keyword == "mtllib" and rest.strip() not in found.libraries:
            found.libraries.append(rest.strip())
        elif keyword in group:
            group[keyword] = rest
        elif keyword in _OTHER_GEOMETRY:
            found.others[_OTHER_GEOMETRY[keyword]] = None
    return found


def _table(lines: list[str], least: int, what: str) -> np.ndarray:
    """The columns that all lines have."""
    if not lines:
        return np.empty((0, least))
    numbers, starts, lengths = parsing.parse_rows(lines)
    if lengths.min() < least:
        raise FormatError(f"{what} {lengths.argmin() + 1:,} is incomplete: it lacks a coordinate")
    return numbers[starts[:, None] + np.arange(lengths.min())]


def _corners(found: _Statements, contexts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each face's size, and each corner's (v, vt, vn) counted from 0, with -1 for none."""
    sizes = np.array([len(face.split()) for face in found.faces])
    if sizes.min() < 3:
        raise FormatError(f"line {contexts[sizes.argmin(), 0]:,}: the face is incomplete")
    text = "\n".join(found.faces)
    width = 3 if "/" in text else 1
    if width == 3:
        fillers = ("/0/0", "/0", "")
        text = "\n".join([word + fillers[min(word.count("/"), 2)] for word in text.split()])
        text = (text + "\n").replace("//", "/0/").replace("/\n", "/0\n").replace("/", " ")
    numbers = parsing.whole_numbers(parsing.parse_numbers(text), "face index")
    if len(numbers) != width * sizes.sum():
        raise FormatError("a face's corner is not of the form v, v/vt, v//vn or v/vt/vn")
    written = np.zeros((sizes.sum(), 3), np.int64)
    written[:, :width] = numbers.reshape(-1, width)
    corners = np.where(written < 0, written + np.repeat(contexts[:, 2:], sizes, 0), written - 1)
    lengths = np.array([len(lines) for lines in found.lists.values()])
    outside = (corners < 0) | (corners >= lengths)
    # Normals can be done without, and exporters often name lists that they left out.
    wrong = outside[:, :2].copy()
    wrong[:, 1] &= (written[:, 1] != 0) & (lengths[1] > 0)
    if wrong.any():
        corner, kind = np.argwhere(wrong)[0]
        raise FormatError(
            f"line {np.repeat(contexts[:, 0], sizes)[corner]:,}: face index "
            f"{written[corner, kind]} is out of range: there are {lengths[kind]:,} "
            f"'{_LISTS[kind]}' lines"
        )
    return sizes, np.where(outside, -1, corners)


def _vertex_normals(normals: np.ndarray, corners: np.ndarray, count: int) -> np.ndarray | None:
    """The file's normals, if all corners at a vertex agree on one."""
    if (corners[:, 2] < 0).any():
        return None
    per_vertex = normals.copy() if len(normals) == count else np.zeros((count, 3))
    per_vertex[corners[:, 0]] = per_corner = normals[corners[:, 2]]
    return per_vertex if np.array_equal(per_vertex[corners[:, 0]], per_corner) else None

"""An OBJ file's statements as a shape."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from homolog.io import parsing
from homolog.io.document import UvLayout
from homolog.io.numerals import Ragged, parse_numbers, parse_rows, word_starts, words_per_line
from homolog.io.obj.materials import Library, Material, add_texture, material_changes
from homolog.io.obj.statements import FACE, LISTS, NORMAL, PAINT, POSITION, UV, Chunk, chunks
from homolog.io.obj.writing import Corners, ObjDocument
from homolog.io.parsing import FormatError
from homolog.io.polygons import triangulate
from homolog.io.radiometry import HAS_COLOR, NO_COLOR
from homolog.io.textures import Companions
from homolog.io.validate import as_colors, check_counts
from homolog.shape import Shape

_OTHER_GEOMETRY = {b"l": "lines", b"p": "points", b"curv": "curves", b"surf": "free-form surfaces"}
_NAMING = (b"o", b"g", b"usemtl", b"mtllib")
_ENTRIES = (("vertex", 3), ("texture coordinate", 1), ("normal", 3))  # and their least numbers
_LARGEST = 2**31 - 1


@dataclass
class _Statements:
    """What the chunks hold, with the arrays of each still apart."""

    lists: tuple[list[Ragged], ...] = field(default_factory=lambda: ([], [], []))
    counts: list[int] = field(default_factory=lambda: [0, 0, 0, 0])  # so far, and that of faces
    sizes: list[np.ndarray] = field(default_factory=list)
    indices: tuple[list[np.ndarray], ...] = field(default_factory=lambda: ([], [], []))  # from 1
    names: list[tuple[int, bytes, bytes]] = field(default_factory=list)  # next face, keyword, name
    paint: list[bytes] = field(default_factory=list)
    others: dict[str, None] = field(default_factory=dict)

    def add(self, chunk: Chunk) -> None:
        faces = chunk.kinds == FACE
        if faces.any():
            self._add_faces(chunk, faces)
        before = self.counts[FACE] + faces.cumsum()
        for place, keyword, rest in chunk.others():
            if keyword in _NAMING:
                self.names.append((int(before[place]), keyword, rest))
            elif keyword == PAINT:
                self.paint.append(rest)
            elif keyword in _OTHER_GEOMETRY:
                self.others[_OTHER_GEOMETRY[keyword]] = None
        for kind, (what, least) in enumerate(_ENTRIES):
            rows = parse_rows(chunk.arguments(kind))
            if rows.lengths.min(initial=least) < least:
                number = self.counts[kind] + rows.lengths.argmin() + 1
                raise FormatError(f"{what} {number:,} is incomplete: it lacks a coordinate")
            self.lists[kind].append(Ragged(rows.values, rows.lengths.astype(np.int32)))
            self.counts[kind] += len(rows.lengths)
        self.counts[FACE] += int(faces.sum())

    def _add_faces(self, chunk: Chunk, faces: np.ndarray) -> None:
        text = chunk.arguments(FACE)
        sizes = words_per_line(text)
        if sizes.min() < 3:
            line = chunk.first_line + np.flatnonzero(faces)[sizes.argmin()]
            raise FormatError(f"line {line:,}: the face is incomplete")
        self.sizes.append(sizes.astype(np.int32))
        table = _written_corners(text, int(sizes.sum()))
        for kind, indices in enumerate(self.indices):
            if kind >= table.shape[1]:
                indices.append(np.broadcast_to(np.int32(0), len(table)))
                continue
            written = table[:, kind]
            if written.min() < 0:  # counted from the end of the list as it is by then
                ends = np.repeat(self.counts[kind] + np.cumsum(chunk.kinds == kind)[faces], sizes)
                written = np.where((written < 0) & (-written <= ends), written + ends + 1, written)
            indices.append(written.clip(-_LARGEST, _LARGEST).astype(np.int32))

    def take(self, kind: int) -> Ragged:
        rows = Ragged.joined(self.lists[kind])
        self.lists[kind].clear()
        return rows


def read(path: Path, companions: Companions) -> Shape:
    data, found = parsing.read_lines(path), _Statements()
    if b"\\" in data:
        data = data.replace(b"\\\n", b" ")
    for chunk in chunks(data):
        found.add(chunk)
    if not found.counts[POSITION]:
        raise FormatError("it is empty, or not an OBJ file: there are no vertices")
    check_counts(path, found.counts[POSITION], found.counts[FACE])
    shape = _vertices(found, companions)
    shape.space = parsing.declared_space(data[:1000].decode("latin-1"))
    texts = companions.decode(b"".join(b" %s \n" % name for _, _, name in found.names)).split("\n")
    names = [
        (face, keyword.decode(), text.strip())
        for (face, keyword, _), text in zip(found.names, texts, strict=False)
    ]
    library = Library()
    for reference in dict.fromkeys(name for _, keyword, name in names if keyword == "mtllib"):
        library.load(reference, companions)
    shape.document = document = ObjDocument(
        unread=["groups"] * _has_groups(names, found.counts[FACE]) + list(found.others),
        images=list(companions.kept.values()),
        data=data,
        library=library,
        names=names,
        normals=found.take(NORMAL).padded(3),
    )
    if found.counts[FACE]:
        _add_faces(shape, document, found, companions)
    elif len(document.normals) == len(shape.vertices):
        shape.normals = document.normals.copy()
    return shape


def _vertices(found: _Statements, companions: Companions) -> Shape:
    rows = found.take(POSITION)
    shape, colored = Shape(np.ascontiguousarray(rows.padded(3))), rows.lengths >= 6
    if colored.any():
        shape.colors = np.full((len(colored), 3), NO_COLOR, np.uint8)
        shape.colors[colored] = as_colors(rows.padded(6)[colored, 3:])
        if not colored.all():
            shape.properties[HAS_COLOR] = colored.astype(np.uint8)
    elif found.paint:
        with suppress(ValueError):
            paint = np.frombuffer(bytes.fromhex(b"".join(found.paint).decode()), np.uint8)
            shape.colors = paint.reshape(len(colored), 4)[:, 1:].copy()
        if shape.colors is None:
            companions.notes.append(
                "its #MRGB colours are not one for each vertex, and are not read"
            )
    return shape


def _has_groups(names: list[tuple[int, str, str]], face_count: int) -> bool:
    current, at_faces = {"o": "", "g": ""}, {0: ("", "")}
    for face, keyword, name in names:
        if keyword in current and face < face_count:
            current[keyword] = name
            at_faces[face] = current["o"], current["g"]
    return len(set(at_faces.values())) > 1


def _add_faces(
    shape: Shape, document: ObjDocument, found: _Statements, companions: Companions
) -> None:
    sizes = np.concatenate(found.sizes)
    corners = Corners(*(_indices(found, kind, sizes, document.data) for kind in range(3)))
    polygons = triangulate(sizes, corners.vertices, shape.vertices)
    document.corners, document.polygons = corners, polygons
    shape.faces = polygons.faces.astype(np.int64)
    shape.normals = _vertex_normals(document.normals, corners, len(shape.vertices))
    if shape.normals is None and corners.normals.max() >= 0:
        document.structure.append("normals of each corner")
    library = dict(document.library.materials)
    if len(library) == 1:  # some exporters leave out usemtl
        library[""] = next(iter(library.values()))
    changes = material_changes(document.names, len(sizes))
    used = {name: place for place, name in enumerate(dict.fromkeys(changes.values()))}
    materials = [library.get(name, Material()) for name in used]
    if corners.uv.max() >= 0:
        table = np.vstack([found.take(UV).padded(2, 0), [0, 0]])
        shape.uv = uv = table[polygons.per_corner(corners.uv)]
        numbers = np.array([used[name] for name in changes.values()], np.int32)
        of_polygon = np.repeat(numbers, np.diff([*changes, len(sizes)]))
        add_texture(shape, materials, of_polygon[polygons.owners], companions)
        if shape.uv is not uv and not np.array_equal(shape.uv, uv):
            document.uv_layout = UvLayout(uv, of_polygon[polygons.owners])
    if shape.texture is None and any(material.color is not None for material in materials):
        document.unread.append("material colours")
    elif len(materials) > 1:
        document.structure.append("materials")
    if any(material.other_maps for material in materials):
        document.unread.append("other texture maps")


def _written_corners(text: bytes, count: int) -> np.ndarray:
    """Each corner's v, vt and vn as far as any has them, with 0 for none."""
    if b"/" not in text:
        return parsing.whole_numbers(parse_numbers(text), "face index")[:, None]
    text = text.replace(b"\t", b" ")
    for gap in (b"//", b"/ ", b"/\n"):
        text = text.replace(gap, b"/0" + gap[1:])
    slashes = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("/"))
    widths = 1 + np.diff(np.searchsorted(slashes, word_starts(text)), append=len(slashes))
    numbers = parse_numbers(text.replace(b"/", b" "))
    if len(widths) != count or len(numbers) != widths.sum() or widths.max() > 3:
        raise FormatError("a face's corner is not of the form v, v/vt, v//vn or v/vt/vn")
    return parsing.whole_numbers(Ragged(numbers, widths).padded(widths.max(), 0), "face index")


def _indices(found: _Statements, kind: int, sizes: np.ndarray, data: bytes) -> np.ndarray:
    """Each corner's entry in that list, counted from 0, or -1."""
    parts, count = found.indices[kind], found.counts[kind]
    # Exporters often name lists that they left out.
    if kind != POSITION and not (count and any(part.any() for part in parts)):
        return np.broadcast_to(np.int32(-1), sizes.sum())
    written = np.concatenate(parts)
    parts.clear()
    if written.min() < 1 or written.max() > count:
        outside = (written < 1) | (written > count)
        wrong = outside if kind == POSITION else outside & (written != 0)
        if kind != NORMAL and wrong.any():  # normals can be done without
            face = np.searchsorted(sizes.cumsum(), wrong.argmax(), "right")
            lines = [c.first_line + np.flatnonzero(c.kinds == FACE) for c in chunks(data)]
            raise FormatError(
                f"line {np.concatenate(lines)[face]:,}: face index {written[wrong.argmax()]} is "
                f"out of range: there are {count:,} '{LISTS[kind]}' lines"
            )
        written[outside] = 0
    written -= 1
    return written


def _vertex_normals(normals: np.ndarray, corners: Corners, count: int) -> np.ndarray | None:
    """The file's normals, if all corners at a vertex agree on one."""
    if corners.normals.min() < 0:
        return None
    chosen = (
        np.arange(count, dtype=np.int32) if len(normals) == count else np.full(count, -1, np.int32)
    )
    chosen[corners.vertices] = corners.normals
    others = np.flatnonzero(chosen[corners.vertices] != corners.normals)
    for part in np.array_split(others, len(others) // 2**16 + 1):
        if not np.array_equal(
            normals[chosen[corners.vertices[part]]], normals[corners.normals[part]]
        ):
            return None
    return np.where(chosen[:, None] < 0, 0, normals[chosen])

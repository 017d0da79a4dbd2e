"""All that a 3MF's build lists, as one shape in the file's unit."""

import lzma
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np

from homolog.geometry.rigid import moved
from homolog.io.document import Document
from homolog.io.joining import concatenated
from homolog.io.parsing import MAX_TEXT_BYTES, FormatError, whole_numbers
from homolog.io.radiometry import HAS_COLOR, NO_COLOR
from homolog.io.textures import Companions
from homolog.io.three_mf.model import START_PART, Model, Object, Use
from homolog.io.validate import check_counts
from homolog.shape import METRES, InputError, Shape

_MAX_INSTANCES = 100_000
_SURFACES = ("model", "surface")  # as opposed to supports, and a slicer's modifiers
_DAMAGED = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, ElementTree.ParseError, EOFError)
_MALFORMED = (LookupError, ValueError, RuntimeError, OverflowError)


@dataclass(eq=False, kw_only=True, repr=False)
class ObjectsDocument(Document):
    objects: list[tuple[str, range]]  # each name with some of its rows

    def named_parts(self, shape: Shape) -> Iterator[tuple[str, np.ndarray]]:
        for name, rows in self.objects:
            yield name, np.array(rows) if shape.row_vertices is None else shape.row_vertices[rows]


@dataclass
class _Archive:
    zipped: zipfile.ZipFile
    models: dict[str, Model] = field(default_factory=dict)

    def parsed(self, part: str, target: Any = None) -> Any:
        wanted = unquote(part).lstrip("/").lower()
        member = next(
            (
                m
                for m in self.zipped.infolist()
                if unquote(m.filename).lstrip("/").lower() == wanted
            ),
            None,
        )
        if member is None:
            raise FormatError(f"not a 3MF file, or an incomplete one: it lacks {part[:100]!r}")
        if member.file_size > MAX_TEXT_BYTES:
            raise FormatError(f"it unpacks to more than the limit of {MAX_TEXT_BYTES // 2**30} GiB")
        parser = ElementTree.XMLParser(target=target)
        with self.zipped.open(member) as stream:
            while chunk := stream.read(2**18):
                parser.feed(chunk)
        return parser.close()

    def model(self, part: str) -> Model:
        if part not in self.models:
            self.models[part] = Model()
            self.parsed(part, self.models[part])
        return self.models[part]

    def start(self) -> str:
        links = self.parsed("_rels/.rels")
        found = next((link.get("Target") for link in links if link.get("Type") == START_PART), None)
        if found is None:
            raise FormatError("not a 3MF file: it names no model")
        return found

    def instances(self, root: str) -> Iterator[tuple[Model, Object, np.ndarray, tuple[str, ...]]]:
        """Each object where the build puts it, with its name and those of what holds it."""
        items = reversed(self.model(root).items)
        pending: list[tuple[str, Use, np.ndarray, tuple[str, ...]]] = [
            (root, item, np.eye(4), ()) for item in items
        ]
        for _ in range(_MAX_INSTANCES):
            if not pending:
                return
            holder, use, outer, names = pending.pop()
            model = self.model(part := use.part or holder)
            if use.number not in model.objects:
                raise FormatError(f"it places the object {use.number[:20]}, which does not exist")
            found, factor = (
                model.objects[use.number],
                METRES[model.unit] / METRES[self.model(holder).unit],
            )
            transform = outer @ use.transform @ np.diag([factor, factor, factor, 1])
            names = tuple(dict.fromkeys((*names, found.name)))
            yield model, found, transform, names
            if found.kind in _SURFACES:
                pending += [(part, inner, transform, names) for inner in reversed(found.components)]
        raise FormatError(
            f"it has more than {_MAX_INSTANCES:,} instances, or an object within itself"
        )


def read(path: Path, companions: Companions) -> Shape:
    try:
        with zipfile.ZipFile(path) as zipped, np.errstate(all="ignore"):
            return _built(_Archive(zipped), companions)
    except InputError:
        raise
    except (*_DAMAGED, *_MALFORMED) as error:
        cause = f"{type(error).__name__}: {str(error)[:80]}"
        raise FormatError(f"not a valid 3MF file, or an incomplete one ({cause})") from error


def _built(archive: _Archive, companions: Companions) -> Shape:
    root = archive.start()
    listed = list(archive.instances(root))
    placed = [each for each in listed if each[1].kind in _SURFACES and each[1].vertices.count]
    if not placed:
        raise FormatError("it is empty: its build has no mesh")
    counts = np.array([(found.vertices.count, found.triangles.count) for _, found, *_ in placed])
    check_counts(companions.model, *counts.sum(axis=0))
    meshes: dict[int, Shape] = {}
    parts, faces, objects, start = [], [], [], 0
    for model, found, transform, names in placed:
        if id(found) not in meshes:
            meshes[id(found)] = _mesh(model, found)
        mesh = meshes[id(found)]
        parts.append(
            Shape(moved(mesh.vertices, transform), colors=mesh.colors, properties=mesh.properties)
        )
        step = -1 if np.linalg.det(transform) < 0 else 1  # a mirror image still faces outward
        faces.append(start + np.asarray(mesh.faces)[:, ::step])
        objects += [(name, range(start, start + len(mesh.vertices))) for name in names]
        start += len(mesh.vertices)
    shape = concatenated(parts)
    shape.faces, shape.unit = np.vstack(faces), archive.model(root).unit
    unread = {name: None for model in archive.models.values() for name in model.unread}
    shape.document = ObjectsDocument(
        unread=[*unread]
        + ["supports and modifiers"] * any(e[1].kind not in _SURFACES for e in listed),
        structure=["separate objects"] * (len(placed) > 1),
        objects=objects,
    )
    return shape


def _mesh(model: Model, found: Object) -> Shape:
    """A vertex takes the colour of one of its corners."""
    faces = found.faces()
    shape = Shape(found.vertices.array(), faces)
    if not model.colors:
        return shape
    paint = np.tile([int(found.paint[0]), *[int(found.paint[1])] * 3], (len(faces), 1))
    own = whole_numbers(found.painted.array(), "index of a colour")
    paint[own[:, 0]] = own[:, 1:]
    corners, known = np.zeros((len(faces), 3, 3), np.uint8), np.zeros(len(faces), bool)
    for group in np.unique(paint[:, 0]).tolist():
        if palette := model.colors.get(str(group)):
            rows = paint[:, 0] == group
            corners[rows] = np.frombuffer(b"".join(palette), np.uint8).reshape(-1, 3)[
                paint[rows, 1:]
            ]
            known |= rows
    if known.any():
        shape.colors = np.full(shape.vertices.shape, NO_COLOR, np.uint8)
        shape.colors[faces[known]] = corners[known]
        if (shape.colors[faces[known]] != corners[known]).any():
            model.unread["face colours"] = None
        if not known.all():
            painted = np.bincount(faces[known].ravel(), minlength=len(shape.vertices)) > 0
            shape.properties[HAS_COLOR] = painted.astype(np.uint8)
    return shape

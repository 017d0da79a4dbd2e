"""A shape as PLY elements: new ones, or those that it was read from."""

import copy
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from homolog.io import parsing
from homolog.io.columns import NORMAL_NAMES, Columns, Schema, columns_of, find, header_columns
from homolog.io.directions import is_splat, moved_columns
from homolog.io.document import Document, Revision, faces_of
from homolog.io.face_data import written_face_columns
from homolog.io.moving import polygon_normals
from homolog.io.ply.elements import ByteOrder, Element
from homolog.io.ply.encoding import write_elements
from homolog.io.polygons import Faces, ragged_range, reversed_runs
from homolog.io.sidecars import sidecar_path
from homolog.io.textures import ImageFile, image_paths, write_images, write_texture
from homolog.shape import Shape

CORNER_LISTS = ("vertex_indices", "vertex_index")
ARTEC_ELEMENTS = ("multi_texture_vertex", "multi_texture_face")
UV_NAMES = (("s", "t"), ("u", "v"), ("texture_u", "texture_v"))
TEXTURE_FILE = re.compile(r"^(comment\s+TextureFile[ \t]+)(.+)", re.IGNORECASE | re.MULTILINE)


def write(path: Path, shape: Shape) -> None:
    columns = header_columns(columns_of(shape))
    narrowed = _narrowed(
        columns, shape, [*find(columns, ("x", "y", "z")), *find(columns, *NORMAL_NAMES)]
    )
    elements = [Element("vertex", len(shape.vertices), scalars=narrowed)]
    if shape.faces is not None:
        faces = faces_of(shape)
        element = Element("face", len(faces.sizes), scalars=written_face_columns(shape, faces))
        elements.append(_with_faces(element, CORNER_LISTS[0], faces))
    write_elements(path, "<", space_remarks(shape) + _texture_remarks(path, shape), elements)


@dataclass(eq=False, kw_only=True, repr=False)
class PlyDocument(Document):
    suffixes = (".ply",)

    header: bytes
    order: ByteOrder
    elements: list[Element]  # without the values that the shape holds
    schema: Schema
    corner_list: str | None
    image_numbers: list[int | None] = field(default_factory=list)  # for each TextureFile remark

    def needs_all_rows(self) -> bool:
        return any(e.count and (e.name != "vertex" or e.lists) for e in self.elements)

    def write(self, path: Path, shape: Shape, revision: Revision) -> None:
        elements = []
        for element in self.elements:
            if element.name == "vertex":
                elements.append(self._vertex_element(element, shape, revision))
            elif element.name == "face" and self.corner_list:
                elements.append(self._face_element(element, self.corner_list, shape, revision))
            elif not (revision.repainted and element.name in ARTEC_ELEMENTS):
                # A camera, for one, has a place and axes
                scalars = moved_columns(element.scalars, revision.motion)
                elements.append(replace(element, scalars=scalars))
        write_elements(path, self.order, self._remarks(path, shape, revision), elements)

    def reversed(self) -> Self:
        other = super().reversed()
        other.elements = [self._reversed_lists(element) for element in self.elements]
        return other

    def _reversed_lists(self, element: Element) -> Element:
        """A face's list with some values for each corner, as its UVs have, turns with it."""
        if element.name not in ("face", ARTEC_ELEMENTS[1]):
            return element
        own = element.name == "face" and self.polygons
        corners, lists = own.sizes if own else np.full(element.count, 3), dict(element.lists)
        for key, (sizes, values) in element.lists.items():
            for width in (1, 2, 3, 4):
                if np.array_equal(sizes, width * corners):
                    lists[key] = sizes, values.reshape(-1, width)[reversed_runs(corners)].ravel()
        return replace(element, lists=lists)

    def companions(self, path: Path, shape: Shape, revision: Revision) -> list[Path]:
        if not revision.repainted:
            return image_paths(path, self.images)
        return [sidecar_path(path, ".png")] * (shape.texture is not None and shape.uv is not None)

    def painted(self, images: list[ImageFile]) -> "PlyDocument":
        painted = copy.copy(self)
        painted.image_numbers = [min(n, len(images) - 1) for n in range(len(self.image_numbers))]
        marks = [f"_{n}" * (not self.image_numbers) for n in range(len(images))]  # as Artec's have
        painted.images = [image._replace(mark=m) for image, m in zip(images, marks, strict=True)]
        return painted

    def _remarks(self, path: Path, shape: Shape, revision: Revision) -> list[str]:
        text = parsing.verbatim(self.header)
        remarks = re.findall(r"^(?:comment|obj_info)\b.*", text, re.MULTILINE)
        if parsing.declared_space(text) != shape.space:
            remarks = space_remarks(shape) + [parsing.without_space(line) for line in remarks]
        if revision.repainted:
            others = [line for line in remarks if not TEXTURE_FILE.match(line)]
            return others + _texture_remarks(path, shape)
        names, numbers = write_images(path, self.images), iter(self.image_numbers)

        def renamed(found: re.Match[str]) -> str:
            number = next(numbers, None)
            return found[0] if number is None else found[1] + names[number]

        # Artec finds its images by the model's name alone, and other programs by these lines.
        unnamed = [] if self.image_numbers else [f"comment TextureFile {name}" for name in names]
        return [TEXTURE_FILE.sub(renamed, line) for line in remarks] + unnamed

    def _vertex_element(self, old: Element, shape: Shape, revision: Revision) -> Element:
        recolored = "colors" in revision.changed
        columns = header_columns(self.schema.columns(shape, recolored), self.schema.types)
        columns = _narrowed(columns, shape, [*self.schema.axes, *self.schema.normals], old)
        if not revision.repainted:
            columns |= old.scalars
        # Text is read as doubles whatever its header says, so the old types hold for old values.
        same = {
            name for name, column in columns.items() if column.dtype == self.schema.types.get(name)
        }
        same -= {*self.schema.axes} if not parsing.float32_will_do(shape.vertices) else set()
        types = [p for p in old.properties if p.name in same or p.name in old.lists]
        order = [p.name for p in old.properties]
        return Element("vertex", len(shape.vertices), types, columns, old.lists, order)

    def _face_element(self, old: Element, name: str, shape: Shape, revision: Revision) -> Element:
        faces = faces_of(shape if revision.repainted else replace(shape, uv=None))
        stale = ("texcoord", "texnumber") if revision.repainted else ()
        own = old.scalars | header_columns(self.face_columns, old.scalars)
        retyped = [k for k, v in old.scalars.items() if own[k] is not v]
        scalars = {k: v for k, v in moved_columns(own, revision.motion).items() if k not in stale}
        scalars = {key: column[faces.origins] for key, column in scalars.items()}
        if (normals := find(scalars, *NORMAL_NAMES)) and not revision.rigid:
            turned = np.column_stack([scalars[key] for key in normals])
            renewed = polygon_normals(shape.vertices, faces.sizes, faces.corners, turned)
            scalars.update(zip(normals, renewed.astype(turned.dtype).T, strict=True))
        lists = {}
        for key, (sizes, values) in old.lists.items():
            if key not in stale:
                starts = (sizes.cumsum() - sizes)[faces.origins]
                lists[key] = (
                    sizes[faces.origins],
                    values[ragged_range(starts, sizes[faces.origins])],
                )
        types, order = (
            [p for p in old.properties if p.name not in (*stale, *retyped)],
            [p.name for p in old.properties],
        )
        return _with_faces(
            Element("face", len(faces.sizes), types, scalars, lists, order), name, faces
        )


def _narrowed(
    columns: Columns, shape: Shape, names: list[str], old: Element | None = None
) -> Columns:
    """Positions and normals as float32 where that loses nothing, and in a splat file always.

    Viewers of splats take no other type. Normals that were float32 stay so.
    """
    result, was = dict(columns), {p.name: p.type for p in old.properties} if old else {}
    for group, block in ((names[:3], shape.vertices), (names[3:], shape.normals)):
        if block is None or not group:
            continue
        if block is shape.vertices:
            enough = is_splat(columns) and parsing.float32_will_do(block)
        else:
            enough = is_splat(columns) or was.get(group[0]) == np.float32
        if (enough or parsing.fits_float32(block)) and was.get(group[0], np.float32) != np.float64:
            result |= {name: columns[name].astype(np.float32) for name in group}
    return result


def _with_faces(element: Element, name: str, faces: Faces) -> Element:
    lists = {name: (faces.sizes, faces.corners.astype(np.int32))} | element.lists
    if faces.uv is not None:  # MeshLab takes no doubles here
        lists["texcoord"] = 2 * faces.sizes, faces.uv.ravel().astype(np.float32)
    return replace(element, lists=lists)


def space_remarks(shape: Shape) -> list[str]:
    return [f"comment SPACE={shape.space}"] if shape.space else []


def _texture_remarks(path: Path, shape: Shape) -> list[str]:
    if shape.texture is None or shape.uv is None:
        return []
    return [f"comment TextureFile {write_texture(path, shape.texture)}"]

"""A PLY file's elements as a shape."""

import re
from pathlib import Path

import numpy as np

from homolog.io import parsing
from homolog.io.columns import Schema, find, shape_from_columns
from homolog.io.parsing import FormatError
from homolog.io.ply.elements import Element, read_elements
from homolog.io.ply.writing import CORNER_LISTS, TEXTURE_FILE, UV_NAMES, PlyDocument
from homolog.io.polygons import Polygons, triangulate
from homolog.io.textures import Companions, flat_image, pack_atlas
from homolog.shape import Shape

_MAX_IMAGES = 256
_COLOR_NAME = re.compile(r"(diffuse_)?(red|green|blue|alpha)|[rgba]")


def read(path: Path, companions: Companions) -> Shape:
    header, order, elements = read_elements(path)
    named = {element.name: element for element in elements}
    if "vertex" not in named or not named["vertex"].count:
        raise FormatError("it is empty: there are no vertices")
    vertex, face = named["vertex"], named.get("face", Element("face", 0))
    corner_list = next((name for name in CORNER_LISTS if name in face.lists), None)
    if face.count and corner_list is None:
        raise FormatError("its faces have no list named vertex_indices")
    columns, schema = dict(vertex.scalars), Schema.of(vertex.scalars)
    vertex_uv = {name: columns.pop(name).copy() for name in find(columns, *UV_NAMES) if corner_list}
    shape, polygons = shape_from_columns(columns), None
    text = parsing.decode(header, names_matter=False)
    shape.space = parsing.declared_space(text)
    references = [found[2] for found in TEXTURE_FILE.finditer(text)][:_MAX_IMAGES]
    if corner_list:
        sizes, corners = face.lists.pop(corner_list)
        polygons = triangulate(sizes, parsing.whole_numbers(corners, "face index"), shape.vertices)
        shape.faces = polygons.faces
        if "texcoord" in face.lists and (face.lists["texcoord"][0] == 2 * sizes).all():
            shape.uv = face.lists["texcoord"][1].reshape(-1, 2)[polygons.triangles]
        elif vertex_uv:
            shape.uv = np.column_stack(list(vertex_uv.values())).take(shape.faces, 0, mode="clip")
        _add_texture(shape, references, face, polygons, companions)
    vertex.scalars = vertex_uv
    shape.document = PlyDocument(
        unread=_unread(elements),
        polygons=polygons,
        header=header,
        order=order,
        elements=[element.copy() for element in elements],  # which frees the file's bytes
        schema=schema,
        corner_list=corner_list,
        image_numbers=[companions.keep(reference) for reference in references],
        images=list(companions.kept.values()),
    )
    return shape


def _add_texture(
    shape: Shape, references: list[str], face: Element, polygons: Polygons, companions: Companions
) -> None:
    images = [companions.image(reference) for reference in references]
    if shape.uv is not None and any(image is not None for image in images):
        numbers = face.scalars.get("texnumber", np.zeros(face.count))
        numbers = parsing.whole_numbers(numbers, "texture number").clip(0, len(images) - 1)
        tiles = [flat_image(np.full(3, 0.8)) if image is None else image for image in images]
        shape.texture, shape.uv = pack_atlas(tiles, shape.uv, numbers[polygons.owners])


def _unread(elements: list[Element]) -> list[str]:
    names: list[str] = []
    for element in filter(lambda element: element.count, elements):
        if element.name == "vertex":
            names += element.lists
        elif element.name == "face":
            names += [
                "face colours" if _COLOR_NAME.fullmatch(name) else f"{name} of each face"
                for name in (*element.scalars, *element.lists)
                if name not in ("texcoord", "texnumber")
            ]
        else:
            names.append({"tristrips": "triangle strips"}.get(element.name, element.plural))
    return list(dict.fromkeys(names))

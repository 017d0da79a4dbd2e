"""A PLY file's elements as a shape."""

import re
from pathlib import Path

import numpy as np

from homolog.io import parsing
from homolog.io.columns import NORMAL_NAMES, Schema, find, shape_from_columns
from homolog.io.document import UvLayout
from homolog.io.packing import Tile, flat_tile, pack_atlas
from homolog.io.parsing import FormatError
from homolog.io.ply.elements import Element, read_elements
from homolog.io.ply.writing import ARTEC_ELEMENTS, CORNER_LISTS, TEXTURE_FILE, UV_NAMES, PlyDocument
from homolog.io.polygons import Polygons, ragged_range, strip_triangles, triangulate
from homolog.io.textures import Companions
from homolog.shape import Shape

_MAX_IMAGES = 256
_COLOR_NAME = re.compile(r"(diffuse_)?(red|green|blue|alpha)|[rgba]")


def read(path: Path, companions: Companions) -> Shape:
    header, order, elements = read_elements(path, companions.decode)
    elements = _without_strips(elements)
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
    text = parsing.decode(header, companions.encoding)
    shape.space = parsing.declared_space(text)
    references = [found[2] for found in TEXTURE_FILE.finditer(text)][:_MAX_IMAGES]
    marks: dict[str, str] = {}
    uv_layout = None
    if corner_list:
        sizes, corners = face.lists.pop(corner_list)
        polygons = triangulate(sizes, parsing.whole_numbers(corners, "face index"), shape.vertices)
        shape.faces = polygons.faces
        numbers = face.scalars.get("texnumber", np.broadcast_to(0, face.count))
        if "texcoord" in face.lists and (face.lists["texcoord"][0] == 2 * sizes).all():
            shape.uv = face.lists["texcoord"][1].reshape(-1, 2)[polygons.triangles]
        elif all(name in named and named[name].count for name in ARTEC_ELEMENTS):
            uv, numbers = _artec_uv(named[ARTEC_ELEMENTS[0]], named[ARTEC_ELEMENTS[1]], sizes)
            shape.uv, marks = (
                uv[polygons.triangles],
                {} if references else _artec_images(path, numbers),
            )
        elif vertex_uv:
            shape.uv = np.column_stack(list(vertex_uv.values())).take(shape.faces, 0, mode="clip")
        uv_layout = _add_texture(shape, references or list(marks), numbers, polygons, companions)
    vertex.scalars = vertex_uv
    for reference, mark in marks.items():
        companions.keep(reference, mark=mark)
    looks = *find(face.scalars, *NORMAL_NAMES), "texnumber"
    labels = [
        k for k in face.scalars if face.count and k not in looks and not _COLOR_NAME.fullmatch(k)
    ]
    elements = [element.copy() for element in elements]  # which frees the file's bytes
    face = next((element for element in elements if element.name == "face"), face)
    shape.document = PlyDocument(
        unread=_unread(elements, labels),
        polygons=polygons,
        face_columns={name: face.scalars[name] for name in labels},
        uv_layout=uv_layout,
        header=header,
        order=order,
        elements=elements,
        schema=schema,
        corner_list=corner_list,
        image_numbers=[companions.keep(reference) for reference in references],
        images=list(companions.kept.values()),
    )
    return shape


def _without_strips(elements: list[Element]) -> list[Element]:
    """With the triangles of its strips among its faces. An index of -1 starts a new strip."""
    strips = next((e for e in elements if e.name == "tristrips" and e.lists), None)
    if strips is None:
        return elements
    sizes, indices = next(iter(strips.lists.values()))
    indices = np.insert(parsing.whole_numbers(indices, "face index"), sizes.cumsum(), -1)
    lengths = np.diff(np.flatnonzero(indices < 0), prepend=-1) - 1
    triangles = strip_triangles(lengths, indices[indices >= 0])
    old = next((e for e in elements if e.name == "face" and e.count), Element("face", 0))
    count = len(triangles)
    lists = {key: (np.pad(n, (0, count)), values) for key, (n, values) in old.lists.items()}
    name = next((name for name in CORNER_LISTS if name in lists), CORNER_LISTS[0])
    if old.count and name not in lists:
        return elements
    sizes, corners = old.lists.get(name, np.empty((2, 0), np.int64))
    lists[name] = np.r_[sizes, np.full(count, 3)], np.r_[corners, triangles.ravel()]
    scalars = {key: np.pad(column, (0, count)) for key, column in old.scalars.items()}
    face = Element(
        "face", old.count + count, old.properties, scalars, lists if old.count + count else {}
    )
    return [face if e is strips else e for e in elements if e.name != "face"]


def _artec_uv(points: Element, faces: Element, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each corner's UV, and each face's image. A row of `faces` names its face in `tn`."""
    if not (
        {"u", "v"} <= set(points.scalars) and {"tx", "tn"} <= set(faces.scalars) and faces.lists
    ):
        raise FormatError("its multi_texture elements lack u, v, tx, tn or their indices")
    lengths, indices = next(iter(faces.lists.values()))
    indices, owners, images = (
        parsing.whole_numbers(values, "texture index")
        for values in (indices, faces.scalars["tn"], faces.scalars["tx"])
    )
    inside = (
        (indices >= 0) & (indices < points.count)
    ).all() and 0 <= owners.min() <= owners.max() < len(sizes)
    if not inside or (sizes[owners] != lengths).any():
        raise FormatError("its multi_texture elements do not fit its faces")
    uv, numbers = np.zeros((sizes.sum(), 2)), np.zeros(len(sizes), np.int64)
    corners = ragged_range((sizes.cumsum() - sizes)[owners], lengths)
    uv[corners] = np.column_stack([points.scalars["u"], points.scalars["v"]])[indices]
    numbers[owners] = images.clip(0, _MAX_IMAGES - 1)
    return uv, numbers


def _artec_images(path: Path, numbers: np.ndarray) -> dict[str, str]:
    """The images are named like the model, with _0, _1 and so on. Each name with that mark."""
    marks = {}
    for mark in (f"_{number}" for number in range(numbers.max() + 1)):
        files = [
            path.with_name(path.stem + mark + end) for end in (".png", ".jpg", ".jpeg", ".bmp")
        ]
        marks[next(filter(Path.exists, files), files[0]).name] = mark
    return marks


def _add_texture(
    shape: Shape,
    references: list[str],
    numbers: np.ndarray,
    polygons: Polygons,
    companions: Companions,
) -> UvLayout | None:
    images = [companions.image(reference) for reference in references]
    if shape.uv is None or all(image is None for image in images):
        return None
    numbers = parsing.whole_numbers(numbers, "texture number").clip(0, len(images) - 1)
    layout = UvLayout(shape.uv, numbers[polygons.owners])
    tiles = [flat_tile(np.full(3, 0.8)) if image is None else Tile(image) for image in images]
    shape.texture, shape.uv = pack_atlas(tiles, *layout, companions.notes)
    return layout if len(tiles) > 1 else None


def _unread(elements: list[Element], read: list[str]) -> list[str]:
    names: list[str] = []
    for element in filter(lambda element: element.count, elements):
        if element.name == "vertex":
            names += element.lists
        elif element.name == "face":
            names += [
                "face colours" if _COLOR_NAME.fullmatch(name) else f"{name} of each face"
                for name in (*element.scalars, *element.lists)
                if name not in ("texcoord", "texnumber", *read)
            ]
        elif element.name not in ARTEC_ELEMENTS:
            names.append(element.plural)
    return list(dict.fromkeys(names))

"""A glTF scene as one shape, with its nodes' transforms applied and its seams welded."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from homolog.geometry.rigid import moved
from homolog.io.document import UvLayout
from homolog.io.gltf.asset import MISSING, Asset, Entry, walking
from homolog.io.gltf.compression import decompress
from homolog.io.gltf.extensions import apply_centre, check_required, place_instances
from homolog.io.gltf.materials import Paint, paint_of, to_srgb
from homolog.io.gltf.posing import morphed, rebound
from homolog.io.gltf.pruning import texture_uses
from homolog.io.gltf.revising import GltfDocument
from homolog.io.gltf.scene import (
    FAN,
    POINTS,
    STRIP,
    TRIANGLES,
    Piece,
    mesh_transform,
    skin_weights,
    world_transforms,
)
from homolog.io.packing import pack_atlas
from homolog.io.parsing import FormatError
from homolog.io.polygons import distinct_rows
from homolog.io.textures import Companions, flip_v
from homolog.io.validate import check_counts
from homolog.shape import Shape

_MODES = (POINTS, TRIANGLES, STRIP, FAN)


@dataclass
class _Part:
    shape: Shape  # faces count this part's own vertices, and its colours are still linear
    paint: Paint
    shares_vertices: bool  # with the part before it


def read(path: Path, companions: Companions) -> Shape:
    with walking():
        asset = Asset.load(path, companions)
        check_required(asset)
        if decompress(asset):
            companions.notes.append("it is compressed, and an output will not be")
        place_instances(asset)
        apply_centre(asset)
        return shape_of(asset, companions)


def shape_of(as_bound: Asset, companions: Companions) -> Shape:
    asset = rebound(as_bound)
    parts, pieces = _parts(asset, companions.model)
    shape = _weld(_join(asset, parts, companions.notes))
    if shape.row_vertices is not None:
        pieces = [p._replace(vertices=shape.row_vertices[p.vertices]) for p in pieces]
    used = [primitive for piece in pieces for primitive in piece.entries(asset)]
    shape.document = GltfDocument(
        unread=_unread(asset, used, shape),
        structure=["materials"] * (len({p.get("material") for p in used}) > 1)
        + ["separate meshes"] * (len({piece.node for piece in pieces}) > 1),
        asset=asset,
        pieces=pieces,
        uv_layout=_uv_layout(asset, pieces, shape),
        as_bound=None if asset is as_bound else as_bound,
    )
    return shape


def _uv_layout(asset: Asset, pieces: list[Piece], shape: Shape) -> UvLayout | None:
    """The first set of UVs, unless the shape has those as they are."""
    if shape.uv is None or shape.texture is None:
        return None
    blocks, materials = [], []
    for piece in pieces:
        number, count = piece.attributes(asset).get("TEXCOORD_0"), len(piece.vertices)
        uv = np.zeros((count, 2)) if number is None else flip_v(asset.array(number, count))
        for primitive, faces in zip(piece.entries(asset), piece.faces, strict=True):
            blocks.append(uv[faces])
            materials.append(primitive.get("material"))
    if np.array_equal(uv := np.concatenate(blocks), shape.uv):
        return None
    places = {material: place for place, material in enumerate(dict.fromkeys(materials))}
    return UvLayout(uv, np.repeat([places[m] for m in materials], [len(b) for b in blocks]))


def _unread(asset: Asset, used: list[Entry], shape: Shape) -> list[str]:
    tree = asset.tree
    materials = [asset.item("materials", p["material"]) for p in used if "material" in p]
    names = {name for primitive in used for name in primitive["attributes"]}
    modes = {p.get("mode", TRIANGLES) for mesh in tree["meshes"] for p in mesh["primitives"]}
    found = {
        "skeleton": tree.get("skins"),
        "animations": tree.get("animations"),
        "morph targets": any("targets" in primitive for primitive in used),
        "material colours": shape.texture is None
        and shape.colors is None
        and any("baseColorFactor" in m.get("pbrMetallicRoughness", ()) for m in materials),
        "other texture maps": any(
            key not in ("baseColorTexture", "diffuseTexture")
            for material in materials
            for _, key in texture_uses(material)
        ),
        "further UV and colour sets": names & {"TEXCOORD_1", "COLOR_1"},
        "lines": modes - set(_MODES),
        "cameras": tree.get("cameras"),
        "other scenes": len(tree["scenes"]) > 1,
    }
    vectors = sorted(n for n in names if n.startswith("_") and n[1:] not in shape.properties)
    return [name for name, present in found.items() if present] + vectors


def _parts(asset: Asset, name: Path) -> tuple[list[_Part], list[Piece]]:
    world = world_transforms(asset)
    placed = [
        (number, place, primitive)
        for number in world
        if "mesh" in (node := asset.item("nodes", number))
        for place, primitive in enumerate(asset.item("meshes", node["mesh"])["primitives"])
        if primitive.get("mode", TRIANGLES) in _MODES
    ]
    if not placed:
        raise FormatError("it is empty: its scene has no triangles or points")
    # A small file can place one mesh very many times.
    positions = [primitive["attributes"]["POSITION"] for _, _, primitive in placed]
    check_counts(
        name,
        sum(len(asset.array(number)) for number in positions),
        sum(len(asset.array(p["indices"])) // 3 for _, _, p in placed if "indices" in p),
    )
    parts, pieces, previous, rows = [], list[Piece](), None, 0
    for number, place, primitive in placed:
        transform = mesh_transform(asset, number, world)
        shape = _vertices(asset, asset.item("nodes", number), transform, primitive)
        faces = _faces(asset, primitive, len(shape.vertices))
        shape.faces = faces = faces[:, ::-1] if np.linalg.det(transform[:3, :3]) < 0 else faces
        key = number, primitive["attributes"]
        paint, uv = paint_of(asset, primitive, len(shape.vertices))
        shape.uv = None if uv is None else uv[faces]
        parts.append(_Part(shape, paint, key == previous))
        if key != previous:
            pieces.append(Piece(number, [], transform, rows + np.arange(len(shape.vertices)), []))
            rows += len(shape.vertices)
        pieces[-1].primitives.append(place)
        pieces[-1].faces.append(faces)
        previous = key
    return parts, pieces


def _vertices(asset: Asset, node: Entry, transform: np.ndarray, primitive: Entry) -> Shape:
    linear, attributes = transform[:3, :3], primitive["attributes"]
    shape = Shape(moved(morphed(asset, node, primitive, "POSITION").astype(np.float64), transform))
    count = len(shape.vertices)
    if "NORMAL" in attributes and np.linalg.det(linear):
        normals = morphed(asset, node, primitive, "NORMAL", count) @ np.linalg.inv(linear)
        shape.normals = np.nan_to_num(normals / np.linalg.norm(normals, axis=1, keepdims=True))
    if "COLOR_0" in attributes:
        colors = asset.array(attributes["COLOR_0"], count)[:, :3]
        # Whole numbers must be declared as normalised, which some writers forget.
        shape.colors = colors if colors.dtype.kind == "f" else colors / np.iinfo(colors.dtype).max
    if "skin" in node:
        shape.properties |= _weight_columns(asset, node["skin"], attributes, count)
    for name, number in attributes.items():
        if name.startswith("_") and asset.item("accessors", number)["type"] == "SCALAR":
            column = asset.array(number, count)[:, 0]
            gaps = column.dtype.kind == "f" and (column == MISSING).any()
            shape.properties[name[1:]] = (
                np.where(column == MISSING, np.nan, column) if gaps else column
            )
    return shape


def _weight_columns(
    asset: Asset, skin: int, attributes: Entry, count: int
) -> dict[str, np.ndarray]:
    """A column for each joint, which can be interpolated; joint numbers cannot."""
    joints = asset.item("skins", skin)["joints"]
    weights = skin_weights(asset, attributes, len(joints), count)
    names = [str(asset.item("nodes", joint).get("name", joint)) for joint in joints]
    if len(set(names)) < len(names):
        names = [f"{name}_{joint}" for name, joint in zip(names, joints, strict=True)]
    return {f"weight_{name}": row for name, row in zip(names, weights, strict=True)}


def _faces(asset: Asset, primitive: Entry, count: int) -> np.ndarray:
    mode, corners = primitive.get("mode", TRIANGLES), np.arange(count)
    if "indices" in primitive:
        corners = asset.array(primitive["indices"]).ravel().astype(np.int64)
    if corners.min(initial=0) < 0 or corners.max(initial=-1) >= count:
        raise FormatError(f"a face index is out of range: its primitive has {count:,} vertices")
    if mode in (POINTS, TRIANGLES):
        return corners[: 0 if mode == POINTS else None].reshape(-1, 3)
    start = np.arange(len(corners) - 2)
    if mode == FAN:
        return corners[np.column_stack([0 * start, start + 1, start + 2])]
    return corners[np.column_stack([start, start + 1 + start % 2, start + 2 - start % 2])]


def _join(asset: Asset, parts: list[_Part], notes: list[str]) -> Shape:
    owners = [part.shape for part in parts if not part.shares_vertices]
    ends = np.cumsum([0 if part.shares_vertices else len(part.shape.vertices) for part in parts])
    faces = [
        p.shape.faces + end - len(p.shape.vertices) for p, end in zip(parts, ends, strict=True)
    ]
    counts, face_counts = [len(s.vertices) for s in owners], [len(block) for block in faces]
    shape = Shape(np.concatenate([s.vertices for s in owners]), np.concatenate(faces))
    if all(s.normals is not None for s in owners):
        shape.normals = _concatenate([s.normals for s in owners], counts, 0)
    for name in dict.fromkeys(name for s in owners for name in s.properties):
        gap = 0 if name.startswith("weight_") else np.nan  # another skin's joint moves nothing
        column = _concatenate([s.properties.get(name) for s in owners], counts, gap)
        shape.properties[name] = np.asarray(column)
    shape.uv = _concatenate([part.shape.uv for part in parts], face_counts, 0)
    paints = list(dict.fromkeys(part.paint for part in parts))
    numbers = {paint.image for paint in paints}
    images = {number: asset.image(number, notes) for number in numbers if number is not None}
    if shape.uv is not None and any(image is not None for image in images.values()):
        tiles = [
            paint.tile(None if paint.image is None else images[paint.image]) for paint in paints
        ]
        places = {paint: place for place, paint in enumerate(paints)}
        tile_of_face = np.repeat([places[part.paint] for part in parts], face_counts)
        shape.texture, shape.uv = pack_atlas(tiles, shape.uv, tile_of_face, notes)
    if (linear := _concatenate([s.colors for s in owners], counts, 1)) is not None:
        factors = np.ones(linear.shape)
        if shape.texture is None:  # or else they have gone into that
            for part, block, end in zip(parts, faces, ends, strict=True):
                own = slice(end - len(part.shape.vertices), end)
                factors[block if part.shares_vertices else own] = part.paint.factor[:3]
        shape.colors = to_srgb(linear * factors)
    return shape


def _concatenate(
    blocks: list[np.ndarray | None], counts: list[int], fill: float
) -> np.ndarray | None:
    """The blocks end to end, with `fill` for the parts that lack theirs."""
    model = next((block for block in blocks if block is not None), None)
    if model is None:
        return None
    return np.concatenate(
        [
            np.full((count, *model.shape[1:]), fill, np.result_type(model, np.float32))
            if block is None
            else block
            for block, count in zip(blocks, counts, strict=True)
        ]
    )


def _weld(shape: Shape) -> Shape:
    """glTF repeats a vertex along seams and creases, which would cut the surface there."""
    if shape.faces is None or not len(shape.faces):
        return shape
    first, numbers = distinct_rows(shape.vertices)
    if len(first) == len(numbers):
        return shape
    if shape.normals is not None:
        smooth = np.allclose(shape.normals[first][numbers], shape.normals, atol=1e-3)
        shape.normals = shape.normals[first] if smooth else None
    shape.vertices, shape.faces = shape.vertices[first], numbers[shape.faces]
    shape.colors = None if shape.colors is None else shape.colors[first]
    shape.properties = {name: column[first] for name, column in shape.properties.items()}
    shape.rows, shape.row_vertices = first, numbers
    return shape

"""One shape as a glTF scene that needs no other file."""

from pathlib import Path

import numpy as np

from homolog.io.columns import Columns, header_columns
from homolog.io.gltf.asset import INDEX_DATA, MISSING, Asset, Entry
from homolog.io.gltf.materials import plain_material, set_texture, to_linear
from homolog.io.gltf.scene import POINTS, TRIANGLES, Piece
from homolog.io.parsing import float32_will_do
from homolog.io.polygons import distinct_rows
from homolog.io.textures import encode_png, flip_v
from homolog.shape import Shape


def write(path: Path, shape: Shape) -> None:
    new_asset(shape)[0].save(path)


def new_asset(shape: Shape) -> tuple[Asset, list[Piece]]:
    asset = Asset({"asset": {"version": "2.0", "generator": "homolog"}, "scene": 0})
    # Positions are float32, but the node's translation is not, so it takes a survey's offset.
    transform = np.eye(4)
    if not float32_will_do(shape.vertices):
        transform[:3, 3] = shape.vertices.mean(axis=0)
    vertices, faces, uv = np.arange(len(shape.vertices)), shape.faces, None
    if shape.faces is not None and shape.uv is not None:
        vertices, faces, uv = split_seams(len(vertices), shape.faces, shape.uv)
    positions = (shape.vertices - transform[:3, 3])[vertices]
    attributes = {"POSITION": asset.add_array(positions, bounds=True)}
    if shape.normals is not None:
        lengths = np.linalg.norm(shape.normals, axis=1, keepdims=True)
        if (lengths > 0).all() and np.isfinite(lengths).all():
            attributes["NORMAL"] = asset.add_array((shape.normals / lengths)[vertices])
    if shape.colors is not None:
        attributes["COLOR_0"] = add_colors(asset, shape.colors[vertices])
    if uv is not None:
        attributes["TEXCOORD_0"] = asset.add_array(flip_v(uv))
    attributes |= add_properties(asset, shape.properties, vertices)
    primitive: Entry = {"attributes": attributes, "mode": POINTS if faces is None else TRIANGLES}
    if faces is not None:
        primitive["indices"] = asset.add_array(faces.ravel(), "<u4", INDEX_DATA)
    material = plain_material()
    if uv is not None and shape.texture is not None:
        set_texture(material, asset.add_image(encode_png(shape.texture)), shape.texture)
    primitive["material"] = asset.add("materials", material)
    node: Entry = {"mesh": asset.add("meshes", {"primitives": [primitive]})}
    if transform[:3, 3].any():
        node["translation"] = transform[:3, 3].tolist()
    asset.add("scenes", {"nodes": [asset.add("nodes", node)]})
    triangles = np.empty((0, 3), np.int64) if faces is None else faces
    return asset, [Piece(0, [0], transform, vertices, [triangles])]


def add_colors(asset: Asset, colors: np.ndarray) -> int:
    """In 16 bits, since the dark levels of sRGB lie closer than linear bytes do."""
    levels = (65535 * to_linear(np.arange(256))).round().astype(np.uint16)
    opaque = np.pad(colors, ((0, 0), (0, 1)), constant_values=255)
    return asset.add_array(levels[opaque], "<u2", normalized=True)


def add_properties(asset: Asset, properties: Columns, vertices: np.ndarray) -> dict[str, int]:
    return {
        f"_{name}": asset.add_array(np.where(np.isnan(column), MISSING, column)[vertices])
        for name, column in header_columns(properties).items()
    }


def split_seams(
    count: int, faces: np.ndarray, corner_uv: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each output vertex's original, the faces, and UVs per vertex. Copies follow the originals."""
    corners, corner_uv = faces.ravel(), corner_uv.reshape(-1, 2)
    uv = np.zeros((count, 2))
    uv[corners] = corner_uv
    pairs = np.column_stack([np.r_[np.arange(count), corners], np.vstack([uv, corner_uv])])
    first, numbers = distinct_rows(pairs)
    return pairs[first, 0].astype(np.int64), numbers[count:].reshape(-1, 3), pairs[first, 1:]

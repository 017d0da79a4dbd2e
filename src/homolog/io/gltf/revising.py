"""Put a changed shape back into its glTF asset, and leave all else in it as it was."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from homolog.geometry.mesh import to_corners, vertex_jacobians
from homolog.geometry.rigid import closest_rotation, moved
from homolog.geometry.sampling import face_areas
from homolog.geometry.warps import local_similarities
from homolog.io.document import Document, Revision
from homolog.io.gltf.asset import INDEX_DATA, Asset, Entry, walking
from homolog.io.gltf.materials import plain_material, set_texture
from homolog.io.gltf.posing import morph_offsets, morphed, unit
from homolog.io.gltf.pruning import prune, texture_uses
from homolog.io.gltf.refitting import refit_joints
from homolog.io.gltf.scene import TRIANGLES, Piece, move_scene
from homolog.io.gltf.writing import add_colors, add_properties, split_seams
from homolog.io.moving import renewed_normals
from homolog.io.polygons import distinct_rows
from homolog.io.textures import ImageFile, encode_png, flip_v
from homolog.shape import Shape

_BASE_COLORS = ("baseColorTexture", "diffuseTexture")


@dataclass(eq=False, kw_only=True, repr=False)
class GltfDocument(Document):
    suffixes = (".glb", ".gltf")
    watches_all = True

    asset: Asset
    pieces: list[Piece]
    as_bound: Asset | None = None  # the file's own, if `asset` was bound anew in the pose it shows

    def write(self, path: Path, shape: Shape, revision: Revision) -> None:
        with walking():
            self.revised(shape, revision, keep_binding=True)[0].save(path)

    def reversed(self) -> Self:
        """A node that mirrors turns its faces over by itself."""
        other = super().reversed()
        other.pieces = [p._replace(faces=[each[:, ::-1] for each in p.faces]) for p in self.pieces]
        return other

    def painted(self, images: list[ImageFile]) -> "GltfDocument":
        painted = copy.copy(self)
        painted.asset = _with_images(self.asset, self.pieces, images)
        painted.as_bound = self.as_bound and _with_images(self.as_bound, self.pieces, images)
        return painted

    def named_parts(self, shape: Shape) -> Iterator[tuple[str, np.ndarray]]:
        asset = self.asset
        for piece in self.pieces:
            node = asset.item("nodes", piece.node)
            for entry in (node, asset.item("meshes", node["mesh"])):
                yield str(entry.get("name", "")), piece.vertices
            for primitive, faces in zip(piece.entries(asset), piece.faces, strict=True):
                if "material" in primitive:
                    material = asset.item("materials", primitive["material"])
                    yield str(material.get("name", "")), piece.vertices[faces.ravel()]

    def revised(
        self, shape: Shape, revision: Revision, keep_binding: bool = False
    ) -> tuple[Asset, list[Piece]]:
        """The motion of the whole goes into the scene's roots, and the rest into its meshes.

        Skeletons, clips and morph targets so come along, and change only with the shape's form.
        """
        asset, motion = self.asset.copy(), revision.motion
        if not np.array_equal(motion, np.eye(4)):
            move_scene(asset, motion)
        pieces = [piece._replace(transform=motion @ piece.transform) for piece in self.pieces]
        before = moved(self._vertices, motion)
        normals = _new_normals(asset, pieces, before, shape, revision)
        if keep_binding and self.as_bound and revision.rigid and normals is None:
            asset = self.as_bound.copy()
            if not np.array_equal(motion, np.eye(4)):
                move_scene(asset, motion)
        if revision.rigid and not revision.changed and normals is None:
            return asset, pieces
        own_meshes(asset, pieces)
        if not revision.rigid:
            if shape.faces is not None:
                pieces = _with_rig_refitted(asset, pieces, before, shape)
            _set_positions(asset, pieces, before, shape, normals)
        for piece, directions in zip(pieces, normals or (), strict=False):
            if directions is not None:
                local = unit(directions @ piece.transform[:3, :3])
                piece.set_attribute(asset, "NORMAL", asset.add_array(local))
        for piece in pieces:
            _set_columns(asset, piece, shape, revision)
        if revision.repainted:
            pieces = _repainted(asset, pieces, shape, revision)
        prune(asset)
        return asset, pieces


def _with_images(asset: Asset, pieces: list[Piece], images: list[ImageFile]) -> Asset:
    """A copy whose materials show these, in the order of their first use."""
    asset, materials = asset.copy(), dict[int | None, int]()
    own_meshes(asset, pieces)
    for primitive in (primitive for piece in pieces for primitive in piece.entries(asset)):
        if (old := primitive.get("material")) not in materials:
            material = (
                plain_material() if old is None else copy.deepcopy(asset.item("materials", old))
            )
            _whiten(material)
            if len(materials) < len(images):
                texture = asset.add_image(images[len(materials)].data)
                material["pbrMetallicRoughness"]["baseColorTexture"] = {"index": texture}
            materials[old] = asset.add("materials", material)
        if "TEXCOORD_0" in primitive["attributes"]:
            primitive["material"] = materials[old]
    prune(asset)
    return asset


def own_meshes(asset: Asset, pieces: list[Piece]) -> None:
    """Nodes that show the same mesh each get a copy of it, to be changed alone."""
    nodes = asset.tree["nodes"]
    users = np.bincount([node["mesh"] for node in nodes if "mesh" in node])
    for number in dict.fromkeys(piece.node for piece in pieces):
        if users[mesh := nodes[number]["mesh"]] > 1:
            users[mesh] -= 1
            nodes[number]["mesh"] = asset.add("meshes", copy.deepcopy(asset.item("meshes", mesh)))


def _new_normals(
    asset: Asset, pieces: list[Piece], before: np.ndarray, shape: Shape, revision: Revision
) -> list[np.ndarray | None] | None:
    """Each piece's normals in the scene's frame, or None if the file's own are still right."""
    if revision.rigid and shape.normals is None:
        return None
    having = ["NORMAL" in piece.attributes(asset) for piece in pieces]
    blocks = [
        unit(
            morphed(asset, asset.item("nodes", p.node), p.entries(asset)[0], "NORMAL")
            @ np.linalg.pinv(p.transform[:3, :3])
        )
        if has
        else np.zeros((len(p.vertices), 3))
        for p, has in zip(pieces, having, strict=True)
    ]
    old, vertices = np.vstack(blocks), np.concatenate([piece.vertices for piece in pieces])
    ends = np.cumsum([len(piece.vertices) for piece in pieces])
    if shape.normals is not None:
        if revision.rigid and np.allclose(shape.normals[vertices], old, atol=3e-3):
            return None
        return list(np.split(shape.normals[vertices], ends[:-1]))
    # Copies of a vertex along a UV seam had one normal, and get one again.
    first, groups = distinct_rows(np.column_stack([vertices, old.round(3)]))
    corners = np.vstack(
        [
            faces + end - len(p.vertices)
            for p, end in zip(pieces, ends, strict=True)
            for faces in p.faces
        ]
    )
    new = renewed_normals(before, shape.vertices, vertices[corners], groups[corners], old[first])
    parts = np.split(new[groups], ends[:-1])
    return [part if has else None for part, has in zip(parts, having, strict=True)]


def _with_rig_refitted(
    asset: Asset, pieces: list[Piece], before: np.ndarray, shape: Shape
) -> list[Piece]:
    faces, turns = np.asarray(shape.faces), None
    areas = to_corners(faces, face_areas(before, faces), len(before))
    placed = refit_joints(asset, pieces, before, shape.vertices, areas)
    for old, new in zip(pieces, placed, strict=True):
        done: dict[int, int] = {}
        for target in (each for entry in old.entries(asset) for each in entry.get("targets", ())):
            turns = local_similarities(before, shape.vertices, faces) if turns is None else turns
            for name in [key for key in target if key in ("POSITION", "NORMAL", "TANGENT")]:
                if target[name] not in done:
                    back = np.linalg.pinv(new.transform[:3, :3])
                    local = back @ turns[old.vertices] @ old.transform[:3, :3]
                    local = local if name == "POSITION" else closest_rotation(local)
                    offsets = asset.array(target[name], len(local))
                    done[target[name]] = asset.add_sparse(np.einsum("nij,nj->ni", local, offsets))
                target[name] = done[target[name]]
    return placed


def _set_positions(
    asset: Asset,
    pieces: list[Piece],
    before: np.ndarray,
    shape: Shape,
    normals: list[np.ndarray | None] | None,
) -> None:
    jacobians = None
    for piece, directions in zip(pieces, normals or (), strict=True):
        back = np.linalg.pinv(piece.transform[:3, :3])
        local = (shape.vertices[piece.vertices] - piece.transform[:3, 3]) @ back.T
        local -= morph_offsets(
            asset, asset.item("nodes", piece.node), piece.entries(asset)[0], "POSITION"
        )
        piece.set_attribute(asset, "POSITION", asset.add_array(local, bounds=True))
        number = piece.attributes(asset).get("TANGENT")
        if number is None or directions is None or shape.faces is None:
            continue
        if jacobians is None:
            jacobians = vertex_jacobians(before, shape.vertices, shape.faces)
        old, directions = asset.array(number), unit(directions)
        turned = np.einsum(
            "nij,nj->ni", jacobians[piece.vertices], old[:, :3] @ piece.transform[:3, :3].T
        )
        turned -= directions * (turned * directions).sum(axis=1, keepdims=True)
        tangents = np.column_stack([unit(turned @ back.T), np.sign(old[:, 3])])
        piece.set_attribute(asset, "TANGENT", asset.add_array(tangents))


def _set_columns(asset: Asset, piece: Piece, shape: Shape, revision: Revision) -> None:
    if "colors" in revision.changed:
        colors = None if shape.colors is None else add_colors(asset, shape.colors[piece.vertices])
        if colors is None and "COLOR_1" in piece.attributes(asset):  # the sets may have no gap
            piece.set_attribute(
                asset, "COLOR_0", add_colors(asset, np.full((len(piece.vertices), 3), 255))
            )
        else:
            piece.set_attribute(asset, "COLOR_0", colors)
        for primitive in piece.entries(asset):
            if colors is not None and "material" in primitive:
                _whiten(asset.item("materials", primitive["material"]))
            elif colors is not None:
                primitive["material"] = asset.add("materials", plain_material())
    names = [key.removeprefix("property ") for key in revision.changed if " " in key]
    for name in names:
        piece.set_attribute(asset, f"_{name}", None)
    changed = {name: column for name, column in shape.properties.items() if name in names}
    for name, accessor in add_properties(asset, changed, piece.vertices).items():
        piece.set_attribute(asset, name, accessor)


def _whiten(material: Entry) -> None:
    """Viewers multiply colours and textures by the material's own colour."""
    surface = material.setdefault("pbrMetallicRoughness", {})
    if "baseColorFactor" in surface:
        surface["baseColorFactor"][:3] = 1, 1, 1
    material.get("extensions", {}).pop("KHR_materials_pbrSpecularGlossiness", None)


def _repainted(asset: Asset, pieces: list[Piece], shape: Shape, revision: Revision) -> list[Piece]:
    """With the shape's texture in place of each material's base colour, or with none."""
    for material in asset.tree.get("materials", ()):
        for holder, key in list(texture_uses(material)):
            if key in _BASE_COLORS:
                del holder[key]
    if shape.uv is None or (shape.texture is None and "uv" not in revision.changed):
        return pieces
    texture = None if shape.texture is None else asset.add_image(encode_png(shape.texture))
    materials: dict[tuple[int | None, int], int] = {}
    result, start = [], 0
    for piece in pieces:
        count = sum(map(len, piece.faces))
        if count:
            piece, spare = _with_uv(asset, piece, shape.uv[start : start + count])
            for primitive in piece.entries(asset):
                old = primitive.get("material"), spare
                if old not in materials:
                    materials[old] = _add_material(asset, *old)
                    if texture is not None:
                        material = asset.item("materials", materials[old])
                        _whiten(material)
                        set_texture(material, texture, np.asarray(shape.texture))
                primitive["material"] = materials[old]
        result.append(piece)
        start += count
    return result


def _with_uv(asset: Asset, piece: Piece, corner_uv: np.ndarray) -> tuple[Piece, int]:
    """The piece cut along the new seams, and the set to which its first UVs have gone.

    Many programs read only the first set, and the material's other maps still need the old one.
    """
    rows, faces, uv = split_seams(len(piece.vertices), np.vstack(piece.faces), corner_uv)
    blocks = np.split(faces, np.cumsum([len(block) for block in piece.faces])[:-1])
    copies: dict[int, int] = {}
    for primitive, block in zip(piece.entries(asset), blocks, strict=True):
        for group in (primitive["attributes"], *primitive.get("targets", ())):
            for name, number in group.items():
                if number not in copies:
                    copies[number] = asset.add_copy(asset, number, rows)
                group[name] = copies[number]
        if len(block):
            wound = block[:, ::-1] if np.linalg.det(piece.transform) < 0 else block
            indices = asset.add_array(wound.ravel(), "<u4", INDEX_DATA)
            primitive |= {"indices": indices, "mode": TRIANGLES}
    attributes = piece.attributes(asset)
    spare = sum(name.startswith("TEXCOORD_") for name in attributes)
    piece.set_attribute(asset, f"TEXCOORD_{spare}", attributes.get("TEXCOORD_0"))
    piece.set_attribute(asset, "TEXCOORD_0", asset.add_array(flip_v(uv)))
    return piece._replace(vertices=piece.vertices[rows], faces=blocks), spare


def _add_material(asset: Asset, old: int | None, spare: int) -> int:
    material = plain_material() if old is None else copy.deepcopy(asset.item("materials", old))
    for holder, key in texture_uses(material):
        holder[key]["texCoord"] = holder[key].get("texCoord") or spare
        change = holder[key].get("extensions", {}).get("KHR_texture_transform", {})
        if change.get("texCoord") == 0:
            change["texCoord"] = spare
    return asset.add("materials", material)

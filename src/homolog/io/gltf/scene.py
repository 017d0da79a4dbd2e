"""Where a glTF scene's nodes and meshes are."""

from typing import NamedTuple

import numpy as np

from homolog.geometry.rigid import closest_rotation
from homolog.io.gltf.asset import Asset, Entry
from homolog.io.parsing import FormatError

POINTS, TRIANGLES, STRIP, FAN = 0, 4, 5, 6
_TRANSFORM_KEYS = ("matrix", "translation", "rotation", "scale")


class Piece(NamedTuple):
    """Primitives of one node that share their vertices."""

    node: int
    primitives: list[int]  # their places in the node's mesh
    transform: np.ndarray  # (4, 4) from their coordinates into the scene's
    vertices: np.ndarray  # the shape's vertex for each of theirs
    faces: list[np.ndarray]  # for each primitive its triangles, wound as the shape's are

    def entries(self, asset: Asset) -> list[Entry]:
        mesh = asset.item("meshes", asset.item("nodes", self.node)["mesh"])
        return [mesh["primitives"][place] for place in self.primitives]

    def attributes(self, asset: Asset) -> Entry:
        return self.entries(asset)[0]["attributes"]

    def set_attribute(self, asset: Asset, name: str, accessor: int | None) -> None:
        for primitive in self.entries(asset):
            if accessor is None:
                primitive["attributes"].pop(name, None)
            else:
                primitive["attributes"][name] = accessor


def scene_roots(asset: Asset) -> list[int]:
    """The list itself, to add to. A file of bare meshes gets a scene that shows them."""
    if not asset.tree.get("scenes"):
        meshes = range(len(asset.tree.get("meshes", ())))
        asset.tree["scenes"] = [{"nodes": [asset.add("nodes", {"mesh": n}) for n in meshes]}]
        asset.tree["scene"] = 0
    return asset.item("scenes", asset.tree.get("scene", 0)).setdefault("nodes", [])


def world_transforms(asset: Asset) -> dict[int, np.ndarray]:
    """For each node of the scene, with parents before their children."""
    pending, world = [(number, np.eye(4)) for number in reversed(scene_roots(asset))], {}
    while pending:
        number, outer = pending.pop()
        if number in world:
            raise FormatError(f"node {number} is in the scene twice")
        node = asset.item("nodes", number)
        world[number] = outer @ local_transform(node)
        pending += [(child, world[number]) for child in reversed(node.get("children", []))]
    return world


def parents(asset: Asset) -> dict[int, int]:
    nodes = enumerate(asset.tree["nodes"])
    return {child: number for number, node in nodes for child in node.get("children", ())}


def local_transform(node: Entry) -> np.ndarray:
    if "matrix" in node:
        return np.array(node["matrix"], float).reshape(4, 4).T
    transform = np.eye(4)
    if "rotation" in node:
        from scipy.spatial.transform import Rotation

        transform[:3, :3] = Rotation.from_quat(node["rotation"]).as_matrix()
    transform[:3, :3] *= np.array(node.get("scale", 1), float)
    transform[:3, 3] = node.get("translation", 0)
    return transform


def set_transform(node: Entry, transform: np.ndarray) -> None:
    """As translation, rotation and scale, which animations need. It must not shear."""
    from scipy.spatial.transform import Rotation

    scale = np.linalg.norm(transform[:3, :3], axis=0)
    scale[0] *= -1 if np.linalg.det(transform[:3, :3]) < 0 else 1
    turn = closest_rotation(transform[:3, :3] / np.where(scale, scale, 1))
    for key in _TRANSFORM_KEYS:
        node.pop(key, None)
    for key, value, default in (
        ("translation", transform[:3, 3], 0),
        ("rotation", Rotation.from_matrix(turn).as_quat(canonical=True), (0, 0, 0, 1)),
        ("scale", scale, 1),
    ):
        if not np.allclose(value, default, rtol=0, atol=1e-12):
            node[key] = value.tolist()


def inverse_binds(asset: Asset, skin: Entry) -> np.ndarray:
    """(joints, 4, 4)"""
    if "inverseBindMatrices" not in skin:
        return np.tile(np.eye(4), (len(skin["joints"]), 1, 1))
    return asset.array(skin["inverseBindMatrices"]).reshape(-1, 4, 4).mT.astype(np.float64)


def mesh_transform(asset: Asset, number: int, world: dict[int, np.ndarray]) -> np.ndarray:
    """Viewers place a skinned mesh by its skeleton, whatever its node says. Mostly both agree."""
    node, own = asset.item("nodes", number), world[number]
    if "skin" not in node:
        return own
    skin = asset.item("skins", node["skin"])
    top = next((joint for joint in world if joint in skin["joints"]), None)
    if top is None:
        return own
    bound = world[top] @ inverse_binds(asset, skin)[skin["joints"].index(top)]
    agree = np.abs(bound - own).max() <= 1e-4 * np.linalg.norm(own[:3, :3])
    return own if agree or not np.linalg.det(bound) else bound


def move_scene(asset: Asset, motion: np.ndarray) -> None:
    """Move all that the scene holds, skeletons and cameras included."""
    channels = [c for clip in asset.tree.get("animations", ()) for c in clip["channels"]]
    animated = {c["target"].get("node") for c in channels if c["target"]["path"] != "weights"}
    roots = scene_roots(asset)
    # A clip would put such a node back where it was, so it needs a parent that stays.
    if animated.intersection([*roots, None]):
        roots[:] = [asset.add("nodes", {"name": "pose", "children": list(roots)})]
    for number in roots:
        node = asset.item("nodes", number)
        set_transform(node, motion @ local_transform(node))


def skin_weights(asset: Asset, attributes: Entry, joints: int, count: int) -> np.ndarray:
    """(joints, count) float32"""
    weights, group = np.zeros((joints, count), np.float32), 0
    while f"WEIGHTS_{group}" in attributes:
        numbers = asset.array(attributes[f"JOINTS_{group}"], count)
        shares = asset.array(attributes[f"WEIGHTS_{group}"], count)
        np.add.at(weights, (numbers, np.arange(count)[:, None]), shares)
        group += 1
    return weights

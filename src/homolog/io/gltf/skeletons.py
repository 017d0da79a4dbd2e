"""The skeleton and skin weights of a glTF asset."""

from typing import NamedTuple

import numpy as np

from homolog.io.gltf import scene
from homolog.io.gltf.asset import Asset, Entry
from homolog.io.gltf.scene import Piece


class Skeleton(NamedTuple):
    """The joints and the nodes above them, with parents before their children."""

    nodes: list[int]  # their numbers in the asset
    parents: np.ndarray  # (k,) places in `nodes`, or -1
    joints: np.ndarray  # places in `nodes`, in the order of the skins
    bind: np.ndarray  # (k, 4, 4) in the shape's frame, in the pose that its vertices have
    weights: np.ndarray  # (vertices, k) float32; all zero where no joint moves a vertex

    def local(self, pose: np.ndarray, place: int) -> np.ndarray:
        """A node's transform within its parent, in a `pose` like `bind`."""
        parent = self.parents[place]
        return np.linalg.pinv(pose[parent]) @ pose[place] if parent >= 0 else pose[place].copy()


def read_skeleton(asset: Asset, pieces: list[Piece], count: int) -> Skeleton | None:
    """For a shape of `count` vertices."""
    above = scene.parents(asset)
    world, bound = scene.world_transforms(asset), dict[int, np.ndarray]()
    for piece in pieces:
        if (skin := skin_of(asset, piece)) is not None:
            binds = piece.transform @ np.linalg.pinv(scene.inverse_binds(asset, skin))
            bound |= {j: b for j, b in zip(skin["joints"], binds, strict=True) if j not in bound}
    if not bound or not set(bound) <= set(world):
        return None
    needed = {node for joint in bound for node in _lineage(joint, above)}
    nodes = [node for node in world if node in needed]
    places = {node: place for place, node in enumerate(nodes)}
    parents = np.array([places.get(above.get(node, -1), -1) for node in nodes])
    bind = np.empty((len(nodes), 4, 4))
    for place, (node, parent) in enumerate(zip(nodes, parents, strict=True)):
        outer = bind[parent] if parent >= 0 else np.eye(4)
        bind[place] = bound.get(node, outer @ scene.local_transform(asset.item("nodes", node)))
    weights = np.zeros((count, len(nodes)), np.float32)
    for piece in pieces:
        if (skin := skin_of(asset, piece)) is not None:
            sizes = len(skin["joints"]), len(piece.vertices)
            columns = [places[joint] for joint in skin["joints"]]
            shares = scene.skin_weights(asset, piece.attributes(asset), *sizes)
            weights[piece.vertices] = 0
            weights[piece.vertices[:, None], columns] = shares.T
        elif holders := [node for node in _lineage(piece.node, above) if node in bound]:
            weights[piece.vertices, places[holders[0]]] = 1  # such as a helmet on the head
    return Skeleton(nodes, parents, np.array([places[j] for j in bound]), bind, weights)


def skin_of(asset: Asset, piece: Piece) -> Entry | None:
    node = asset.item("nodes", piece.node)
    return asset.item("skins", node["skin"]) if "skin" in node else None


def bind_matrices(asset: Asset, joints: np.ndarray, transform: np.ndarray) -> int:
    """The accessor that binds a mesh at `transform` to (k, 4, 4) joints as they stand."""
    binds = np.linalg.pinv(joints) @ transform
    binds[:, 3] = 0, 0, 0, 1
    return asset.add_array(binds.mT, target=None)


def moved_keys(asset: Asset, sampler: Entry, scale: float, shift: np.ndarray) -> np.ndarray:
    """A sampler's translations, for a bone of another length."""
    values = scale * asset.array(sampler["output"]).astype(np.float64)
    values[slice(1, None, 3) if sampler.get("interpolation") == "CUBICSPLINE" else ...] += shift
    return values


def _lineage(node: int, above: dict[int, int]) -> list[int]:
    """The node, its parent, and so on."""
    line = [node]
    while line[-1] in above and len(line) <= len(above):
        line.append(above[line[-1]])
    return line

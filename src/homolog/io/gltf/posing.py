"""A mesh as viewers show it: with its default morph weights, and its joints as they stand."""

import copy

import numpy as np

from homolog.io.gltf.asset import Asset, Entry
from homolog.io.gltf.scene import inverse_binds, mesh_transform, world_transforms
from homolog.io.gltf.skeletons import bind_matrices

_NOISE = 1e-4  # of a mesh's size: how far rounded matrices move a mesh that is in its bind pose


def morph_offsets(asset: Asset, node: Entry, primitive: Entry, name: str) -> np.ndarray | float:
    """What the default weights add to an attribute."""
    weights = node.get("weights") or asset.item("meshes", node["mesh"]).get("weights", ())
    count = asset.item("accessors", primitive["attributes"][name])["count"]
    pairs = zip(weights, primitive.get("targets", ()), strict=False)
    return sum(w * asset.array(t[name], count).astype(float) for w, t in pairs if w and name in t)


def morphed(
    asset: Asset, node: Entry, primitive: Entry, name: str, count: int | None = None
) -> np.ndarray:
    values, offsets = (
        asset.array(primitive["attributes"][name], count),
        morph_offsets(asset, node, primitive, name),
    )
    return values + offsets if np.ndim(offsets) else values


def rebound(asset: Asset) -> Asset:
    """A copy whose bind pose is the pose that its joints stand in, or itself if that is so."""
    world = world_transforms(asset)
    skinned = [n for n in world if {"mesh", "skin"} <= asset.item("nodes", n).keys()]
    skinned = [n for n in skinned if set(_skin(asset, n)["joints"]) <= world.keys()]
    if not any(_is_posed(asset, number, world) for number in skinned):
        return asset
    result, skins = asset.copy(), set[int]()
    for number in skinned:
        node, matrices = result.item("nodes", number), _joint_matrices(asset, number, world)
        if _is_shared(asset, node):
            node["mesh"] = result.add("meshes", copy.deepcopy(asset.item("meshes", node["mesh"])))
        old = asset.item("meshes", asset.item("nodes", number)["mesh"])["primitives"]
        done: dict[str, Entry] = {}  # primitives that share their vertices go on doing so
        for before, primitive in zip(
            old, result.item("meshes", node["mesh"])["primitives"], strict=True
        ):
            key = str((before["attributes"], before.get("targets")))
            if key not in done:
                done[key] = _posed(result, before, _blended(asset, before, matrices))
            primitive |= copy.deepcopy(done[key])
        if node["skin"] not in skins:
            skins.add(node["skin"])
            skin = result.item("skins", node["skin"])
            joints, own = [world[j] for j in skin["joints"]], mesh_transform(asset, number, world)
            skin["inverseBindMatrices"] = bind_matrices(result, np.array(joints), own)
    return result


def _skin(asset: Asset, number: int) -> Entry:
    return asset.item("skins", asset.item("nodes", number)["skin"])


def _is_shared(asset: Asset, node: Entry) -> bool:
    return sum(other.get("mesh") == node["mesh"] for other in asset.tree["nodes"]) > 1


def _joint_matrices(asset: Asset, number: int, world: dict[int, np.ndarray]) -> np.ndarray:
    """(joints, 3, 4): how each moves the mesh, in the mesh's own frame."""
    skin = _skin(asset, number)
    joints = np.array([world[joint] for joint in skin["joints"]])
    back = np.linalg.pinv(mesh_transform(asset, number, world))
    return (back @ joints @ inverse_binds(asset, skin)[: len(joints)])[:, :3]


def _blended(asset: Asset, primitive: Entry, matrices: np.ndarray) -> np.ndarray:
    """(n, 3, 4): how each vertex moves. One without weights stays."""
    attributes = primitive["attributes"]
    count, group = len(asset.array(attributes["POSITION"])), 0
    blend, total = np.zeros((count, 3, 4)), np.zeros((count, 1, 1))
    while f"WEIGHTS_{group}" in attributes:
        joints, weights = (
            asset.array(attributes[f"{n}_{group}"], count) for n in ("JOINTS", "WEIGHTS")
        )
        for numbers, shares in zip(joints.T, weights.T[..., None, None], strict=True):
            blend += shares * matrices[numbers]
            total += shares
        group += 1
    return np.where(total > 0, blend / total, np.eye(3, 4))


def _is_posed(asset: Asset, number: int, world: dict[int, np.ndarray]) -> bool:
    matrices = _joint_matrices(asset, number, world)
    for primitive in asset.item("meshes", asset.item("nodes", number)["mesh"])["primitives"]:
        points = asset.array(primitive["attributes"]["POSITION"]).astype(float)
        shifts = _applied(_blended(asset, primitive, matrices), points, True) - points
        if np.abs(shifts).max() > _NOISE * np.ptp(points, axis=0).max():
            return True
    return False


def _applied(blend: np.ndarray, values: np.ndarray, as_points: bool = False) -> np.ndarray:
    return np.einsum("nij,nj->ni", blend[..., :3], values[:, :3]) + as_points * blend[..., 3]


def _posed(asset: Asset, primitive: Entry, blend: np.ndarray) -> Entry:
    """Its attributes and morph targets, with new accessors for all that the joints move."""
    attributes = dict(primitive["attributes"])
    targets = [dict(target) for target in primitive.get("targets", ())]
    for name in ("POSITION", "NORMAL", "TANGENT"):
        if name in attributes:
            old = asset.array(attributes[name], len(blend))
            new = _applied(blend, old, name == "POSITION")
            if name != "POSITION":
                new = np.column_stack([unit(new), np.sign(old[:, 3:])])
            attributes[name] = asset.add_array(new, bounds=name == "POSITION")
        for target in targets:
            if name in target:
                target[name] = asset.add_sparse(
                    _applied(blend, asset.array(target[name], len(blend)))
                )
    return {"attributes": attributes} | ({"targets": targets} if targets else {})


def unit(vectors: np.ndarray) -> np.ndarray:
    """glTF allows no direction of another length, not even zero."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.where(lengths > 0, vectors / lengths, (0, 0, 1))

"""Skeletons, skins and their clips: out of one glTF asset, and into another."""

import copy
from typing import NamedTuple

import numpy as np

from homolog.io.gltf import scene
from homolog.io.gltf.asset import Asset, Entry
from homolog.io.gltf.character import Character
from homolog.io.gltf.scene import Piece


class Skeleton(NamedTuple):
    """The joints and the nodes above them, with parents before their children."""

    nodes: list[int]  # their numbers in the asset
    parents: np.ndarray  # (k,) places in `nodes`, or -1
    joints: np.ndarray  # places in `nodes`, in the order of the skins
    bind: np.ndarray  # (k, 4, 4) in the shape's frame, in the pose that its vertices have
    weights: np.ndarray  # (vertices, k) float32; all zero where no joint moves a vertex


def read_skeleton(character: Character) -> Skeleton | None:
    asset, above = character.asset, scene.parents(character.asset)
    world, bound = scene.world_transforms(asset), dict[int, np.ndarray]()
    for piece in character.pieces:
        if (skin := _skin(character, piece)) is not None:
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
    weights = np.zeros((len(character.shape.vertices), len(nodes)), np.float32)
    for piece in character.pieces:
        if (skin := _skin(character, piece)) is not None:
            sizes = len(skin["joints"]), len(piece.vertices)
            columns = [places[joint] for joint in skin["joints"]]
            shares = scene.skin_weights(asset, piece.attributes(asset), *sizes)
            weights[piece.vertices] = 0
            weights[piece.vertices[:, None], columns] = shares.T
        elif holders := [node for node in _lineage(piece.node, above) if node in bound]:
            weights[piece.vertices, places[holders[0]]] = 1  # such as a helmet on the head
    return Skeleton(nodes, parents, np.array([places[j] for j in bound]), bind, weights)


def set_skeleton(
    character: Character,
    source: Character,
    skeleton: Skeleton,
    fitted: np.ndarray,
    frame: np.ndarray,
    influences: tuple[np.ndarray, np.ndarray],
) -> None:
    """Give it the source's nodes in the pose `fitted`, and the clips that move them.

    `fitted` is in the source's frame, and the similarity `frame` takes that into this shape's.
    `influences` are each vertex's joints, as places in `skeleton.joints`, and their weights.
    """
    asset = character.asset
    _drop_skeleton(character)
    # The scale goes into the bones' lengths, since engines dislike a scaled skeleton.
    scale = abs(np.linalg.det(frame)) ** (1 / 3)
    root: Entry = {"name": "rig"}
    scene.set_transform(root, frame @ np.diag([1 / scale] * 3 + [1]))
    scene.scene_roots(asset).append(asset.add("nodes", root))
    numbers, shifts = list[int](), dict[int, tuple[int, np.ndarray]]()
    for place, (old, parent) in enumerate(zip(skeleton.nodes, skeleton.parents, strict=True)):
        before, after = (
            np.linalg.pinv(pose[parent]) @ pose[place] if parent >= 0 else pose[place].copy()
            for pose in (skeleton.bind, fitted)
        )
        known = source.asset.item("nodes", old)
        node: Entry = {key: copy.deepcopy(known[key]) for key in ("name", "extras") if key in known}
        numbers.append(asset.add("nodes", node))
        shifts[old] = numbers[-1], scale * (after - before)[:3, 3]
        after[:3, 3] *= scale
        scene.set_transform(node, after)
        holder = asset.item("nodes", numbers[parent]) if parent >= 0 else root
        holder.setdefault("children", []).append(numbers[-1])
    _bind(character, [numbers[place] for place in skeleton.joints], influences)
    _copy_motions(character, source.asset, shifts, scale)


def _skin(character: Character, piece: Piece) -> Entry | None:
    node = character.asset.item("nodes", piece.node)
    return character.asset.item("skins", node["skin"]) if "skin" in node else None


def _drop_skeleton(character: Character) -> None:
    """Its meshes become the scene's only nodes, in the places that they had."""
    tree = character.asset.tree
    if not tree.get("skins") and not tree.get("animations"):
        return
    character.notes.append("its own skeleton, animations and other nodes are replaced")
    placed = {piece.node: piece.transform for piece in character.pieces}
    kept = ("name", "mesh", "weights", "extras")
    tree["nodes"] = [{k: v for k, v in tree["nodes"][n].items() if k in kept} for n in placed]
    for node, transform in zip(tree["nodes"], placed.values(), strict=True):
        scene.set_transform(node, transform)
    tree |= {
        "skins": [],
        "animations": [],
        "scene": 0,
        "scenes": [{"nodes": list(range(len(placed)))}],
    }
    character.pieces = [p._replace(node=list(placed).index(p.node)) for p in character.pieces]


def _bind(
    character: Character, joints: list[int], influences: tuple[np.ndarray, np.ndarray]
) -> None:
    asset, skins = character.asset, dict[bytes, int]()
    world = scene.world_transforms(asset)
    unposed = np.linalg.inv([world[joint] for joint in joints])
    for piece in character.pieces:
        if (key := piece.transform.tobytes()) not in skins:
            binds = unposed @ piece.transform
            binds[:, 3] = 0, 0, 0, 1
            matrices = asset.add_array(binds.mT, target=None)
            skins[key] = asset.add("skins", {"joints": joints, "inverseBindMatrices": matrices})
        node = asset.item("nodes", piece.node)
        node["skin"] = skins[key]
        for name in [n for n in piece.attributes(asset) if n.startswith(("JOINTS_", "WEIGHTS_"))]:
            piece.set_attribute(asset, name, None)
        piece.set_attribute(
            asset, "JOINTS_0", asset.add_array(influences[0][piece.vertices], "<u2")
        )
        piece.set_attribute(asset, "WEIGHTS_0", asset.add_array(influences[1][piece.vertices]))
    for number in {piece.node for piece in character.pieces}:
        for primitive in asset.item("meshes", asset.item("nodes", number)["mesh"])["primitives"]:
            if "JOINTS_0" not in (attributes := primitive["attributes"]):  # lines follow the root
                rows = np.ones((asset.item("accessors", attributes["POSITION"])["count"], 1))
                attributes["JOINTS_0"] = asset.add_array(rows * (0, 0, 0, 0), "<u2")
                attributes["WEIGHTS_0"] = asset.add_array(rows * (1, 0, 0, 0))


def _copy_motions(
    character: Character, source: Asset, shifts: dict[int, tuple[int, np.ndarray]], scale: float
) -> None:
    """Rotations stay as they are, since each joint's axes have followed its bone."""
    for number, clip in enumerate(source.tree.get("animations", ())):
        for channel in clip["channels"]:
            path, sampler = channel["target"]["path"], clip["samplers"][channel["sampler"]]
            if channel["target"].get("node") not in shifts or path == "weights":
                continue
            node, shift = shifts[channel["target"]["node"]]
            interpolation = sampler.get("interpolation", "LINEAR")
            values = source.array(sampler["output"]).astype(np.float64)
            keys = values[1::3] if interpolation == "CUBICSPLINE" else values  # not tangents
            if path == "translation":
                values *= scale
                keys += shift
            elif path == "rotation":
                keys /= np.linalg.norm(keys, axis=1, keepdims=True)
            times, target = source.array(sampler["input"]), {"node": node, "path": path}
            character.add_channel(number, clip, target, times, values, interpolation)


def _lineage(node: int, above: dict[int, int]) -> list[int]:
    """The node, its parent, and so on."""
    line = [node]
    while line[-1] in above and len(line) <= len(above):
        line.append(above[line[-1]])
    return line

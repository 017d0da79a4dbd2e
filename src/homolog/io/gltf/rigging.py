"""Give a glTF asset another's skeleton, with skins and clips."""

import copy

import numpy as np

from homolog.io.gltf import scene
from homolog.io.gltf.asset import Asset, Entry
from homolog.io.gltf.character import Character
from homolog.io.gltf.skeletons import Skeleton, bind_matrices, moved_keys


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
        before, after = (skeleton.local(pose, place) for pose in (skeleton.bind, fitted))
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
    standing = np.array([world[joint] for joint in joints])
    for piece in character.pieces:
        if (key := piece.transform.tobytes()) not in skins:
            matrices = bind_matrices(asset, standing, piece.transform)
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
                values = moved_keys(source, sampler, scale, shift)
            elif path == "rotation":
                keys /= np.linalg.norm(keys, axis=1, keepdims=True)
            times, target = source.array(sampler["input"]), {"node": node, "path": path}
            character.add_channel(number, clip, target, times, values, interpolation)

"""Fit a skeleton into its own skin after that has been deformed."""

import numpy as np

from homolog.geometry.rigid import closest_rotation, fit_rigid, moved, rotation_between
from homolog.io.gltf import scene
from homolog.io.gltf.asset import Asset
from homolog.io.gltf.scene import Piece
from homolog.io.gltf.skeletons import Skeleton, bind_matrices, moved_keys, read_skeleton, skin_of


def refit_joints(
    asset: Asset, pieces: list[Piece], before: np.ndarray, after: np.ndarray, areas: np.ndarray
) -> list[Piece]:
    """Move the asset's own joints, bind it anew, and return its pieces where they now hang."""
    if (skeleton := read_skeleton(asset, pieces, len(before))) is None:
        return pieces
    fitted, shifts = fitted_pose(skeleton, before, after, areas), {}
    for place, number in enumerate(skeleton.nodes):
        old, new = (skeleton.local(pose, place) for pose in (skeleton.bind, fitted))
        if not np.allclose(old, new, rtol=0, atol=1e-9):
            scene.set_transform(asset.item("nodes", number), new)
            shifts[number] = (new - old)[:3, 3]
    for clip in asset.tree.get("animations", ()):
        for channel in clip["channels"]:
            node, path = channel["target"].get("node"), channel["target"]["path"]
            if node in shifts and path == "translation":
                sampler = clip["samplers"][channel["sampler"]]
                if sum(each["sampler"] == channel["sampler"] for each in clip["channels"]) > 1:
                    channel["sampler"] = len(clip["samplers"])
                    clip["samplers"].append(sampler := dict(sampler))
                keys = moved_keys(asset, sampler, 1, shifts[node])
                sampler["output"] = asset.add_array(keys, target=None)
    world, placed = scene.world_transforms(asset), []
    for piece in pieces:
        if skin := skin_of(asset, piece):
            joints = np.array([world[joint] for joint in skin["joints"]])
            skin["inverseBindMatrices"] = bind_matrices(asset, joints, piece.transform)
        placed.append(piece if skin else piece._replace(transform=world[piece.node]))
    return placed


def fitted_pose(
    skeleton: Skeleton, before: np.ndarray, after: np.ndarray, areas: np.ndarray
) -> np.ndarray:
    """(k, 4, 4) the skeleton's nodes for the vertices `after`, in the frame of `before`.

    A joint moves with the skin around it, and turns with the skin that it carries.
    """
    bind, parents = skeleton.bind, skeleton.parents
    flesh = skeleton.weights.T * areas.astype(np.float32)
    has_flesh = flesh.sum(axis=1) > 1e-6 * areas.sum()
    places, turns = bind[:, :3, 3].copy(), np.tile(np.eye(3), (len(bind), 1, 1))
    around = list[np.ndarray | None]()  # the skin that a node lies in; none above the body
    for node, parent in enumerate(parents):
        outer = around[parent] if parent >= 0 else None
        around.append(flesh[node] if has_flesh[node] else outer)
        if (skin := around[node]) is not None:
            near = skin if outer is None else skin + outer
            places[node] = _carried(places[node], before, after, near)
    for node, parent in enumerate(parents):
        if has_flesh[node]:
            turns[node] = _local_fit(before, after, flesh[node])[:3, :3]
        elif parent >= 0:
            turns[node] = turns[parent]
        turns[node] = closest_rotation(turns[node])
        # A clip's rotations mean the same only if a bone keeps its direction in its joint's axes.
        children = np.flatnonzero(parents == node)
        if has_flesh[node] and len(children) == 1:
            bone = turns[node] @ (bind[children[0], :3, 3] - bind[node, :3, 3])
            turns[node] = rotation_between(bone, places[children[0]] - places[node]) @ turns[node]
    fitted = bind.copy()
    fitted[:, :3, :3], fitted[:, :3, 3] = turns @ bind[:, :3, :3], places
    return fitted


def _carried(
    point: np.ndarray, before: np.ndarray, after: np.ndarray, skin: np.ndarray
) -> np.ndarray:
    # With the fourth power, a limb counts about as far along it as it is thick.
    squares = ((before - point) ** 2).sum(axis=1)
    nearest = squares[skin > 0.1 * skin.max()].min()
    return moved(point, _local_fit(before, after, skin / (squares + nearest + 1e-30) ** 2))


def _local_fit(before: np.ndarray, after: np.ndarray, weights: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(weights)
    if len(rows) < 3:
        shift = np.eye(4)
        shift[:3, 3] = (after[rows] - before[rows]).mean(axis=0)
        return shift
    return fit_rigid(before[rows], after[rows], weights[rows] / weights.max(), scale=True)

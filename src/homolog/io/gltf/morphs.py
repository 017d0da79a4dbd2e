"""Morph targets and their clips: out of one glTF asset, and into another."""

import copy
from typing import NamedTuple

import numpy as np

from homolog.io.gltf.asset import Entry
from homolog.io.gltf.character import Character
from homolog.io.gltf.posing import morphed


class Morphs(NamedTuple):
    names: list[str]
    deltas: np.ndarray  # (k, vertices, 3) float32, in the shape's frame
    defaults: list[float]


def read_morphs(character: Character) -> Morphs | None:
    """Targets of the same name in several meshes are one."""
    deltas, defaults = dict[str, np.ndarray](), dict[str, float]()
    for piece in character.pieces:
        node = character.asset.item("nodes", piece.node)
        values = node.get("weights") or character.asset.item("meshes", node["mesh"]).get(
            "weights", ()
        )
        names = _morph_names(character, piece.node)
        defaults |= dict(zip(names, values, strict=False))
        for primitive, faces in zip(piece.entries(character.asset), piece.faces, strict=True):
            rows = np.unique(faces)
            for name, target in zip(names, primitive.get("targets", ()), strict=False):
                delta = deltas.setdefault(
                    name, np.zeros(character.shape.vertices.shape, np.float32)
                )
                if "POSITION" in target:
                    local = character.asset.array(target["POSITION"], len(piece.vertices))[rows]
                    delta[piece.vertices[rows]] = local @ piece.transform[:3, :3].T
    if not deltas:
        return None
    rest = [float(defaults.get(name, 0)) for name in deltas]
    return Morphs(list(deltas), np.array(list(deltas.values())), rest)


def set_morphs(
    character: Character, source: Character, morphs: Morphs, normals: np.ndarray
) -> None:
    """Give it morph targets, and the source's clips of them. `normals` are theirs, as deltas."""
    asset = character.asset
    if read_morphs(character):
        character.notes.append("its own morph targets are replaced")
        for piece in character.pieces:  # it keeps the shape that their default weights gave it
            shown = morphed(
                asset, asset.item("nodes", piece.node), piece.entries(asset)[0], "POSITION"
            )
            piece.set_attribute(asset, "POSITION", asset.add_array(shown, bounds=True))
        clips = asset.tree.get("animations", [])
        for clip in clips:
            clip["channels"] = [c for c in clip["channels"] if c["target"]["path"] != "weights"]
        clips[:] = [clip for clip in clips if clip["channels"]]
    nodes = list(dict.fromkeys(piece.node for piece in character.pieces))
    for number in nodes:
        asset.item("nodes", number).pop("weights", None)
        mesh = asset.item("meshes", asset.item("nodes", number)["mesh"])
        mesh["weights"] = morphs.defaults
        extras = mesh.get("extras")
        mesh["extras"] = (extras if isinstance(extras, dict) else {}) | {
            "targetNames": morphs.names
        }
        for primitive in mesh["primitives"]:  # its lines too must have as many targets
            count = asset.item("accessors", primitive["attributes"]["POSITION"])["count"]
            still = {"POSITION": asset.add_sparse(np.zeros((count, 3)))}
            primitive["targets"] = [dict(still) for _ in morphs.names]
    for piece in character.pieces:
        linear, targets = piece.transform[:3, :3], []
        for delta, turn in zip(morphs.deltas, normals, strict=True):
            local = delta[piece.vertices] @ np.linalg.pinv(linear).T
            targets.append({"POSITION": asset.add_sparse(local)})
            if "NORMAL" in piece.attributes(asset):
                local = turn[piece.vertices] @ linear / abs(np.linalg.det(linear)) ** (1 / 3)
                targets[-1]["NORMAL"] = asset.add_sparse(local)
        for primitive in piece.entries(asset):
            primitive["targets"] = copy.deepcopy(targets)
    for number, clip in enumerate(source.asset.tree.get("animations", ())):
        if found := _morph_keys(source, clip, morphs):
            times, values, interpolation = found
            for node in nodes:
                target = {"node": node, "path": "weights"}
                character.add_channel(
                    number, clip, target, times, values.reshape(-1, 1), interpolation
                )


def _morph_names(character: Character, node: int) -> list[str]:
    number = character.asset.item("nodes", node)["mesh"]
    mesh = character.asset.item("meshes", number)
    count, extras = len(mesh["primitives"][0].get("targets", ())), mesh.get("extras")
    names = (
        [str(name) for name in extras.get("targetNames", ())] if isinstance(extras, dict) else []
    )
    return (
        names if len(set(names)) == len(names) == count else [f"{number}_{n}" for n in range(count)]
    )


def _morph_keys(
    character: Character, clip: Entry, morphs: Morphs
) -> tuple[np.ndarray, np.ndarray, str] | None:
    """The times of a clip's keys on any mesh, all weights at each, and how to go between."""
    tracks, kinds = dict[str, tuple[np.ndarray, np.ndarray]](), set()
    for channel in clip["channels"]:
        if channel["target"]["path"] == "weights":
            sampler = clip["samplers"][channel["sampler"]]
            kinds.add(kind := sampler.get("interpolation", "LINEAR"))
            times = character.asset.array(sampler["input"]).ravel()
            cubic = kind == "CUBICSPLINE"
            values = character.asset.array(sampler["output"]).reshape(len(times), 1 + 2 * cubic, -1)
            names = _morph_names(character, channel["target"]["node"])
            tracks |= {n: (times, v) for n, v in zip(names, values[:, int(cubic)].T, strict=True)}
    if not tracks:
        return None
    times = np.unique(np.concatenate([keys for keys, _ in tracks.values()]))
    columns = [
        np.interp(times, *tracks.get(name, ([0], [rest])))
        for name, rest in zip(morphs.names, morphs.defaults, strict=True)
    ]
    return times, np.column_stack(columns), "STEP" if kinds == {"STEP"} else "LINEAR"

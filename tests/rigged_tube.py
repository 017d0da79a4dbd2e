"""A rigged tube as a glTF file, and a player that shares no code with the library."""

import base64
import json
import shutil
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

HEIGHTS = np.array([0.0, 2.0, 4.0, 6.0])  # of the joints hip, knee, ankle and toe
_TYPES = {5121: "u1", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}


def tube(rings, around):
    """Closed, tapered and oval, along y from 0 to 6."""
    y, angle = np.meshgrid(np.linspace(0, 6, rings), 2 * np.pi * np.arange(around) / around)
    radius = 0.55 - 0.03 * y
    side = np.stack([radius * np.cos(angle), y, 0.6 * radius * np.sin(angle)], 2).reshape(-1, 3)
    a = np.arange(len(side)).reshape(around, rings)
    b, poles = np.roll(a, -1, axis=0), np.full(around, len(side))
    faces = [(a[:, :-1], a[:, 1:], b[:, 1:]), (a[:, :-1], b[:, 1:], b[:, :-1])]
    faces += [(poles, a[:, 0], b[:, 0]), (poles + 1, b[:, -1], a[:, -1])]
    faces = np.vstack([np.stack(corners, -1).reshape(-1, 3) for corners in faces])
    return np.vstack([side, [0, 0, 0], [0, 6, 0]]), faces


def bulge(points):
    """The morph target: a swelling towards +x near the top."""
    return np.clip(1 - np.abs(points[:, 1:2] - 5), 0, 1) * [0.2, 0, 0]


def write_rigged_tube(path, unit=1.0, mesh=None):
    """With `unit`, the armature is scaled and the mesh is not, as in files that come from FBX."""
    vertices, faces = mesh or tube(25, 12)
    tree, data = {"asset": {"version": "2.0"}, "accessors": [], "bufferViews": []}, bytearray()

    def add(values, code=5126):
        values = np.asarray(values, _TYPES[code]).reshape(len(values), -1)
        view = {"buffer": 0, "byteOffset": len(data), "byteLength": values.nbytes}
        data.extend(values.tobytes())
        kind = next(name for name, width in _WIDTHS.items() if width == values.shape[1])
        entry = {"componentType": code, "type": kind, "count": len(values)}
        entry |= {"min": values.min(0).tolist(), "max": values.max(0).tolist()}
        tree["accessors"].append(entry | {"bufferView": len(tree["bufferViews"])})
        tree["bufferViews"].append(view)
        return len(tree["accessors"]) - 1

    above = np.clip(vertices[:, 1:2] - HEIGHTS[1:3] + 0.5, 0, 1)
    weights = np.column_stack(
        [1 - above[:, 0], above[:, 0] - above[:, 1], above[:, 1], 0 * above[:, 0]]
    )
    normals = vertices * [1, 0, 1 / 0.36] + (vertices[:, 1:2] - 3) * [0, 1e-3, 0]
    attributes = {
        "POSITION": add(vertices),
        "NORMAL": add(normals / np.linalg.norm(normals, axis=1, keepdims=True)),
        "TANGENT": add(np.tile([0, 1, 0, 1], (len(vertices), 1))),
        "TEXCOORD_0": add(vertices[:, :2] / 8 + 0.1),
        "JOINTS_0": add((weights > 0) * np.arange(4), 5121),
        "WEIGHTS_0": add(weights),
    }
    primitive = {"attributes": attributes, "indices": add(faces.ravel(), 5125), "material": 0}
    primitive["targets"] = [{"POSITION": add(bulge(vertices))}]
    binds = np.tile(np.diag([1 / unit] * 3 + [1]), (4, 1, 1))
    binds[:, 1, 3] = -HEIGHTS / unit
    times = add([0, 1])
    outputs = {
        (2, "rotation"): [[0, 0, 0, 1], Rotation.from_euler("x", 70, degrees=True).as_quat()],
        (3, "rotation"): [[0, 0, 0, 1], Rotation.from_euler("z", -40, degrees=True).as_quat()],
        (1, "rotation"): [[0, 0, 0, 1]] * 2,
        (1, "translation"): [[0, 0, 0], [0, 0, 1 / unit]],
        (5, "weights"): [0, 1],
    }
    clip = {
        "name": "kick",
        "samplers": [{"input": times, "output": add(values)} for values in outputs.values()],
        "channels": [
            {"sampler": number, "target": {"node": node, "path": kind}}
            for number, (node, kind) in enumerate(outputs)
        ],
    }
    step = {"translation": [0, 2 / unit, 0]}
    tree |= {
        "scenes": [{"nodes": [0]}],
        "nodes": [
            {"name": "armature", "children": [1, 5], "scale": [unit] * 3},
            {"name": "hip", "children": [2]},
            {"name": "knee", "children": [3]} | step,
            {"name": "ankle", "children": [4]} | step,
            {"name": "toe"} | step,
            {"name": "leg", "mesh": 0, "skin": 0},
        ],
        "meshes": [{"primitives": [primitive], "extras": {"targetNames": ["swollen"]}}],
        "materials": [{"name": "skin", "pbrMetallicRoughness": {"baseColorFactor": [1, 0, 0, 1]}}],
        "skins": [{"joints": [1, 2, 3, 4], "inverseBindMatrices": add(binds.mT)}],
        "animations": [clip],
    }
    uri = "data:application/octet-stream;base64," + base64.b64encode(data).decode()
    path.write_text(json.dumps(tree | {"buffers": [{"byteLength": len(data), "uri": uri}]}))
    return path


class Player:
    """Shows the one mesh of a file as the glTF specification says."""

    def __init__(self, path):
        data = path.read_bytes()
        if data.startswith(b"glTF"):
            (size,) = struct.unpack_from("<I", data, 12)
            self.tree, self.data = json.loads(data[20 : 20 + size]), data[28 + size :]
        else:
            self.tree = json.loads(data)
            self.data = base64.b64decode(self.tree["buffers"][0]["uri"].partition(",")[2])
        self.node = next(n for n, node in enumerate(self.tree["nodes"]) if "mesh" in node)
        (self.mesh,) = self.tree["meshes"]
        (self.primitive,) = self.mesh["primitives"]
        self.faces = self.array(self.primitive["indices"]).reshape(-1, 3)

    def array(self, number):
        def stored(place, code, count, width):
            start = self.tree["bufferViews"][place["bufferView"]]["byteOffset"]
            return np.frombuffer(self.data, _TYPES[code], count * width, start).reshape(count, -1)

        entry = self.tree["accessors"][number]
        code, width = entry["componentType"], _WIDTHS[entry["type"]]
        if not (sparse := entry.get("sparse")):
            return stored(entry, code, entry["count"], width)
        values = np.zeros((entry["count"], width))
        rows = stored(sparse["indices"], 5125, sparse["count"], 1).ravel()
        values[rows] = stored(sparse["values"], code, sparse["count"], width)
        return values

    def pose(self, key=None):
        """The nodes at one key of the first clip, or at rest, with their `world` matrices."""
        nodes = [dict(node) for node in self.tree["nodes"]]
        for channel in self.tree["animations"][0]["channels"] if key is not None else ():
            sampler = self.tree["animations"][0]["samplers"][channel["sampler"]]
            values = self.array(sampler["output"]).reshape(len(self.array(sampler["input"])), -1)
            nodes[channel["target"]["node"]][channel["target"]["path"]] = values[key]
        pending = [(number, np.eye(4)) for number in self.tree["scenes"][0]["nodes"]]
        for number, outer in pending:
            node, local = nodes[number], np.eye(4)
            turn = Rotation.from_quat(np.array(node.get("rotation", [0, 0, 0, 1]), float))
            local[:3, :3] = turn.as_matrix() * node.get("scale", 1)
            local[:3, 3] = node.get("translation", 0)
            node["world"] = outer @ local
            pending += [(child, node["world"]) for child in node.get("children", ())]
        return nodes

    def vertices(self, key=None):
        nodes = self.pose(key)
        node, attributes = nodes[self.node], self.primitive["attributes"]
        points = self.array(attributes["POSITION"]).astype(float)
        for weight, target in zip(
            node.get("weights", ()), self.primitive.get("targets", ()), strict=False
        ):
            points += weight * self.array(target["POSITION"])
        matrices = np.broadcast_to(node["world"], (len(points), 4, 4))
        if "skin" in node:
            skin = self.tree["skins"][node["skin"]]
            binds = self.array(skin["inverseBindMatrices"]).reshape(-1, 4, 4).mT
            joints = np.array([nodes[joint]["world"] for joint in skin["joints"]]) @ binds
            used, weights = (self.array(attributes[name]) for name in ("JOINTS_0", "WEIGHTS_0"))
            matrices = np.einsum("nk,nkij->nij", weights, joints[used])
        return np.einsum("nij,nj->ni", matrices[:, :3, :3], points) + matrices[:, :3, 3]


def validator_codes(*paths):
    """For each file, the codes of the Khronos validator's errors and warnings."""
    script = Path(__file__).with_name("validate_gltf.js")
    run = shutil.which("node") and subprocess.run(["node", script, *paths], capture_output=True)
    if not run or b"Cannot find module" in run.stderr:
        pytest.skip("needs Node.js, and `npm install --no-save gltf-validator`")
    return [{message["code"] for message in report} for report in json.loads(run.stdout)]

"""How close a transferred rig comes to the one that an artist made for the same character.

python benchmarks/rig.py SOURCE.glb TARGET.glb [--picture rig.png]

Both must be skinned to joints of the same names. The target is stripped and put in a random pose
and unit. Its artist's rig then only measures.
"""

import argparse
import json
import re
import time

import numpy as np
from PIL import Image

import homolog
from homolog.geometry.mesh import to_corners
from homolog.geometry.rigid import as_matrix, moved, random_rotation, rotation_about
from homolog.geometry.sampling import face_areas
from homolog.io.gltf.character import Character
from homolog.matching.transfer import transfer_rig
from homolog.report.content import Layer, View, color_of, rgb
from homolog.report.render import render

FINGERS = re.compile("thumb|index|middle|ring|pinky", re.IGNORECASE)
# A pose in which to look for tears: rotation vectors in the character's axes, by joint.
STRIDE = {"upperarm_l": (0, 0, -1.1), "upperarm_r": (0, 0, -0.7), "lowerarm_l": (0, -1.2, 0)}
STRIDE |= {"lowerarm_r": (0, 0, -0.9), "thigh_l": (-1.0, 0, 0.2), "calf_l": (1.3, 0, 0)}
STRIDE |= {"spine_02": (0, 0.3, 0.15)}


def skeleton_of(shape):
    """Its skeleton, and each node's name in lower case."""
    character = Character.of(shape)
    skeleton = character.skeleton()
    nodes = (character.asset.item("nodes", number) for number in skeleton.nodes)
    return skeleton, [node.get("name", "").lower() for node in nodes]


def compared(truth, found, back):
    """Percentages of the skin weight, by area, and of the character's size."""
    areas = to_corners(truth.faces, face_areas(truth.vertices, truth.faces), len(truth.vertices))
    theirs, ours = (
        {name.lower(): w for name, w in shape.properties.items() if name.startswith("weight_")}
        for shape in (truth, found)
    )
    off = sum(np.abs(theirs.get(name, 0) - ours.get(name, 0)) for name in {*theirs, *ours}) / 2
    fingers = sum(w for name, w in theirs.items() if FINGERS.search(name)) > 0.5
    want, got = (
        {names[joint]: skeleton.bind[joint, :3, 3] for joint in skeleton.joints}
        for skeleton, names in map(skeleton_of, (truth, found))
    )
    misses = [np.linalg.norm(want[name] - moved(got[name], back)) for name in want.keys() & got]
    ends = truth.faces, truth.faces[:, [1, 2, 0]]
    rest, posed = (
        np.linalg.norm(v[ends[0]] - v[ends[1]], axis=2)
        for v in (truth.vertices, striding(found, back))
    )
    return {
        "widest_tear": 100 * (posed - rest).max() / np.ptp(truth.vertices, axis=0).max(),
        "weight_off": 100 * np.average(off, weights=areas),
        "fingers_off": 100 * np.average(off, weights=areas * fingers) if np.any(fingers) else 0,
        "joint_miss": 100 * np.median(misses) / np.ptp(truth.vertices, axis=0).max(),
    }


def striding(shape, back):
    """The vertices in the pose STRIDE, in the frame that `back` leads to."""
    skeleton, names = skeleton_of(shape)
    motions = np.empty_like(skeleton.bind)
    for node, parent in enumerate(skeleton.parents):
        turn = rotation_about(np.array(STRIDE.get(names[node], (0, 0, 0)), float))
        centre = moved(skeleton.bind[node, :3, 3], back)
        outer = motions[parent] if parent >= 0 else np.eye(4)
        motions[node] = outer @ as_matrix(turn, centre - turn @ centre)
    blended, rest = np.tensordot(skeleton.weights, motions, 1), moved(shape.vertices, back)
    return np.einsum("nij,nj->ni", blended[:, :3, :3], rest) + blended[:, :3, 3]


def picture(source, found, back):
    def panel(shape, vertices):
        centred = vertices - (vertices.min(axis=0) + vertices.max(axis=0)) / 2
        skeleton = skeleton_of(shape)[0]
        palette = np.array([rgb(color_of(n)) for n in range(len(skeleton.joints))])
        paint = (skeleton.weights[:, skeleton.joints] @ palette).clip(0, 255).astype(np.uint8)
        layer = Layer(0.95 * centred / np.abs(centred).max(), shape.faces, paint)
        return render(View("", [layer]), 640)

    panels = [panel(source, source.vertices), panel(found, moved(found.vertices, back))]
    image = Image.fromarray(np.hstack([*panels, panel(found, striding(found, back))]))
    return image.reduce(2).quantize(255)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("source")
    parser.add_argument("target")
    parser.add_argument("--picture", help="a PNG of the source, the result, and the result posed")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    source, truth = homolog.read(args.source), homolog.read(args.target)
    rng = np.random.default_rng(args.seed)
    disguise = as_matrix(random_rotation(rng) * 10 ** rng.uniform(-2, 2))
    start = time.perf_counter()
    found = transfer_rig(homolog.wrap(source, (moved(truth.vertices, disguise), truth.faces)))
    figures = {"seconds": time.perf_counter() - start}
    figures |= compared(truth, found, np.linalg.inv(disguise))
    print(json.dumps({name: round(float(value), 1) for name, value in figures.items()}))
    if args.picture:
        picture(source, found, np.linalg.inv(disguise)).save(args.picture, optimize=True)


if __name__ == "__main__":
    main()

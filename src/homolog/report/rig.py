"""What to show of a transferred rig."""

from dataclasses import replace

import numpy as np

from homolog.geometry.rigid import moved
from homolog.io.gltf.character import Character
from homolog.io.gltf.skeletons import Skeleton
from homolog.matching.wrap import Wrapping
from homolog.report.content import (
    Control,
    Link,
    Listing,
    Marks,
    Scale,
    Section,
    View,
    color_of,
    rgb,
)
from homolog.report.matching import match_section
from homolog.report.preview import preview
from homolog.report.sections import RISING, aligned_frames, rounded
from homolog.shape import Shape

_INFLUENCES = 4  # as viewer/rig.js expects
_WEIGHTS = Scale(0, 1, RISING)


def rig_section(skin: Wrapping, rigged: Shape) -> Section:
    """Both characters with their joints, a colour for each joint's skin, and a test pose."""
    section = match_section(skin.correspondence)
    section.notes += [
        f"the target: {note}" for note in rigged.notes if note not in skin.target.notes
    ]
    shapes = skin.template, rigged
    skeletons = [Character.of(shape).skeleton() for shape in shapes]
    if skeletons[0] is None or skeletons[1] is None:  # only morph targets were carried
        return section
    frames = aligned_frames(skin.template.vertices, skin.vertices, rigged.vertices)
    source, _ = _view("Source", shapes[0], skeletons[0], frames[0])
    target, listing = _view("Target, with the source's rig", shapes[1], skeletons[1], frames[1])
    target.controls = [Control("pose", "Test pose", "slider", 0.0, (-1, 1))]
    section.panels[:2] = source, target
    section.listings.insert(0, listing)
    return section


def _view(title: str, shape: Shape, skeleton: Skeleton, frame: np.ndarray) -> tuple[View, Listing]:
    joints, asset = np.sort(skeleton.joints), Character.of(shape).asset  # parents come first
    nodes = [asset.item("nodes", skeleton.nodes[place]) for place in joints]
    names = [str(node.get("name", f"joint {number}")) for number, node in enumerate(nodes)]
    parents, points = _parent_joints(skeleton, joints), skeleton.bind[joints, :3, 3]
    kept, layer = preview(shape)
    weights = np.pad(skeleton.weights[kept][:, joints], ((0, 0), (0, _INFLUENCES)))
    heaviest = np.argsort(-weights, axis=1)[:, :_INFLUENCES]
    shares, heaviest = np.take_along_axis(weights, heaviest, 1), heaviest % len(joints)
    palette = np.array([rgb(color_of(number)) for number in range(len(joints))])
    paint = 90 + 0.65 * np.einsum("nk,nkc->nc", shares, palette[heaviest])
    part = np.where(shares[:, 0] > 0, heaviest[:, 0], -1)
    extras = {"joints": heaviest, "weights": shares, "part": part}
    layer = replace(layer, paint=paint.clip(0, 255).astype(np.uint8), extras=extras, parts=names)
    bones = [Link((parent, child)) for child, parent in enumerate(parents) if parent >= 0]
    marks = Marks(names, moved(points, frame), links=bones, inside=True, named=len(names) <= 30)
    moves = np.count_nonzero(skeleton.weights[:, joints] > 0.5, axis=0).tolist()
    rows: list[list[object]] = [
        [name, names[parent] if parent >= 0 else "", count, *(rounded(v, 5) for v in point)]
        for name, parent, count, point in zip(names, parents, moves, points, strict=True)
    ]
    columns = ["joint", "parent", "vertices that it mostly moves", "x", "y", "z"]
    remark = "Choose a joint to see its weights. The test pose then bends that joint alone."
    view = View(title, [layer.placed(frame)], _WEIGHTS, marks, script="rig")
    return view, Listing(columns, rows, "Joints of the target", remark)


def _parent_joints(skeleton: Skeleton, joints: np.ndarray) -> list[int]:
    """The nearest joint above each, as a place in `joints`; -1 for a root."""
    places, above = {place: n for n, place in enumerate(joints.tolist())}, {-1: -1}
    for place, parent in enumerate(skeleton.parents.tolist()):
        above[place] = places.get(parent, above[parent])
    return [above[place] for place in places]

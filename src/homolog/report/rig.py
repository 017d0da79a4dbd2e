"""What to show of a transferred rig."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from homolog.io.gltf.character import Character
from homolog.io.gltf.skeletons import read_skeleton
from homolog.matching.wrap import Wrapping
from homolog.report.content import Listing, Section
from homolog.report.sections import match_section
from homolog.shape import Landmarks, Shape


def rig_section(skin: Wrapping, rigged: Shape) -> Section:
    """Both characters with a colour for each joint's skin, and the joints within them."""
    fit, found = skin.correspondence, [joints_of(shape) for shape in (skin.template, rigged)]
    if found[0] is None or found[1] is None:
        return match_section(fit)
    (old_joints, old_colors), (joints, colors) = found[0], found[1]
    colors = colors[KDTree(rigged.vertices).query(fit.target.vertices)[1]]
    source = replace(fit.source, colors=old_colors, texture=None)
    target = replace(fit.target, colors=colors, texture=None)
    unnamed = [replace(marks, names=[""] * len(marks)) for marks in (old_joints, joints)]
    section = match_section(replace(fit, source=source), painted=target, landmarks=unnamed)
    rows = [
        [name, *place] for name, place in zip(joints.names, joints.points.tolist(), strict=True)
    ]
    return replace(section, listing=Listing(["joint", "x", "y", "z"], rows))


def joints_of(shape: Shape) -> tuple[Landmarks, np.ndarray] | None:
    """The joints, and for each vertex the mixture of their colours."""
    character = Character.of(shape)
    if (skeleton := read_skeleton(character)) is None:
        return None
    nodes = [character.asset.item("nodes", skeleton.nodes[place]) for place in skeleton.joints]
    names = [node.get("name", number) for number, node in enumerate(nodes)]
    # Steps of the golden angle keep neighbouring joints apart in hue.
    hues = 2.4 * np.arange(len(nodes))[:, None] + np.radians([0, 120, 240])
    colors = skeleton.weights[:, skeleton.joints] @ (165 + 85 * np.cos(hues))
    return Landmarks(names, skeleton.bind[skeleton.joints, :3, 3]), colors.clip(0, 255).astype(
        np.uint8
    )

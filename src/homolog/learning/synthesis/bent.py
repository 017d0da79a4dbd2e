"""Rigs for shapes that have no skeleton: a few soft handles bend and stretch them."""

import numpy as np

from homolog.geometry.geodesics import distances_within, farthest_cells
from homolog.geometry.graphs import edge_ends
from homolog.inputs.prepared import prepare
from homolog.learning.synthesis.rig import Rig, loose_joints, skin_weights
from homolog.matching.cleaning import clean_surface
from homolog.shape import Shape

_HANDLES = 8


def bendable(shape: Shape, freedom: float = 0.12, variety: float = 0.15) -> Rig:
    """`freedom` is the deviation of each handle's turn, in radians. The rig is centred."""
    clean = clean_surface(prepare(Shape(shape.vertices - shape.vertices.mean(0), shape.faces)))
    # A cloud's links stand in for triangles, each with a repeated corner.
    starts, ends = edge_ends(clean.graph)
    faces = np.c_[starts, ends, ends] if clean.faces is None else clean.faces
    handles = farthest_cells(clean.graph, _HANDLES, 0)
    paths = distances_within(clean.graph, handles.seeds, 1e6) / handles.radius
    weights = skin_weights(np.exp(-2 * paths.T**2))
    between = paths[:, handles.seeds]
    parents = np.array([-1, *(between[at, :at].argmin() for at in range(1, len(between)))])
    # A handle turns about a point between it and its parent.
    joints = (clean.points[handles.seeds] + clean.points[handles.seeds[parents.clip(0)]]) / 2
    poser = loose_joints(parents, np.full((len(parents), 3), freedom))
    builds = clean.points[None].astype(np.float32)
    return Rig(builds, joints[None], faces, parents, weights, poser, variety, bilateral=False)

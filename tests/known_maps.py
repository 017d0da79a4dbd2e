"""Small shapes and exact maps between them, for testing what is built on a map."""

import numpy as np
from format_samples import FOLDER

import homolog
from homolog.geometry.rigid import rotation_about
from homolog.geometry.surface import Surface
from homolog.matching.result import Correspondence, VertexMap

TURN = rotation_about(np.array([0.4, -1.1, 0.7]))
SHIFT = np.array([40.0, -25.0, 10.0])


def placed(points):
    return points @ TURN.T + SHIFT


def unplaced(points):
    return (points - SHIFT) @ TURN


def textured():
    """The sample shape. Its texture's red is u and its green is v, so its seam shows."""
    return homolog.read(FOLDER / "obj_uv_seam.obj")


def remeshed(shape):
    """The same surface, placed elsewhere, with every vertex slid into one of its faces."""
    corners = shape.faces[np.unique(shape.faces.ravel(), return_index=True)[1] // 3]
    slid = 0.55 * shape.vertices + 0.45 * shape.vertices[corners].mean(axis=1)
    order = np.random.default_rng(0).permutation(len(slid))
    return homolog.Shape(placed(slid[order]), np.argsort(order)[shape.faces])


def _landing(points, shape):
    found = Surface(shape.vertices, shape.faces).project(points)
    nearest = found.corners[np.arange(len(points)), found.weights.argmax(axis=1)]
    confidence = np.linspace(0.6, 1, len(points), dtype=np.float32)
    weights, offsets = found.weights.astype("f4"), (points - found.points).astype("f4")
    return VertexMap(
        found.faces, found.corners, weights, nearest, confidence, offsets, nearest >= 0
    )


def exact_map(source, target, verdict="good"):
    """For a target that is the source's surface, `placed`."""
    forward = _landing(placed(source.vertices), target)
    backward = _landing(unplaced(target.vertices), source)
    return Correspondence(
        source, target, forward, backward, "rigid", verdict=verdict, reason="it is known"
    )

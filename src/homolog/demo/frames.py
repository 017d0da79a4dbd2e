"""What a depth camera sees of some parts that were thrown on a table, in millimetres."""

import json
from pathlib import Path

import numpy as np

from homolog.geometry.raster import rasterise
from homolog.geometry.rigid import as_matrix, moved, rotation_about
from homolog.io.atomic import atomic_write, write_text
from homolog.shape import Shape

SIZE = 240, 320  # height and width
INTRINSICS = 420.0, 420.0, 159.5, 119.5
_STEPS_A_METRE = 10_000
_NOISE = 0.25
# Above the table: the part's middle; then its turn about x, about y, and last about z, in degrees.
_PLACES = [
    (-95, 35, 6, 0, 0, 20),
    (-60, 10, 24, 0, -6, 130),
    (25, -50, 6, 180, 0, 75),
    (50, -22, 23, 8, 0, -40),
    (70, 60, 6, 0, 0, 200),
]
_TABLE = 400.0 * np.array(
    [[(-1, -1, 0), (1, -1, 0), (1, 1, 0)], [(-1, -1, 0), (1, 1, 0), (-1, 1, 0)]]
)


def heap_of(part: Shape, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's depth, and the (k, 4, 4) poses of the copies in the camera's frame."""
    camera = as_matrix(rotation_about(np.radians([155.0, 0, 0])), np.array([0, 0, 480.0]))
    middle, poses = (part.vertices.min(axis=0) + part.vertices.max(axis=0)) / 2, []
    for place in np.array(_PLACES, float):
        about_x, about_y, about_z = rotation_about(np.diag(np.radians(place[3:])))
        rotation = about_z @ about_y @ about_x
        poses.append(camera @ as_matrix(rotation, place[:3] - rotation @ middle))
    corners = np.vstack(
        [moved(_TABLE, camera), *(moved(part.vertices, p)[part.faces] for p in poses)]
    )
    fx, fy, cx, cy = INTRINSICS
    # Inverse depth is what stays linear across a triangle's image.
    projected = (
        np.dstack([corners[..., :2] * (fx, fy), np.ones((len(corners), 3))]) / corners[..., 2:]
    )
    inverse = rasterise(projected + np.array([cx + 0.5, cy + 0.5, 0]), *SIZE)[1]
    return 1 / inverse + np.random.default_rng(seed).normal(0, _NOISE, SIZE), np.array(poses)


def write_frame(path: Path, depths: np.ndarray) -> None:
    """A 16-bit PNG, with its camera beside it as Open3D records one."""
    from PIL import Image

    with atomic_write(path) as stream:
        steps = np.round(depths * _STEPS_A_METRE / 1000).astype(np.uint16)
        Image.fromarray(steps).save(stream, "PNG")
    fx, fy, cx, cy = INTRINSICS
    camera = {"height": SIZE[0], "width": SIZE[1], "depth_scale": _STEPS_A_METRE}
    matrix = {"intrinsic_matrix": [fx, 0, 0, 0, fy, 0, cx, cy, 1]}
    if not (file := path.with_name("intrinsic.json")).exists():
        write_text(file, json.dumps(camera | matrix) + "\n")

"""Made-up parts in millimetres, and a scanner that sees them from one side.

Each stands on z = 0. `sides` is how many flat faces stand for a full circle.
"""

from typing import NamedTuple

import numpy as np
from manifold3d import CrossSection, Manifold

from homolog.geometry.normals import frames_around
from homolog.geometry.raster import rasterise


def box(low, size):
    return Manifold.cube(tuple(size)).translate(tuple(low))


def pin(x, y, radius, sides, low=-1.0, high=200.0):
    return Manifold.cylinder(high - low, radius, radius, sides).translate((x, y, low))


def ring(count, distance, radius, sides):
    angles = 2 * np.pi * np.arange(count) / count
    pins = (pin(distance * np.cos(a), distance * np.sin(a), radius, sides) for a in angles)
    return sum(pins, Manifold())


def plate(rng, sides):
    length, width = rng.uniform(100, 160), rng.uniform(60, 90)
    part = box((0, 0, 0), (length, width, rng.uniform(1.5, 3)))
    for x, y in (
        (10, 10),
        (length - 10, 10),
        (length - 10, width - 10),
        (0.4 * length, 0.6 * width),
    ):
        part -= pin(x, y, rng.uniform(3, 6), sides)
    return part


def flange(rng, sides):
    """The same when turned over about its keyway."""
    radius = rng.uniform(45, 60)
    part = pin(0, 0, radius, sides, 0, 12) - pin(0, 0, 12, sides) - box((0, -3, -1), (16, 6, 20))
    return part - ring(int(rng.choice([4, 6, 8])), 0.8 * radius, 4.5, sides)


def hub(rng, sides):
    radius = rng.uniform(40, 55)
    part = pin(0, 0, radius, sides, 0, 8) + pin(0, 0, 20, sides, 0, rng.uniform(20, 35))
    part -= pin(0, 0, 10, sides) + ring(6, 0.8 * radius, 4, sides)
    return part - pin(0.62 * radius, 0.3 * radius, 2, sides)


def gear(rng, sides):
    teeth = int(rng.integers(14, 44))
    angles = (np.arange(teeth)[:, None] + (0, 0.25, 0.5, 0.75)).ravel() * 2 * np.pi / teeth
    radii = np.tile([45 - 90 / teeth, 45, 45, 45 - 90 / teeth], teeth)
    outline = CrossSection([np.column_stack([radii * np.cos(angles), radii * np.sin(angles)])])
    part = outline.extrude(10) + pin(0, 0, 17, sides, 0, 16)
    return part - pin(0, 0, 9, sides) - box((0, -2.5, -1), (12, 5, 30))


def shaft(rng, sides):
    """Lying, with a keyway on top."""
    first, second = rng.uniform(30, 45, 2)
    part = pin(0, 0, 9, sides, 0, first + second + 60) + pin(0, 0, 14, sides, first, first + 60)
    return (
        (part - box((-11 - 9, -3.5, first + 10), (9.5, 7, 28)))
        .rotate((0, 90, 0))
        .translate((0, 0, 14))
    )


def housing(rng, sides):
    length, width, height = rng.uniform((90, 60, 30), (120, 80, 45))
    part = box((0, 0, 0), (length, width, height)) - box((3, 3, 3), (length - 6, width - 6, 60))
    for x in (7, length - 7):
        for y in (7, width - 7):
            part += pin(x, y, 6, sides, 0, height) - pin(x, y, 2.5, sides)
    return (
        part
        + pin(0.42 * length, 0.55 * width, 7, sides, 0, 9)
        - pin(0.42 * length, 0.55 * width, 4, sides)
    )


def sheet(rng, sides):
    """A bent channel, 1.2 thick."""
    length, width = rng.uniform(90, 130), rng.uniform(40, 60)
    outer = CrossSection.square((width - 8, 60)).translate((4, 4)).offset(4, quality=sides)
    profile = (outer - outer.offset(-1.2)) ^ CrossSection.square((width, rng.uniform(15, 25)))
    part = profile.extrude(length).rotate((90, 0, 90))
    return (
        part
        - pin(15, width / 2, 4, sides)
        - pin(length - 15, width / 2, 4, sides)
        - pin(40, 0.4 * width, 3, sides)
    )


def casting(rng, sides):
    """A lever of rounded lumps."""

    def lump(x, y, radius):
        return Manifold.sphere(radius, sides).translate((x, y, 8))

    reach = rng.uniform(50, 80)
    arms = (lump(0, 0, 18) + lump(reach, 0, 11)).hull() + (
        lump(0, 0, 15) + lump(-20, 40, 10)
    ).hull()
    return (
        (arms ^ box((-99, -99, 0), (300, 300, 22))) - pin(0, 0, 7, sides) - pin(reach, 0, 4, sides)
    )


KINDS = {make.__name__: make for make in (plate, flange, hub, gear, shaft, housing, sheet, casting)}


def mesh_of(solid):
    mesh = solid.to_mesh64()
    return np.array(mesh.vert_properties[:, :3]), np.array(mesh.tri_verts, np.int64)


def table(part, margin=25.0):
    low, high = np.reshape(part.bounding_box(), (2, 3))
    return box((*(low[:2] - margin), -0.01), (*(high - low)[:2] + 2 * margin, 0.01))


def clamp(part):
    """A block beside the part, with a finger that lies on it."""
    vertices = mesh_of(part)[0]
    x, y, _ = vertices[vertices[:, 0].argmax()]
    y = (y + vertices[vertices[:, 0] > x - 3, 1].mean()) / 2
    top = (part ^ box((x - 7, y - 6, 0), (7, 12, 200))).bounding_box()[5]
    return box((x + 4, y - 10, 0), (15, 20, top + 8)) + box((x - 7, y - 6, top), (20, 12, 8))


class View(NamedTuple):
    points: np.ndarray
    on_part: np.ndarray


def scanned(part, rng, around=(), count=12_000, noise=0.03, toward=None):
    """About `count` points across the part's box, from a slanted direction above it."""
    if toward is None:
        tilt, heading = np.radians(rng.uniform(15, 40)), rng.uniform(0, 2 * np.pi)
        toward = np.sin(tilt) * np.cos(heading), np.sin(tilt) * np.sin(heading), np.cos(tilt)
    frame = frames_around(np.array([toward]) / np.linalg.norm(toward))[0]
    meshes = [vertices[faces] @ frame.T for vertices, faces in map(mesh_of, (part, *around))]
    pitch = np.sqrt(np.ptp(meshes[0], axis=(0, 1))[:2].prod() / count)
    triangles = np.concatenate(meshes) / pitch
    low = triangles.min(axis=(0, 1))
    width, height, _ = np.ptp(triangles, axis=(0, 1)).astype(int) + 1
    owners, heights = rasterise(triangles - low, height, width)
    rows, columns = np.nonzero(owners >= 0)
    points = (np.column_stack([columns + 0.5, rows + 0.5, heights[rows, columns]]) + low) * pitch
    points = points @ frame + rng.normal(0, noise, points.shape)
    return View(points, owners[rows, columns] < len(meshes[0]))


def dented(view, rng, depth=0.3, radius=6.0):
    """The view with a round dent from above, where it is flattest, and the middle of the dent."""
    points = view.points[view.on_part]
    tries = points[rng.choice(len(points), 300)]
    offsets = points[::5] - tries[:, None]
    near = np.linalg.norm(offsets, axis=2) < radius
    lopsided = np.linalg.norm((offsets * near[..., None]).sum(axis=1), axis=1)
    middle = tries[
        (near.sum(axis=1) - lopsided - (near * np.abs(offsets[..., 2])).sum(axis=1)).argmax()
    ]
    across = np.minimum(np.linalg.norm(view.points - middle, axis=1) / radius, 1)
    pressed = np.outer(view.on_part * depth * np.cos(np.pi / 2 * across) ** 2, (0, 0, 1))
    return View(view.points - pressed, view.on_part), middle

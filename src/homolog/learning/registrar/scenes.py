"""Several views of one rigid thing, in a common frame."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from homolog.geometry.rigid import random_rotation
from homolog.geometry.sampling import farthest_points, sample_faces
from homolog.learning.synthesis.objects import Mesh, Stock, box, designed_part, heading, joined
from homolog.learning.synthesis.rooms import room, room_scans
from homolog.learning.synthesis.scanner import Camera, Sensor, depth_scan
from homolog.learning.synthesis.streets import street, street_scans

# "scans" are range images of an object, often in clutter; "clouds" are a few hundred points from
# all its sides.
Kind = Literal["rooms", "streets", "scans", "clouds"]
KINDS: tuple[Kind, ...] = ("rooms", "streets", "scans", "clouds")
ROOM_SEVERITY = 0.35  # a room is seen at few pixels, and its frames are fused
_BY_DEPTH_CAMERA = 0.65  # of the scanned objects; a laser scanner sees the rest


@dataclass(frozen=True)
class Scene:
    views: list[np.ndarray]
    # Where views are noisy copies of the same points: each view's points before the noise.
    exact: list[np.ndarray] | None = None


Maker = Callable[[np.random.Generator], Scene]


def make_scene(kind: Kind, stock: Stock, rng: np.random.Generator, views: int) -> Scene:
    while True:
        if kind == "rooms":
            scene = Scene(
                room_scans(room(stock, rng), rng, views, Sensor.drawn(rng, ROOM_SEVERITY))
            )
        elif kind == "streets":
            scene = Scene(street_scans(street(stock, rng), rng, views))
        elif kind == "scans" and rng.random() < _BY_DEPTH_CAMERA:
            mesh = designed_part(rng) if rng.random() < 0.4 else stock.any_object(rng)
            scene = Scene(depth_frames(mesh, stock, rng, views))
        elif kind == "scans":
            scene = Scene(object_scans(_subject(stock, rng), rng, views))
        else:
            scene = sparse_clouds(stock.any_object(rng), rng, views)
        if len(scene.views) >= 2 and min(map(len, scene.views)) >= 200:
            return scene


def _subject(stock: Stock, rng: np.random.Generator) -> Mesh:
    """An object, or a small heap of them."""
    parts = [stock.any_object(rng, *(("sculpt", "scan") if rng.random() < 0.5 else ()))]
    for _ in range(rng.choice([0, 0, 1, 3])):
        linear = random_rotation(rng) * rng.uniform(0.3, 0.8)
        parts.append(stock.any_object(rng).placed(linear, rng.normal((0, 0.3, 0), 0.2)))
    return joined(parts).standing()


def object_scans(mesh: Mesh, rng: np.random.Generator, count: int) -> list[np.ndarray]:
    centre, side = mesh.vertices.max(0) * (0, 0.5, 0), random_rotation(rng)[0]
    scatter = np.exp(rng.uniform(-8, -5))
    scans = []
    for _ in range(count):
        direction = side + rng.normal(0, 0.55, 3)
        direction /= np.linalg.norm(direction)
        camera = Camera(centre + 3 * direction, -direction, 0.2, (200, 200))
        points = depth_scan(mesh, camera, rng, Sensor(ripples=rng.uniform(0, 0.2)))
        scans.append(points + rng.normal(0, scatter, points.shape))
    if rng.random() < 0.3:  # the model itself, hidden sides and all
        scans[0] = sample_faces(*mesh, 30_000, rng)
    return scans


def depth_frames(
    mesh: Mesh, stock: Stock, rng: np.random.Generator, count: int
) -> list[np.ndarray]:
    """Frames of a standing object, each in other clutter. The first is often its model."""
    sensor, heading_at = Sensor.drawn(rng), rng.uniform(0, 2 * np.pi)
    frames = [sample_faces(*mesh, 20_000, rng)] if rng.random() < 0.6 else []
    while len(frames) < count:
        around = surroundings(mesh, stock, rng) if rng.random() < 0.6 else []
        frames.append(depth_frame(mesh, around, sensor, heading_at + rng.normal(0, 0.6), rng))
    return frames


def surroundings(mesh: Mesh, stock: Stock, rng: np.random.Generator) -> list[Mesh]:
    """A table under a standing object, and often things that crowd it or hide some of it."""
    size = rng.uniform(1.3, 2.4, 3) * (1, 0.02, 1)
    parts = [box(-size * (0.5, 1, 0.5), size).placed(heading(rng.uniform(0, 7)))]
    for _ in range(rng.choice([0, 2, 4])):
        other = mesh if rng.random() < 0.15 else stock.any_object(rng).placed(rng.uniform(0.3, 0.9))
        spot = heading(rng.uniform(0, 7)) @ (rng.uniform(0.6, 1.1), 0, 0)
        parts.append(other.placed(heading(rng.uniform(0, 7)), spot))
    return parts


def depth_frame(
    mesh: Mesh, around: list[Mesh], sensor: Sensor, azimuth: float, rng: np.random.Generator
) -> np.ndarray:
    """From above, with 45 to 130 pixels across an object of size 1."""
    elevation, centre = rng.uniform(0.3, 1.4), mesh.vertices.max(0) * (0, 0.5, 0)
    direction = heading(azimuth) @ (np.cos(elevation), np.sin(elevation), 0)
    camera = Camera(centre + 3 * direction, -direction, rng.uniform(0.2, 0.55), (130, 150))
    return depth_scan(joined([mesh, *around]), camera, rng, sensor)


def sparse_clouds(mesh: Mesh, rng: np.random.Generator, count: int) -> Scene:
    if rng.random() < 0.25:  # plates and rods, whose points crowd so that noise hides the spacing
        mesh = mesh.placed(rng.permutation(np.r_[1, np.exp(rng.uniform(-2.3, 0, 2))]))
    size, shared = int(rng.uniform(700, 1500)), rng.random() < 0.5
    total = size if shared else 2 * size
    if rng.random() < 0.4:
        whole = sample_faces(*mesh, 3 * total, rng)
        whole = whole[farthest_points(whole, 2 * size)]
    else:
        whole = sample_faces(*mesh, total, rng)
    whole = rng.permutation(whole - whole.mean(0))
    whole /= np.linalg.norm(whole, axis=1).max()
    noise, exact = rng.uniform(0.003, 0.014), []
    for view in range(count):
        points = whole[:size] if shared or view % 2 else whole[size:]
        heights = points @ rng.normal(size=3)
        exact.append(points[heights >= np.quantile(heights, rng.uniform(0.1, 0.42))])
    views = [points + rng.normal(0, noise, points.shape) for points in exact]
    return Scene(views, exact if shared else None)

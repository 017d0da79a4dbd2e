"""Several views of one rigid thing, in a common frame."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from homolog.geometry.rigid import random_rotation
from homolog.geometry.sampling import farthest_points, sample_faces
from homolog.learning.synthesis.objects import Mesh, Stock, joined
from homolog.learning.synthesis.rooms import room, room_scans
from homolog.learning.synthesis.scanner import Camera, depth_scan
from homolog.learning.synthesis.streets import street, street_scans

# "scans" are range images of an object; "clouds" are a few hundred points from all its sides.
Kind = Literal["rooms", "streets", "scans", "clouds"]
KINDS: tuple[Kind, ...] = ("rooms", "streets", "scans", "clouds")


@dataclass(frozen=True)
class Scene:
    views: list[np.ndarray]
    # Where views are noisy copies of the same points: each view's points before the noise.
    exact: list[np.ndarray] | None = None


def make_scene(kind: Kind, stock: Stock, rng: np.random.Generator, views: int) -> Scene:
    while True:
        if kind == "rooms":
            scene = Scene(room_scans(room(stock, rng), rng, views))
        elif kind == "streets":
            scene = Scene(street_scans(street(stock, rng), rng, views))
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
        points = depth_scan(mesh, camera, rng, rng.uniform(0, 0.2))
        scans.append(points + rng.normal(0, scatter, points.shape))
    if rng.random() < 0.3:  # the model itself, hidden sides and all
        scans[0] = sample_faces(*mesh, 30_000, rng)
    return scans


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

"""Scans of heaps and tables, with models to look for: some are there, and some only seem so."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter, maximum_filter, minimum_filter

from homolog.geometry.rigid import principal_axes
from homolog.geometry.sampling import face_areas, sample_faces
from homolog.geometry.scatter import diameter
from homolog.learning.synthesis import objects
from homolog.learning.synthesis.heaps import bin_walls, dropped
from homolog.learning.synthesis.objects import Mesh, Stock, box, heading, joined
from homolog.learning.synthesis.scanner import Camera, Sensor, depth_scan

_NOTHING = 1e6  # stands for the depth of an empty pixel
_MOST_PIXELS = 300, 400  # along the width of an image, and of a wide one


# One view of a bin or a table; one of a table in a full room; or a scan with no viewpoint.
Kind = Literal["close", "merged", "wide"]


class Sought(NamedTuple):
    model: Mesh
    poses: np.ndarray  # (k, 4, 4) of its copies; none, if it is absent


class Scan(NamedTuple):
    points: np.ndarray
    viewpoint: np.ndarray | None
    sought: list[Sought]


@dataclass(frozen=True)
class _WindowCamera(Camera):
    """It matches windows of pixels, so outlines swell or shrink, and thin parts and gaps vanish."""

    window: int = 1  # its side
    swelling: float = 0.0  # from -1, where the farthest surface in a window wins, to 1
    seed: int = 0

    def depths(self, mesh: Mesh) -> np.ndarray:
        true = np.nan_to_num(super().depths(mesh), nan=_NOTHING)
        near, far = minimum_filter(true, self.window), maximum_filter(true, self.window)
        drift = gaussian_filter(np.random.default_rng(self.seed).normal(size=true.shape), 5)
        lean = self.swelling + 0.6 * drift / drift.std()
        # A window that spans no edge gives the depth at its middle.
        spans_edge = far - near > 2.5 * self.window * self.pitch * near
        depths = np.where(spans_edge & (np.abs(lean) > 0.35), np.where(lean > 0, near, far), true)
        return np.where(depths < _NOTHING, depths, np.nan)


def drawn_scan(stock: Stock, rng: np.random.Generator, kind: Kind) -> Scan:
    is_bin = kind != "wide" and rng.random() < 0.4
    counts: list[Any] = [rng.integers(3, 13), 0] if is_bin else [*rng.choice([1, 1, 1, 2, 3], 3), 0]
    models = [_sized(_model(stock, rng), rng.uniform(0.75, 1.35)) for _ in counts]
    if kind == "wide":  # rods and tools fit the edges of a room by chance
        models = [_sized(_stretched(m, rng.choice([1, 1, 2, 3.5]), rng), 1.2) for m in models]
    things = [(n, _as_made(models[n], rng)) for n, count in enumerate(counts) for _ in range(count)]
    if not is_bin or rng.random() < 0.3:
        things += [(-1, _look_alike(model, rng)) for model in models if rng.random() < 0.3]
        things += [(-1, _clutter(stock, rng)) for _ in range(rng.integers(1, 4 if is_bin else 14))]
    owners, meshes = zip(*(things[n] for n in rng.permutation(len(things))), strict=True)
    width = rng.uniform(1.5, 2.6) if is_bin else np.sqrt(len(things)) * rng.uniform(0.9, 1.5)
    poses = dropped(meshes, width, rng, tumble=1.0 if is_bin else rng.choice([0, 0, 0.3, 1]))
    parts = [mesh.placed(p[:3, :3], p[:3, 3]) for mesh, p in zip(meshes, poses, strict=True)]
    if rng.random() < 0.9:
        parts += _surroundings(stock, rng, width, is_bin)
    if kind == "wide":
        parts += _room(stock, rng, width)
    sought = [Sought(model, poses[np.equal(owners, n)]) for n, model in enumerate(models)]
    return Scan(*_scanned(joined(parts), width, is_bin, kind, rng), sought)


def _sized(mesh: Mesh, size: float) -> Mesh:
    return mesh.placed(size / diameter(mesh.vertices))


def _model(stock: Stock, rng: np.random.Generator) -> Mesh:
    kind = rng.random()
    if kind < 0.3:
        return objects.designed_part(rng)
    if kind < 0.45:
        return objects.sculpture(rng).standing()
    return stock.any_object(rng, *(("scan", "sculpt") if kind < 0.75 else ()))


def _as_made(model: Mesh, rng: np.random.Generator) -> Mesh:
    """No real thing is quite its model, and no sensor is quite true to scale."""
    error = rng.uniform(0, 0.018)
    vertices = model.vertices + error * objects.waves(model.vertices, rng, 0.25)
    return Mesh(vertices + (vertices - vertices.mean(axis=0)) * rng.normal(0, error), model.faces)


def _look_alike(model: Mesh, rng: np.random.Generator) -> Mesh:
    """Clearly longer or shorter, or of another size."""
    factor = rng.uniform(1.4, 1.9) ** rng.choice([-1, 1])
    if rng.random() < 0.4:
        return model.placed(factor)
    return _stretched(model, factor, rng)


def _stretched(model: Mesh, factor: float, rng: np.random.Generator) -> Mesh:
    axis = principal_axes(sample_faces(*model, 300, rng))[2][:, 2]
    return model.placed(np.eye(3) + (factor - 1) * np.outer(axis, axis))


def _clutter(stock: Stock, rng: np.random.Generator) -> Mesh:
    kind, sides = rng.random(), rng.uniform(0.3, 1, 3)
    if kind < 0.6:
        mesh = _model(stock, rng)
    elif kind < 0.75:
        mesh = objects.blob(rng, 24)
    else:
        mesh = box((0, 0, 0), sides) if kind < 0.88 else objects.cylinder(sides[0] / 2, sides[1])
    return _sized(mesh, np.exp(rng.uniform(-0.7, 0.8)))


def _surroundings(stock: Stock, rng: np.random.Generator, width: float, is_bin: bool) -> list[Mesh]:
    side = width + rng.uniform(0.5, 4)
    parts = [box((-side / 2, -0.2, -side / 2), (side, 0.2, side))]
    if is_bin:
        return [*parts, bin_walls(width, rng.uniform(0.2, 1.2), rng.uniform(0.02, 0.12))]
    floor = rng.uniform(0.2, 4)
    parts.append(box((-20, -floor - 0.1, -20), (40, 0.1, 40)))
    for angle in rng.uniform(0, 2 * np.pi, rng.integers(2, 9)):
        size = rng.uniform(2, 7)
        furniture = stock.any_object(rng).placed(size * heading(rng.uniform(0, 2 * np.pi)))
        parts.append(furniture.placed(shift=heading(angle) @ (0, -floor, (side + size) / 2)))
    return parts


def _room(stock: Stock, rng: np.random.Generator, width: float) -> list[Mesh]:
    """Shelves, furniture and smaller things all around, some of them off the ground."""
    parts = []
    for angle in rng.uniform(0, 2 * np.pi, 24):
        size = np.exp(rng.uniform(0, 2.3))
        thing = objects.cabinet(rng).standing() if size > 6 else stock.any_object(rng)
        place = heading(angle) @ (0, -rng.uniform(0, size / 2), 0.7 * (width + size) + rng.random())
        parts.append(thing.placed(size * heading(rng.uniform(0, 2 * np.pi)), place))
    return parts


def _scanned(
    world: Mesh, width: float, is_bin: bool, kind: Kind, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray | None]:
    merged, wide = kind == "merged", kind == "wide"
    if merged and rng.random() < 0.25:  # as a careful scan from all sides has it
        near = np.abs(world.vertices[world.faces]).max(axis=(1, 2)) < width / 2 + 2.2
        vertices, faces = world.vertices, world.faces[near]
        count = face_areas(vertices, faces).sum() / rng.uniform(0.015, 0.035) ** 2
        points = sample_faces(vertices, faces, min(int(count), 120_000), rng)
        return points + rng.normal(0, rng.uniform(0, 0.006), points.shape), None
    sensor = Sensor.drawn(rng, rng.choice([0, 0.4, 0.8, 1.3, 2.0]))
    sensor = replace(sensor, blur=min(sensor.blur, 2.5), baseline=sensor.baseline * rng.random())
    field = width * rng.uniform(1.1, 1.7) * (1.6 if wide else 1)
    columns = min(int(field * np.exp(rng.uniform(np.log(28), np.log(130)))), _MOST_PIXELS[wide])
    window = int(rng.choice([1, 1, 3, 3, 5] if columns > 45 * field else [1, 1, 3]))
    edges = window, rng.uniform(-0.7, 1), int(rng.integers(1 << 30))
    views, count = [], rng.choice([1, 1, 2, 3, 4]) if merged else 1
    for angle in rng.uniform(0, 7) + np.arange(count) * rng.uniform(0.5, 2 * np.pi / count + 0.5):
        rise = np.radians(rng.uniform(55 if is_bin else 15, 60 if wide else 89))
        forward = heading(angle) @ (0, -np.sin(rise), np.cos(rise))
        distance = field * rng.uniform(1.0, 1.5 if wide else 2.8)
        eye = rng.normal((0, 0.3, 0), 0.06 * width) - distance * forward
        pixels = int(0.8 * columns), columns
        camera = _WindowCamera(eye, forward, field / 2 / distance, pixels, *edges)
        views.append(depth_scan(world, camera, rng, sensor, distance * (1.4 if merged else 3)))
    points = np.vstack(views)
    if rng.random() < 0.2:  # no grid, and noise that is not smooth
        points = points[rng.random(len(points)) < rng.uniform(0.4, 1)]
        points = points + rng.normal(0, rng.uniform(0, 0.006), points.shape)
    return points, None if merged else eye

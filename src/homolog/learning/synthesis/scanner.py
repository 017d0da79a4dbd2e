"""Simulated depth cameras and spinning LiDARs. Y is up."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from homolog.geometry.compiled import kernel
from homolog.learning.synthesis.objects import Mesh

_EDGE = 8.0  # pixel footprints between two depths that are of different surfaces


@dataclass(frozen=True)
class Camera:
    position: np.ndarray
    forward: np.ndarray
    half_width: float = 0.55  # the tangent of half the horizontal field of view
    pixels: tuple[int, int] = (96, 128)

    @property
    def axes(self) -> np.ndarray:
        forward = self.forward / np.linalg.norm(self.forward)
        right = np.cross((1e-6, 1, 0), forward)
        right /= np.linalg.norm(right)
        return np.stack([right, np.cross(forward, right), forward])

    @property
    def pitch(self) -> float:
        return 2 * self.half_width / self.pixels[1]

    def depths(self, mesh: Mesh) -> np.ndarray:
        """Each pixel's depth along `forward`; NaN where it sees nothing."""
        inverse = np.zeros(self.pixels)
        local = (mesh.vertices - self.position) @ self.axes.T / (self.pitch, self.pitch, 1)
        _rasterise(local, np.ascontiguousarray(mesh.faces, np.int64), inverse)
        return 1 / np.where(inverse > 0, inverse, np.nan)

    def points(self, depths: np.ndarray) -> np.ndarray:
        rows, columns = np.nonzero(np.isfinite(depths))
        x, y = columns + 0.5 - self.pixels[1] / 2, rows + 0.5 - self.pixels[0] / 2
        rays = np.column_stack([x * self.pitch, y * self.pitch, np.ones(len(x))])
        return rays * depths[rows, columns, None] @ self.axes + self.position


@dataclass(frozen=True)
class Sensor:
    """How a depth camera errs. Lengths are in pixels, or in what one pixel covers."""

    ripples: float = 0.0  # the size of the noise, which is smooth over 1, 3 and 8 pixels
    blur: float = 0.0  # of a stereo matcher's window: it rounds edges, and bridges small steps
    step: float = 0.0  # between the depths that it can report
    jitter: float = 0.0  # sideways, which makes edges ragged
    baseline: float = 0.0  # to its projector, over the typical depth: what that misses is empty
    warp: float = 0.0  # of the whole frame, as a poor calibration gives

    @classmethod
    def drawn(cls, rng: np.random.Generator, severity: float = 1.0) -> "Sensor":
        """Each fault is absent from about one camera in four."""
        most = np.array([0.5, 3.0, 1.2, 1.2, 0.2, 1.0]) * severity
        return cls(*(most * rng.uniform(-0.3, 1, len(most)).clip(0)).tolist())


def depth_scan(
    mesh: Mesh,
    camera: Camera,
    rng: np.random.Generator,
    sensor: Sensor,
    max_depth: float = np.inf,
) -> np.ndarray:
    """What a depth camera gives. Every one leaves holes, and sees nothing at grazing angles."""
    depths = camera.depths(mesh)
    if sensor.baseline:
        depths = _without_shadows(depths, sensor.baseline / camera.pitch)
    if sensor.jitter:
        shifts = sensor.jitter * np.array([_ripples(camera, rng, 3) for _ in "yx"])
        places = np.indices(camera.pixels) + shifts
        nearby = ndimage.map_coordinates(depths, places, order=0, mode="nearest")
        # Within a surface the matcher finds the right depth; at an edge it takes either side's.
        depths = np.where(np.abs(nearby - depths) < _EDGE * camera.pitch * depths, depths, nearby)
    if sensor.blur:
        depths = _blurred(depths, sensor.blur, camera.pitch)
    footprint = depths * camera.pitch
    padded = np.pad(depths, 1, mode="edge")
    around = np.stack([padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]])
    steps = (around - depths) / footprint
    joined = np.abs(steps) < rng.uniform(3, 7)
    seen = joined[:2].any(0) & joined[2:].any(0) & (depths < max_depth)
    seen &= _ripples(camera, rng, 10) < rng.uniform(1.2, 3.5)
    shift = np.where(joined, steps, 0).sum(0) * rng.uniform(0, 0.22)
    shift += sensor.ripples * sum(_ripples(camera, rng, size) * rng.random() for size in (1, 3, 8))
    if sensor.warp:
        y, x = np.indices(camera.pixels) * (2 / camera.pixels[1]) - 1
        shift += sensor.warp * np.tensordot(rng.normal(size=3), [x * x, x * y, y * y], 1)
    depths = np.where(seen, depths + shift * footprint, np.nan)
    if sensor.step and seen.any():  # even in disparity, so coarser far away
        level = sensor.step * camera.pitch / np.nanmedian(depths)
        depths = 1 / (np.round(1 / depths / level).clip(1) * level)
    return camera.points(depths)


def _without_shadows(depths: np.ndarray, disparity: float) -> np.ndarray:
    """`disparity` is that of the typical depth. In the projector's view, near hides far."""
    if np.isnan(depths).all():
        return depths
    columns = np.arange(depths.shape[1]) + disparity * np.nanmedian(depths) / depths
    return np.where(columns >= np.fmax.accumulate(columns, axis=1) - 1, depths, np.nan)


def _blurred(depths: np.ndarray, width: float, pitch: float) -> np.ndarray:
    """Across a deep step the matcher keeps to one side."""
    seen = np.isfinite(depths)
    sums, weights = (
        ndimage.gaussian_filter(each, width) for each in (np.nan_to_num(depths), 1.0 * seen)
    )
    change, most = sums / (weights + 1e-9) - depths, 3 * width * pitch * depths
    return depths + change / (1 + (change / most) ** 4)


def lidar_scan(
    mesh: Mesh, position: np.ndarray, rng: np.random.Generator, beams: np.ndarray, limit: float
) -> np.ndarray:
    """One turn of a LiDAR whose `beams` are elevations in radians."""
    parts = []
    for angle in rng.uniform(0, np.pi) + np.arange(6) * np.pi / 3:
        forward = np.array([np.cos(angle), 0, np.sin(angle)])
        camera = Camera(position, forward, np.tan(np.pi / 6), (170, 150))
        depths = camera.depths(mesh)
        columns = np.arange(camera.pixels[1])
        slant = np.hypot(1, (columns + 0.5 - len(columns) / 2) * camera.pitch)
        rows = np.outer(np.tan(beams), slant) / camera.pitch + camera.pixels[0] / 2
        hit = np.zeros(camera.pixels, bool)
        hit[rows.astype(int).clip(0, camera.pixels[0] - 1), columns] = True
        hit &= (depths * slant < limit) & (rng.random(camera.pixels) < 0.9)
        parts.append(camera.points(np.where(hit, depths + rng.normal(0, 0.02, hit.shape), np.nan)))
    return np.vstack(parts)


def _ripples(camera: Camera, rng: np.random.Generator, size: int) -> np.ndarray:
    """Noise of about unit size that is smooth over `size` pixels."""
    noise = rng.standard_normal(camera.pixels, np.float32)
    if size > 1:
        noise = ndimage.uniform_filter(ndimage.uniform_filter(noise, size), size)
    return noise / noise.std()


@kernel
def _rasterise(vertices: np.ndarray, faces: np.ndarray, inverse: np.ndarray) -> None:
    """A z-buffer of inverse depths. Edge tests are made in 3D, so no face needs clipping."""
    height, width = inverse.shape
    for face in range(len(faces)):
        a, b, c = vertices[faces[face, 0]], vertices[faces[face, 1]], vertices[faces[face, 2]]
        if max(a[2], b[2], c[2]) <= 0:
            continue
        left, right = _span(a[0], b[0], c[0], a[2], b[2], c[2], width)
        top, bottom = _span(a[1], b[1], c[1], a[2], b[2], c[2], height)
        p, q, r = _cross(b, c), _cross(c, a), _cross(a, b)
        volume = a[0] * p[0] + a[1] * p[1] + a[2] * p[2]
        if abs(volume) < 1e-14:
            continue
        scale = 1 / volume
        for row in range(top, bottom):
            y = row + 0.5 - height / 2
            for column in range(left, right):
                x = column + 0.5 - width / 2
                u = (p[0] * x + p[1] * y + p[2]) * scale
                v = (q[0] * x + q[1] * y + q[2]) * scale
                w = (r[0] * x + r[1] * y + r[2]) * scale
                if min(u, v, w) >= 0 and u + v + w > inverse[row, column]:
                    inverse[row, column] = u + v + w


@kernel
def _span(a: float, b: float, c: float, az: float, bz: float, cz: float, size: int) -> tuple:
    """The pixels along one axis that a triangle may cover."""
    half = size / 2
    if min(az, bz, cz) > 1e-9:
        low, high = min(a / az, b / bz, c / cz) + half, max(a / az, b / bz, c / cz) + half
        return int(min(max(low + 0.5, 0), size)), int(min(max(high + 0.5, 0), size))
    outside = max(a + half * az, b + half * bz, c + half * cz) < 0
    outside |= min(a - half * az, b - half * bz, c - half * cz) > 0
    return 0, 0 if outside else size


@kernel
def _cross(a: np.ndarray, b: np.ndarray) -> tuple[float, float, float]:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]

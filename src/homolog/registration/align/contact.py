"""Where placed scans lie on one another, and where they get in one another's way."""

from typing import NamedTuple

import numpy as np

from homolog.geometry.compiled import kernel
from homolog.geometry.icp import carried
from homolog.geometry.neighbours import Tree, closest, nearest
from homolog.geometry.rigid import moved
from homolog.registration.align.description import Scan
from homolog.registration.align.settings import SETTINGS

_APART, _SHARED, _CROSSING, _STRANDED = range(4)


class SharedSurface(NamedTuple):
    """In the target's frame."""

    points: np.ndarray  # (n, 3) samples of the source
    normals: np.ndarray  # (2, n, 3) theirs, and the target's there
    flatness: np.ndarray  # (n,) the lesser of the two


def shared_and_clashing(first: Scan, second: Scan, pose: np.ndarray) -> np.ndarray:
    """Two areas, in samples of both scans. `pose` takes the first to the second."""
    areas = np.zeros(4)
    for source, target, into in (first, second, pose), (second, first, np.linalg.inv(pose)):
        kinds = _classified(source, target, into, SETTINGS.contact_samples)[2]
        areas += np.bincount(kinds, minlength=4) * (len(source.cloud.points) / len(kinds))
    # Surfaces cross only along a line, which few samples fall on.
    return np.array([areas[_SHARED], 2 * areas[_CROSSING] + areas[_STRANDED]])


def shared_surface(source: Scan, target: Scan, pose: np.ndarray, count: int) -> SharedSurface:
    samples, partners, kinds = _classified(source, target, pose, count)
    own, other = source.cloud, target.cloud
    samples, partners = samples[kinds == _SHARED], partners[kinds == _SHARED]
    normals = np.array([own.normals[samples] @ pose[:3, :3].T, other.normals[partners]])
    flatness = np.minimum(own.flatness[samples], other.flatness[partners])
    return SharedSurface(moved(own.points[samples], pose), normals, flatness)


def share_near(source: Scan, target: Scan, pose: np.ndarray, max_distance: float) -> float:
    samples = source.cloud.points[source.cloud.shuffled[: SETTINGS.contact_samples // 2]]
    return float(np.mean(nearest(target.cloud.tree, moved(samples, pose), max_distance)[0] >= 0))


def _classified(source: Scan, target: Scan, pose: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
    """Some of the source's samples, the target's closest to each, and how the two meet."""
    samples = np.sort(source.cloud.shuffled[:count])
    partners, kinds = np.zeros((2, len(samples)), np.int64)
    own, other = ((c.tree, c.normals, c.flatness) for c in (source.cloud, target.cloud))
    _classify(own, other, target.hull, samples, np.ascontiguousarray(pose), partners, kinds)
    return samples, partners, kinds


@kernel
def _classify(
    own: tuple[Tree, np.ndarray, np.ndarray],
    other: tuple[Tree, np.ndarray, np.ndarray],
    hull: np.ndarray,
    samples: np.ndarray,
    pose: np.ndarray,
    partners: np.ndarray,
    kinds: np.ndarray,
) -> None:
    partner = -1
    for number, row in enumerate(samples):
        x, y, z = carried(pose, own[0].points[row], 1.0)
        beyond = np.float32(-1e9)
        for k in range(hull.shape[1]):
            beyond = max(beyond, hull[0, k] * x + hull[1, k] * y + hull[2, k] * z - hull[3, k])
            if beyond > 1.5:
                break
        if beyond > 1.5:
            continue
        partner, square = closest(other[0], x, y, z, 3.0, partner)
        if partner < 0:
            # The hull of a scan is mostly the empty space between the scanner and what it saw.
            kinds[number] = _STRANDED if beyond < -1 else _APART
            continue
        at, normal = other[0].points[partner], other[1][partner]
        nx, ny, nz = carried(pose, own[1][row], 0.0)
        cosine = abs(nx * normal[0] + ny * normal[1] + nz * normal[2])
        residual = (x - at[0]) * normal[0] + (y - at[1]) * normal[1] + (z - at[2]) * normal[2]
        if square < 1.5**2 and abs(residual) < 0.8 and cosine > 0.8:
            partners[number], kinds[number] = partner, _SHARED
        elif square < 1.2**2 and cosine < 0.6 and min(own[2][row], other[2][partner]) > 0.6:
            kinds[number] = _CROSSING

"""The network's input: circular moments of the surface around a sample, shell by shell.

In a frame whose z is the sample's normal, a neighbour has the direction (w, z) with w complex, and
its own normal (v, m). A channel of order k turns k times as fast as the frame turns about z, so
the length of any mix of channels of one order does not depend on that turn. No channel depends on
the sign of a neighbour's normal; `FLIP` gives the effect of reversing the sample's own.
"""

from typing import Any

import numpy as np

from homolog.geometry.compiled import helper, kernel
from homolog.geometry.neighbours import Tree, within
from homolog.geometry.normals import frames_around
from homolog.registration.reduction import Samples

# Shell s peaks at KNOTS[s + 1] voxels. The outer shells are filled from clusters of samples.
KNOTS = np.array([-1e9, 0.7, 1.6, 2.8, 4.2, 6.0, 8.5, 11.5])
SHELLS, INNER_SHELLS = 6, 3

# For each order, each channel's parity in z. Orders above 0 hold real parts, then imaginary ones.
PARITIES = (
    (1, -1, 1, -1, 1, 1, -1, 1, -1, 1, -1, 1, 1, 1),
    (1, -1, -1, 1, 1, -1, 1, 1),
    (1, -1, 1, 1, -1),
    (1, 1),
    (1, 1),
)
FLIP = np.repeat(
    [*PARITIES[0], *(half * sign for row in PARITIES[1:] for half in (1, -1) for sign in row)],
    SHELLS,
).astype(np.float32)
MIRROR = np.repeat(  # the effect of reflecting the surface, so that w and v become their conjugates
    [*[1] * 12, -1, 1, *(half for row in PARITIES[1:] for half in (1, -1) for _ in row)], SHELLS
).astype(np.float32)
WIDTH = len(FLIP)
CHANNELS = WIDTH // SHELLS

# Neighbours are worked on in blocks. With every quantity at a constant offset in one flat array,
# the compiler can prove that none overlap, and gives each neighbour a lane of a vector register.
_LANES = 64
_WEIGHTS, _VALUES = 9, 12  # the block's rows: 9 of input, 3 of shell weights, then the channels
_PLANE_MASS = 2 * np.pi * KNOTS[1:-1] * np.diff(KNOTS[1:], prepend=0)[1:]  # roughly


def moments(
    samples: Samples, rows: np.ndarray | slice = slice(None), frames: np.ndarray | None = None
) -> np.ndarray:
    """(rows, WIDTH) float32, channel by channel and within a channel shell by shell.

    `frames` are the rows' own, by default `frames_around` their normals.
    """
    points, clusters = samples.points, samples.clusters
    frames = frames_around(samples.normals[rows]) if frames is None else frames
    traits = np.ones((len(points), 6), np.float32)  # the last is the mass
    traits[:, :3], traits[:, 3], traits[:, 4] = samples.normals, samples.flatness, samples.roughness
    cluster_traits = traits[clusters.picks]
    cluster_traits[:, 5] = clusters.sizes

    sums = np.zeros((len(frames), CHANNELS, SHELLS), np.float32)
    asked = points[rows], frames.astype(np.float32), KNOTS.astype(np.float32)
    found = np.empty(len(points) + 1, np.int64)
    block = np.zeros((_VALUES + CHANNELS) * _LANES, np.float32)
    _gather(samples.tree, traits, *asked, 0, sums, found, block)
    _gather(clusters.tree, cluster_traits, *asked, INNER_SHELLS, sums, found, block)
    masses = sums[:, 0].copy()
    sums *= (1 / (masses + 0.1 * _PLANE_MASS)).astype(np.float32)[:, None]
    sums[:, 0] = 0.3 * np.log(masses / _PLANE_MASS + 0.2)
    return sums.reshape(len(frames), WIDTH)


@kernel
def _gather(
    tree: Tree,
    traits: np.ndarray,
    centres: np.ndarray,
    frames: np.ndarray,
    knots: np.ndarray,
    shell: int,
    sums: np.ndarray,
    found: np.ndarray,
    block: np.ndarray,
) -> None:
    """Add up three shells, from `shell` on."""
    points = tree.points
    for row in range(len(centres)):
        x, y, z = centres[row, 0], centres[row, 1], centres[row, 2]
        count = within(tree, x, y, z, np.float64(knots[shell + 4]), found)
        for start in range(0, count, _LANES):
            used = min(_LANES, count - start)
            for lane in range(used):
                other = np.uint64(found[start + lane])
                block[lane] = points[other, 0] - x
                block[_LANES + lane] = points[other, 1] - y
                block[2 * _LANES + lane] = points[other, 2] - z
                for trait in range(6):
                    block[(3 + trait) * _LANES + lane] = traits[other, trait]
            for lane in range(used, _LANES):
                block[8 * _LANES + lane] = 0
            _channels(block, frames[row], knots[shell:])
            for channel in range(CHANNELS):
                inner = middle = outer = np.float32(0)
                for lane in range(_LANES):
                    value = block[(_VALUES + channel) * _LANES + lane]
                    inner += value * block[_WEIGHTS * _LANES + lane]
                    middle += value * block[(_WEIGHTS + 1) * _LANES + lane]
                    outer += value * block[(_WEIGHTS + 2) * _LANES + lane]
                sums[row, channel, shell] += inner
                sums[row, channel, shell + 1] += middle
                sums[row, channel, shell + 2] += outer


@helper
def _channels(block: np.ndarray, frame: np.ndarray, knots: np.ndarray) -> None:
    """Fill in the block's shell weights and channels from its neighbours."""
    single = np.float32  # a plain number would widen the arithmetic, and halve the lanes
    ax, ay, az = frame[0, 0], frame[0, 1], frame[0, 2]
    bx, by, bz = frame[1, 0], frame[1, 1], frame[1, 2]
    nx, ny, nz = frame[2, 0], frame[2, 1], frame[2, 2]
    k0, k1, k2, k3, k4 = knots[0], knots[1], knots[2], knots[3], knots[4]

    def scalar(lane: int, channel: int, value: Any) -> None:
        block[(_VALUES + channel) * _LANES + lane] = value

    def planar(lane: int, channel: int, stride: int, value: Any, factor: Any) -> None:
        block[(_VALUES + channel) * _LANES + lane] = value.real * factor
        block[(_VALUES + channel + stride) * _LANES + lane] = value.imag * factor

    def hat(distance: Any, low: Any, peak: Any, high: Any) -> Any:
        rise, fall = (distance - low) / (peak - low), (high - distance) / (high - peak)
        return max(single(0), min(rise, fall))

    for lane in range(_LANES):
        dx, dy, dz = block[lane], block[_LANES + lane], block[2 * _LANES + lane]
        mx, my, mz = block[3 * _LANES + lane], block[4 * _LANES + lane], block[5 * _LANES + lane]
        flat, rough = block[6 * _LANES + lane], single(2) * block[7 * _LANES + lane]
        mass, one = block[8 * _LANES + lane], single(1)
        distance = np.sqrt(dx * dx + dy * dy + dz * dz)
        block[_WEIGHTS * _LANES + lane] = mass * hat(distance, k0, k1, k2)
        block[(_WEIGHTS + 1) * _LANES + lane] = mass * hat(distance, k1, k2, k3)
        block[(_WEIGHTS + 2) * _LANES + lane] = mass * hat(distance, k2, k3, k4)

        height, inverse = dx * nx + dy * ny + dz * nz, one / (distance + single(0.2))
        x, y = dx * ax + dy * ay + dz * az, dx * bx + dy * by + dz * bz
        w = complex(x * inverse, y * inverse)
        v = complex(mx * ax + my * ay + mz * az, mx * bx + my * by + mz * bz)
        z, m = height * inverse, mx * nx + my * ny + mz * nz
        step = height / (abs(height) + single(0.6))  # saturates, so that small relief shows
        w2, v2, along = w * w, v * v, v * w.conjugate()
        facing, tilt, lean = along.real + m * z, flat * (one - m * m), flat * m

        scalar(lane, 0, one)
        scalar(lane, 1, z)
        scalar(lane, 2, z * z)
        scalar(lane, 3, step)
        scalar(lane, 4, step * step)
        scalar(lane, 5, tilt)
        scalar(lane, 6, tilt * step)
        scalar(lane, 7, flat * facing * facing)
        scalar(lane, 8, lean * facing)
        scalar(lane, 9, rough - single(0.3))
        scalar(lane, 10, rough * step)
        scalar(lane, 11, flat - single(0.7))
        scalar(lane, 12, single(3) * lean * along.imag)
        scalar(lane, 13, flat * (along * along).real)
        planar(lane, 14, 8, w, one)
        planar(lane, 15, 8, w, z)
        planar(lane, 16, 8, w, step)
        planar(lane, 17, 8, w, step * step)
        planar(lane, 18, 8, w, tilt)
        planar(lane, 19, 8, v, lean)
        planar(lane, 20, 8, v, flat * facing)
        planar(lane, 21, 8, w, rough)
        planar(lane, 30, 5, w2, one)
        planar(lane, 31, 5, w2, step)
        planar(lane, 32, 5, v2, flat)
        planar(lane, 33, 5, w2, tilt)
        planar(lane, 34, 5, v * w, lean)
        planar(lane, 40, 2, w2 * w, one)
        planar(lane, 41, 2, v2 * w, flat)
        planar(lane, 44, 2, w2 * w2, one)
        planar(lane, 45, 2, v2 * v2, flat)

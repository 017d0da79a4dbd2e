"""Propose poses by point pair features (Drost et al., 2010).

A pair of oriented samples has a length and three angles. Each reference sample of the scan looks
its pairs up in the model's table, and so votes for a sample of the model and a turn about its
normal. As Hinterstoisser et al. (2016) advise, a feature votes once for each turn.
"""

from typing import NamedTuple

import numpy as np

from homolog.geometry.compiled import helper, kernel
from homolog.geometry.neighbours import Tree, build_tree, within
from homolog.geometry.normals import frames_around
from homolog.geometry.rigid import as_matrix, rotation_about
from homolog.geometry.voxels import thin
from homolog.parallel.threads import Workers
from homolog.registration.locate.faces import TURNS, Charts, charts_of, matched
from homolog.registration.locate.scene import Reduced
from homolog.registration.locate.settings import SETTINGS
from homolog.registration.locate.template import Samples

_ANGLES = 13  # bins, with 0 and 90 degrees at their middles: machined parts are full of those
_LENGTH = 0.05  # of a bin
_REACH = SETTINGS.pair_reach
_KEYS = (int(_REACH / _LENGTH) + 1) * _ANGLES**3
_BUCKET = 64  # pairs kept of one feature, at random: a common one says little, and costs much
_STEPS = 512  # of the tables that stand for arccos and arctan
_SMALL_AND_LARGE = 1500, 5000  # samples of a scan
_FLAT_SHARE = 0.3  # of a model's samples on flat faces, from which those propose poses too
_FACES = 200  # such poses, in a small scan
_BLOCK = 512  # references in one task


class _Bins(NamedTuple):
    angles: np.ndarray  # by a cosine
    turns: np.ndarray  # of (u, v) with v > 0, by u / (|u| + v)


def _bins() -> _Bins:
    values = np.linspace(-1, 1, _STEPS + 1)
    angles = np.rint(np.arccos(values) / np.pi * (_ANGLES - 1))
    turns = np.arctan2(1 - np.abs(values), values) / (2 * np.pi) * TURNS
    return _Bins(angles.astype(np.int64), turns.astype(np.int64).clip(max=TURNS // 2 - 1))


_BINS = _bins()


class _Cloud(NamedTuple):
    tree: Tree
    frames: np.ndarray  # (n, 3, 3) two tangents and the normal, as rows
    views: np.ndarray  # two samples form a pair only if they share a bit


class PairTable(NamedTuple):
    cloud: _Cloud
    entries: np.ndarray  # (keys, bucket) a pair's first sample times `TURNS`, plus its turn
    counts: np.ndarray  # (keys,) of all pairs, kept or not
    charts: Charts


class _Scratch(NamedTuple):
    found: np.ndarray
    codes: np.ndarray  # a feature times `TURNS`, plus a turn
    used: np.ndarray  # (keys,) a bit for each turn

    @classmethod
    def for_cloud(cls, cloud: _Cloud) -> "_Scratch":
        found, codes = np.empty((2, len(cloud.views) + 1), np.int64)
        return cls(found, codes, np.zeros(_KEYS, np.int64))


def _cloud_of(samples: Samples) -> _Cloud:
    tree = build_tree(samples.points)
    return _Cloud(tree, frames_around(samples.normals[tree.order]), samples.views[tree.order])


def pair_table(voters: Samples) -> PairTable:
    cloud = _cloud_of(voters)
    charts = charts_of(cloud.tree, cloud.frames, np.arange(len(cloud.views)))
    table = PairTable(
        cloud, np.zeros((_KEYS, _BUCKET), np.uint16), np.zeros(_KEYS, np.int64), charts
    )
    _fill(table, _BINS, _Scratch.for_cloud(cloud))
    return table


def voted_poses(table: PairTable, scan: Reduced, workers: Workers) -> tuple[np.ndarray, np.ndarray]:
    """A pose for each reference sample, and its votes; then those of flat faces."""
    surface = scan.scene.surface
    points, normals = surface.tree.points[scan.voters], surface.normals[scan.voters]
    if not len(points):
        return np.zeros((0, 4, 4)), np.zeros(0)
    tree = build_tree(points)
    step = np.interp(len(points), _SMALL_AND_LARGE, SETTINGS.reference_steps)
    references = tree.order[thin(tree, step)[0]]
    if not scan.scene.has_viewpoint:  # either side may be the outside
        references = np.r_[references, references + len(points)]
        points, normals = np.r_[points, points], np.r_[normals, -normals]
    cloud = _cloud_of(Samples(points, normals, np.ones(len(points), np.int64)))
    references = np.flatnonzero(np.isin(cloud.tree.order, references))

    def peaks_of(rows: np.ndarray) -> np.ndarray:
        peaks = np.empty((len(rows), 2), np.int64)
        votes = np.zeros(len(table.cloud.views) * TURNS, np.int16)
        _vote(table, cloud, rows, _BINS, _Scratch.for_cloud(cloud), votes, peaks)
        return peaks

    blocks = np.array_split(references, len(references) // _BLOCK + 1)
    winners, votes = np.vstack(list(workers.map(peaks_of, blocks))).T
    partners, turns = np.divmod(winners, TURNS)
    if len(table.charts.rows) >= _FLAT_SHARE * len(table.cloud.views):
        charts = charts_of(cloud.tree, cloud.frames, references)
        *found, scores = matched(table.charts, charts)
        best = np.argsort(-scores, stable=True)[: max(_FACES, len(scores) // 4)]
        references = np.r_[references, charts.rows[best]]
        partners, turns = np.r_[partners, found[0][best]], np.r_[turns, found[1][best]]
        votes = np.r_[votes, np.full(len(best), votes.max())]  # votes and scores do not compare
    spins = rotation_about(np.outer(turns * (-2 * np.pi / TURNS), (0, 0, 1)))
    rotations = cloud.frames[references].mT @ spins @ table.cloud.frames[partners]
    turned = (rotations @ table.cloud.tree.points[partners, :, None])[..., 0]
    return as_matrix(rotations, cloud.tree.points[references] - turned), votes


@helper
def _step_of(value: float) -> int:
    return int((min(max(value, -1.0), 1.0) + 1) * (_STEPS / 2) + 0.5)


@helper
def _pairs(cloud: _Cloud, row: int, bins: _Bins, scratch: _Scratch) -> int:
    """Write the distinct codes of a sample's pairs, and count them."""
    points, axes, count = cloud.tree.points, cloud.frames[row], 0
    x, y, z = points[row, 0], points[row, 1], points[row, 2]
    for place in range(within(cloud.tree, x, y, z, _REACH, scratch.found)):
        other = scratch.found[place]
        dx, dy, dz = points[other, 0] - x, points[other, 1] - y, points[other, 2] - z
        length = np.sqrt(dx * dx + dy * dy + dz * dz)
        if length < 1.5 * _LENGTH or not cloud.views[row] & cloud.views[other]:
            continue
        nx, ny, nz = cloud.frames[other, 2, 0], cloud.frames[other, 2, 1], cloud.frames[other, 2, 2]
        u = axes[0, 0] * dx + axes[0, 1] * dy + axes[0, 2] * dz
        v = axes[1, 0] * dx + axes[1, 1] * dy + axes[1, 2] * dz
        height = axes[2, 0] * dx + axes[2, 1] * dy + axes[2, 2] * dz
        nu = axes[0, 0] * nx + axes[0, 1] * ny + axes[0, 2] * nz
        nv = axes[1, 0] * nx + axes[1, 1] * ny + axes[1, 2] * nz
        # The third angle is the second normal's lean across the pair, whose sign a mirror flips.
        lean = (u * nv - v * nu) / np.sqrt(u * u + v * v + 1e-12)
        key = int(length / _LENGTH) * _ANGLES + bins.angles[_step_of(height / length)]
        key = key * _ANGLES + bins.angles[_step_of((nx * dx + ny * dy + nz * dz) / length)]
        key = key * _ANGLES + bins.angles[_step_of(lean)]
        turn = bins.turns[_step_of(u / (abs(u) + abs(v) + 1e-12))]
        turn = turn if v >= 0 else TURNS - 1 - turn
        scratch.codes[count] = key * TURNS + turn
        count += 1 - (scratch.used[key] >> turn & 1)
        scratch.used[key] |= 1 << turn
    for place in range(count):
        scratch.used[scratch.codes[place] // TURNS] = 0
    return count


@kernel
def _fill(table: PairTable, bins: _Bins, scratch: _Scratch) -> None:
    random = 1
    for row in range(len(table.cloud.views)):
        for place in range(_pairs(table.cloud, row, bins, scratch)):
            key, turn = divmod(scratch.codes[place], TURNS)
            slot = table.counts[key]
            table.counts[key] += 1
            if slot >= _BUCKET:  # reservoir sampling
                random = random * 48271 % 2147483647
                slot = random * (slot + 1) >> 31
            if slot < _BUCKET:
                table.entries[key, slot] = row * TURNS + turn


@kernel
def _vote(
    table: PairTable,
    cloud: _Cloud,
    references: np.ndarray,
    bins: _Bins,
    scratch: _Scratch,
    votes: np.ndarray,
    peaks: np.ndarray,
) -> None:
    for number in range(len(references)):
        votes[:] = 0
        for place in range(_pairs(cloud, references[number], bins, scratch)):
            key, turn = divmod(scratch.codes[place], TURNS)
            entries = table.entries[key]
            for slot in range(min(table.counts[key], _BUCKET)):
                entry = np.int64(entries[slot])
                votes[np.uint64(entry & -TURNS | (entry - turn) & (TURNS - 1))] += 1
        most = np.int16(0)
        for cell in range(len(votes)):
            most = max(most, votes[cell])
        best, winner = -1, 0
        for cell in range(len(votes)):
            if 3 * votes[cell] >= 2 * most:  # a true turn spills into the bins beside it
                first = cell & -TURNS
                total = 2 * votes[cell] + votes[first | (cell + 1) & (TURNS - 1)]
                total += votes[first | (cell - 1) & (TURNS - 1)]
                if total > best:
                    best, winner = total, cell
        peaks[number, 0], peaks[number, 1] = winner, best

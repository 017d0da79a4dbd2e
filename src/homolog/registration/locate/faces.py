"""Propose poses by the outlines of flat faces. On those all point pairs are alike, and say little.

A sample's chart has a bit for each cell of a polar grid, set where its plane carries on. Two charts
are compared under every turn.
"""

from typing import NamedTuple

import numpy as np

from homolog.geometry.compiled import helper, kernel
from homolog.geometry.neighbours import Tree, within

TURNS = 32  # the cells of a ring: half a word
_RINGS, _RING = 8, 0.08  # how many, and how wide
_LEVEL, _FLUSH, _TILT = 0.93, 0.012, 0.06  # a cosine; a height, and its growth with distance
_LEAST_CELLS = 36  # of a sample that lies on a flat face
_UNSEEN_COST = 0.4  # of a cell that only the model has, as it may be hidden; a shared one counts 1


class Charts(NamedTuple):
    rows: np.ndarray  # of the samples that lie on flat faces
    rings: np.ndarray  # (k, rings) uint32

    @property
    def sizes(self) -> np.ndarray:
        return np.bitwise_count(self.rings).sum(axis=1, dtype=np.int64)


def charts_of(tree: Tree, frames: np.ndarray, rows: np.ndarray) -> Charts:
    rings = np.zeros((len(rows), _RINGS), np.uint32)
    _chart(tree, frames, rows, np.empty(len(frames) + 1, np.int64), rings)
    flat = Charts(rows, rings).sizes >= _LEAST_CELLS
    return Charts(rows[flat], rings[flat])


def matched(model: Charts, scan: Charts) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each of the scan's charts: the model's sample, the turn from the one to it, a score."""
    turns = np.arange(TURNS, dtype=np.uint64)[:, None]
    rings = scan.rings[:, None].astype(np.uint64)
    turned = (rings << turns | rings >> (np.uint64(TURNS) - turns)).astype(np.uint32)
    best, scores = np.zeros((len(rings), 2), np.int64), np.full(len(rings), -np.inf)
    words = model.rings.view(np.int64), turned.view(np.int64)
    _match(*words, _UNSEEN_COST * model.sizes, best, scores)
    return model.rows[best[:, 0]], best[:, 1], scores


@kernel
def _chart(
    tree: Tree, frames: np.ndarray, rows: np.ndarray, found: np.ndarray, rings: np.ndarray
) -> None:
    for number in range(len(rows)):
        point, axes = tree.points[rows[number]], frames[rows[number]]
        for place in range(within(tree, point[0], point[1], point[2], _RINGS * _RING, found)):
            other, normal = tree.points[found[place]], frames[found[place], 2]
            if axes[2, 0] * normal[0] + axes[2, 1] * normal[1] + axes[2, 2] * normal[2] < _LEVEL:
                continue
            x, y, z = other[0] - point[0], other[1] - point[1], other[2] - point[2]
            u = axes[0, 0] * x + axes[0, 1] * y + axes[0, 2] * z
            v = axes[1, 0] * x + axes[1, 1] * y + axes[1, 2] * z
            length = np.sqrt(u * u + v * v)
            if abs(axes[2, 0] * x + axes[2, 1] * y + axes[2, 2] * z) < _FLUSH + _TILT * length:
                turn = int((np.arctan2(v, u) / (2 * np.pi) + 1) * TURNS) % TURNS
                rings[number, min(int(length / _RING), _RINGS - 1)] |= 1 << turn


@helper
def _bit_count(word: int) -> int:
    word = (word & 0x5555555555555555) + (word >> 1 & 0x5555555555555555)
    word = (word & 0x3333333333333333) + (word >> 2 & 0x3333333333333333)
    word = (word & 0x0F0F0F0F0F0F0F0F) + (word >> 4 & 0x0F0F0F0F0F0F0F0F)
    return word * 0x0101010101010101 >> 56


@kernel
def _match(
    model: np.ndarray, turned: np.ndarray, costs: np.ndarray, best: np.ndarray, scores: np.ndarray
) -> None:
    for number in range(len(turned)):
        for sample in range(len(model)):
            for turn in range(TURNS):
                shared = 0
                for word in range(_RINGS // 2):
                    shared += _bit_count(model[sample, word] & turned[number, turn, word])
                score = (1 + _UNSEEN_COST) * shared - costs[sample]
                if score > scores[number]:
                    scores[number], best[number, 0], best[number, 1] = score, sample, turn

"""The scans as the parts of one cloud, each read when its turn comes."""

from collections.abc import Iterable, Iterator

import numpy as np

from homolog.geometry.voxels import group, scrambled
from homolog.io.columns import unused_name
from homolog.io.joining import points_at
from homolog.io.stations import SCAN
from homolog.shape import Shape

_BUCKETS = 16  # so that adding to the occupied cells copies only a part of them at a time


def cloud_parts(scans: Iterable[tuple[int, Shape]], voxel: float | None) -> Iterator[Shape]:
    """Each numbered scan's points, with its number as a property.

    With a `voxel`, a cell keeps the first point that falls in it. That is a measured point, so its
    colour, class and scan remain true.
    """
    occupied = [np.empty(0, np.uint64)] * _BUCKETS
    for number, shape in scans:
        rows = slice(None) if voxel is None else _claim(shape.vertices, voxel, occupied)
        part = points_at(shape, rows)
        properties = part.properties
        if SCAN in properties:  # it was merged before
            properties[unused_name(f"earlier_{SCAN}", properties)] = properties.pop(SCAN)
        properties[SCAN] = np.full(len(part.vertices), number, np.uint16)
        yield part


def _claim(points: np.ndarray, voxel: float, occupied: list[np.ndarray]) -> np.ndarray:
    """The rows that are first in a free cell. Their cells are added to the sorted `occupied`."""
    keys = scrambled(np.floor(points / voxel) + 0.0)
    firsts = group(keys)[1]
    firsts = firsts[np.argsort(keys[firsts])]
    bounds = np.arange(1, _BUCKETS, dtype=np.uint64) * np.uint64(2**64 // _BUCKETS)
    kept = []
    for bucket, rows in enumerate(np.split(firsts, np.searchsorted(keys[firsts], bounds))):
        taken = occupied[bucket]
        places = np.searchsorted(taken, keys[rows])
        free = taken.take(places, mode="clip") != keys[rows] if len(taken) else places == 0
        occupied[bucket] = np.insert(taken, places[free], keys[rows[free]])
        kept.append(rows[free])
    return np.sort(np.concatenate(kept))

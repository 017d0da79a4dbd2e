"""Read the landmarks that steer a job: one file on the source, and one on the target."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from homolog.io.formats import stem_of
from homolog.io.landmarks import read_landmarks
from homolog.shape import InputError, Shape, Space


def anchor_points(
    paths: Sequence[Path],
    source: Shape,
    target: Shape,
    space: Space,
    max_distance: float | None,
    encoding: str | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Paired by name if all of one file's names are in the other, and else by order."""
    from homolog.matching.transfer.points import onto

    first, second = (
        onto(
            shape,
            read_landmarks(path, _specimen(shape), encoding=encoding),
            space,
            max_distance,
            str(path),
            other,
        )
        for path, shape, other in zip(paths, (source, target), (target, source), strict=True)
    )
    places = [{name: n for n, name in enumerate(marks.names)} for marks in (first, second)]
    shared = [name for name in places[0] if name in places[1]]
    distinct = (len(places[0]), len(places[1])) == (len(first), len(second))
    if distinct and len(shared) == min(len(first), len(second)):
        start = first.points[[places[0][name] for name in shared]]
        end = second.points[[places[1][name] for name in shared]]
    elif len(first) == len(second) and all(places[0][n] == places[1][n] for n in shared):
        start, end = first.points, second.points
    else:
        raise InputError(
            f"{paths[0]} and {paths[1]}: their {len(first)} and {len(second)} "
            "landmarks cannot be paired; give them the same names"
        )
    placed = np.isfinite(start + end).all(axis=1)
    if not placed.any():
        raise InputError(f"{paths[1]}: no landmark has a position in both files")
    return start[placed], end[placed]


def _specimen(shape: Shape) -> str | None:
    return stem_of(shape.files[0]) if shape.files else None

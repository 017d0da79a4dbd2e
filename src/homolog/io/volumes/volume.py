"""Voxels and their place, as each format's reader gives them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from homolog.io.parsing import FormatError

MAX_VOXELS = 2**31
RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
UNPLACED = "its header does not orient it, so its axes are taken as LPS; it may be mirrored"


class Segment(NamedTuple):
    name: str
    layer: int
    value: int  # of its voxels in that layer


class Volume(NamedTuple):
    layers: np.ndarray  # (layers, i, j, k)
    matrix: np.ndarray  # (4, 4) from a voxel's indices to its centre, in LPS and millimetres
    segments: tuple[Segment, ...] = ()  # those that the file names


def check_sizes(sizes: Sequence[int]) -> None:
    """Before the voxels are read."""
    text = " x ".join(map(str, sizes))
    if len(sizes) < 3 or min(sizes) < 1:
        raise FormatError(f"it is no volume: its size is {text}")
    if math.prod(map(int, sizes)) > MAX_VOXELS:
        raise FormatError(f"its {text} voxels are more than the limit of {MAX_VOXELS:,}; crop it")

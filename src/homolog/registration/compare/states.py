"""The state that every piece of the scan and of the reference ends in."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from homolog.shape import Floats, Indices, Mask


class State(IntEnum):
    """The first four hold for both shapes. The others say what explains a point of the scan."""

    SHARED = 0  # the other shape is there, so there is a deviation
    UNSEEN = 1  # the other shape was hidden there, or ends before it
    MISSING = 2  # the scan shows something behind the place where the reference has material
    EXTRA = 3  # it is there, and nothing explains it
    SUPPORT = 4  # a table
    IGNORED = 5  # left out by the caller
    OUTLIER = 6  # a lone point in the air


class Measurement(NamedTuple):
    """The scan in the reference's frame. Each array has a row for each measured point.

    A point's foot on the reference lies its deviation back along its direction. That of a
    `MISSING` point is the place that it was seen through.
    """

    points: Floats
    deviation: Floats  # NaN where there is nothing to measure against
    directions: Floats  # along which the deviation is positive
    states: np.ndarray  # uint8, each a `State`
    spacing: float
    noise: float
    faces: Indices  # that the feet lie in; against a cloud, its closest points
    doubtful: Mask  # extra or missing, but perhaps no fault of the part
    detection: Floats | None = None  # between clouds: the level of detection
    weights: Floats | None = None  # of a scanned mesh: the area that each point stands for
    areas: Floats | None = None  # between clouds: each point's share of the reference's area
    volumes: Floats | None = None  # between surveys: its share of the cut or the fill

    @property
    def on_part(self) -> Mask:
        return self.states == State.SHARED

    def feet(self, rows: np.ndarray | slice = slice(None)) -> Floats:
        return self.points[rows] - self.deviation[rows, None] * self.directions[rows]

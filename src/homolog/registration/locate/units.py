"""The factor from the model's unit to the scan's. Cameras give metres, and CAD millimetres."""

from typing import NamedTuple

import numpy as np

from homolog.geometry.neighbours import build_tree, neighbour_distances
from homolog.geometry.scatter import diameter, some_rows, spacing_from
from homolog.registration.locate.settings import SETTINGS
from homolog.shape import METRES, UNIT_FACTORS, Shape

_SAMPLES = 10_000
_LARGEST = 2.5  # a model's diameter, in the scan's: a scan may show only a part of one copy
_MOST_GUESSES = 3
_NAMES = {"um": "micrometres", "mm": "millimetres", "cm": "centimetres", "m": "metres"}
_NAMES |= {"in": "inches", "ft": "feet", "us-ft": "feet"}


class Reading(NamedTuple):
    factor: float
    words: str = ""  # a sentence for the reason, if the factor is not the caller's own or 1


class Sizes(NamedTuple):
    """The least and the greatest diameter of a thing that a scan could show."""

    least: float
    most: float

    @classmethod
    def of(cls, points: np.ndarray) -> "Sizes":
        some = points[some_rows(len(points), _SAMPLES)]
        probes = some[some_rows(len(some), 300)]
        spacings = spacing_from(neighbour_distances(build_tree(some), probes, min(9, len(some))))
        spacing = np.quantile(spacings, 0.1) * np.sqrt(len(some) / len(points))
        return cls(SETTINGS.least_spacings * float(spacing), _LARGEST * diameter(some, 0.002))

    def hold(self, size: float) -> bool:
        return self.least <= size <= self.most

    def refusal(self, size: float) -> str:
        if size > self.most:
            return f"The model is {size:.3g} across, and the whole scan {self.most / _LARGEST:.3g}."
        spacing = self.least / SETTINGS.least_spacings
        return f"The model is {size:.3g} across, and the scan's points are {spacing:.3g} apart."


def readings(model: Shape, scan: Shape, size: float, sizes: Sizes) -> list[Reading]:
    """Those worth a search, the likeliest first. `size` is the model's diameter, in its unit.

    Units are guessed only where the numbers as they stand cannot be right.
    """
    if model.unit and scan.unit:
        factor = METRES[model.unit] / METRES[scan.unit]
        words = f"The model is in {model.unit} and the scan in {scan.unit}, {_scaled(factor)}"
        return [Reading(factor, words if factor != 1 else "")]
    if sizes.hold(size):
        return [Reading(1.0)]
    guesses = []
    for ratio, names in UNIT_FACTORS.items():
        factor, (own, theirs) = (1 / ratio, names) if size > sizes.most else (ratio, names[::-1])
        declared = _NAMES.get(model.unit or "", own), _NAMES.get(scan.unit or "", theirs)
        if declared == (own, theirs) and sizes.hold(factor * size):
            taken = f"By their sizes, the model was taken to be in {own} and the scan in {theirs}"
            guesses.append(Reading(factor, f"{taken}, {_scaled(factor)}"))
    return guesses[:_MOST_GUESSES] or [Reading(1.0)]


def _scaled(factor: float) -> str:
    if factor < 1:
        return f"so it was scaled down by a factor of {1 / factor:.4g}."
    return f"so it was scaled up by a factor of {factor:.4g}."

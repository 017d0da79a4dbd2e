"""What `compare` returns."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from homolog.registration import Registration
from homolog.shape import Floats, Indices, Mask, Verdict
from homolog.stages import Result

PERCENTILES = (1, 5, 25, 50, 75, 95, 99)


@dataclass(frozen=True, eq=False)
class Region:
    """A connected part of the scan that is out of tolerance, all on one side."""

    position: Floats  # (3,) where it is worst, in the reference's frame
    depth: float  # the signed deviation there, with the noise taken out
    area: float
    volume: float  # between it and the reference, with the deviation's sign
    indices: Indices = field(repr=False)  # of its points in the scan

    def to_dict(self) -> dict[str, Any]:
        figures = {"depth": self.depth, "area": self.area, "volume": self.volume}
        return {"position": self.position.tolist(), **figures, "points": len(self.indices)}


class Measurement(NamedTuple):
    """The scan in the reference's frame. Each array has a row for each measured point."""

    points: Floats
    deviation: Floats  # NaN where there is nothing to measure against
    directions: Floats  # along which the deviation is positive
    on_part: Mask
    on_support: Mask
    spacing: float
    noise: float
    detection: Floats | None = None  # between clouds: the level of detection

    @property
    def feet(self) -> Floats:
        """Where the points that are on the part meet the reference."""
        on = self.on_part
        return self.points[on] - self.deviation[on, None] * self.directions[on]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Result):
    """A scan's deviation from a reference. Lengths are in the reference's unit.

    Arrays have a row for each of the scan's points. `verdict` says whether the measurement can be
    trusted, and `passed` what it found.
    """

    verdict: Verdict = "failed"
    reason: str = ""
    passed: bool | None = None  # None without a tolerance, or if nothing could be measured
    deviation: Floats  # positive outside the reference; NaN where it was not measured
    on_part: Mask  # not a table, a fixture or a stray point; only these count in the figures
    regions: tuple[Region, ...]  # out of tolerance, the worst first
    reference_samples: Floats  # (k, 3) spread over the reference
    seen: Mask  # (k,) which of those the scan shows
    transform: Floats  # (4, 4) the scan into the reference's frame, after any datums
    registration: Registration | None  # None if the two were given as aligned
    alignment: Literal["best fit", "datums", "as given"]
    tolerance: tuple[float, float] | None  # the lowest and the highest deviation allowed
    max_distance: float
    level_of_detection: Floats | None  # between clouds: the least change that is significant at 95%
    unit: str | None
    measurement: Measurement

    @property
    def coverage(self) -> float:
        """The share of the reference that the scan shows: of a mesh's area, or a cloud's points."""
        return float(self.seen.mean())

    @property
    def noise(self) -> float:
        """The standard deviation of the scan from point to point."""
        return self.measurement.noise

    @cached_property
    def statistics(self) -> dict[str, float]:
        """Of the points on the part: mean, std, rms, min, max, and percentiles such as p95."""
        values = self.deviation[self.on_part]
        if not len(values):
            return {}
        figures = {"mean": values.mean(), "std": values.std(), "rms": np.sqrt(np.mean(values**2))}
        figures |= {"min": values.min(), "max": values.max()}
        figures |= zip(
            (f"p{p}" for p in PERCENTILES), np.percentile(values, PERCENTILES), strict=True
        )
        return {name: float(value) for name, value in figures.items()}

    @property
    def within_tolerance(self) -> float | None:
        """The share of the points on the part."""
        if self.tolerance is None or not self.on_part.any():
            return None
        values = self.deviation[self.on_part]
        return float(np.mean((values >= self.tolerance[0]) & (values <= self.tolerance[1])))

    @property
    def significant(self) -> Mask | None:
        """Between clouds: where the change exceeds the level of detection."""
        if self.level_of_detection is None:
            return None
        return np.abs(self.deviation) > self.level_of_detection

    def figure(self, name: str) -> str:
        """One of the `statistics`, with as many decimals as give the RMS two digits."""
        decimals = max(1 - int(np.floor(np.log10(self.statistics["rms"] or 1))), 0)
        return f"{self.statistics[name]:{'' if name in ('rms', 'std') else '+z'}.{decimals}f}"

    def rounded(self, position: Floats) -> list[float]:
        """To a tenth of the points' spacing, or finer."""
        decimals = 1 - int(np.floor(np.log10(self.measurement.spacing)))
        return (position.round(decimals) + 0.0).tolist()

    def _details(self) -> dict[str, Any]:
        on, changed = int(self.on_part.sum()), {}
        if self.level_of_detection is not None and self.significant is not None and on:
            changed = {
                "level_of_detection": float(np.median(self.level_of_detection[self.on_part])),
                "significant": float(self.significant[self.on_part].mean()),
            }
        return {
            "passed": self.passed,
            "unit": self.unit,
            "tolerance": self.tolerance and list(self.tolerance),
            "max_distance": self.max_distance,
            "within_tolerance": self.within_tolerance,
            "statistics": self.statistics,
            "noise": self.noise,
            **changed,
            "points_on_part": on,
            "points_off_part": len(self.on_part) - on,
            "coverage": self.coverage,
            "regions": [region.to_dict() for region in self.regions],
            "alignment": self.alignment,
            "transform": self.transform.tolist(),
            "registration": self.registration and self.registration.to_dict(),
        }

    def __repr__(self) -> str:
        outcome = {True: ", passed", False: ", not passed", None: ""}[self.passed]
        return f"<Comparison: {self.verdict}{outcome}, coverage {self.coverage:.0%}>"


def length_text(value: float | np.floating, unit: str | None, signed: bool = False) -> str:
    """Three digits, and never an exponent for a large value."""
    digits = np.format_float_positional(value, 3, False, False, "-", sign=signed)
    return f"{digits} {unit}" if unit else digits


def band_text(tolerance: tuple[float, float], unit: str | None) -> str:
    low, high = tolerance
    if low == -high:
        return f"±{length_text(high, unit)}"
    return f"{length_text(low, None, True)} to {length_text(high, unit, True)}"

"""What `compare` returns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from homolog.registration import Registration
from homolog.registration.compare.features import Feature
from homolog.registration.compare.regions import Region
from homolog.registration.compare.states import Measurement, State
from homolog.registration.compare.volumes import Earthworks, Volume
from homolog.shape import Floats, Mask, Verdict
from homolog.stages import Result

PERCENTILES = (1, 5, 25, 50, 75, 95, 99)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Result):
    """A scan's deviation from a reference.

    Lengths are in `unit`, and places in the numbers of the reference's file. Arrays have a row for
    each of the scan's points. `verdict` says whether the measurement can be trusted, and `passed`
    what it found.
    """

    verdict: Verdict = "failed"
    reason: str = ""
    passed: bool | None = None  # None without a tolerance, or if it cannot be decided
    deviation: Floats  # positive outside the reference; NaN where it was not measured
    states: np.ndarray  # uint8, each a `State`
    regions: tuple[Region, ...]  # out of tolerance, missing or extra; the worst first
    features: tuple[Feature, ...]  # of a designed mesh
    earthworks: Earthworks | None  # between surveys
    reference_samples: Floats  # (k, 3) spread over the reference
    reference_states: np.ndarray  # (k,) shared, unseen or missing
    transform: Floats  # (4, 4) the scan into the reference's frame, after any datums
    registration: Registration | None  # None if the two were given as aligned
    alignment: Literal["best fit", "datums", "as given"]
    tolerance: tuple[float, float] | None  # the lowest and the highest deviation allowed
    max_distance: float | None
    min_coverage: float
    level_of_detection: Floats | None  # between clouds: the least change that is significant at 95%
    unit: str | None
    scales: Floats  # (3,) from the reference's file into `unit`, and so into the `measurement`
    measurement: Measurement

    @cached_property
    def on_part(self) -> Mask:
        """The points that are shared with the reference. Only these count in the figures."""
        return self.states == State.SHARED

    @property
    def seen(self) -> Mask:
        """Which of the `reference_samples` the scan shows."""
        return self.reference_states == State.SHARED

    @property
    def coverage(self) -> float:
        """The share of the reference that the scan shows: of a mesh's area, or a cloud's points."""
        return float(self.seen.mean())

    @property
    def noise(self) -> float:
        """The standard deviation of the scan from point to point."""
        return self.measurement.noise

    @property
    def cut(self) -> Volume | None:
        """Between surveys, the volume that has gone."""
        return self.earthworks and self.earthworks.cut

    @property
    def fill(self) -> Volume | None:
        return self.earthworks and self.earthworks.fill

    @property
    def net(self) -> Volume | None:
        """The fill less the cut."""
        return self.earthworks and self.earthworks.net

    @cached_property
    def counted(self) -> tuple[Floats, Floats | None]:
        """The deviations that the figures are of and, for a scanned mesh, the area of each."""
        measured = self.measurement
        weights = None if measured.weights is None else measured.weights[measured.on_part]
        return measured.deviation[measured.on_part], weights if np.any(weights) else None

    @cached_property
    def statistics(self) -> dict[str, float]:
        """Of the part: mean, std, rms, min, max, and percentiles such as p95."""
        values, weights = self.counted
        if not len(values):
            return {}
        mean = np.average(values, weights=weights)
        figures = {"mean": mean, "std": np.sqrt(np.average((values - mean) ** 2, weights=weights))}
        figures |= {"rms": np.hypot(mean, figures["std"]), "min": values.min(), "max": values.max()}
        names = (f"p{percent}" for percent in PERCENTILES)
        figures |= zip(names, self.quantiles(np.divide(PERCENTILES, 100)), strict=True)
        return {name: float(value) for name, value in figures.items()}

    def quantiles(self, shares: Floats) -> Floats:
        values, weights = self.counted
        if weights is None:
            return np.quantile(values, shares)
        return np.quantile(values, shares, weights=weights, method="inverted_cdf")

    @property
    def within_tolerance(self) -> float | None:
        """The share of the points on the part, or of a scanned mesh's area."""
        values, weights = self.counted
        if self.tolerance is None or not len(values):
            return None
        within = (values >= self.tolerance[0]) & (values <= self.tolerance[1])
        return float(np.average(within, weights=weights))

    @property
    def significant(self) -> Mask | None:
        """Between clouds: where the change exceeds the level of detection."""
        if self.level_of_detection is None:
            return None
        return np.abs(self.deviation) > self.level_of_detection

    @property
    def length_digits(self) -> int:
        """As many decimals as give the noise, or else the RMS, two digits."""
        least = max(
            min(self.noise or np.inf, self.statistics["rms"]), 1e-3 * self.measurement.spacing
        )
        return max(1 - int(np.floor(np.log10(least))), 0)

    def figure(self, name: str) -> str:
        """One of the `statistics`, as text."""
        sign = "" if name in ("rms", "std") else "+z"
        return f"{self.statistics[name]:{sign}.{self.length_digits}f}"

    def rounded(self, position: Floats) -> list[float]:
        """To a tenth of the points' spacing, or finer."""
        decimals = 1 - int(np.floor(np.log10(self.measurement.spacing / self.scales.max())))
        return (position.round(decimals) + 0.0).tolist()

    def _details(self) -> dict[str, Any]:
        on, survey = int(self.on_part.sum()), {}
        if self.level_of_detection is not None and self.significant is not None and on:
            survey = {
                "level_of_detection": float(np.median(self.level_of_detection[self.on_part])),
                "significant": float(self.significant[self.on_part].mean()),
            }
        for name, volume in self.earthworks._asdict().items() if self.earthworks else ():
            survey |= {name: float(volume), f"{name}_uncertainty": volume.uncertainty}
        counts = np.bincount(self.states, minlength=len(State)).tolist()
        shares = np.bincount(self.reference_states, minlength=len(State)) / len(self.seen)
        return {
            "passed": self.passed,
            "unit": self.unit,
            "tolerance": self.tolerance and list(self.tolerance),
            "max_distance": self.max_distance,
            "within_tolerance": self.within_tolerance,
            "statistics": self.statistics,
            "noise": self.noise,
            **survey,
            "points_on_part": on,
            "points_off_part": len(self.on_part) - on,
            "states": {state.name.lower(): counts[state] for state in State},
            "coverage": self.coverage,
            "reference_states": {
                state.name.lower(): float(shares[state])
                for state in (State.SHARED, State.UNSEEN, State.MISSING)
            },
            "regions": [region.to_dict() for region in self.regions],
            "features": [feature.to_dict() for feature in self.features],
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


def volume_text(volume: Volume, unit: str | None, signed: bool = False) -> str:
    cubed = unit and f"{unit}³"
    spread = np.format_float_positional(volume.uncertainty, 2, False, False, "-")
    digits = np.format_float_positional(float(volume), 4, False, False, "-", sign=signed)
    return f"{digits} ± {spread} {cubed}" if cubed else f"{digits} ± {spread}"

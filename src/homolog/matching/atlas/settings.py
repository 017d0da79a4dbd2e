"""The tuned numbers of `atlas`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    vertices: int = 20_000  # of the mean; 0.25 mm apart on a mouse skull
    pseudo_landmarks: int = 200
    rounds: int = 2  # of wrapping: the central specimen, then the mean
    survey_points: int = 3000  # enough for the quantiles of a shape's radii to settle

    # A specimen is odd if its strain is both so many robust deviations above the median,
    odd_deviations: float = 3.5
    odd_ratio: float = 1.5  # and so many times it.
    missing_share: float = 0.05  # of the surface, beyond the usual: it is broken
    unrelated_share: float = 0.7  # likewise: too little is left to go by
    fewest_to_compare: int = 4  # with fewer specimens none can be called odd

    snap_reach: float = 0.01  # of the radius; a landmark further off lies where the scan ends
    least_variance: float = 1e-10  # of the first; a smaller component is rounding


SETTINGS = Settings()

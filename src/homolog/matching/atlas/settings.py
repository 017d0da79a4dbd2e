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

    # Landmarks. Lengths are in roots of the area.
    tip_slack: float = 0.006  # how far a wrap may have slid; 2 mm on a pelvis
    tip_noise: float = 0.08  # radians, by which the normals at one tip of two specimens differ
    tip_curvature: float = 10.0  # the lesser one of a clear tip; a sphere has 3.5
    tip_regions: tuple[float, float] = (
        0.3,
        0.05,
    )  # one that orients a tip, and the tip's own
    tip_angle: float = 0.35  # radians between their rotations, at which a joint may have moved
    error_region: float = 0.05  # a landmark is as uncertain as a region this wide differs in form
    snap_distance: float = 0.01  # of the radius; a landmark further off lies where the scan ends

    symmetric_within: float = 0.04  # of the radius: the gap to the mirror image, on nine tenths
    symmetric_rival: float = 1.5  # another plane whose gap is within so many times is as good
    permutations: int = 9999
    least_variance: float = 1e-10  # of the first; a smaller component is rounding


SETTINGS = Settings()

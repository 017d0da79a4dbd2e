"""The [data] table of an AttPos recipe. Its defaults are the published training."""

from dataclasses import dataclass
from typing import Literal

from homolog.learning.settings import require, require_positive
from homolog.learning.user_shapes import Known


@dataclass(frozen=True)
class DataSettings:
    kind: Literal["people", "animals", "creatures"] = "people"
    shapes: int = 10_000
    families: int = 1  # pairs are drawn within a family; an animal and its kin are one
    pairs: int = 8  # in a step
    upright: bool = False  # turn about y alone, and leave out bodies that lie or crouch
    turned: float = 1.0  # the share of shapes that are turned at all
    sway: float = 0.0  # the deviation of a further small rotation, in radians
    stretch: float = 0.0  # the deviation of the logarithm of a shape's extent along each axis
    noisy: float = 0.0  # the share of shapes with noise or outliers
    resample: bool = False  # fresh points on each shape, in place of one fixed set
    # Where correspondences are known, auto sums the squares of the misses, as published.
    loss: Literal["auto", "distance", "chamfer"] = "auto"
    guidance: float = 0.0  # the weight of losses on inner layers, which shorten a run
    validation_pairs: int = 32
    scale: float = 1.0  # multiplies the user's own shapes
    known: Known = "auto"

    def __post_init__(self) -> None:
        require_positive(self, "data", "shapes", "families", "pairs", "validation_pairs", "scale")
        require(self.shapes >= 2 * self.families, "data.shapes must give each family two shapes")
        for key in ("turned", "noisy"):
            require(0 <= getattr(self, key) <= 1, f"data.{key} must be in [0, 1]")
        for key in ("sway", "stretch", "guidance"):
            require(getattr(self, key) >= 0, f"data.{key} must be 0 or more")

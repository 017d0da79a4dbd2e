"""Named points on a shape."""

from dataclasses import dataclass, replace

import numpy as np

from homolog.errors import InputError
from homolog.shape import Space


@dataclass(eq=False)
class Landmarks:
    """Points in their file's order. A landmark that was not placed is a row of NaN."""

    names: list[str]
    points: np.ndarray  # (k, 3)
    space: Space | None = None  # None: the same axes as the shape's
    descriptions: list[str] | None = None
    confidence: np.ndarray | None = None  # (k,) in [0, 1], set by `transfer_landmarks`
    unit: str = "mm"  # as 3D Slicer declares it; coordinates are never scaled
    markup: str = "Fiducial"  # 3D Slicer's type, such as "Curve"
    # (k,) the rms distance of several templates' estimates from each point; NaN with only one
    spread: np.ndarray | None = None

    def __post_init__(self) -> None:
        self.names = [str(name) for name in self.names]
        try:
            self.points = np.asarray(self.points, np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"landmarks: the points must be numbers: {error}") from error
        if self.points.shape != (len(self.names), 3):
            raise InputError(
                f"landmarks: {len(self.names)} names need points of shape "
                f"{(len(self.names), 3)}, not {self.points.shape}"
            )

    def __len__(self) -> int:
        return len(self.names)

    @property
    def placed(self) -> np.ndarray:
        return np.isfinite(self.points).all(axis=1)

    def in_space(self, space: Space) -> "Landmarks":
        """The same places in LPS or RAS. Without a space of their own, they only take the name."""
        signs = 1 if self.space in (None, space) else np.array([-1, -1, 1])
        return replace(self, points=self.points * signs + 0.0, space=space)

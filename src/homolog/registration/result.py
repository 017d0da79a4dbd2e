"""What `register` returns."""

import os
from dataclasses import dataclass
from typing import Any, overload

import numpy as np

from homolog.geometry.rigid import moved, scale_of
from homolog.inputs.prepared import prepare
from homolog.io import move_shape
from homolog.io.objects import as_shape
from homolog.shape import Floats, InputError, Shape, ShapeLike
from homolog.stages import Result


@dataclass(frozen=True, eq=False, repr=False)
class Registration(Result):
    """A pose and the evidence for it. Lengths are in the target's unit.

    A small motion is six numbers in the target's frame: a rotation vector about its origin, then
    a shift.
    """

    transform: Floats  # (4, 4) source coordinates into the target's frame
    overlap: float  # the share of the source's surface within one `voxel` of the target
    rmse: float  # of that part, along the target's normals; NaN if there is no such part
    information: Floats  # (6, 6) the normal matrix of those distances, for a small motion
    rivals: tuple[Floats, ...]  # other transforms that fit about as well, best first
    free_directions: Floats  # (k, 6) unit motions that slide the shared surface along itself
    confidence: float  # the estimated chance that no other pose is the right one
    voxel: float  # the length that the pair was worked at
    target_overlap: float = float("nan")  # the share of the target's surface near the source
    rival_scores: tuple[float, ...] = ()  # each rival's chance of being right, as `confidence`
    proposer: str = ""  # that found the pose
    symmetric: bool = False  # the rivals and free directions are all symmetries of a mesh
    misfit: float = 0.0  # against a mesh: how far a patch lies off it, if far above the noise

    @property
    def probability(self) -> float:
        """The chance that the pose is right: `confidence`, by the name that a map gives it."""
        return self.confidence

    @property
    def scale(self) -> float:
        """1, unless a similarity was asked for."""
        scale = scale_of(self.transform)
        return 1.0 if abs(scale - 1) < 1e-12 else scale

    @overload
    def apply(self, shape: np.ndarray) -> Floats: ...
    @overload
    def apply(self, shape: ShapeLike) -> Shape: ...
    def apply(self, shape: ShapeLike) -> Floats | Shape:
        """Points as moved points; anything else that stands for a shape as a moved `Shape`."""
        if isinstance(shape, str | os.PathLike):
            shape = prepare(shape)
        if not isinstance(shape, np.ndarray | list):
            return move_shape(as_shape(shape, "the shape"), self.transform)
        points = np.asarray(shape, np.float64)
        if points.shape[-1:] != (3,):
            raise InputError(f"the points: expected an (n, 3) array, not {points.shape}")
        with np.errstate(invalid="ignore"):  # a row that is not finite stays so
            return moved(points, self.transform)

    def _details(self) -> dict[str, Any]:
        return {
            "transform": self.transform,
            "scale": self.scale,
            "overlap": self.overlap,
            "target_overlap": self.target_overlap,
            "rmse": self.rmse,
            "confidence": self.confidence,
            "probability": self.probability,
            "voxel": self.voxel,
            "information": self.information,
            "rivals": self.rivals,
            "rival_scores": self.rival_scores,
            "free_directions": self.free_directions,
            "symmetric": self.symmetric,
            "misfit": self.misfit,
            "proposer": self.proposer,
        }

    def __repr__(self) -> str:
        return f"<Registration: {self.verdict}, overlap {self.overlap:.0%}, rmse {self.rmse:.3g}>"


def unit_rows(twists: np.ndarray) -> np.ndarray:
    return twists / np.linalg.norm(twists, axis=1, keepdims=True)

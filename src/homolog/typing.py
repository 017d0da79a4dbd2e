"""Names for what the public functions take and return."""

import os
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from homolog.shape import Shape

Floats: TypeAlias = NDArray[np.floating[Any]]
Indices: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]
Both: TypeAlias = tuple[np.ndarray, np.ndarray]  # for side 0, the source, and side 1, the target
PathLike: TypeAlias = str | os.PathLike[str]


class HasShape(Protocol):
    """The result of `prepare`."""

    @property
    def shape(self) -> Shape: ...


class HasVertices(Protocol):
    """A trimesh object or an Open3D mesh."""

    @property
    def vertices(self) -> Any: ...


class HasPoints(Protocol):
    """An Open3D cloud."""

    @property
    def points(self) -> Any: ...


class HasTransform(Protocol):
    """A `Registration`."""

    @property
    def transform(self) -> Floats: ...


ShapeLike: TypeAlias = (
    Shape | PathLike | ArrayLike | tuple[ArrayLike, ArrayLike] | HasShape | HasVertices | HasPoints
)
PoseLike: TypeAlias = ArrayLike | HasTransform  # a 4 x 4 matrix
Direction: TypeAlias = str | ArrayLike  # "z", "-y" or three numbers
LandmarkPairs: TypeAlias = tuple[ArrayLike, ArrayLike]  # (k, 3) on the source, and on the target

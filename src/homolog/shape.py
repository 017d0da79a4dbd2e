"""What every part of the library shares: shapes, landmarks, their error, types and units."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Verdict = Literal["good", "ambiguous", "failed"]
Space = Literal["LPS", "RAS"]  # the axes of medical images; they differ in the signs of x and y
Method = Literal["auto", "learned", "classical", "paper"]


@dataclass(eq=False, repr=False)
class Shape:
    """A triangle mesh, or a point cloud if it has no faces."""

    vertices: np.ndarray  # (n, 3) float64
    faces: np.ndarray | None = None  # (m, 3) vertex indices
    colors: np.ndarray | None = None  # (n, 3) uint8
    normals: np.ndarray | None = None  # (n, 3)
    uv: np.ndarray | None = None  # (m, 3, 2), per face corner, origin bottom left
    texture: np.ndarray | None = None  # (height, width, 3 or 4) uint8
    rows: np.ndarray | None = None  # (n,) each vertex's row in its file
    # Each file row's vertex, or -1 if it was dropped. None where rows and vertices are the same.
    row_vertices: np.ndarray | None = None
    properties: dict[str, np.ndarray] = field(default_factory=dict)  # more (n,) columns, by name
    las_header: Any = None  # a LAS file's laspy header, which holds its coordinate system
    space: Space | None = None  # as 3D Slicer declares it in a model's header
    notes: tuple[str, ...] = ()  # what reading left out, a sentence each
    files: tuple[Path, ...] = ()  # what was read: the file, its materials and its images
    document: object = None  # the rest of its file, for `write` to put the shape back into
    unit: str | None = None  # as its file declares it: a key of METRES. Reading never scales
    crs: str | None = None  # its file's coordinate system, as WKT; heights may have their own unit
    intensity_limits: tuple[float, float] | None = None  # of the property, by its file's format

    @property
    def row_count(self) -> int:
        """How many vertex rows the file has, dropped ones included."""
        return len(self.vertices if self.row_vertices is None else self.row_vertices)

    @property
    def dropped(self) -> int:
        """How many of the file's rows were dropped: not finite, or withheld."""
        return 0 if self.row_vertices is None else int(np.count_nonzero(self.row_vertices < 0))

    def __repr__(self) -> str:
        parts = [f"{len(self.vertices):,} vertices"]
        if self.faces is not None:
            parts.append(f"{len(self.faces):,} faces")
        extras = ("colors", "normals", "uv", "texture")
        parts += [name for name in extras if getattr(self, name) is not None]
        return f"<Shape: {', '.join([*parts, *self.properties])}>"


class InputError(ValueError):
    """A file, array or setting that cannot be used. The message names it and the cause."""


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
    notes: tuple[str, ...] = ()  # what reading had to assume, or how they were paired and carried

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


# The length of each unit that a file can declare.
METRES = {"um": 1e-6, "mm": 1e-3, "cm": 1e-2, "m": 1.0, "km": 1e3}
METRES |= {"in": 0.0254, "ft": 0.3048, "us-ft": 1200 / 3937}

# The factor between two units, with the smaller and the larger one. Common mistakes come first.
UNIT_FACTORS = {
    1000.0: ("millimetres", "metres"),
    25.4: ("millimetres", "inches"),
    10.0: ("millimetres", "centimetres"),
    100.0: ("centimetres", "metres"),
    2.54: ("centimetres", "inches"),
    1 / 0.3048: ("feet", "metres"),
    1 / 0.0254: ("inches", "metres"),
    304.8: ("millimetres", "feet"),
    1e6: ("micrometres", "metres"),
}

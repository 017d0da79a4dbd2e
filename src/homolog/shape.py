"""The mesh or point cloud that every part of the library shares."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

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

    @property
    def row_count(self) -> int:
        """How many vertex rows the file has, dropped ones included."""
        return len(self.vertices if self.row_vertices is None else self.row_vertices)

    @property
    def dropped(self) -> int:
        """How many of the file's rows were dropped because they are not finite."""
        return 0 if self.row_vertices is None else int(np.count_nonzero(self.row_vertices < 0))

    def __repr__(self) -> str:
        parts = [f"{len(self.vertices):,} vertices"]
        if self.faces is not None:
            parts.append(f"{len(self.faces):,} faces")
        extras = ("colors", "normals", "uv", "texture")
        parts += [name for name in extras if getattr(self, name) is not None]
        return f"<Shape: {', '.join([*parts, *self.properties])}>"

"""What both VTK formats hold."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from homolog.shape import Space

CELL_KINDS = ("Verts", "Lines", "Polys", "Strips")  # in the order that cell data has


class Array(NamedTuple):
    name: str
    values: np.ndarray  # (n, components) numbers or text
    role: str = ""  # Scalars, Vectors, Normals, TCoords or Tensors, if it is the active one


class Cells(NamedTuple):
    sizes: np.ndarray
    corners: np.ndarray  # the cells' points, end to end


@dataclass
class PolyData:
    points: np.ndarray
    cells: dict[str, Cells] = field(default_factory=dict)  # by kind
    point_data: list[Array] = field(default_factory=list)
    cell_data: list[Array] = field(default_factory=list)
    field_data: list[Array] = field(default_factory=list)
    space: Space | None = None

    @property
    def cell_count(self) -> int:
        return sum(len(cells.sizes) for cells in self.cells.values())

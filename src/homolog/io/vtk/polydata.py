"""What both VTK formats hold."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from homolog.io.parsing import FormatError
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

    def check(self) -> None:
        for sizes, corners in filter(lambda cells: len(cells.sizes), self.cells.values()):
            if sizes.min() < 0 or sizes.max() > len(corners) or sizes.sum() != len(corners):
                raise FormatError("its cells do not have the sizes that it declares")
            if ((corners < 0) | (corners >= len(self.points))).any():
                raise FormatError(
                    f"an index is out of range: there are {len(self.points):,} points"
                )
        for arrays, count in (
            (self.point_data, len(self.points)),
            (self.cell_data, self.cell_count),
        ):
            for name, values, _ in arrays:
                if len(values) != count:
                    raise FormatError(
                        f"its array {name[:40]!r} has {len(values):,} rows, not {count:,}"
                    )


def joined(pieces: list[PolyData]) -> PolyData:
    """With the points in the order of the pieces, and all cells of a kind together."""
    pieces = [piece for piece in pieces if len(piece.points)] or pieces[:1]
    if len(pieces) == 1:
        return pieces[0]
    for piece in pieces:
        piece.check()
    whole = PolyData(np.vstack([piece.points for piece in pieces]))
    starts = np.cumsum([0, *(len(piece.points) for piece in pieces)])
    for kind in CELL_KINDS:
        parts = [
            (p.cells[kind], start)
            for p, start in zip(pieces, starts, strict=False)
            if kind in p.cells
        ]
        if parts:
            corners = np.concatenate([cells.corners + start for cells, start in parts])
            whole.cells[kind] = Cells(np.concatenate([cells.sizes for cells, _ in parts]), corners)
    kinds = [
        np.full(len(cells.sizes), CELL_KINDS.index(kind))
        for p in pieces
        for kind, cells in p.cells.items()
    ]
    order = np.argsort(np.concatenate([[], *kinds]), kind="stable")
    whole.point_data = _stacked([piece.point_data for piece in pieces])
    cell_data = _stacked([piece.cell_data for piece in pieces if piece.cell_count])
    whole.cell_data = [array._replace(values=array.values[order]) for array in cell_data]
    return whole


def _stacked(groups: list[list[Array]]) -> list[Array]:
    if (
        len({tuple((a.name, a.values.shape[1], a.values.dtype) for a in group) for group in groups})
        > 1
    ):
        raise FormatError("its pieces do not have the same arrays")
    return [
        arrays[0]._replace(values=np.vstack([array.values for array in arrays]))
        for arrays in zip(*groups, strict=True)
    ]

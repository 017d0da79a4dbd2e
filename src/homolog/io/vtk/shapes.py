"""PolyData as a shape, and back."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from homolog.io.columns import header_columns
from homolog.io.directions import moved_vectors
from homolog.io.document import Document, Revision, faces_of
from homolog.io.face_data import written_face_columns
from homolog.io.moving import polygon_normals
from homolog.io.parsing import FormatError, fits_float32
from homolog.io.polygons import reversed_runs, strip_places, strip_triangles, triangulate
from homolog.io.textures import Companions
from homolog.io.vtk import legacy, vtp
from homolog.io.vtk.polydata import CELL_KINDS, Array, Cells, PolyData
from homolog.shape import Shape

_NO_CELLS = Cells(np.empty(0, np.int64), np.empty(0, np.int64))


@dataclass(eq=False, kw_only=True, repr=False)
class VtkDocument(Document):
    suffixes = (".vtk", ".vtp")

    data: PolyData  # without its points
    parts: dict[str, int]  # the place in its point data of the normals, the colours and the UVs
    columns: dict[str, int]  # and of each property

    def write(self, path: Path, shape: Shape, revision: Revision) -> None:
        arrays = dict(enumerate(_moved(array, revision) for array in self.data.point_data))
        new = _point_data(shape)
        for key, place in (self.parts | self.columns).items():
            if key in ("colors", "uv") and key in self.parts and key not in revision.changed:
                new.pop(key, None)
            elif key in new:
                arrays[place] = arrays[place]._replace(values=new.pop(key).values)
            else:
                del arrays[place]
        cell_data = [_moved(array, revision) for array in self._cell_data()]
        if not revision.rigid:
            cell_data = [self._with_new_normals(array, shape) for array in cell_data]
        point_data = [*arrays.values(), *new.values()]
        data = replace(self.data, point_data=point_data, cell_data=cell_data, space=shape.space)
        _save(path, replace(data, points=_narrow(shape.vertices)))

    def reversed(self) -> Self:
        other, cells = super().reversed(), dict(self.data.cells)
        if polygons := cells.get("Polys"):
            cells["Polys"] = polygons._replace(
                corners=polygons.corners[reversed_runs(polygons.sizes)]
            )
        if strips := cells.get("Strips"):  # a repeated first corner turns all of a strip over
            starts = strips.sizes.cumsum() - strips.sizes
            cells["Strips"] = Cells(
                strips.sizes + 1, np.insert(strips.corners, starts, strips.corners[starts])
            )
        other.data = replace(self.data, cells=cells)
        return other

    def _cell_data(self) -> list[Array]:
        """With its `face_columns`. Cells that are no faces keep their value, or get 0."""
        arrays, cells = {array.name: array for array in self.data.cell_data}, _face_cells(self.data)
        for name, column in header_columns(self.face_columns, self.face_columns).items():
            old = arrays.get(name, Array(name, np.zeros((self.data.cell_count, 1), column.dtype)))
            values = old.values[:, :1].astype(np.result_type(old.values, column))
            values[cells, 0] = column
            arrays[name] = old._replace(values=values)
        return list(arrays.values())

    def left_out(self, path: Path, shape: Shape, revision: Revision, lost: list[str]) -> list[str]:
        return [name for name in lost if name != "uv" or "uv" in revision.changed]

    def _with_new_normals(self, array: Array, shape: Shape) -> Array:
        if not _holds_normals(array) or "Polys" not in self.data.cells:
            return array
        counts = [len(self.data.cells.get(kind, _NO_CELLS).sizes) for kind in CELL_KINDS]
        rows, values = slice(sum(counts[:2]), sum(counts[:3])), array.values.copy()
        values[rows] = polygon_normals(shape.vertices, *self.data.cells["Polys"], values[rows])
        return array._replace(values=values)


def read(path: Path, _companions: Companions) -> Shape:
    data = (vtp if path.suffix.lower() == ".vtp" else legacy).read(path)
    data.cells = {kind: cells for kind, cells in data.cells.items() if len(cells.sizes)}
    if not len(data.points):
        raise FormatError("it is empty: there are no points")
    data.check()
    shape = Shape(data.points, space=data.space)
    polygons = triangulate(*_polygons(data), shape.vertices)
    shape.faces = polygons.faces
    parts, columns, unread = dict[str, int](), dict[str, int](), []
    for place, array in enumerate(data.point_data):
        name, values, role = array
        if _holds_normals(array) and shape.normals is None:
            parts["normals"], shape.normals = place, values.copy()
        elif values.dtype == np.uint8 and values.shape[1] in (3, 4) and shape.colors is None:
            parts["colors"], shape.colors = place, values[:, :3].copy()
        elif role == "TCoords" and values.shape[1] == 2 and len(shape.faces) and shape.uv is None:
            parts["uv"], shape.uv = place, values[shape.faces]
        elif values.shape[1] == 1 and values.dtype.kind != "O" and name not in shape.properties:
            columns[_key(name)], shape.properties[name] = place, values[:, 0]
        else:
            unread.append(name)
    face_columns, cells = {}, _face_cells(data)
    for array in data.cell_data:
        if array.values.shape[1] == 1 and array.values.dtype.kind != "O" and len(cells):
            face_columns[array.name] = array.values[cells, 0]
        elif not _holds_normals(array):
            unread.append(f"{array.name} of each face")
    shape.document = VtkDocument(
        unread=unread + ["lines"] * ("Lines" in data.cells),
        structure=[array.name for array in data.field_data],
        polygons=polygons,
        face_columns=face_columns,
        data=replace(data, points=np.empty((0, 3))),
        parts=parts,
        columns=columns,
    )
    return shape


def _polygons(data: PolyData) -> Cells:
    """The polygons, and then the triangles of the strips."""
    polygons, strips = (data.cells.get(kind, _NO_CELLS) for kind in ("Polys", "Strips"))
    triangles = strip_triangles(*strips)
    return Cells(
        np.r_[polygons.sizes, np.full(len(triangles), 3)],
        np.r_[polygons.corners, triangles.ravel()],
    )


def _face_cells(data: PolyData) -> np.ndarray:
    """The cell that each of `_polygons` is, or is part of."""
    polygons, strips = (data.cells.get(kind, _NO_CELLS) for kind in ("Polys", "Strips"))
    first = data.cell_count - len(strips.sizes)
    owners = np.arange(first, data.cell_count).repeat(strips.sizes)
    return np.r_[np.arange(first - len(polygons.sizes), first), owners[strip_places(*strips)[:, 0]]]


def _holds_normals(array: Array) -> bool:
    named = array.role == "Normals" or array.name.lower() == "normals"
    return named and array.values.shape[1] == 3 and array.values.dtype.kind == "f"


def _moved(array: Array, revision: Revision) -> Array:
    name, values, role = array
    if values.dtype.kind != "f":
        return array
    if role == "Tensors" and values.shape[1] == 9:
        turned = revision.turn @ values.reshape(-1, 3, 3) @ revision.turn.T
        return array._replace(values=turned.reshape(-1, 9).astype(values.dtype))
    name = role if role in ("Normals", "Vectors") else name
    return array._replace(values=moved_vectors({name: values}, revision.motion)[name])


def _key(name: str) -> str:
    return f"property {name}"


def _narrow(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float32) if fits_float32(values) else values


def _point_data(shape: Shape) -> dict[str, Array]:
    arrays = {}
    if shape.normals is not None:
        arrays["normals"] = Array("Normals", shape.normals.astype(np.float32), "Normals")
    if shape.colors is not None:
        arrays["colors"] = Array("RGB", shape.colors, "Scalars")
    for name, column in header_columns(shape.properties, shape.properties).items():
        arrays[_key(name)] = Array(name, column[:, None])
    return arrays


def write(path: Path, shape: Shape) -> None:
    count, faces = len(shape.vertices), faces_of(shape)
    # Viewers draw cells, so a cloud needs one that holds its points.
    cloud = {"Verts": Cells(np.array([count]), np.arange(count))}
    cells = cloud if shape.faces is None else {"Polys": Cells(faces.sizes, faces.corners)}
    point_data = list(_point_data(shape).values())
    columns = written_face_columns(shape, faces)
    cell_data = [Array(name, column[:, None]) for name, column in columns.items()]
    _save(path, PolyData(_narrow(shape.vertices), cells, point_data, cell_data, space=shape.space))


def _save(path: Path, data: PolyData) -> None:
    (vtp if path.suffix.lower() == ".vtp" else legacy).write(path, data)

"""Read and write shapes. The file's extension chooses the format."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from homolog.io.document import Document, checked_read, named_parts
from homolog.io.formats import FACE_COLUMNS, format_of, left_out, readable_format, revision_for
from homolog.io.moving import deform_shape, move_shape
from homolog.io.objects import as_shape
from homolog.io.parsing import blaming, check_file, checked_encoding
from homolog.io.textures import Companions
from homolog.io.validate import validate
from homolog.shape import PathLike, Shape, ShapeLike

__all__ = ["deform_shape", "move_shape", "named_parts", "read", "write"]


def read(
    path: str | os.PathLike[str],
    *,
    allow_outside: bool = False,
    encoding: str | None = None,
    segment: str | int | Sequence[str | int] = (),
    threshold: float | None = None,
    intrinsics: ArrayLike | PathLike | None = None,
    depth_scale: float | None = None,
) -> Shape:
    """The mesh or point cloud in a file, in the file's order, frame and unit.

    Rows that are not finite are dropped: see `Shape.dropped`, `rows` and `notes`. Materials,
    images and buffers come only from the model's folder, unless `allow_outside` is set.
    `encoding` is the code page of text that is not Unicode.
    A volume gives the surface of each `segment`, by name or label, or of all; if it holds grey
    values, the surface at the `threshold`. A depth image takes `intrinsics`, as fx, fy, cx, cy,
    a matrix or a camera's file, and `depth_scale`, the steps in a metre; by default both come from
    the files beside it. Other files ignore these four.
    """
    path = Path(path)
    segments = tuple(segment) if isinstance(segment, list | tuple) else (segment,)
    companions = Companions(
        path, allow_outside, checked_encoding(encoding), segments=segments, threshold=threshold
    )
    companions.intrinsics, companions.depth_scale = intrinsics, depth_scale
    with blaming(path):
        check_file(path)
        return checked_read(readable_format(path).module.read(path, companions), companions)


def write(path: str | os.PathLike[str], shape: ShapeLike, *, file_rows: bool = False) -> list[str]:
    """Write a shape whole or not at all, and return the names of what the format cannot hold.

    A shape that was read, and still has its vertices and faces, goes back into its own document
    if the format is the same. With `file_rows`, the rows that `read` dropped come back as NaN
    where the format allows it, so that the new file's rows are numbered like the old one's.
    """
    path = Path(path)
    with blaming(path):
        kind = format_of(path)
        checked, _ = validate(as_shape(shape, str(path)), path)
        document = checked.document if isinstance(checked.document, Document) else Document()
        revision, lost = revision_for(path, checked, file_rows), left_out(path, checked)
        lost += [
            f"{name} of each face"
            for name, column in document.face_columns.items()
            if not revision or FACE_COLUMNS not in kind.holds or column.dtype.kind == "U"
        ]
        written = checked if revision else replace(checked, document=None)
        if file_rows and kind.holds_nan and checked.dropped:
            written = _with_all_rows(written)
            written = document.restore_rows(written, checked, revision) if revision else written
        if revision and document.writes(path, checked):
            document.write(path, written, revision)
            return document.left_out(path, written, revision, lost)
        kind.module.write(path, written)
        cut = document.polygons is not None and "faces" not in lost and checked.faces is not None
        if cut and not (revision and "polygons" in kind.holds):
            lost.append("polygons")
        return lost + document.unread + document.structure


def by_file_row(shape: Shape, values: np.ndarray, fill: Any) -> np.ndarray:
    """One value a vertex becomes one a file row, with `fill` for the dropped rows."""
    if shape.row_vertices is None:
        return values
    kept = (shape.row_vertices >= 0).reshape(-1, *[1] * (values.ndim - 1))
    return np.where(kept, values[shape.row_vertices], fill)


def _with_all_rows(shape: Shape) -> Shape:
    def spread(values: np.ndarray | None) -> Any:
        return None if values is None else by_file_row(shape, values, np.zeros((), values.dtype))

    return replace(
        shape,
        vertices=by_file_row(shape, shape.vertices, np.nan),
        faces=None if shape.faces is None else np.asarray(shape.rows)[shape.faces],
        colors=spread(shape.colors),
        normals=spread(shape.normals),
        properties={name: spread(column) for name, column in shape.properties.items()},
        row_vertices=None,
    )

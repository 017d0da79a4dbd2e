"""Labels and values that belong to faces. A file has one a polygon, and a shape one a triangle."""

import copy
from dataclasses import replace

import numpy as np

from homolog.io.columns import Columns, header_columns
from homolog.io.document import Document, valid_document
from homolog.io.polygons import Faces
from homolog.shape import Shape


def file_faces(shape: Shape) -> tuple[np.ndarray, int]:
    """The file's face that each triangle is part of, and how many the file has."""
    count = 0 if shape.faces is None else len(shape.faces)
    document = valid_document(shape) if count else None
    return document.file_faces(shape) if document else (np.arange(count), count)


def by_file_face(shape: Shape, values: np.ndarray, fill: object) -> np.ndarray:
    """A polygon takes the value of its first triangle, and one that was dropped gets `fill`."""
    owners, count = file_faces(shape)
    result = np.full(count, fill, values.dtype)
    result[owners[::-1]] = values[::-1]
    return result


def face_columns(shape: Shape) -> Columns:
    """Those that its file has, with a value for each triangle."""
    if not isinstance(shape.document, Document) or not shape.document.face_columns:
        return {}
    columns = shape.document.face_columns if valid_document(shape) else {}
    return {name: column[file_faces(shape)[0]] for name, column in columns.items()}


def with_face_columns(shape: Shape, columns: Columns) -> Shape:
    """The mesh with these too, for a format that holds them."""
    if not columns:
        return shape
    document = copy.copy(valid_document(shape))
    if document is None:
        (document := Document()).seal(shape, shape)
    added = {name: by_file_face(shape, column, 0) for name, column in columns.items()}
    document.face_columns = document.face_columns | added
    return replace(shape, document=document)


def written_face_columns(shape: Shape, faces: Faces) -> Columns:
    columns = shape.document.face_columns if isinstance(shape.document, Document) else {}
    return {name: column[faces.origins] for name, column in header_columns(columns).items()}

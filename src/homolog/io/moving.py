"""Put a shape elsewhere, so that writing it changes its coordinates and directions alone."""

from dataclasses import replace

import numpy as np

from homolog.geometry.rigid import fit_rigid, moved, scale_of
from homolog.io.directions import moved_columns
from homolog.io.document import with_reversed_faces
from homolog.io.polygons import triangulate
from homolog.shape import Shape


def move_shape(shape: Shape, transform: np.ndarray, into: Shape | None = None) -> Shape:
    """The shape after a rigid motion or a similarity, given as a 4 x 4 matrix.

    Normals turn, and so do properties that are directions, such as a Gaussian splat's. `into` is
    the shape whose frame it arrives in, and whose coordinate system it takes.
    """
    turn = transform[:3, :3].T / abs(scale_of(transform))
    with np.errstate(invalid="ignore"):  # a row that is not finite stays so
        vertices = moved(np.asarray(shape.vertices, np.float64), transform)
        normals = None if shape.normals is None else shape.normals @ turn
    columns = {name: np.asarray(column) for name, column in shape.properties.items()}
    properties = moved_columns(columns, transform)
    unit = shape.unit if np.isclose(abs(scale_of(transform)), 1) else None
    placed = replace(shape, vertices=vertices, normals=normals, properties=properties, unit=unit)
    return in_frame(placed, into)


def deform_shape(
    shape: Shape, vertices: np.ndarray, into: Shape | None = None, *, mirrored: bool = False
) -> Shape:
    """The shape with each vertex in a new place.

    If it has normals, a mesh gets new ones and a cloud loses them. Properties that are directions
    follow the motion of the whole. A `mirrored` one has its faces reversed, to keep their side.
    """
    if mirrored:
        shape = move_shape(with_reversed_faces(shape), np.diag([-1.0, 1, 1, 1]))
    vertices = np.array(vertices, np.float64)
    finite = np.isfinite(vertices + shape.vertices).all(axis=1)
    properties, normals = shape.properties, None
    if properties:
        motion = fit_rigid(shape.vertices[finite], vertices[finite], scale=True)
        properties = moved_columns(properties, motion)
    if shape.normals is not None and shape.faces is not None:
        normals = renewed_normals(shape.vertices, vertices, shape.faces, shape.faces, shape.normals)
    return in_frame(replace(shape, vertices=vertices, normals=normals, properties=properties), into)


def renewed_normals(
    before: np.ndarray, after: np.ndarray, faces: np.ndarray, users: np.ndarray, normals: np.ndarray
) -> np.ndarray:
    """`normals` for a deformed mesh. `users` holds each face corner's row of them.

    Corners that shared a normal still do, so hard edges stay hard, and each keeps its side.
    """

    def summed(vertices: np.ndarray) -> np.ndarray:
        first, second, third = vertices[faces.T]
        sides = np.nan_to_num(np.cross(second - first, third - first)).repeat(3, axis=0)
        return np.column_stack([np.bincount(users.ravel(), c, len(normals)) for c in sides.T])

    inward = (summed(before) * normals).sum(axis=1, keepdims=True) < 0
    renewed = np.where(inward, -1, 1) * summed(after)
    lengths = np.linalg.norm(renewed, axis=1, keepdims=True)
    return np.divide(renewed, lengths, out=np.array(normals, np.float64), where=lengths > 0)


def polygon_normals(
    vertices: np.ndarray, sizes: np.ndarray, corners: np.ndarray, old: np.ndarray
) -> np.ndarray:
    """Each polygon's normal, on the side of its `old` one."""
    polygons = triangulate(sizes, corners, vertices)
    users = polygons.owners[:, None].repeat(3, axis=1)
    return renewed_normals(vertices, vertices, polygons.faces, users, old)


def in_frame(shape: Shape, other: Shape | None) -> Shape:
    """The shape with the axes of `other`, and with its unit and coordinate system if it has any."""
    from homolog.io.las.header import in_frame_of  # whose package moves withheld points

    if other is None:
        return shape
    header = in_frame_of(shape.las_header, other.las_header)
    unit, crs = other.unit or shape.unit, other.crs or shape.crs
    return replace(shape, space=other.space, las_header=header, unit=unit, crs=crs)

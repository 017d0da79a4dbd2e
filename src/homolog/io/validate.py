"""The one validator behind every reader, writer and job."""

from dataclasses import replace
from typing import Any

import numpy as np

from homolog.shape import InputError, Shape

MAX_VERTICES = 100_000_000
MAX_FACES = 200_000_000
MAX_COORDINATE = 1e30  # products of a few coordinates must not overflow
_COARSE = 2e-5  # of a shape's size; near the origin, float32 is 200 times finer


def check_counts(name: object, vertices: int, faces: int = 0) -> None:
    """Refuse a shape past the size limit, before anything of its size is allocated."""
    for count, limit, what in ((vertices, MAX_VERTICES, "vertices"), (faces, MAX_FACES, "faces")):
        if count > limit:
            raise InputError(f"{name}: {count:,} {what} are more than the limit of {limit:,}")


def validate(shape: Shape, name: object) -> tuple[Shape, np.ndarray | None]:
    """The shape in standard types without its non-finite vertices, and which vertices it kept.

    The second value is None if all were kept. Arrays of the right type are shared, not copied.
    """
    vertices = as_points(shape.vertices, name, "vertices")
    if not len(vertices):
        raise InputError(f"{name}: it is empty: there are no vertices")
    count = len(vertices)
    faces = _faces(shape.faces, count, name)
    standard: dict[str, Any] = {
        "vertices": vertices,
        "faces": faces,
        "colors": _colors(shape.colors, count, name),
        "normals": _floats(shape.normals, (count, 3), name, "normals"),
        "uv": None if faces is None else _floats(shape.uv, (len(faces), 3, 2), name, "uv"),
        "texture": _texture(shape.texture, name),
    }
    columns = {key: _column(value, count, name, key) for key, value in shape.properties.items()}
    if any(columns[key] is not value for key, value in shape.properties.items()):
        standard["properties"] = columns
    if shape.rows is not None and np.shape(shape.rows) != (count,):
        raise InputError(f"{name}: rows must have one entry for each of the {count:,} vertices")
    if any(value is not getattr(shape, key) for key, value in standard.items()):
        shape = replace(shape, **standard)
    kept = _finite_rows(vertices, name)
    return (shape, None) if kept is None else (keep_vertices(shape, kept), kept)


def as_points(points: Any, name: object, what: str = "points") -> np.ndarray:
    """`points` as a contiguous (n, 3) float64 array."""
    array = _numbers(points, name, what)
    if array.ndim != 2 or array.shape[1] != 3:
        hint = "; transpose it" if array.ndim == 2 and len(array) == 3 else ""
        raise InputError(f"{name}: {what} must be an (n, 3) array, not {array.shape}{hint}")
    check_counts(name, len(array))
    return _as_float64(array)


def keep_vertices(shape: Shape, kept: np.ndarray) -> Shape:
    """The part of `shape` on the vertices `kept`. Faces that use any other vertex go."""
    renumbered = np.full(len(shape.vertices) + 1, -1)  # the spare entry keeps -1 at -1
    renumbered[kept] = np.arange(len(kept))
    faces = uv = None
    if shape.faces is not None:
        corners = renumbered[shape.faces]
        whole = (corners >= 0).all(axis=1)
        if whole.any():
            faces, uv = corners[whole], None if shape.uv is None else shape.uv[whole]
    earlier = shape.row_vertices
    return replace(
        shape,
        vertices=shape.vertices[kept],
        faces=faces,
        uv=uv,
        colors=None if shape.colors is None else shape.colors[kept],
        normals=None if shape.normals is None else shape.normals[kept],
        rows=kept if shape.rows is None else np.asarray(shape.rows)[kept],
        row_vertices=renumbered[:-1] if earlier is None else renumbered[earlier],
        properties={key: value[kept] for key, value in shape.properties.items()},
    )


def precision_note(vertices: np.ndarray) -> str | None:
    """A warning if finite coordinates far from the origin were once rounded to float32."""
    sample = vertices[:: max(1, len(vertices) // 4096)]
    narrow = sample.astype(np.float32)
    # Whole numbers fit float32 too, but only rounded ones use its last bit.
    rounded = (narrow == sample).all(axis=0) & (narrow.view(np.uint32) & 1).any(axis=0)
    if not rounded.any():
        return None
    size = np.linalg.norm(np.subtract(*np.quantile(sample, (0.99, 0.01), axis=0)))
    steps = np.spacing(np.abs(np.median(narrow, axis=0))).astype(np.float64)
    step = steps.max(where=rounded, initial=0)
    if len(sample) < 16 or step <= _COARSE * size:
        return None
    return (
        f"its coordinates have lost their precision: they were stored as float32 far from the "
        f"origin, in steps of {step:.2g} on a shape of size {size:.3g}; export it again with "
        "double precision, or shifted towards the origin"
    )


def as_colors(values: np.ndarray, may_be_shares: bool = True) -> np.ndarray:
    """Colours as uint8, from floats in [0, 1], or numbers up to 255 or 65,535."""
    if values.dtype == np.uint8:
        return values
    if values.dtype == np.uint16:
        return (values if values.max(initial=0) < 256 else (values + np.uint32(128)) // 257).astype(
            np.uint8
        )
    scaled = np.nan_to_num(_as_float64(values), nan=0, posinf=0, neginf=0).clip(0, 65535)
    top = scaled.max(initial=0)
    if may_be_shares and values.dtype.kind == "f" and top <= 1.001:
        scaled *= 255
    elif top > 255:
        scaled /= 257
    return scaled.round().clip(0, 255).astype(np.uint8)


def _finite_rows(vertices: np.ndarray, name: object) -> np.ndarray | None:
    flat = vertices.reshape(-1)
    with np.errstate(all="ignore"):
        # One pass without a temporary settles the usual case.
        if flat @ flat < MAX_COORDINATE**2:
            return None
    finite = np.isfinite(vertices).all(axis=1)
    if not finite.any():
        raise InputError(f"{name}: it has no finite points: every row holds NaN or infinity")
    largest = np.abs(vertices).max(where=finite[:, None], initial=0)
    if largest > MAX_COORDINATE:
        raise InputError(
            f"{name}: a coordinate of {largest:.3g} is beyond the limit of {MAX_COORDINATE:g}"
        )
    return None if finite.all() else np.flatnonzero(finite)


def _numbers(values: Any, name: object, what: str) -> np.ndarray:
    if isinstance(values, np.ma.MaskedArray) and values.dtype.kind in "fiu":
        values = np.ma.filled(values.astype(np.float64), np.nan)
    try:
        array = np.asarray(values)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{name}: {what} must be an array of numbers: {error}") from error
    if array.dtype.kind not in "fiu":
        raise InputError(f"{name}: {what} must be real numbers, not {array.dtype}")
    return array


def _as_float64(array: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore", over="ignore"):  # signalling NaNs warn when widened
        return np.ascontiguousarray(array, np.float64)


def _faces(faces: Any, vertex_count: int, name: object) -> np.ndarray | None:
    if faces is None:
        return None
    array = _numbers(faces, name, "faces")
    if not array.size:
        return None
    if array.ndim != 2 or array.shape[1] != 3:
        raise InputError(f"{name}: faces must be an (m, 3) array of triangles, not {array.shape}")
    check_counts(name, 0, len(array))
    if array.dtype.kind == "f" and not (array == array.round()).all():
        raise InputError(f"{name}: face indices must be whole numbers")
    low, high = array.min(), array.max()
    if low < 0 or high >= vertex_count:
        raise InputError(
            f"{name}: face index {low if low < 0 else high} is out of range: "
            f"there are {vertex_count:,} vertices, counted from 0"
        )
    return np.ascontiguousarray(array, np.int64)


def _floats(values: Any, wanted: tuple[int, ...], name: object, what: str) -> np.ndarray | None:
    if values is None:
        return None
    array = _numbers(values, name, what)
    if array.shape != wanted:
        raise InputError(f"{name}: {what} must have shape {wanted}, not {array.shape}")
    return _as_float64(array)


def _colors(colors: Any, count: int, name: object) -> np.ndarray | None:
    if colors is None:
        return None
    array = _numbers(colors, name, "colors")
    if array.shape not in ((count, 3), (count, 4)):
        raise InputError(f"{name}: colors must have shape {(count, 3)}, not {array.shape}")
    return as_colors(array if array.shape[1] == 3 else array[:, :3])


def _texture(texture: Any, name: object) -> np.ndarray | None:
    if texture is None:
        return None
    array = _numbers(texture, name, "texture")
    if array.ndim != 3 or array.shape[2] not in (3, 4) or not array.size:
        raise InputError(f"{name}: texture must be (height, width, 3 or 4), not {array.shape}")
    return as_colors(array)


def _column(values: Any, count: int, name: object, key: str) -> np.ndarray:
    array = np.asarray(values)
    if array.shape != (count,) or array.dtype.kind not in "fiubU":
        raise InputError(
            f"{name}: property {key!r} must hold one number or text for each of the "
            f"{count:,} vertices, not {array.shape} of {array.dtype}"
        )
    return array

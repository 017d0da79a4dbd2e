"""Check the options that several jobs take. Each function returns the value in its plain type."""

from numbers import Integral, Real
from typing import Any, get_args

import numpy as np

from homolog.geometry.rigid import closest_rotation, scale_of
from homolog.shape import Floats, InputError, LandmarkPairs, Method, PoseLike

_AXES = {"x": (1, 0, 0), "y": (0, 1, 0), "z": (0, 0, 1)}
_ROUNDING = 0.02  # how far a matrix that was typed in, or saved with few digits, may be off


def checked_count(value: Any, name: str, least: int = 0) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number from {least}, not {value!r}")
    return int(value)


def checked_seed(seed: Any) -> int:
    return checked_count(seed, "seed")


def checked_flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def checked_length(value: Any, name: str) -> float:
    if not (isinstance(value, Real) and 0 < float(value) < np.inf):
        raise InputError(f"{name} must be a length above 0, not {value!r}")
    return float(value)


def checked_method(method: Any, model: object = None) -> Method:
    if method not in get_args(Method):
        raise InputError(f"method must be one of {', '.join(get_args(Method))}, not {method!r}")
    if method == "classical" and model is not None:
        raise InputError(f"{model}: method 'classical' uses no model; drop one of the two")
    return method


def checked_landmarks(landmarks: LandmarkPairs | None) -> tuple[Floats, Floats] | None:
    """Paired (k, 3) positions, or None if there are none."""
    if landmarks is None:
        return None
    wanted = "landmarks: expected two (k, 3) arrays of positions, on the source and on the target"
    try:
        first, second = (np.asarray(each, np.float64) for each in landmarks)
    except (TypeError, ValueError) as error:
        raise InputError(wanted) from error
    if first.shape != second.shape or first.ndim != 2 or first.shape[1] != 3:
        raise InputError(f"{wanted}, not the shapes {first.shape} and {second.shape}")
    if not (np.isfinite(first).all() and np.isfinite(second).all()):
        raise InputError("landmarks: a position is not finite")
    return (first, second) if len(first) else None


def checked_direction(value: Any, name: str) -> Floats:
    """A unit vector, from three numbers or from a word such as "z", "-y" or "0,0,1"."""
    wanted = f"{name} must be x, y, z, -x, -y, -z or three numbers, not {value!r}"
    if isinstance(value, str):
        word = value.strip().lower()
        axis = _AXES.get(word[1:] if word.startswith(("+", "-")) else word)
        value = word.split(",") if axis is None else np.multiply(axis, 1 - 2 * (word[0] == "-"))
    try:
        vector = np.array(value, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(wanted) from error
    if vector.shape != (3,) or not 0 < np.linalg.norm(vector) < np.inf:
        raise InputError(wanted)
    return vector / np.linalg.norm(vector)


def checked_point(value: Any, name: str) -> Floats:
    """From three numbers, or from a word such as "0,0,500"."""
    try:
        point = np.array(value.split(",") if isinstance(value, str) else value, np.float64)
    except (TypeError, ValueError):
        point = np.empty(0)
    if point.shape != (3,) or not np.isfinite(point).all():
        raise InputError(f"{name} must be three numbers, as in 0,0,500; not {value!r}")
    return point


def checked_pose(pose: PoseLike, name: str, scale: bool = False) -> Floats:
    """A 4 x 4 rigid motion, or with `scale` a similarity, to within the rounding of a file."""
    try:
        matrix = np.array(getattr(pose, "transform", pose), np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a 4 x 4 matrix of numbers") from error
    if matrix.shape != (4, 4):
        raise InputError(f"{name} must be a 4 x 4 matrix, not one of shape {matrix.shape}")
    if not np.isfinite(matrix).all():
        raise InputError(f"{name} holds values that are not finite")
    if np.abs(matrix[3] - (0, 0, 0, 1)).max() > 1e-6:
        raise InputError(f"{name} must end in the row 0 0 0 1; is it transposed?")
    size = scale_of(matrix)
    if size <= 0:
        raise InputError(f"{name} mirrors or flattens the source, which no motion does")
    if np.abs(matrix[:3, :3] / size - closest_rotation(matrix[:3, :3])).max() > _ROUNDING:
        raise InputError(f"{name} shears or stretches the source; it must be a rigid motion")
    if not scale and abs(size - 1) > _ROUNDING:
        raise InputError(f"{name} scales the source by {size:.4g}; pass scale=True to allow that")
    return matrix

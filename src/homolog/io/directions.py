"""Turn the per-vertex columns that hold directions or places along with their points."""

import re

import numpy as np

from homolog.geometry.rigid import moved, scale_of
from homolog.io.columns import NORMAL_NAMES, Columns

# Columns come in triples whose names differ only in the axis. These prefixes say what they hold.
_DIRECTIONS = re.compile(
    r"(scalar_)?(n|(\w*_)?normals?|tangents?|bi(tangent|normal)s?|dir(ection)?s?|principal_curvature"
    r"|gradient|[xyz]?_?axis)"
)
_LENGTHS = re.compile(r"(scalar_)?(v|vel(ocity)?|flow|displacements?|motion|offsets?|vectors?)")
_PLACES = re.compile(r"(scalar_)?(vp|viewpoint|sensor|scanner|origin|camera|view_p)")
_WAVEFORM = ("x_t", "y_t", "z_t")  # LAS: the direction of a pulse
_SPLAT_ROTATION = tuple(f"rot_{number}" for number in range(4))  # w, x, y, z
_SPLAT_SCALES = tuple(f"scale_{number}" for number in range(3))  # logarithms
_BANDS = {9: 1, 24: 2, 45: 3}  # the highest degree of a splat's harmonics, by its count of f_rest


def moved_columns(columns: Columns, transform: np.ndarray) -> Columns:
    """The columns after a rigid motion or a similarity. All others are shared, not copied."""
    scale = abs(scale_of(transform))
    turn, result = transform[:3, :3] / scale, dict(columns)

    def change(names: tuple[str, ...], block: np.ndarray) -> None:
        for name, column in zip(names, block.T, strict=True):
            kind = columns[name].dtype
            result[name] = column.astype(kind if kind.kind == "f" else np.float64)

    def stacked(names: tuple[str, ...]) -> np.ndarray:
        return np.column_stack([columns[name] for name in names]).astype(np.float64)

    with np.errstate(all="ignore"):  # values that are not finite stay so
        for prefix, names in _triples(columns):
            if _DIRECTIONS.fullmatch(prefix):
                change(names, stacked(names) @ turn.T)
            elif _LENGTHS.fullmatch(prefix):
                change(names, stacked(names) @ transform[:3, :3].T)
            elif _PLACES.fullmatch(prefix):
                change(names, moved(stacked(names), transform))
        if is_splat(columns) and np.linalg.det(turn) > 0:
            change(_SPLAT_ROTATION, turned_quaternions(stacked(_SPLAT_ROTATION), turn))
            scales = tuple(name for name in _SPLAT_SCALES if name in columns)
            change(scales, stacked(scales) + np.log(scale))
            for names, degree in _harmonic_bands(columns):
                change(names, stacked(names) @ _band_rotation(degree, turn))
    return result


def is_splat(columns: Columns) -> bool:
    """Whether the points are Gaussians, in three dimensions or flat."""
    return {*_SPLAT_ROTATION, *_SPLAT_SCALES[:2]} <= set(columns)


def moved_vectors(arrays: Columns, transform: np.ndarray) -> Columns:
    """`moved_columns` for arrays that hold a whole vector in each row."""
    result = dict(arrays)
    for name, array in arrays.items():
        if array.shape[1:] == (3,):
            parts = {f"{name}_{axis}": column for axis, column in zip("xyz", array.T, strict=True)}
            result[name] = np.column_stack(list(moved_columns(parts, transform).values()))
    return result


def turned_quaternions(quaternions: np.ndarray, turn: np.ndarray) -> np.ndarray:
    """Rows of (w, x, y, z), followed by the rotation `turn`. Their lengths are kept."""
    from scipy.spatial.transform import Rotation

    x, y, z, w = Rotation.from_matrix(turn).as_quat(canonical=True)
    return quaternions @ np.array([[w, x, y, z], [-x, w, z, -y], [-y, -z, w, x], [-z, y, -x, w]])


def _triples(columns: Columns) -> list[tuple[str, tuple[str, ...]]]:
    """The names of each vector's three columns, and what they share."""
    keys = {key.lower(): key for key, column in columns.items() if column.dtype.kind in "fi"}
    spellings: list[tuple[str, tuple[str, ...]]] = [
        ("direction", _WAVEFORM),
        *(("normal", names) for names in NORMAL_NAMES),
    ]
    for key in keys:
        if found := re.fullmatch(r"(.+?)([ _.]?)([x0])", key):
            ends = "xyz" if found[3] == "x" else "012"
            spellings.append((found[1], tuple(found[1] + found[2] + end for end in ends)))
    complete = {
        tuple(keys[name] for name in names): prefix
        for prefix, names in spellings
        if all(name in keys for name in names) and f"{names[0][:-1]}3" not in keys
    }
    return [(prefix, names) for names, prefix in complete.items()]


def _harmonic_bands(columns: Columns) -> list[tuple[tuple[str, ...], int]]:
    """A splat's view-dependent colour: for red, green and blue, the columns of each degree."""
    count = next(n for n in range(len(columns) + 1) if f"f_rest_{n}" not in columns)
    return [
        (tuple(f"f_rest_{start + n - 1}" for n in range(degree**2, (degree + 1) ** 2)), degree)
        for degree in range(1, _BANDS.get(count, 0) + 1)
        for start in range(0, count, count // 3)
    ]


def _band_rotation(degree: int, turn: np.ndarray) -> np.ndarray:
    """Takes rows of coefficients to those that show the same colours in turned directions.

    A band is closed under rotation, so a least-squares fit on any spread of directions is exact.
    """
    directions = np.random.default_rng(0).normal(size=(32, 3))
    before, after = harmonics(degree, directions), harmonics(degree, directions @ turn.T)
    return np.linalg.lstsq(after, before)[0].T


def harmonics(degree: int, directions: np.ndarray) -> np.ndarray:
    """One band of real spherical harmonics, up to a common factor, in the splats' order."""
    x, y, z = directions.T
    xx, yy, zz = x * x, y * y, z * z
    if degree == 1:
        return np.column_stack([-y, z, -x])
    if degree == 2:
        terms = [x * y, -y * z, 2 * zz - xx - yy, -x * z, xx - yy]
        return np.column_stack(terms) * np.sqrt([12, 12, 1, 12, 3])
    ring = 4 * zz - xx - yy
    terms = [-y * (3 * xx - yy), x * y * z, -y * ring, z * (2 * zz - 3 * xx - 3 * yy)]
    terms += [-x * ring, z * (xx - yy), -x * (xx - 3 * yy)]
    return np.column_stack(terms) * np.sqrt([5, 120, 3, 2, 3, 30, 5])

"""Check the arguments of `compare`, and choose the points that take part."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from homolog.geometry import mesh
from homolog.inputs.checks import checked_flag, checked_length
from homolog.inputs.prepared import Prepared, prepare
from homolog.shape import InputError, Shape

_FEWEST_POINTS = 10
_LONGEST_UNIT = 20


class Selection(NamedTuple):
    shape: Prepared  # in the unit that is worked in
    rows: np.ndarray  # the caller's index of each of its vertices
    scales: np.ndarray  # (3,) from the file's x, y and z into that unit


class Options(NamedTuple):
    band: tuple[float, float] | None
    max_distance: float | None
    min_coverage: float
    viewpoint: np.ndarray | None
    classes: tuple[int, ...] | None
    radius: float | None
    normal_radius: float | None
    registration_error: float | None
    unit: str | None


def checked_options(
    *,
    tolerance: Any,
    max_distance: Any,
    min_coverage: Any,
    viewpoint: Any,
    aligned: Any,
    init: Any,
    classes: Any,
    radius: Any,
    normal_radius: Any,
    registration_error: Any,
    unit: Any,
) -> Options:
    def length(value: Any, name: str) -> float | None:
        return None if value is None else checked_length(value, name)

    if checked_flag(aligned, "aligned") and init is not None:
        raise InputError("aligned says that there is no pose to find; drop it, or init")
    if unit is not None and not (isinstance(unit, str) and 0 < len(unit) <= _LONGEST_UNIT):
        raise InputError(f"unit must be a short name such as 'mm', not {unit!r}")
    if not (isinstance(min_coverage, Real) and 0 <= float(min_coverage) <= 1):
        raise InputError(f"min_coverage must be a share from 0 to 1, not {min_coverage!r}")
    band, limit = _checked_tolerance(tolerance), length(max_distance, "max_distance")
    if band and limit and limit <= max(map(abs, band)):
        raise InputError(f"max_distance {limit:g} must exceed the tolerance, or nothing could fail")
    return Options(
        band,
        limit,
        float(min_coverage),
        None if viewpoint is None else _checked_place(viewpoint, "viewpoint"),
        _checked_classes(classes),
        length(radius, "radius"),
        length(normal_radius, "normal_radius"),
        length(registration_error or None, "registration_error"),
        unit,
    )


def _checked_place(value: Any, name: str) -> np.ndarray:
    wanted = f"{name} must be three numbers, x, y and z, not {value!r}"
    try:
        place = np.array(value, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(wanted) from error
    if place.shape != (3,) or not np.isfinite(place).all():
        raise InputError(wanted)
    return place


def _checked_tolerance(tolerance: Any) -> tuple[float, float] | None:
    if tolerance is None:
        return None
    band = (-float(tolerance), tolerance) if isinstance(tolerance, Real) else tolerance
    wanted = "tolerance must be a length above 0, or a lower and a higher limit"
    try:
        low, high = np.array(band, np.float64).reshape(2).tolist()
    except (TypeError, ValueError) as error:
        raise InputError(f"{wanted}, not {tolerance!r}") from error
    if isinstance(tolerance, bool) or not -np.inf < low < high < np.inf:
        raise InputError(f"{wanted}, not {tolerance!r}")
    return low, high


def _checked_classes(classes: Any) -> tuple[int, ...] | None:
    if classes is None:
        return None
    numbers = np.array(list(classes) if isinstance(classes, set) else classes, object).ravel()
    if not len(numbers) or not all(
        isinstance(n, int | np.integer) and 0 <= n < 256 for n in numbers
    ):
        raise InputError(f"classes must be LAS class numbers from 0 to 255, not {classes!r}")
    return tuple(int(number) for number in numbers)


def selected(
    shapes: Sequence[Prepared], scales: Sequence[np.ndarray], classes: tuple[int, ...] | None
) -> tuple[list[Selection], list[str]]:
    """Each cloud's points of those classes, and notes. One without classes is taken whole."""
    chosen, notes = [], []
    for shape, factors, role in zip(shapes, scales, ("scan", "reference"), strict=True):
        rows = given_rows(shape)
        if classes and (column := _classes_of(shape)) is not None:
            wanted = np.isin(column, classes)
            if wanted.sum() < _FEWEST_POINTS:
                present = ", ".join(f"{number:g}" for number in np.unique(column)[:20])
                raise InputError(
                    f"{shape.name}: {wanted.sum()} points are of those classes; it has {present}"
                )
            notes.append(f"Left out of the {role}: {np.sum(~wanted):,} points of other classes.")
            shape, rows = _part_of(shape, wanted, classes), rows[wanted]
        elif classes:
            notes.append(f"The {role} has no classes, so all of it was used.")
        chosen.append(Selection(_scaled(shape, factors), rows, factors))
    if classes and all(_classes_of(shape) is None for shape in shapes):
        raise InputError(f"classes: neither {shapes[0].name} nor {shapes[1].name} has any")
    return chosen, notes


def given_rows(shape: Prepared) -> np.ndarray:
    """The caller's index of each vertex."""
    return np.arange(shape.count) if shape.kept is None else shape.kept


def _classes_of(shape: Prepared) -> np.ndarray | None:
    columns = {} if shape.shape.faces is not None else shape.shape.properties
    names = [
        name for name in columns if name.lower() in ("classification", "scalar_classification")
    ]
    return columns[names[0]] if names else None


def _part_of(whole: Prepared, wanted: np.ndarray, classes: tuple[int, ...]) -> Prepared:
    def build() -> Prepared:
        normals = None if whole.shape.normals is None else whole.shape.normals[wanted]
        return prepare(Shape(whole.shape.vertices[wanted], normals=normals), whole.name)

    return whole.cached(("classes", classes), build)


def _scaled(whole: Prepared, scales: np.ndarray) -> Prepared:
    def build() -> Prepared:
        old = whole.shape
        normals = None if old.normals is None else mesh.unit(old.normals / scales)
        return prepare(Shape(old.vertices * scales, old.faces, old.colors, normals), whole.name)

    return whole if (scales == 1).all() else whole.cached(("scaled", *scales), build)

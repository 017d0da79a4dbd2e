"""Coordinate reference systems, through pyproj. A `Shape` holds its own as WKT."""

from functools import lru_cache
from typing import Any

import numpy as np

from homolog.io.extras import require
from homolog.io.parsing import FormatError
from homolog.shape import METRES, Shape

_SAME_PLACE = 0.002  # metres: a projection's origin is rounded differently in feet


def require_pyproj() -> Any:
    return require("pyproj", "las", "a coordinate system")


@lru_cache(maxsize=64)
def parsed(text: str) -> Any:
    """The pyproj CRS that WKT or a code such as "EPSG:32632" stands for, or None."""
    pyproj = require_pyproj()
    try:
        crs = pyproj.CRS(text)
    except (pyproj.exceptions.CRSError, ValueError):
        return None
    return crs if crs.axis_info else None


def parts(crs: Any) -> tuple[Any, Any]:
    """Its horizontal and its vertical system. Either may be None."""
    members = [each.source_crs if each.is_bound else each for each in crs.sub_crs_list or [crs]]
    horizontal = next((each for each in members if not each.is_vertical), None)
    return horizontal, next((each for each in members if each.is_vertical), None)


def axis_metres(shape: Shape) -> np.ndarray | None:
    """The metres in one unit of x, y and z, if the shape declares them. Heights may differ."""
    if shape.crs and (crs := parsed(shape.crs)) is not None and not crs.is_geographic:
        first, last = crs.axis_info[0], crs.axis_info[-1]
        return np.array([axis.unit_conversion_factor for axis in (first, first, last)])
    return np.full(3, METRES[shape.unit]) if shape.unit in METRES else None


def differ(first: Shape, second: Shape) -> tuple[str, str] | None:
    """The names of two shapes' systems, if those differ by more than their units."""
    systems = [parsed(shape.crs) if shape.crs else None for shape in (first, second)]
    if None in systems or first.crs == second.crs:
        return None
    (across, up), (other_across, other_up) = map(parts, systems)
    if up is not None and other_up is not None and not _same_datum(up, other_up):
        return up.name, other_up.name
    if (
        across is None
        or other_across is None
        or across.equals(other_across, ignore_axis_order=True)
    ):
        return None
    if across.is_projected and other_across.is_projected and _same_datum(across, other_across):
        place = first.vertices[0, :2]
        mover = require_pyproj().Transformer.from_crs(across, other_across, always_xy=True)
        own, theirs = (each.axis_info[0].unit_conversion_factor for each in (across, other_across))
        miss = np.abs(np.multiply(mover.transform(*place), theirs) - place * own).max()
        if miss < _SAME_PLACE:
            return None
    elif across.is_engineering and other_across.is_engineering and across.name == other_across.name:
        return None
    return across.name, other_across.name


def _same_datum(first: Any, second: Any) -> bool:
    """A file's own wording of a datum may differ from the register's."""
    codes = (crs.to_authority(min_confidence=25) for crs in (first, second))
    known = [code and require_pyproj().CRS.from_authority(*code).datum for code in codes]
    return first.datum == second.datum or bool(known[0] and known[0] == known[1])


def unit_named(metres: float) -> str | None:
    return next((name for name, size in METRES.items() if abs(metres / size - 1) < 1e-7), None)


def declare(shape: Shape, text: str | None, notes: list[str]) -> None:
    """Give a shape the system that its file names, and that system's unit."""
    if not text:
        return
    crs = parsed(text)
    if crs is None:
        notes.append(f"its coordinate system is not understood: {text[:60]!r}")
    elif crs.is_geographic:
        if (np.abs(np.nan_to_num(shape.vertices[:, :2])) <= 360).all():
            raise FormatError(
                f"it holds latitude and longitude ({crs.name}), and degrees are no lengths; "
                "project it first, for example to UTM"
            )
        notes.append(f"it declares {crs.name}, but its coordinates are too large to be degrees")
    else:
        across, up = crs.axis_info[0], crs.axis_info[-1]
        shape.crs, shape.unit = crs.to_wkt(), unit_named(across.unit_conversion_factor)
        # The international and the survey foot differ by two millionths, which bends nothing.
        if abs(up.unit_conversion_factor / across.unit_conversion_factor - 1) > 1e-5:
            notes.append(
                f"the unit of its heights is the {up.unit_name}, and that of x and y the "
                f"{across.unit_name}"
            )

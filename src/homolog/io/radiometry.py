"""Intensities and colours, whose range differs from format to format."""

import numpy as np

from homolog.shape import Shape

Limits = tuple[float, float]

SHARES: Limits = (0.0, 1.0)
SIXTEEN_BITS: Limits = (0.0, 65535.0)
PTS_LIMITS: Limits = (-2048.0, 2047.0)
DEEP_COLORS = ("red_16", "green_16", "blue_16")  # properties, where 8 bits would lose something
HAS_COLOR = "has_color"  # a property, where only some points have a colour
NO_COLOR = 128  # the grey of the others
_USUAL_LIMITS = (SHARES, (0.0, 255.0), SIXTEEN_BITS, PTS_LIMITS)


def intensities(shape: Shape) -> np.ndarray | None:
    column = shape.properties.get("intensity")
    return None if column is None or column.dtype.kind == "U" else column


def declared_limits(shape: Shape) -> Limits | None:
    """The limits that its file gave, if it has intensities and they still lie within those."""
    limits = shape.intensity_limits
    if limits is None or intensities(shape) is None:
        return None
    return limits if _within(_extremes(shape), limits) else None


def intensity_limits(shape: Shape) -> Limits:
    """The declared limits, or else the first usual ones that hold all its values."""
    low, high = _extremes(shape)
    usual = (shape.intensity_limits or SHARES, *_USUAL_LIMITS)
    return next((each for each in usual if _within((low, high), each)), (min(low, 0), max(high, 1)))


def _extremes(shape: Shape) -> Limits:
    values = shape.properties["intensity"]
    values = values[np.isfinite(values)] if values.dtype.kind == "f" else values
    return (float(values.min()), float(values.max())) if len(values) else (np.inf, -np.inf)


def _within(inner: Limits, outer: Limits) -> bool:
    slack = 1e-6 * (outer[1] - outer[0])  # for values that were rounded to float32
    return outer[0] - slack <= inner[0] and inner[1] <= outer[1] + slack


def rescaled(values: np.ndarray, old: Limits, new: Limits) -> np.ndarray:
    """Floats at the same shares of `new` as they were of `old`. NaN stays."""
    values = values.astype(np.float64)
    if old != new:
        with np.errstate(all="ignore"):
            values = new[0] + (values - old[0]) * ((new[1] - new[0]) / (old[1] - old[0]))
    return values.clip(*new)


def scaled_intensities(shape: Shape, limits: Limits) -> np.ndarray:
    return rescaled(shape.properties["intensity"], intensity_limits(shape), limits)


def lacks_color(shape: Shape) -> np.ndarray:
    """The points that are marked so, and have not been given a colour since."""
    marked = shape.properties.get(HAS_COLOR, np.ones(len(shape.vertices))) == 0
    return marked & (np.asarray(shape.colors) == NO_COLOR).all(axis=1) if marked.any() else marked


def deep_colors(shape: Shape) -> np.ndarray:
    """(n, 3) uint16: the file's own 16 bits for each point that still has that colour."""
    colors = np.asarray(shape.colors)
    widened = colors.astype(np.uint16) * 257
    if not all(name in shape.properties for name in DEEP_COLORS):
        return widened
    deep = np.column_stack([shape.properties[name] for name in DEEP_COLORS]).astype(np.float64)
    current = (np.round(deep / 257) == colors).all(axis=1, keepdims=True)
    return np.where(current, deep.clip(*SIXTEEN_BITS), widened).astype(np.uint16)

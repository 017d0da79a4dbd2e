"""Make one cloud of several, and mark what some of them lack as missing."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from homolog.io import radiometry
from homolog.io.radiometry import HAS_COLOR, NO_COLOR, SHARES, Limits
from homolog.shape import Shape


class Contents(NamedTuple):
    """What a cloud has for each of its points."""

    colors: bool
    normals: bool
    types: dict[str, np.dtype]  # of its properties
    limits: Limits | None  # of its intensities
    declared: bool  # whether a file gave those limits

    @classmethod
    def of(cls, shape: Shape) -> "Contents":
        lit = radiometry.intensities(shape) is not None
        return cls(
            shape.colors is not None,
            shape.normals is not None,
            {name: column.dtype for name, column in shape.properties.items()},
            radiometry.intensity_limits(shape) if lit else None,
            radiometry.declared_limits(shape) is not None,
        )

    @classmethod
    def union(cls, parts: Sequence["Contents"]) -> "Contents":
        """Numbers that a part lacks become floats, which can hold NaN."""
        types = {}
        for name in dict.fromkeys(name for part in parts for name in part.types):
            present = [part.types[name] for part in parts if name in part.types]
            kind = np.result_type(*present)
            gaps = len(present) < len(parts) and kind.kind != "U" and name != HAS_COLOR
            types[name] = np.result_type(kind, np.float32) if gaps else kind
        if len({part.colors for part in parts}) > 1:
            types[HAS_COLOR] = np.dtype(np.uint8)
        limits, declared = None, any(part.declared for part in parts)
        if declared:
            ranges = {part.limits for part in parts if part.limits}
            limits = min(ranges) if len(ranges) == 1 else SHARES
            if len(ranges) > 1:
                types["intensity"] = np.result_type(types["intensity"], np.float32)
        colors, normals = any(p.colors for p in parts), any(p.normals for p in parts)
        return cls(colors, normals, types, limits, declared)

    def completed(self, shape: Shape) -> Shape:
        """The shape with all of this. Gaps are NaN, no text, a zero normal, or a marked grey."""
        count, own = len(shape.vertices), dict(shape.properties)
        lit = radiometry.intensities(shape) is not None
        if lit and self.limits and radiometry.intensity_limits(shape) != self.limits:
            own["intensity"] = radiometry.scaled_intensities(shape, self.limits)
        if HAS_COLOR in self.types:
            own.setdefault(HAS_COLOR, np.full(count, shape.colors is not None))
        properties = {
            name: own[name].astype(kind, copy=False)
            if name in own
            else np.full(count, "" if kind.kind == "U" else np.nan, kind)
            for name, kind in self.types.items()
        }
        whole = replace(shape, properties=properties, intensity_limits=self.limits)
        if self.colors and shape.colors is None:
            whole.colors = np.full((count, 3), NO_COLOR, np.uint8)
        if self.normals and shape.normals is None:
            whole.normals = np.zeros((count, 3))
        return whole


def concatenated(parts: Sequence[Shape]) -> Shape:
    """The points of all parts, with the declarations of the first."""
    contents = Contents.union([Contents.of(part) for part in parts])
    parts = [contents.completed(part) for part in parts]

    def stacked(field: str) -> np.ndarray:
        return np.concatenate([getattr(part, field) for part in parts])

    return replace(
        declarations(parts[0]),
        vertices=stacked("vertices"),
        colors=stacked("colors") if contents.colors else None,
        normals=stacked("normals") if contents.normals else None,
        properties={
            name: np.concatenate([part.properties[name] for part in parts])
            for name in contents.types
        },
    )


def declarations(shape: Shape) -> Shape:
    """A shape without points that says of its frame and its intensities what this one does."""
    return Shape(
        np.empty((0, 3)),
        las_header=shape.las_header,
        space=shape.space,
        unit=shape.unit,
        crs=shape.crs,
        intensity_limits=shape.intensity_limits,
    )


def points_at(shape: Shape, rows: slice | np.ndarray) -> Shape:
    """Some of its vertices, as a cloud that is tied to no file."""
    return replace(
        declarations(shape),
        vertices=shape.vertices[rows],
        colors=None if shape.colors is None else shape.colors[rows],
        normals=None if shape.normals is None else shape.normals[rows],
        properties={name: column[rows] for name, column in shape.properties.items()},
    )


def without_gaps(shape: Shape) -> Shape:
    """A part of a joined cloud, without what it has only because other parts had it."""
    properties = {
        name: column
        for name, column in shape.properties.items()
        if column.dtype.kind != "f" or not np.isnan(column).all()
    }
    part = replace(shape, properties=properties)
    if HAS_COLOR in properties and shape.colors is not None:
        lacking = radiometry.lacks_color(shape)
        if lacking.all() or not lacking.any():
            del properties[HAS_COLOR]
            part.colors = None if lacking.any() else shape.colors
    if shape.normals is not None and not shape.normals.any():
        part.normals = None
    return part

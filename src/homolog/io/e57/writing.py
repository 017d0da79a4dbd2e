"""Write scans as E57, each with the fields and the limits that it came with."""

import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from homolog.io import crs, radiometry
from homolog.io.atomic import atomic_write
from homolog.io.e57 import nodes
from homolog.io.e57.nodes import CARTESIAN, COLORS, FLAGS, NO_COLOR_FLAG, NORMALS, SPHERICAL, Tree
from homolog.io.parsing import fits_float32
from homolog.io.radiometry import HAS_COLOR, SIXTEEN_BITS
from homolog.io.stations import Field, Photograph, RawScan, Station
from homolog.shape import METRES, Shape

_NORMALS_EXTENSION = "http://www.libe57.org/E57_NOR_surface_normals.txt"  # a name; never fetched
_COUNTS = ("rowIndex", "columnIndex", "returnIndex", "returnCount")  # always whole numbers
_REAL, _FLAG, _STATE = Field(False), Field(True, (0, 1)), Field(True, (0, 2))


class _Column(NamedTuple):
    values: np.ndarray
    field: Field


def write(path: Path, shape: Shape) -> None:
    write_scans(path, [RawScan(Station(path.stem), shape)])


def write_scans(
    path: Path, scans: Iterable[RawScan], photographs: Iterable[Photograph] = ()
) -> None:
    with atomic_write(path) as stream, nodes.opened(stream.name, "w") as (e57, file):
        file.extensionsAdd("", e57.E57_V1_0_URI)
        file.extensionsAdd("nor", _NORMALS_EXTENSION)
        root, metres = file.root(), 1.0
        about = {"formatName": "ASTM E57 3D Imaging Data File", "guid": _guid()}
        nodes.fill(e57, file, root, about | {"versionMajor": 1, "versionMinor": 0})
        for name in ("data3D", "images2D"):
            root.set(name, e57.VectorNode(file, True))
        for number, (station, shape) in enumerate(scans):
            if not number and (system := _system(station, shape)):
                nodes.fill(e57, file, root, {"coordinateMetadata": system})
            # Lengths are metres, unless a coordinate system says otherwise.
            metres = 1.0 if shape.crs else METRES.get(shape.unit or "m", 1.0)
            _write_scan(e57, file, station, _columns(station, shape, metres), metres)
        for tree, pose in photographs:
            root["images2D"].append(node := e57.StructureNode(file))
            nodes.fill(e57, file, node, tree | nodes.pose_tree(pose, metres))


def _system(station: Station, shape: Shape) -> str:
    """The file's own words, if they still hold."""
    own = crs.parsed(station.system) if station.system and shape.crs else None
    return station.system if not shape.crs or own == crs.parsed(shape.crs) else shape.crs


def _write_scan(
    e57: Any, file: Any, station: Station, columns: dict[str, _Column], metres: float
) -> None:
    node, prototype = e57.StructureNode(file), e57.StructureNode(file)
    file.root()["data3D"].append(node)
    tree = {"guid": _guid(), "name": station.name} | station.details
    nodes.fill(e57, file, node, tree | _limits(columns) | nodes.pose_tree(station.pose, metres))
    for name, (values, (whole, limits)) in columns.items():
        if whole:
            low, high = limits or (min(0, values.min()), max(1, values.max()))
            prototype.set(name, e57.IntegerNode(file, int(low), int(low), int(high)))
        else:
            precision = e57.E57_SINGLE if fits_float32(values) else e57.E57_DOUBLE
            prototype.set(name, e57.FloatNode(file, 0.0, precision))
    node.set(
        "points", points := e57.CompressedVectorNode(file, prototype, e57.VectorNode(file, True))
    )
    chunks, buffers = nodes.buffers(e57, file, columns)
    writer, count = points.writer(buffers), len(next(iter(columns.values())).values)
    try:
        for start in range(0, count, nodes.CHUNK):
            size = min(nodes.CHUNK, count - start)
            for name, (values, _) in columns.items():
                chunks[name][:size] = values[start : start + size]
            writer.write(size)
    finally:
        writer.close()


def _columns(station: Station, shape: Shape, metres: float) -> dict[str, _Column]:
    columns = _positions(station, shape.vertices * metres)
    if shape.normals is not None:
        columns |= {
            n: _Column(c, _REAL)
            for n, c in zip(NORMALS, np.nan_to_num(shape.normals).T, strict=True)
        }
    if shape.colors is not None:
        columns |= _colors(station, shape)
    numbers = {name: c for name, c in shape.properties.items() if c.dtype.kind != "U"}
    for name in filter(numbers.__contains__, _COUNTS):
        columns[name] = _Column(np.nan_to_num(numbers[name]).round(), Field(True))
    measured = {name: _Column(numbers[name], _REAL) for name in FLAGS if name in numbers}
    if "intensity" in measured:
        measured["intensity"] = _intensities(station, shape)
    for name, (values, field) in measured.items():
        gaps = ~np.isfinite(values)
        columns[name] = _Column(np.where(gaps, (field.limits or (0,))[0], values), field)
        if gaps.any() or FLAGS[name] in station.fields:
            columns[FLAGS[name]] = _Column(gaps, _FLAG)
    return columns


def _positions(station: Station, vertices: np.ndarray) -> dict[str, _Column]:
    missing = ~np.isfinite(vertices).all(axis=1)
    x, y, z = np.where(missing[:, None], 0, vertices).T
    kinds = {}
    if CARTESIAN[0] in station.fields or SPHERICAL[0] not in station.fields:
        kinds["cartesian"] = zip(CARTESIAN, (x, y, z), strict=True)
    if SPHERICAL[0] in station.fields:
        across = np.hypot(x, y)
        polar = np.hypot(across, z), np.arctan2(y, x), np.arctan2(z, across)
        kinds["spherical"] = zip(SPHERICAL, polar, strict=True)
    columns: dict[str, _Column] = {}
    for kind, axes in kinds.items():
        columns |= {name: _Column(values, _REAL) for name, values in axes}
        if missing.any() or f"{kind}InvalidState" in station.fields or not station.fields:
            columns[f"{kind}InvalidState"] = _Column(2 * missing, _STATE)
    return columns


def _colors(station: Station, shape: Shape) -> dict[str, _Column]:
    deep, columns = radiometry.deep_colors(shape), {}
    usual = SIXTEEN_BITS if (deep % 257).any() else (0.0, 255.0)
    for name, channel in zip(COLORS, deep.T, strict=True):
        own = station.fields.get(name, _REAL)
        columns[name] = _stored(channel, SIXTEEN_BITS, own if own.limits else Field(True, usual))
    if HAS_COLOR in shape.properties or NO_COLOR_FLAG in station.fields:
        columns[NO_COLOR_FLAG] = _Column(radiometry.lacks_color(shape), _FLAG)
    return columns


def _intensities(station: Station, shape: Shape) -> _Column:
    values, limits = shape.properties["intensity"], radiometry.intensity_limits(shape)
    own = station.fields.get("intensity", _REAL)
    if not own.limits or not radiometry.declared_limits(shape):
        own = Field(values.dtype.kind != "f", limits)
    return _stored(values, limits, own)


def _stored(values: np.ndarray, limits: radiometry.Limits, field: Field) -> _Column:
    low, high = field.limits or limits
    values = radiometry.rescaled(values, limits, (low, high))
    whole = field.whole and not (low % 1 or high % 1)
    return _Column(values.round() if whole else values, Field(whole, (low, high)))


def _limits(columns: dict[str, _Column]) -> Tree:
    """The box of the points, and the range that the sensor's values may take."""

    def ends(name: str, low: float, high: float, kind: type = float) -> Tree:
        return {f"{name}Minimum": kind(low), f"{name}Maximum": kind(high)}

    tree: Tree = {}
    state = columns.get("cartesianInvalidState")
    valid = slice(None) if state is None else state.values == 0
    for name, (values, (whole, limits)) in columns.items():
        if name in CARTESIAN and len(seen := values[valid]):
            tree.setdefault("cartesianBounds", {}).update(
                ends(name[-1].lower(), seen.min(), seen.max())
            )
        elif limits and name in ("intensity", *COLORS):
            group = "colorLimits" if name in COLORS else "intensityLimits"
            tree.setdefault(group, {}).update(ends(name, *limits, int if whole else float))
    return tree


def _guid() -> str:
    return f"{{{uuid.uuid4()}}}"

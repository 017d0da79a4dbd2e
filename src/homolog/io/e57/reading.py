"""An E57 file's scans and photographs."""

from pathlib import Path
from typing import Any

import numpy as np

from homolog.io import crs, radiometry
from homolog.io.columns import Columns
from homolog.io.e57 import nodes
from homolog.io.e57.nodes import CARTESIAN, COLORS, FLAGS, NO_COLOR_FLAG, NORMALS, SPHERICAL, Tree
from homolog.io.parsing import FormatError, truncated
from homolog.io.radiometry import DEEP_COLORS, HAS_COLOR, NO_COLOR, SIXTEEN_BITS, Limits
from homolog.io.stations import Field, Photograph, RawScan, Station, joined
from homolog.io.textures import Companions
from homolog.io.validate import check_counts
from homolog.shape import Shape

# What describes the points as they were stored, and so is written anew or not at all.
_DERIVED = {"name", "pose", "points", "cartesianBounds", "sphericalBounds", "colorLimits"}
_DERIVED |= {"intensityLimits", "pointGroupingSchemes"}


def read(path: Path, companions: Companions) -> Shape:
    with nodes.opened(path) as (e57, file):
        root = file.root()
        counts = [scan["points"].childCount() for scan in root["data3D"]]
        check_counts(path, sum(counts))
        images = root["images2D"] if root.isDefined("images2D") else ()
        trees = [nodes.as_tree(e57, image) for image in images]
        system = _system(e57, file)
    photographs = [Photograph(tree, nodes.pose_of(tree)) for tree in trees]
    shape = joined((read_scan(path, n) for n, count in enumerate(counts) if count), photographs)
    crs.declare(shape, system, companions.notes)
    return shape


def scan_count(path: Path) -> int:
    with nodes.opened(path) as (_, file):
        return len(file.root()["data3D"])


def read_scan(path: Path, index: int) -> RawScan:
    with nodes.opened(path) as (e57, file):
        node = file.root()["data3D"][index]
        count, tree = node["points"].childCount(), nodes.as_tree(e57, node)
        check_counts(path, count)
        if not count:
            raise FormatError(f"scan {index + 1} is empty")
        columns, fields = _read_fields(e57, file, node["points"], count)
        limits = nodes.group(tree, "intensityLimits") | nodes.group(tree, "colorLimits")
        for name in fields.keys() & {"intensity", *COLORS}:
            fields[name] = fields[name]._replace(
                limits=_declared(limits, name) or fields[name].limits
            )
        details = {key: value for key, value in tree.items() if key not in _DERIVED}
        name, system = str(tree.get("name", "")), _system(e57, file)
        station = Station(name, nodes.pose_of(tree), count, None, details, fields, system)
        return RawScan(station, _as_shape(columns, fields))


def _system(e57: Any, file: Any) -> str:
    return str(nodes.as_tree(e57, file.root()).get("coordinateMetadata", "")).strip()


def _declared(limits: Tree, name: str) -> Limits | None:
    low, high = (limits.get(name + end) for end in ("Minimum", "Maximum"))
    if isinstance(low, int | float) and isinstance(high, int | float) and 0 < high - low < 1e15:
        return float(low), float(high)
    return None


def _read_fields(e57: Any, file: Any, points: Any, count: int) -> tuple[Columns, dict[str, Field]]:
    """Every numeric field's values, and how it is stored."""
    types, fields = dict[str, Any](), dict[str, Field]()
    for name, node in nodes.children(e57.StructureNode(points.prototype())):
        if isinstance(node, e57.IntegerNode):
            low, high = node.minimum(), node.maximum()
            types[name] = np.uint8 if 0 <= low <= high < 256 else np.int64
            fields[name] = Field(True, _declared({"Minimum": low, "Maximum": high}, ""))
        elif isinstance(node, e57.FloatNode | e57.ScaledIntegerNode):
            single = isinstance(node, e57.FloatNode) and node.precision() == e57.E57_SINGLE
            types[name], fields[name] = np.float32 if single else np.float64, Field(False)
    chunks, buffers = nodes.buffers(e57, file, types)
    parts = {name: [np.empty(0, kind)] for name, kind in types.items()}
    reader = points.reader(buffers)
    try:
        while size := reader.read():
            for name, kind in types.items():
                parts[name].append(chunks[name][:size].astype(kind))
    finally:
        reader.close()
    columns = {name: np.concatenate(parts.pop(name)) for name in types}
    if any(len(column) < count for column in columns.values()):
        raise truncated(count, "points")
    return columns, fields


def _as_shape(columns: Columns, fields: dict[str, Field]) -> Shape:
    with np.errstate(all="ignore"):
        shape = Shape(_positions(columns), normals=_block(columns, NORMALS), unit="m")
        if (colors := _block(columns, COLORS)) is not None:
            usual = (0.0, 1.0 if colors.max() <= 1 else 255.0)
            limits = [fields[name].limits or usual for name in COLORS]
            _add_colors(shape, colors, limits, columns.pop(NO_COLOR_FLAG, None))
    for name, flag in FLAGS.items():
        if name in columns and flag in columns and (gaps := columns.pop(flag) != 0).any():
            columns[name] = np.where(gaps, np.float32("nan"), columns[name])
    shape.properties |= {name.rpartition(":")[2]: column for name, column in columns.items()}
    if "intensity" in fields:
        shape.intensity_limits = fields["intensity"].limits
        shape.intensity_limits = radiometry.declared_limits(shape)
        fields["intensity"] = fields["intensity"]._replace(limits=shape.intensity_limits)
    return shape


def _block(columns: Columns, names: tuple[str, ...]) -> np.ndarray | None:
    if not set(names) <= set(columns):
        return None
    return np.column_stack([columns.pop(name) for name in names]).astype(np.float64)


def _positions(columns: Columns) -> np.ndarray:
    vertices, polar = _block(columns, CARTESIAN), _block(columns, SPHERICAL)
    states = [columns.pop(f"{kind}InvalidState", None) for kind in ("cartesian", "spherical")]
    state = states[vertices is None]
    if vertices is None:
        if polar is None:
            raise FormatError("one of its scans has no coordinates")
        distance, around, up = polar.T
        rays = np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)
        vertices = distance[:, None] * np.column_stack(rays)
    if state is not None:
        vertices[state != 0] = np.nan
    return vertices


def _add_colors(
    shape: Shape, colors: np.ndarray, limits: list[Limits], gaps: np.ndarray | None
) -> None:
    channels = [
        radiometry.rescaled(*pair, SIXTEEN_BITS) for pair in zip(colors.T, limits, strict=True)
    ]
    deep = np.nan_to_num(np.column_stack(channels)).round().astype(np.uint16)
    if gaps is not None and gaps.any():
        deep[gaps != 0] = 257 * NO_COLOR
        shape.properties[HAS_COLOR] = (gaps == 0).astype(np.uint8)
    shape.colors = (deep / 257).round().astype(np.uint8)
    if (deep % 257).any():
        shape.properties.update(zip(DEEP_COLORS, deep.T.copy(), strict=True))

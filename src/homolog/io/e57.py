"""ASTM E57, through pye57's binding of libE57Format."""

import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from homolog.geometry.rigid import as_matrix
from homolog.io.atomic import atomic_write
from homolog.io.columns import Columns, take
from homolog.io.extras import require
from homolog.io.formats import E57_FIELDS
from homolog.io.parsing import FormatError, fits_float32, truncated
from homolog.io.stations import RawScan, Station, joined
from homolog.io.textures import Companions
from homolog.io.validate import check_counts
from homolog.shape import Shape

_CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
_SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
_COLORS = ("colorRed", "colorGreen", "colorBlue")
_NORMALS = ("nor:normalX", "nor:normalY", "nor:normalZ")
_NORMALS_EXTENSION = "http://www.libe57.org/E57_NOR_surface_normals.txt"  # a name; never fetched
# What describes the points as they were stored, and so is written anew or not at all.
_DERIVED = {"guid", "name", "pose", "points", "cartesianBounds", "sphericalBounds", "colorLimits"}
_DERIVED |= {"intensityLimits", "pointGroupingSchemes"}
_CHUNK = 2**18


@contextmanager
def _opened(path: Path | str, mode: str = "r") -> Iterator[tuple[Any, Any]]:
    """The library, and the open file."""
    e57 = require("pye57", "e57", "E57").libe57
    try:
        file = e57.ImageFile(str(path), mode)
        try:
            yield e57, file
        except BaseException:
            file.cancel()
            raise
        file.close()
    except (e57.E57Exception, UnicodeError, TypeError, KeyError) as error:
        cause = str(error).strip().partition("\n")[0][:120]
        what = "the file is damaged or incomplete" if mode == "r" else "cannot write it"
        raise FormatError(f"{what}: {cause}") from error


def read(path: Path, companions: Companions) -> Shape:
    with _opened(path) as (_, file):
        root = file.root()
        counts = [scan["points"].childCount() for scan in root["data3D"]]
        skipped = ["photographs"] * bool(root.isDefined("images2D") and len(root["images2D"]))
    check_counts(path, sum(counts))
    companions.notes += [f"its {name} are not read" for name in skipped]
    return joined((read_scan(path, n) for n, count in enumerate(counts) if count), skipped)


def scan_count(path: Path) -> int:
    with _opened(path) as (_, file):
        return len(file.root()["data3D"])


def read_scan(path: Path, index: int) -> RawScan:
    with _opened(path) as (e57, file):
        node = file.root()["data3D"][index]
        count, tree = node["points"].childCount(), _as_tree(e57, node)
        check_counts(path, count)
        if not count:
            raise FormatError(f"scan {index + 1} is empty")
        columns, limits = _read_fields(e57, file, node["points"], count)
        system = _as_tree(e57, file.root()).get("coordinateMetadata", "")
        details = {key: value for key, value in tree.items() if key not in _DERIVED}
        project = {"coordinateMetadata": system}
        station = Station(str(tree.get("name", "")), _pose(tree), count, None, details, project)
        return RawScan(station, _as_shape(columns, limits | tree.get("colorLimits", {})))


def _as_tree(e57: Any, structure: Any) -> dict[str, Any]:
    """The numbers and texts in a structure, and in those within it."""
    tree = {}
    for name in (structure.get(n).elementName() for n in range(structure.childCount())):
        node = structure[name]
        if isinstance(node, e57.StructureNode):
            tree[name] = _as_tree(e57, node)
        elif isinstance(node, e57.ScaledIntegerNode):
            tree[name] = node.scaledValue()
        elif isinstance(node, e57.IntegerNode | e57.FloatNode | e57.StringNode):
            tree[name] = node.value()
    return {name: value for name, value in tree.items() if ":" not in name}


def _pose(tree: dict[str, Any]) -> np.ndarray | None:
    from scipy.spatial.transform import Rotation

    if "pose" not in tree:
        return None
    rotation, shift = (tree["pose"].get(key, {}) for key in ("rotation", "translation"))
    numbers = np.array([rotation.get(key, 0) for key in "xyzw"] + [shift.get(k, 0) for k in "xyz"])
    if numbers.dtype.kind not in "fi" or not np.isfinite(numbers).all():
        raise FormatError("the pose of one of its scans is not finite")
    turn = Rotation.from_quat(numbers[:4]).as_matrix() if numbers[:4].any() else np.eye(3)
    return as_matrix(turn, numbers[4:])


def _read_fields(e57: Any, file: Any, points: Any, count: int) -> tuple[Columns, dict[str, int]]:
    """Every numeric field, and the declared range of those that are whole numbers."""
    prototype, types, limits = (
        e57.StructureNode(points.prototype()),
        dict[str, Any](),
        dict[str, int](),
    )
    for name in (prototype.get(n).elementName() for n in range(prototype.childCount())):
        node = prototype[name]
        if isinstance(node, e57.IntegerNode):
            low, high = node.minimum(), node.maximum()
            types[name] = np.uint8 if 0 <= low <= high < 256 else np.int64
            limits |= {f"{name}Minimum": low, f"{name}Maximum": high}
        elif isinstance(node, e57.FloatNode | e57.ScaledIntegerNode):
            single = isinstance(node, e57.FloatNode) and node.precision() == e57.E57_SINGLE
            types[name] = np.float32 if single else np.float64
    chunks, buffers = _buffers(e57, file, types)
    reader, parts = (
        points.reader(buffers),
        {name: [np.empty(0, kind)] for name, kind in types.items()},
    )
    try:
        while size := reader.read():
            for name, kind in types.items():
                parts[name].append(chunks[name][:size].astype(kind))
    finally:
        reader.close()
    columns = {name: np.concatenate(parts.pop(name)) for name in types}
    if any(len(column) < count for column in columns.values()):
        raise truncated(count, "points")
    return columns, limits


def _buffers(e57: Any, file: Any, names: Iterable[str]) -> tuple[Columns, Any]:
    """The library converts every field from and to doubles."""
    chunks, buffers = {name: np.empty(_CHUNK) for name in names}, e57.VectorSourceDestBuffer()
    for name, chunk in chunks.items():
        buffers.append(e57.SourceDestBuffer(file, name, chunk, _CHUNK, True, True))
    return chunks, buffers


def _as_shape(columns: Columns, limits: dict[str, Any]) -> Shape:
    def block(names: tuple[str, ...]) -> np.ndarray | None:
        found = take(columns, tuple(name.lower() for name in names))
        return None if found is None else np.column_stack(found).astype(np.float64)

    vertices, polar = block(_CARTESIAN), block(_SPHERICAL)
    states = [columns.pop(f"{kind}InvalidState", None) for kind in ("cartesian", "spherical")]
    state = states[vertices is None]
    with np.errstate(all="ignore"):
        if vertices is None:
            if polar is None:
                raise FormatError("one of its scans has no coordinates")
            reach, around, up = polar.T
            rays = np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)
            vertices = reach[:, None] * np.column_stack(rays)
        if state is not None:
            vertices[state != 0] = np.nan
        shape = Shape(vertices, normals=block(_NORMALS))
        if (colors := block(_COLORS)) is not None:
            top = 1 if colors.max() <= 1 else 255
            low = np.array([limits.get(f"{name}Minimum", 0) for name in _COLORS], float)
            high = np.array([limits.get(f"{name}Maximum", top) for name in _COLORS], float)
            scaled = np.nan_to_num(255 * (colors - low) / (high - low))
            shape.colors = scaled.clip(0, 255).round().astype(np.uint8)
    shape.properties = {name.rpartition(":")[2]: column for name, column in columns.items()}
    return shape


def write(path: Path, shape: Shape) -> None:
    write_scans(path, [RawScan(Station(path.stem), shape)])


def write_scans(path: Path, scans: Iterable[RawScan]) -> None:
    with atomic_write(path) as stream, _opened(stream.name, "w") as (e57, file):
        file.extensionsAdd("", e57.E57_V1_0_URI)
        file.extensionsAdd("nor", _NORMALS_EXTENSION)
        root = file.root()
        about = {"formatName": "ASTM E57 3D Imaging Data File", "guid": _guid()}
        _fill(e57, file, root, about | {"versionMajor": 1, "versionMinor": 0})
        for name in ("data3D", "images2D"):
            root.set(name, e57.VectorNode(file, True))
        for number, (station, shape) in enumerate(scans):
            _fill(e57, file, root, {} if number else station.project)
            _write_scan(e57, file, station, shape)


def _write_scan(e57: Any, file: Any, station: Station, shape: Shape) -> None:
    fields, node, prototype = _fields(shape), e57.StructureNode(file), e57.StructureNode(file)
    _fill(e57, file, node, station.details | _description(station, fields))
    for name, column in fields.items():
        if column.dtype.kind == "f":
            precision = e57.E57_SINGLE if fits_float32(column) else e57.E57_DOUBLE
            prototype.set(name, e57.FloatNode(file, 0.0, precision))
        else:
            low, high = (
                (0, 255) if name in _COLORS else (min(0, column.min()), max(2, column.max()))
            )
            prototype.set(name, e57.IntegerNode(file, 0, int(low), int(high)))
    points = e57.CompressedVectorNode(file, prototype, e57.VectorNode(file, True))
    node.set("points", points)
    file.root()["data3D"].append(node)
    chunks, buffers = _buffers(e57, file, fields)
    writer = points.writer(buffers)
    try:
        for start in range(0, len(shape.vertices), _CHUNK):
            size = min(_CHUNK, len(shape.vertices) - start)
            for name, column in fields.items():
                chunks[name][:size] = column[start : start + size]
            writer.write(size)
    finally:
        writer.close()


def _fields(shape: Shape) -> Columns:
    missing = ~np.isfinite(shape.vertices).all(axis=1)
    fields = dict(zip(_CARTESIAN, np.where(missing[:, None], 0, shape.vertices).T, strict=True))
    fields["cartesianInvalidState"] = 2 * missing.astype(np.uint8)
    for names, block in ((_COLORS, shape.colors), (_NORMALS, shape.normals)):
        if block is not None:
            fields.update(zip(names, np.nan_to_num(block).T, strict=True))
    named = {name: shape.properties[name] for name in E57_FIELDS if name in shape.properties}
    return fields | {name: np.nan_to_num(c) for name, c in named.items() if c.dtype.kind != "U"}


def _description(station: Station, fields: Columns) -> dict[str, Any]:
    from scipy.spatial.transform import Rotation

    def limits(columns: Columns) -> dict[str, float]:
        ends = (("Minimum", np.min), ("Maximum", np.max))
        return {f"{name}{end}": float(f(c)) for name, c in columns.items() for end, f in ends}

    tree: dict[str, Any] = {"guid": _guid(), "name": station.name}
    if (valid := fields["cartesianInvalidState"] == 0).any():
        tree["cartesianBounds"] = limits({n[-1].lower(): fields[n][valid] for n in _CARTESIAN})
    if "intensity" in fields:
        tree["intensityLimits"] = limits({"intensity": fields["intensity"]})
    if _COLORS[0] in fields:
        ends = {"Minimum": 0, "Maximum": 255}
        tree["colorLimits"] = {name + end: ends[end] for name in _COLORS for end in ends}
    if station.pose is not None:
        turn = np.roll(Rotation.from_matrix(station.pose[:3, :3]).as_quat(canonical=True), 1)
        tree["pose"] = {
            "rotation": dict(zip("wxyz", turn.tolist(), strict=True)),
            "translation": dict(zip("xyz", station.pose[:3, 3].tolist(), strict=True)),
        }
    return tree


def _fill(e57: Any, file: Any, structure: Any, tree: dict[str, Any]) -> None:
    for name, value in tree.items():
        if isinstance(value, dict):
            node = e57.StructureNode(file)
            _fill(e57, file, node, value)
        elif isinstance(value, str):
            node = e57.StringNode(file, value.encode(errors="replace").decode())
        else:
            node = (e57.IntegerNode if isinstance(value, int) else e57.FloatNode)(file, value)
        structure.set(name, node)


def _guid() -> str:
    return f"{{{uuid.uuid4()}}}"

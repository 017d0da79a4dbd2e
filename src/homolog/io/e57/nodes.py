"""The library's tree of nodes as plain dicts, and the standard's names."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from homolog.geometry.rigid import as_matrix
from homolog.io.columns import Columns
from homolog.io.extras import require
from homolog.io.parsing import FormatError, truncated

CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
COLORS = ("colorRed", "colorGreen", "colorBlue")
NORMALS = ("nor:normalX", "nor:normalY", "nor:normalZ")
FLAGS = {"intensity": "isIntensityInvalid", "timeStamp": "isTimeStampInvalid"}  # of gaps
NO_COLOR_FLAG = "isColorInvalid"
CHUNK = 2**18

Tree = dict[str, Any]


@contextmanager
def opened(path: Path | str, mode: str = "r") -> Iterator[tuple[Any, Any]]:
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


def children(structure: Any) -> Iterator[tuple[str, Any]]:
    names = (structure.get(n).elementName() for n in range(structure.childCount()))
    return ((name, structure[name]) for name in names)


def as_tree(e57: Any, structure: Any) -> Tree:
    """The numbers, texts and images in a structure, and in those within it."""
    tree: Tree = {}
    for name, node in children(structure):
        if ":" in name:  # an extension's
            continue
        if isinstance(node, e57.StructureNode):
            tree[name] = as_tree(e57, node)
        elif isinstance(node, e57.ScaledIntegerNode):
            tree[name] = node.scaledValue()
        elif isinstance(node, e57.IntegerNode | e57.FloatNode | e57.StringNode):
            tree[name] = node.value()
        elif isinstance(node, e57.BlobNode):
            if node.byteCount() > Path(node.destImageFile().fileName()).stat().st_size:
                raise truncated(node.byteCount(), "bytes of an image")
            tree[name] = node.read_buffer().tobytes()
    return tree


def fill(e57: Any, file: Any, structure: Any, tree: Tree) -> None:
    """A structure must be part of the file before it can take an image."""
    for name, value in tree.items():
        if isinstance(value, dict):
            structure.set(name, node := e57.StructureNode(file))
            fill(e57, file, node, value)
        elif isinstance(value, bytes):
            structure.set(name, node := e57.BlobNode(file, len(value)))
            node.write(np.frombuffer(value, np.uint8).copy(), 0, len(value))
        elif isinstance(value, str):
            structure.set(name, e57.StringNode(file, value.encode(errors="replace").decode()))
        else:
            kind = e57.IntegerNode if isinstance(value, int) else e57.FloatNode
            structure.set(name, kind(file, value))


def buffers(e57: Any, file: Any, names: Iterable[str]) -> tuple[Columns, Any]:
    """The library converts every field from and to doubles."""
    chunks, holder = {name: np.empty(CHUNK) for name in names}, e57.VectorSourceDestBuffer()
    for name, chunk in chunks.items():
        holder.append(e57.SourceDestBuffer(file, name, chunk, CHUNK, True, True))
    return chunks, holder


def pose_of(tree: Tree) -> np.ndarray | None:
    from scipy.spatial.transform import Rotation

    if not isinstance(tree.get("pose"), dict):
        return None
    rotation, shift = (group(tree["pose"], key) for key in ("rotation", "translation"))
    numbers = np.array([rotation.get(key, 0) for key in "xyzw"] + [shift.get(k, 0) for k in "xyz"])
    if numbers.dtype.kind not in "fi" or not np.isfinite(numbers).all():
        raise FormatError("one of its poses is not finite")
    turn = Rotation.from_quat(numbers[:4]).as_matrix() if numbers[:4].any() else np.eye(3)
    return as_matrix(turn, numbers[4:])


def pose_tree(pose: np.ndarray | None, metres: float) -> Tree:
    from scipy.spatial.transform import Rotation

    if pose is None:
        return {}
    turn = np.roll(Rotation.from_matrix(pose[:3, :3]).as_quat(canonical=True), 1)
    rotation = dict(zip("wxyz", turn.tolist(), strict=True))
    translation = dict(zip("xyz", (metres * pose[:3, 3]).tolist(), strict=True))
    return {"pose": {"rotation": rotation, "translation": translation}}


def group(tree: Tree, name: str) -> Tree:
    return tree[name] if isinstance(tree.get(name), dict) else {}

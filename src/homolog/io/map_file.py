"""A dense map's .npz file: both directions, both shapes' geometry, and a JSON header."""

from typing import Any, NamedTuple, get_args

import numpy as np

from homolog.io.stored import StoredFormat
from homolog.shape import InputError, PathLike, Shape, Verdict

STORED = StoredFormat("map", 1)
_SHAPE_FIELDS = ("vertices", "faces", "rows", "row_vertices")
# The header's entries that make the result. The first release stored only the first four.
_SUMMARY = ("verdict", "reason", "method", "mirrored")
_LATER = ("probability", "overlap", "target_overlap", "proposer")


class Doubt(NamedTuple):
    """A region of one shape that may have landed far off."""

    position: tuple[float, ...]  # a point in its middle
    share: float  # of the shape's shared area


class VertexMap(NamedTuple):
    """Where each vertex of one shape lands on the other."""

    faces: np.ndarray  # (n,) int32; -1 on a cloud
    corners: np.ndarray  # (n, 3) int32
    weights: np.ndarray  # (n, 3) float32
    nearest: np.ndarray  # (n,) int32, the vertex that stands for the point
    confidence: np.ndarray  # (n,) float32
    offsets: np.ndarray  # (n, 3) float32, from the point to where the deformation took the vertex
    shared: np.ndarray  # (n,) bool: whether the other shape has the vertex's counterpart

    @staticmethod
    def nowhere(count: int) -> "VertexMap":
        none, zeros = np.full((count, 3), -1, np.int32), np.zeros((count, 3), np.float32)
        arrays = none[:, 0], none, zeros, none[:, 0], zeros[:, 0], zeros, none[:, 0] > 0
        return VertexMap(*(each.copy() for each in arrays))

    def renumbered(
        self, count: int, rows: np.ndarray | None, ends: np.ndarray | None
    ) -> "VertexMap":
        """As the `rows` of `count`, onto the vertices `ends`. None leaves a numbering as it is."""
        found = self
        if ends is not None:
            ends = ends.astype(np.int32)
            found = self._replace(corners=ends[self.corners], nearest=ends[self.nearest])
        if rows is None:
            return found
        whole = VertexMap.nowhere(count)
        for array, part in zip(whole, found, strict=True):
            array[rows] = part
        return whole


def write_map(path: PathLike, summary: dict[str, Any], **parts: Shape | VertexMap) -> None:
    """`parts` are source, target, forward and backward."""
    arrays: dict[str, np.ndarray] = {}
    for side, part in parts.items():
        fields = _SHAPE_FIELDS if isinstance(part, Shape) else VertexMap._fields
        values = {name: getattr(part, name) for name in fields}
        arrays |= {f"{side}_{name}": each for name, each in values.items() if each is not None}
    STORED.save(path, summary, arrays)


def read_map(path: PathLike) -> dict[str, Any]:
    """The fields of a `Correspondence`, by name."""
    with STORED.opened(path) as (header, stored):
        source, target = (
            Shape(**{name: stored.get(f"{side}_{name}") for name in _SHAPE_FIELDS})
            for side in ("source", "target")
        )
        forward, backward = (_stored_map(stored, side) for side in ("forward", "backward"))
        intact = _fits(forward, source, target) and _fits(backward, target, source)
        if not intact or header["verdict"] not in get_args(Verdict):
            raise InputError(f"{path}: the map is damaged: its parts do not fit each other")
        here, there = header.get("loose_pieces", (0, 0))
        fields = {name: header[name] for name in _SUMMARY} | {
            name: header.get(name) for name in _LATER
        }
        fields["doubts"] = tuple(
            tuple(Doubt(tuple(each["position"]), each["share"]) for each in header.get(key, ()))
            for key in ("doubts", "target_doubts")
        )
        fields["notes"] = tuple(header.get("notes", ()))
    parts = {"source": source, "target": target, "forward": forward, "backward": backward}
    return fields | parts | {"loose_pieces": (here, there)}


def _stored_map(stored: Any, side: str) -> VertexMap:
    arrays = {name: stored[f"{side}_{name}"] for name in VertexMap._fields[:-2]}
    # Older maps lack these two.
    offsets = stored.get(f"{side}_offsets", np.zeros(arrays["weights"].shape, np.float32))
    shared = stored.get(f"{side}_shared", arrays["nearest"] >= 0)
    return VertexMap(**arrays, offsets=offsets, shared=shared.astype(bool, copy=False))


def _fits(vertex_map: VertexMap, start: Shape, end: Shape) -> bool:
    count = len(start.vertices)
    sizes = [(count,), (count, 3), (count, 3), (count,), (count,), (count, 3), (count,)]
    if start.vertices.shape != (count, 3) or [array.shape for array in vertex_map] != sizes:
        return False
    bounds = [
        (vertex_map.corners, len(end.vertices)),
        (vertex_map.nearest, len(end.vertices)),
        (vertex_map.faces, 0 if end.faces is None else len(end.faces)),
        *([] if start.faces is None else [(start.faces, count)]),
    ]
    return all(
        array.dtype.kind in "iu" and array.min() >= -1 and array.max() < bound
        for array, bound in bounds
    )

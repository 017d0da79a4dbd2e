"""Where rays meet the triangles of a `Surface`."""

from typing import NamedTuple

import numpy as np

from homolog.geometry.compiled import helper, kernel
from homolog.geometry.graphs import edge_ends, mesh_graph
from homolog.geometry.surface import Hierarchy, Surface

_SEAM = 1e-9  # in barycentric weight: no ray slips between two faces
_FIRST, _ANY, _ALL = range(3)  # of the faces along a ray
_CLEAR = 1e-3  # of an edge: its ends lie on faces anyway
_GENERIC = np.array([0.5377, 0.3188, 0.7805])  # a direction that no designed edge lies along


class Hits(NamedTuple):
    distances: np.ndarray  # (n,) along the ray; infinite if it meets nothing
    faces: np.ndarray  # (n,) -1 if it meets nothing


def cast(
    surface: Surface, origins: np.ndarray, directions: np.ndarray, reach: float = np.inf
) -> Hits:
    """The first face along each ray, within `reach` times its direction. One may serve all."""
    return _traced(surface, origins, directions, _FIRST, reach)[0]


def blocked(surface: Surface, origins: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Whether each ray meets any face."""
    return _traced(surface, origins, directions, _ANY)[0].faces >= 0


def crossings(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where a mesh passes through itself: (k, 2) edges, and the face that each goes through."""
    if not len(faces):
        return np.zeros((0, 2), int), np.zeros(0, int)
    edges = np.column_stack(edge_ends(mesh_graph(vertices, faces)))
    edges = edges[edges[:, 0] < edges[:, 1]]
    starts, ends = vertices[edges.T].astype(float)
    margins = _CLEAR * (ends - starts)
    met = cast(Surface(vertices, faces), starts + margins, ends - starts - 2 * margins, 1).faces
    edges, met = edges[met >= 0], met[met >= 0]
    apart = (faces[met][:, :, None] != edges[:, None]).all((1, 2))
    return edges[apart], met[apart]


def winding_numbers(surface: Surface, points: np.ndarray, side: int = 1) -> np.ndarray:
    """How many of a closed mesh's shells hold each point; negative if they are inside out.

    They are counted along one ray, or with a `side` of -1 along the opposite one.
    """
    return _traced(surface, points, side * _GENERIC, _ALL)[1]


def _traced(
    surface: Surface,
    origins: np.ndarray,
    directions: np.ndarray,
    wanted: int,
    reach: float = np.inf,
) -> tuple[Hits, np.ndarray]:
    origins = np.array(origins, np.float64, order="C")
    directions = np.array(np.broadcast_to(directions, origins.shape), np.float64, order="C")
    hits = Hits(np.full(len(origins), np.inf), np.full(len(origins), -1, np.int32))
    exits = np.zeros(len(origins), np.int32)
    _trace(surface.hierarchy, origins, directions, wanted, float(reach), hits, exits)
    return hits, exits


@kernel
def _trace(
    mesh: Hierarchy,
    origins: np.ndarray,
    directions: np.ndarray,
    wanted: int,
    reach: float,
    hits: Hits,
    exits: np.ndarray,
) -> None:
    """`exits` counts the faces that a ray leaves by, less those that it enters by."""
    vertices, corners, links, boxes, order = mesh
    for ray in range(len(origins)):
        x, y, z = origins[ray, 0], origins[ray, 1], origins[ray, 2]
        dx, dy, dz = directions[ray, 0], directions[ray, 1], directions[ray, 2]
        ix, iy, iz = 1 / (dx + 1e-30), 1 / (dy + 1e-30), 1 / (dz + 1e-30)
        node, limit = np.int64(0), reach
        while node < len(links):
            enter, leave = box_span(boxes, node, x, y, z, ix, iy, iz, 0.0)
            if max(enter, 0.0) > min(leave, limit) * (1 + _SEAM):
                node = np.int64(links[node, 2])
                continue
            if links[node, 2] == node + 1:
                for row in range(links[node, 0], links[node, 1]):
                    along, side = _meeting(vertices, corners, row, x, y, z, dx, dy, dz)
                    if not 0 < along < limit:
                        continue
                    exits[ray] += 1 if side > 0 else -1
                    if wanted != _ALL:
                        limit = hits.distances[ray] = along
                        hits.faces[ray] = order[row]
            if wanted == _ANY and limit < reach:
                break
            node += 1


@helper
def box_span(
    boxes: np.ndarray,
    node: int,
    x: float,
    y: float,
    z: float,
    ix: float,
    iy: float,
    iz: float,
    margin: float,
) -> tuple[float, float]:
    """Where a line enters and leaves a node's widened box, given the inverse of its direction."""
    x0, x1 = (boxes[node, 0] - margin - x) * ix, (boxes[node, 3] + margin - x) * ix
    y0, y1 = (boxes[node, 1] - margin - y) * iy, (boxes[node, 4] + margin - y) * iy
    z0, z1 = (boxes[node, 2] - margin - z) * iz, (boxes[node, 5] + margin - z) * iz
    return max(min(x0, x1), min(y0, y1), min(z0, z1)), min(max(x0, x1), max(y0, y1), max(z0, z1))


@helper
def _meeting(
    vertices: np.ndarray,
    corners: np.ndarray,
    row: int,
    x: float,
    y: float,
    z: float,
    dx: float,
    dy: float,
    dz: float,
) -> tuple[float, float]:
    """How far along a line a triangle lies, or -1, and its normal's part along the line."""
    a, b, c = corners[row, 0], corners[row, 1], corners[row, 2]
    ax, ay, az = vertices[a, 0], vertices[a, 1], vertices[a, 2]
    bx, by, bz = vertices[b, 0] - ax, vertices[b, 1] - ay, vertices[b, 2] - az
    cx, cy, cz = vertices[c, 0] - ax, vertices[c, 1] - ay, vertices[c, 2] - az
    ax, ay, az = ax - x, ay - y, az - z
    nx, ny, nz = by * cz - bz * cy, bz * cx - bx * cz, bx * cy - by * cx
    side = nx * dx + ny * dy + nz * dz
    mx, my, mz = ay * dz - az * dy, az * dx - ax * dz, ax * dy - ay * dx
    u, v = (cx * mx + cy * my + cz * mz) / side, -(bx * mx + by * my + bz * mz) / side
    if side != 0 and u >= -_SEAM and v >= -_SEAM and u + v <= 1 + _SEAM:
        return (nx * ax + ny * ay + nz * az) / side, side
    return -1.0, side

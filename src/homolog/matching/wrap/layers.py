"""What a scanner would not see of a template: hidden surface, and the insides of its openings."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from homolog.geometry.graphs import edge_ends, graph_of, measured, smoothed
from homolog.geometry.mesh import unit
from homolog.geometry.normals import frames_around
from homolog.geometry.rays import blocked, cast
from homolog.geometry.sampling import even_directions
from homolog.geometry.surface import Surface
from homolog.matching.wrap.settings import SETTINGS

_SKY = even_directions(48)[:20]  # about a normal along z, down to 10 degrees above the surface
_LIFT = 1e-5  # keeps a ray from meeting the faces of its own vertex
_GLIMPSE = 2  # rays; from a vertex where fewer get out, only a slit is in sight
_OPPOSITE = 0.7  # the least cosine between the way across an opening and either side's normal
_MOST_RIM = 4000  # vertices among which ties are looked for


class Layers(NamedTuple):
    """Flags for each node, and a graph on them."""

    hidden: np.ndarray  # under the outer surface, as gums are
    lining: np.ndarray  # turned into an opening, as the edge of a lid is
    rim: np.ndarray  # the outer surface ends at or near it
    ties: sparse.csr_array  # across openings, shut ones too, by length

    def pooled(self, owner: np.ndarray, areas: np.ndarray, points: np.ndarray) -> "Layers":
        """For the coarser nodes at `points`."""
        hidden, lining, rim = (
            np.bincount(owner, areas * each) / np.bincount(owner, areas) for each in self[:3]
        )
        ties = graph_of(points, *(owner[side] for side in edge_ends(self.ties)))
        return Layers(hidden > 0.5, (hidden <= 0.5) & (hidden + lining > 0.5), rim > 0.25, ties)


def layers_of(
    points: np.ndarray,
    normals: np.ndarray,
    links: sparse.csr_array,
    boundary: np.ndarray,
    whole: Surface,
) -> Layers:
    """For the vertices of a surface of area 1. The `whole` has its loose pieces too."""
    normals, lengths = unit(normals.astype(float)), measured(points, links)
    origins = points + _LIFT * normals

    def seeing(flags: np.ndarray, enough: float) -> np.ndarray:
        """Of the flagged vertices, those from which so many rays get out; and all the others."""
        rows = np.flatnonzero(flags)
        frames, escapes = frames_around(normals[rows]), np.where(flags, 0, enough)
        for way in _SKY:
            unsure = escapes[rows] < enough
            escapes[rows[unsure]] += ~blocked(whole, origins[rows[unsure]], way @ frames[unsure])
        return smoothed(links, (escapes >= enough).astype(np.float32)) > 0.55

    # The back of a mouth may look straight out between the lips, but its neighbours do not.
    ahead = cast(whole, origins, normals).distances
    unseen = ~seeing(smoothed(links, np.isfinite(ahead).astype(np.float32)) > 0.4, _GLIMPSE)
    hidden = unseen & ~_within(lengths, ~unseen, SETTINGS.rim_width)
    rim = _within(lengths, boundary | unseen, SETTINGS.rim_width)
    lining = ~hidden & (unseen | ~seeing(rim & ~unseen, SETTINGS.open_sky * len(_SKY)))
    sides = np.flatnonzero(~hidden & (rim | (ahead < SETTINGS.contact)))
    pairs = np.c_[sides[_across(points[sides], normals[sides])], _abutting(points, links, boundary)]
    return Layers(hidden, lining, rim, graph_of(points, *pairs))


def hidden_share(points: np.ndarray, normals: np.ndarray, whole: Surface) -> float:
    """Of some vertices of a surface of area 1."""
    normals = unit(normals.astype(float))
    origins, frames = points + _LIFT * normals, frames_around(normals)
    escapes = sum(~blocked(whole, origins, way @ frames) for way in _SKY)
    return float(np.mean(escapes < _GLIMPSE))


def _within(lengths: sparse.csr_array, flags: np.ndarray, distance: float) -> np.ndarray:
    if not flags.any():
        return flags
    return dijkstra(lengths, indices=np.flatnonzero(flags), min_only=True, limit=distance) < np.inf


def _across(points: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """(2, k) each vertex with the one that most squarely looks back at it."""
    rows = np.arange(0, len(points), len(points) // _MOST_RIM + 1)
    pairs = rows[KDTree(points[rows]).query_pairs(SETTINGS.opening, output_type="ndarray").T]
    ways = unit(points[pairs[1]] - points[pairs[0]])
    cosines = np.minimum(np.vecdot(normals[pairs[0]], ways), -np.vecdot(normals[pairs[1]], ways))
    order = np.argsort(-cosines[cosines > _OPPOSITE], kind="stable")
    pairs = pairs[:, cosines > _OPPOSITE][:, order]
    return pairs[:, np.unique(np.unique(pairs.T, return_index=True)[1] // 2)]


def _abutting(points: np.ndarray, links: sparse.csr_array, boundary: np.ndarray) -> np.ndarray:
    """(2, k) vertices of open edges that meet edge on."""
    rows = np.flatnonzero(boundary)
    outward = unit(points[rows] - smoothed(links, points, 2)[rows])
    pairs = KDTree(points[rows]).query_pairs(SETTINGS.contact, output_type="ndarray").T
    return rows[pairs[:, np.vecdot(*outward[pairs]) < -0.5]]

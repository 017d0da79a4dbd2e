"""A rig made ready for sampling: evenly spread nodes, their graphs, and where each is at rest."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from homolog.geometry.geodesics import farthest_cells
from homolog.geometry.graphs import cell_graph, connected, mesh_graph
from homolog.geometry.mesh import distinct_faces, split_long_edges, vertex_normals, wound_outward
from homolog.geometry.sampling import face_areas
from homolog.learning.synthesis.rig import Rig, skin_weights

_NODES = 4500
_COARSE_NODES = 1500
_CLOSE_NODES = 9000
_APART = 0.045  # between keys; a node with no nearer one on a relative is on a part that this lacks


@dataclass(frozen=True, eq=False)
class Subject:
    rig: Rig  # at the nodes alone, in farthest-point order
    faces: np.ndarray  # between the nodes, wound outward
    links: sparse.csr_array  # which nodes are neighbours
    even: np.ndarray  # the first nodes, which are evenly spread also where the rig is coarse
    # Rest position over the root of the area, then a short normal that keeps the two sides of a
    # thin part apart. The distance between two keys, also a relative's, is how wrong a match is.
    keys: np.ndarray
    crowding: np.ndarray  # the logarithm of the rig's own vertex density at each node
    size: float  # the root of the area at rest
    has_faces: bool  # those of a cloud only link its points
    closed: bool  # or nearly so
    close: "Subject | None" = None  # the same with more nodes, for views of a single limb
    _counterparts: "dict[Subject, tuple[np.ndarray, np.ndarray]]" = field(
        default_factory=dict, init=False
    )

    def counterparts(self, other: "Subject") -> tuple[np.ndarray, np.ndarray]:
        """For each node, the nearest of a relative's, and whether that is truly the same place."""
        if other is self:
            return np.arange(len(self.keys)), np.ones(len(self.keys), bool)
        if other not in self._counterparts:
            gaps, nodes = KDTree(other.keys).query(self.keys)
            exists = gaps < _APART
            if self.rig.places is not None:  # then the two have the same bones
                exists &= self.rig.weights @ (other.rig.weights.sum(0) > 0) > 0.5
            self._counterparts[other] = nodes.astype(np.int32), exists
        return self._counterparts[other]


def subject_with_close_up(rig: Rig) -> Subject:
    # A model's shins and forearms are rings of vertices, which a scan's are not.
    rig = _subdivided(rig, 0.017 * face_areas(rig.builds[0], rig.faces).sum() ** 0.5, 30_000)
    return replace(subject_of(rig), close=subject_of(rig, _CLOSE_NODES))


def subject_of(rig: Rig, most_nodes: int = _NODES) -> Subject:
    size = float(face_areas(rig.builds[0], rig.faces).sum() ** 0.5)
    solid = size > 0
    if not solid:
        size = _size_by_spacing(rig)
    elif rig.builds.shape[1] < 0.7 * _NODES:
        rig = _subdivided(rig, 0.025 * size, 6000)
    rest = rig.builds[0]
    graph = connected(rest, mesh_graph(rest, rig.faces), 0.01 * size)
    fine, coarse = (farthest_cells(graph, count, 0) for count in (most_nodes, _COARSE_NODES))
    places = (rest - rest[fine.seeds[:_NODES]].mean(0)) / size if rig.places is None else rig.places
    normals, faces, closed = np.zeros_like(places), rig.faces, False
    if solid:
        faces, boundary = wound_outward(rest, faces)
        normals, closed = vertex_normals(places, faces), len(boundary) < 0.03 * len(rest)
    crowding = np.log(np.bincount(coarse.owner))[coarse.owner[fine.seeds]]
    return Subject(
        rig.restricted(fine.seeds),
        fine.owner[faces][distinct_faces(fine.owner[faces])],
        cell_graph(rest, graph, fine).astype(bool),
        np.arange(len(coarse.seeds)),
        np.c_[places, 0.025 * normals][fine.seeds].astype(np.float32),
        crowding,
        size,
        solid,
        closed,
    )


def _size_by_spacing(rig: Rig) -> float:
    """The root of a cloud's area, from the reach of evenly spread seeds."""
    cells = farthest_cells(
        mesh_graph(rig.builds[0], rig.faces), min(256, len(rig.builds[0]) // 2), 0
    )
    return 1.15 * cells.radius * len(cells.seeds) ** 0.5


def _subdivided(rig: Rig, length: float, most: int) -> Rig:
    forms = rig.builds if rig.places is None else np.r_[rig.builds, rig.places[None]]
    builds = forms.transpose(1, 0, 2).reshape(rig.builds.shape[1], -1)
    values, faces, _ = split_long_edges(
        np.c_[builds, rig.weights.toarray()], rig.faces, length, most
    )
    places, weights = np.split(values, [builds.shape[1]], axis=1)
    finer = places.reshape(len(places), -1, 3).transpose(1, 0, 2)
    if rig.places is not None:
        rig, finer = replace(rig, places=finer[-1]), finer[:-1]
    return replace(rig, builds=finer, faces=faces, weights=skin_weights(weights))

"""A surface as oriented patches, at its own resolution and at coarser ones."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from homolog.geometry import mesh
from homolog.geometry.arap import Deformation, interpolate
from homolog.geometry.geodesics import farthest_cells
from homolog.geometry.graphs import connected, edge_ends, graph_of, measured
from homolog.geometry.neighbours import Tree, build_tree
from homolog.geometry.normals import local_planes
from homolog.geometry.rays import crossings
from homolog.geometry.rigid import Frame
from homolog.matching.wrap.layers import Layers
from homolog.matching.wrap.settings import SETTINGS

_CLOUD_NEIGHBOURS = 12
_EVEN_WEIGHT = 3**-0.5  # the cotangent weight of an edge between equilateral triangles
_WEIGHT_RANGE = 0.05, 8.0  # obtuse triangles would give negative weights, and slivers huge ones
_ONE_SIDED = 0.27  # how far off centre, over their mean distance, a boundary point's neighbours lie


@dataclass(frozen=True, eq=False)
class Level:
    points: np.ndarray  # (n, 3)
    normals: np.ndarray  # (n, 3), shorter than 1 where a patch is not flat
    areas: np.ndarray  # (n,)
    boundary: np.ndarray  # (n,) bool: on an open edge
    links: sparse.csr_array  # symmetric and connected; the weights of a Laplacian
    signed: bool  # whether the normals of neighbours point to the same side
    faces: np.ndarray | None = None
    owner: np.ndarray | None = None  # on a coarse level, the node of each point of the finest
    layers: Layers | None = None  # of a template that has faces

    def __post_init__(self) -> None:
        # One type for each array, so that the kernels compile once.
        for name in ("points", "normals", "areas"):
            object.__setattr__(self, name, np.ascontiguousarray(getattr(self, name), np.float32))
        links = self.links
        links.data = links.data.astype(np.float32, copy=False)
        links.indices = links.indices.astype(np.int32, copy=False)
        links.indptr = links.indptr.astype(np.int32, copy=False)

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def tree(self) -> Tree:
        return build_tree(self.points)

    @cached_property
    def radii(self) -> np.ndarray:
        """Of discs that leave no gap between them."""
        return 0.7 * np.sqrt(self.areas)

    @cached_property
    def hidden(self) -> np.ndarray:
        return np.zeros(len(self), bool) if self.layers is None else self.layers.hidden

    @cached_property
    def inside(self) -> np.ndarray:
        """Which nodes are no part of the outer surface."""
        return self.hidden if self.layers is None else self.hidden | self.layers.lining

    @cached_property
    def rim(self) -> np.ndarray:
        """Where the surface, or what can be seen of it, ends."""
        return self.boundary if self.layers is None else self.boundary | self.layers.rim

    @cached_property
    def crossed(self) -> np.ndarray:
        """The nodes at or next to where it passes through itself."""
        assert self.faces is not None
        flags, (edges, met) = np.zeros(len(self), bool), crossings(self.points, self.faces)
        flags[edges] = flags[self.faces[met]] = True
        return self.links @ flags > 0

    def ends_near(self, points: np.ndarray) -> np.ndarray:
        """Whether it has an open edge close to each point."""
        return self._has_near(self.boundary, points)

    def crosses_near(self, points: np.ndarray) -> np.ndarray:
        if self.faces is None:
            return np.zeros(len(points), bool)
        return self._has_near(self.crossed, points)

    def _has_near(self, flags: np.ndarray, points: np.ndarray) -> np.ndarray:
        tree = KDTree(self.points[flags], balanced_tree=False)
        return tree.query(points, distance_upper_bound=SETTINGS.open_within)[0] < np.inf

    @cached_property
    def flatness(self) -> np.ndarray:
        return np.linalg.norm(self.normals, axis=1)

    @cached_property
    def square_lengths(self) -> np.ndarray:
        """The weighted mean over each node's links."""
        lengths = measured(self.points, self.links)
        lengths.data = lengths.data**2 * self.links.data
        return lengths.sum(1) / self.links.sum(1)

    @cached_property
    def bulges(self) -> np.ndarray:
        """A bounded measure of mean curvature, so that ridges pair with ridges."""
        totals = self.links.sum(1)[:, None]
        vectors = (self.links @ self.points / totals - self.points) / (
            self.square_lengths[:, None] + 1e-20
        )
        normals = mesh.unit(self.normals)
        vectors = normals * (2 * (vectors * normals).sum(1) * ~self.boundary)[:, None]
        for _ in range(2):
            vectors = (vectors + self.links @ vectors / totals) / 2
        curvatures = (vectors * normals).sum(1)
        return (SETTINGS.bulge * np.tanh(SETTINGS.bulge_radius * curvatures)).astype(np.float32)

    def placed(self, frame: Frame, side: int = 1) -> "Level":
        """In another frame, which mirrors if its unit is negative.

        A `side` of -1 turns the normals round, and 0 says that their signs mean nothing.
        """
        return replace(
            self,
            points=frame.local(self.points),
            normals=self.normals * ((side or 1) * np.sign(frame.unit)),
            areas=self.areas / frame.unit**2,
            signed=self.signed and side != 0,
            faces=None,
        )

    def pooled(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Values at the finest level's points, as weighted means at this level's."""
        return values if self.owner is None else _means(self.owner, values, weights)


def mesh_level(points: np.ndarray, faces: np.ndarray) -> Level:
    """Every point must be in a face."""
    faces, open_edges = mesh.wound_outward(points, faces)
    vectors = mesh.face_vectors(points, faces)
    face_areas = np.linalg.norm(vectors, axis=1)
    areas = mesh.to_corners(faces, face_areas, len(points))
    areas = np.maximum(areas, 1e-6 * areas.mean())
    normals = mesh.to_corners(faces, vectors, len(points)) / areas[:, None]
    boundary = np.zeros(len(points), bool)
    boundary[open_edges] = True
    slack = SETTINGS.contact * float(areas.sum()) ** 0.5
    links = _tied(points, _cotangent_weights(points, faces, face_areas), slack)
    return Level(points, normals, areas, boundary, links, True, faces)


def cloud_level(points: np.ndarray) -> Level:
    planes = local_planes(KDTree(points, balanced_tree=False), points, _CLOUD_NEIGHBOURS + 1)
    near, distances, _, _, centres = planes
    normals, count = planes.normals, near.shape[1]
    aside = centres - np.einsum("ij,ij->i", centres, normals)[:, None] * normals
    # Random points have lopsided neighbours too, but only at a boundary do they all lean one way.
    boundary = np.linalg.norm(
        aside + 2 * aside[near].mean(1), axis=1
    ) > 3 * _ONE_SIDED * distances.mean(1)
    areas = np.pi * distances[:, -1] ** 2 / count
    areas = np.minimum(areas, 10 * np.median(areas))  # a stray point stands for no large patch
    linked = near[:, 1 : count // 2 + 1]
    graph = graph_of(points, np.arange(len(points)).repeat(linked.shape[1]), linked.ravel())
    links = _tied(points, _EVEN_WEIGHT * graph.astype(bool))
    return Level(points, normals, areas, boundary, links, False)


def coarsened(fine: Level, count: int) -> Level:
    """About `count` patches of even size; the level itself if it has hardly more."""
    if len(fine) < 1.5 * count:
        return fine
    graph = measured(fine.points, fine.links)
    start = int(((fine.points - fine.points.mean(0)) ** 2).sum(1).argmax())
    cells = farthest_cells(graph, count, start)
    owner, normals = cells.owner, fine.normals
    if not fine.signed:
        normals = normals * np.sign((normals * normals[cells.seeds][owner]).sum(1))[:, None]
    points = _means(owner, fine.points, fine.areas)
    # A weight is the length of the border between two patches, over their distance.
    starts, ends = (owner[side] for side in edge_ends(graph))
    across = starts != ends
    borders = (fine.links.data * graph.data)[across], (starts[across], ends[across])
    links = sparse.csr_array(borders, (count, count))
    links.data = (links.data / measured(points, links).data).clip(*_WEIGHT_RANGE)
    return Level(
        points,
        _means(owner, normals, fine.areas),
        np.bincount(owner, fine.areas),
        np.bincount(owner, fine.boundary) > (0 if fine.signed else np.bincount(owner) / 4),
        links,
        fine.signed,
        owner=owner,
        layers=fine.layers and fine.layers.pooled(owner, fine.areas, points),
    )


def prolonged(coarse: Level, bend: Deformation, fine: Level) -> Deformation:
    """A coarse level's deformation at the nodes of a finer one."""
    if fine is coarse:
        return bend
    owner = coarse.owner
    if fine.owner is not None:
        owner = np.empty(len(fine), np.int32)
        owner[fine.owner] = coarse.owner
    assert owner is not None
    spacing = 1.3 * float(coarse.areas.mean()) ** 0.5
    positions = interpolate(coarse.points, coarse.links, bend, spacing, fine.points, owner)
    return Deformation(positions, bend.linear[owner])


def _means(owner: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    sums = sparse.csc_array((weights, owner, np.arange(len(owner) + 1))) @ values
    return (sums.T / np.bincount(owner, weights)).T


def _cotangent_weights(
    points: np.ndarray, faces: np.ndarray, areas: np.ndarray
) -> sparse.csr_array:
    halves = np.empty(faces.shape)
    for corner in range(3):
        a, b, apex = (points[faces[:, (corner + step) % 3]] for step in range(3))
        halves[:, corner] = np.einsum("ij,ij->i", a - apex, b - apex) / (4 * areas + 1e-300)
    # scipy drops the links whose sum is 0, as across a square, so an offset keeps them.
    halves = halves.clip(-_WEIGHT_RANGE[1], _WEIGHT_RANGE[1]) + 1e-6 * np.pi
    ends = faces.ravel(), faces[:, [1, 2, 0]].ravel()
    links = sparse.csr_array((halves.ravel(), ends), (len(points),) * 2)
    links = links + links.T
    links.data = links.data.clip(*_WEIGHT_RANGE)
    return links


def _tied(points: np.ndarray, links: sparse.csr_array, slack: float = 0.0) -> sparse.csr_array:
    """With links between loose pieces, where they come closest."""
    lengths = measured(points, links)
    every = connected(points, lengths, slack)
    if every is lengths:
        return links
    return sparse.csr_array(links + _EVEN_WEIGHT * (every.astype(bool) != lengths.astype(bool)))

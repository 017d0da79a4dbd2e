"""What the user asks of a wrap: landmarks, and regions that are free or rigid."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra

from homolog.geometry.arap import Deformation, Springs
from homolog.geometry.graphs import edge_ends, measured
from homolog.geometry.rigid import Frame, fit_rigid
from homolog.inputs.prepared import Prepared
from homolog.matching.wrap.levels import Level
from homolog.matching.wrap.pyramid import Target, Template, is_only_skin
from homolog.matching.wrap.settings import SETTINGS
from homolog.shape import InputError


class Constraints(NamedTuple):
    """As the caller gives them: flags for the finite vertices, and positions in the files."""

    stiffness: float = 1.0
    free: np.ndarray | None = None
    rigid: np.ndarray | None = None
    landmarks: tuple[np.ndarray, np.ndarray] | None = None
    unbiased: bool = False  # no pull towards the template's form, for measuring; takes no guides


class Pin(NamedTuple):
    """A landmark, and the nodes that it moves."""

    start: np.ndarray
    end: np.ndarray
    nodes: np.ndarray  # the nearest first
    weights: np.ndarray


class LevelGuides(NamedTuple):
    """The guides at one level."""

    fitted: np.ndarray  # (n,) the share of each node that the target pulls
    links: sparse.csr_array  # stiffer within rigid regions
    regions: list[np.ndarray]  # the nodes of each rigid one
    pins: list[Pin]

    def pull(self, level: Level, bend: Deformation, springs: Springs) -> None:
        for start, end, nodes, weights in self.pins:
            home = nodes[0]
            now = bend.positions[home] + bend.linear[home] @ (start - level.points[home])
            springs.pull(nodes, weights, end - now)

    def rigid_motions(self, level: Level, positions: np.ndarray) -> list[np.ndarray]:
        return [
            fit_rigid(level.points[nodes], positions[nodes], level.areas[nodes], scale=True)
            for nodes in self.regions
        ]


@dataclass(frozen=True, eq=False)
class Guides:
    areas: np.ndarray  # of the finest level, like the flags
    stiffness: float
    free: np.ndarray  # bool, at the finest level's nodes
    rigid: np.ndarray
    landmarks: tuple[np.ndarray, np.ndarray] | None  # in each shape's normalised frame
    lacking: np.ndarray  # those of the free nodes that the target has nothing for

    def rule(self, nodes: np.ndarray, level: Level) -> bool:
        """Whether landmarks or regions already say where these finest nodes go."""
        marked = np.empty((0, 3)) if self.landmarks is None else self.landmarks[0]
        homes = [np.linalg.norm(level.points - point, axis=1).argmin() for point in marked]
        free = self.free[nodes].mean() > 0.8
        return bool(free or self.rigid[nodes].any() or np.isin(homes, nodes).any())

    def at(self, level: Level, frame: Frame) -> LevelGuides:
        """`frame` takes the target's normalised frame to the template's."""
        areas = self.areas
        fitted = 1 - level.pooled(self.free.astype(float), areas)
        links, regions = level.links, []
        if self.rigid.any():
            rigid = level.pooled(self.rigid.astype(float), areas) > 0.5
            within = np.logical_and(*(rigid[side] for side in edge_ends(links)))
            links = links.copy()
            links.data[within] *= SETTINGS.rigid_weight
            nodes = np.flatnonzero(rigid)
            count, region = connected_components(links[nodes][:, nodes], directed=False)
            regions = [each for k in range(count) if len(each := nodes[region == k]) > 2]
        pins = []
        if self.landmarks is not None:
            starts, ends = self.landmarks
            pins = [_pin(level, *pair) for pair in zip(starts, frame.local(ends), strict=True)]
        return LevelGuides(fitted, links, regions, pins)


def guides_of(constraints: Constraints, template: Template, target: Target) -> Guides:
    # Vertices that are one along a seam stay one, so any of them speaks for all.
    free, rigid = (
        np.bincount(template.place, np.zeros(len(template.place)) if flags is None else flags) > 0
        for flags in (constraints.free, constraints.rigid)
    )
    free, rigid, places = free[~template.loose], rigid[~template.loose], constraints.landmarks
    lacking = template.finest.hidden & is_only_skin(template, target)
    free |= template.finest.inside & lacking.any()
    if free.all():
        raise InputError("free: the whole template is free, so nothing is left to fit")
    if places is not None:
        places = template.frame.local(places[0]), target.frame.local(places[1])
    return Guides(template.finest.areas, constraints.stiffness, free, rigid, places, lacking)


def _pin(level: Level, start: np.ndarray, end: np.ndarray) -> Pin:
    """The nodes are found along the surface, so a landmark on one lip leaves the other."""
    home = np.einsum("ij,ij->i", level.points - start, level.points - start).argmin()
    width = SETTINGS.landmark_width
    near = np.flatnonzero(np.linalg.norm(level.points - level.points[home], axis=1) < 2 * width)
    lengths = measured(level.points[near], level.links[near][:, near])
    paths = dijkstra(lengths, indices=np.searchsorted(near, home), limit=2 * width)
    order = np.argsort(paths)[: np.isfinite(paths).sum()]
    weights = level.areas[near[order]] * np.exp(-((2 * paths[order] / width) ** 2))
    return Pin(start, end, near[order], SETTINGS.landmark_weight * weights / weights.sum())


def checked_region(region: ArrayLike | None, name: str, shape: Prepared) -> np.ndarray:
    """A flag for each finite vertex, from flags or from vertex indices in the caller's order."""
    count = shape.count or len(shape.shape.vertices)
    given, flags = np.asarray([] if region is None else region), np.zeros(count, bool)
    if given.dtype == bool and given.shape == (count,):
        flags = given
    elif given.size:
        if given.ndim != 1 or given.dtype.kind not in "iu":
            raise InputError(
                f"{name}: expected vertex indices, or {count:,} booleans, one for each vertex of "
                f"{shape.name}; not {given.dtype} of shape {given.shape}"
            )
        if given.min() < 0 or given.max() >= count:
            worst = given.min() if given.min() < 0 else given.max()
            raise InputError(f"{name}: {shape.name} has {count:,} vertices, so none is {worst}")
        flags[given] = True
    return flags if shape.kept is None else flags[shape.kept]


def checked_stiffness(stiffness: float) -> float:
    if not (isinstance(stiffness, int | float | np.number) and 0.1 <= stiffness <= 100):
        raise InputError(f"stiffness must be a number from 0.1 to 100, not {stiffness!r}")
    return float(stiffness)

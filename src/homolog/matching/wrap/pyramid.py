"""One shape as wrapping works on it. A prepared shape keeps this between calls."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from homolog.geometry import mesh
from homolog.geometry.graphs import edge_ends
from homolog.geometry.rigid import Frame
from homolog.geometry.sampling import face_areas
from homolog.geometry.surface import Surface
from homolog.geometry.welding import WeldedSurface, cube_for
from homolog.inputs.prepared import Prepared
from homolog.matching.cleaning import welded_surface
from homolog.matching.wrap.levels import Level, cloud_level, coarsened, mesh_level
from homolog.matching.wrap.pieces import Pieces, followed
from homolog.matching.wrap.settings import SETTINGS
from homolog.shape import Shape


@dataclass(eq=False)
class Pyramid:
    """A surface of area 1 about the origin, at any resolution."""

    frame: Frame
    finest: Level
    _levels: dict[int, Level] = field(default_factory=dict, repr=False, kw_only=True)

    def level(self, nodes: int) -> Level:
        if nodes not in self._levels:
            self._levels[nodes] = coarsened(self.finest, nodes)
        return self._levels[nodes]


@dataclass(eq=False)
class Template(Pyramid):
    """Its finest level has the vertices themselves, welded and without the loose pieces."""

    points: np.ndarray  # the distinct positions, in the frame
    place: np.ndarray  # each vertex's row in `points`
    loose: np.ndarray  # (points,) bool
    inner: np.ndarray  # (points,) the number of an inner piece, or -1

    @cached_property
    def vertices(self) -> np.ndarray:
        """A vertex for each node of the finest level."""
        vertex = np.empty(len(self.points), np.int64)
        vertex[self.place] = np.arange(len(self.place))
        return vertex[~self.loose]

    def with_loose_pieces(self, positions: np.ndarray) -> np.ndarray:
        """A position for every vertex, from one for each node of the finest level."""
        points, loose = np.empty_like(self.points), self.loose
        points[~loose] = positions
        if loose.any():
            rest = self.points[~loose]
            points[loose] = followed(self.points[loose], self.inner[loose], rest, points[~loose])
        return points[self.place]


@dataclass(eq=False)
class Target(Pyramid):
    """Its finest level is resampled: neither too coarse nor too large, and with little noise."""

    shape: Shape
    exact: bool  # whether it is a mesh with so little noise that vertices can lie on its faces

    @cached_property
    def noise(self) -> float:
        """How far points lie above or below their neighbours, beyond what curvature explains."""
        if self.exact:
            return 0.0
        level = self.finest
        totals, normals = level.links.sum(1)[:, None], mesh.unit(level.normals)
        offsets = level.links @ level.points / totals - level.points
        offsets = normals * (offsets * normals).sum(1, keepdims=True)
        residuals = ((offsets - level.links @ offsets / totals) * normals).sum(1)
        return 1.48 * float(np.median(np.abs(residuals)))

    @cached_property
    def surface(self) -> Surface:
        return Surface(self.shape.vertices, self.shape.faces)


def template_of(prepared: Prepared) -> Template:
    def build() -> Template:
        points, place, faces, _ = welded_surface(prepared)
        loose, inner = np.zeros(len(points), bool), np.full(len(points), -1)
        if faces is not None:
            pieces = Pieces(points, faces)
            loose = (pieces.inner | pieces.attached())[pieces.labels]
            inner = np.where(pieces.inner[pieces.labels], pieces.labels, -1)
            faces = mesh.used_part(faces[~loose[faces[:, 0]]], len(points))[1]
        frame, finest = _normalised(points[~loose], faces)
        # Vertices that are no part of the surface follow it, as loose pieces do.
        lost, place = np.flatnonzero(place < 0), place.copy()
        place[lost] = len(points) + np.arange(len(lost))
        points = np.vstack([points, prepared.shape.vertices[lost]])
        loose, inner = np.r_[loose, np.ones(len(lost), bool)], np.r_[inner, np.full(len(lost), -1)]
        return Template(frame, finest, frame.local(points), place, loose, inner)

    return prepared.cached("wrap template", build)


def target_of(prepared: Prepared) -> Target:
    def build() -> Target:
        points, _, faces, _ = welded_surface(prepared)
        if len(points) > SETTINGS.most_target_points:
            points, faces = _merged(points, faces, SETTINGS.most_target_points)
        if faces is not None:
            pieces = Pieces(points, faces)
            inner = pieces.inner[pieces.labels]
            used, faces = mesh.used_part(faces[~inner[faces[:, 0]]], len(points))
            longest = SETTINGS.longest_target_edge * face_areas(points[used], faces).sum() ** 0.5
            most = SETTINGS.most_target_points
            points, faces, _ = mesh.split_long_edges(points[used], faces, longest, most)
        frame, finest = _normalised(points, faces)
        smoothed = False
        while _roughness(finest) > SETTINGS.roughness and len(finest) > SETTINGS.fewest_smoothed:
            points, faces = _merged(points, faces, len(points) // 3)
            (frame, finest), smoothed = _normalised(points, faces), True
        return Target(frame, finest, prepared.shape, faces is not None and not smoothed)

    return prepared.cached("wrap target", build)


def _normalised(points: np.ndarray, faces: np.ndarray | None) -> tuple[Frame, Level]:
    rough = Frame(points.mean(0), float(np.ptp(points, axis=0).max()))
    local = rough.local(points)
    level = cloud_level(local) if faces is None else mesh_level(local, faces)
    size = float(level.areas.sum(dtype=float)) ** 0.5
    scaled = replace(level, points=local / size, areas=level.areas / size**2)
    return Frame(rough.centre, rough.unit * size), scaled


def _roughness(level: Level) -> float:
    """The median angle, in radians, between the normals at the two ends of a link."""
    starts, ends = (side[:: len(side) // 20_000 + 1] for side in edge_ends(level.links))
    cosines = (mesh.unit(level.normals[starts]) * mesh.unit(level.normals[ends])).sum(1)
    return float(np.arccos(np.median(np.abs(cosines)).clip(max=1)))


def _merged(
    points: np.ndarray, faces: np.ndarray | None, count: int
) -> tuple[np.ndarray, np.ndarray | None]:
    """At most `count` clusters of the points, and the faces between them."""
    surface = WeldedSurface(points, np.empty(0, np.int32), faces)
    if faces is None:
        low, high = np.quantile(points[:: len(points) // 10_000 + 1], (0.01, 0.99), axis=0)
        size = 0.5 * float(np.linalg.norm(high - low) or np.ptp(points, axis=0).max()) / count**0.5
    else:
        size = cube_for(face_areas(points, faces).sum(), count)
    while len((merged := surface.clustered(size)).points) > count:
        size *= max(1.05, (len(merged.points) / count) ** 0.5)
        if merged.faces is None:  # they fell apart, and would keep their pieces from merging
            surface = surface._replace(faces=None)
    return merged.points, merged.faces

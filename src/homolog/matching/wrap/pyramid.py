"""One shape as wrapping works on it. A prepared shape keeps this between calls."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from homolog.geometry import mesh
from homolog.geometry.graphs import edge_ends
from homolog.geometry.rigid import Frame
from homolog.geometry.sampling import face_areas
from homolog.geometry.surface import Surface
from homolog.geometry.welding import WeldedSurface, cube_for
from homolog.inputs.prepared import Prepared
from homolog.matching.cleaning import welded_surface
from homolog.matching.wrap.following import Skin, loose_pieces
from homolog.matching.wrap.layers import hidden_share, layers_of
from homolog.matching.wrap.levels import Level, cloud_level, coarsened, mesh_level
from homolog.matching.wrap.pieces import Pieces
from homolog.matching.wrap.settings import SETTINGS
from homolog.parallel.threads import Workers
from homolog.shape import Shape

_PROBES = 300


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

    @cached_property
    def under(self) -> np.ndarray:
        """For each vertex, whether it lies under the outer surface."""
        under = self.inner >= 0
        under[~self.loose] = self.finest.hidden
        return under[self.place]

    def with_loose_pieces(self, positions: np.ndarray) -> np.ndarray:
        """A position for every vertex, from one for each node of the finest level."""
        points, loose = np.empty_like(self.points), self.loose
        points[~loose] = positions
        if loose.any():
            skin = Skin(self.finest, positions, ~self.finest.hidden)
            points[loose] = loose_pieces(skin, self.points[loose], self.inner[loose])
        return points[self.place]


@dataclass(eq=False)
class Target(Pyramid):
    """Its finest level is resampled: neither too coarse nor too large, and with little noise."""

    shape: Shape
    inner: np.ndarray  # whether each of the shape's vertices is on an inner piece, and left out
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

    @cached_property
    def hidden_share(self) -> float:
        """Of the area of its main pieces. A cloud is taken for a scan, which has nothing hidden."""
        level = self.finest
        if level.faces is None:
            return 0.0
        totals = np.cumsum(level.areas, dtype=float)
        rows = np.searchsorted(totals, np.linspace(0, totals[-1], _PROBES, endpoint=False))
        return hidden_share(
            level.points[rows], level.normals[rows], Surface(level.points, level.faces)
        )


def template_of(prepared: Prepared) -> Template:
    def build() -> Template:
        points, place, all_faces, _ = welded_surface(prepared)
        faces = all_faces
        loose, inner = np.zeros(len(points), bool), np.full(len(points), -1)
        if faces is not None:
            pieces = Pieces(points, faces)
            loose = (pieces.inner | pieces.attached())[pieces.labels]
            inner = np.where(pieces.inner[pieces.labels], pieces.nests()[pieces.labels], -1)
            faces = mesh.used_part(faces[~loose[faces[:, 0]]], len(points))[1]
        frame, finest = _normalised(points[~loose], faces)
        if faces is not None:
            whole = Surface(frame.local(points), all_faces)
            layers = layers_of(finest.points, finest.normals, finest.links, finest.boundary, whole)
            finest = replace(finest, layers=layers)
        # Vertices that are no part of the surface follow it, as loose pieces do.
        lost, place = np.flatnonzero(place < 0), place.copy()
        place[lost] = len(points) + np.arange(len(lost))
        points = np.vstack([points, prepared.shape.vertices[lost]])
        loose, inner = np.r_[loose, np.ones(len(lost), bool)], np.r_[inner, np.full(len(lost), -1)]
        return Template(frame, finest, frame.local(points), place, loose, inner)

    return prepared.cached("wrap template", build)


def target_of(prepared: Prepared) -> Target:
    def build() -> Target:
        points, place, faces, _ = welded_surface(prepared)
        inner = np.zeros(len(place), bool)
        if merges := len(points) > SETTINGS.most_target_points:
            points, faces = _merged(points, faces, SETTINGS.most_target_points)
        if faces is not None:
            pieces = Pieces(points, faces)
            flags = pieces.inner[pieces.labels]
            if flags.any():
                inner = flags[KDTree(points).query(prepared.shape.vertices)[1] if merges else place]
            used, faces = mesh.used_part(faces[~flags[faces[:, 0]]], len(points))
            longest = SETTINGS.longest_target_edge * face_areas(points[used], faces).sum() ** 0.5
            most = SETTINGS.most_target_points
            points, faces, _ = mesh.split_long_edges(points[used], faces, longest, most)
        frame, finest = _normalised(points, faces)
        smoothed = False
        while _roughness(finest) > SETTINGS.roughness and len(finest) > SETTINGS.fewest_smoothed:
            points, faces = _merged(points, faces, len(points) // 3)
            (frame, finest), smoothed = _normalised(points, faces), True
        return Target(frame, finest, prepared.shape, inner, faces is not None and not smoothed)

    return prepared.cached("wrap target", build)


def pyramids_of(shapes: tuple[Prepared, Prepared], workers: Workers) -> tuple[Template, Target]:
    workers.both(lambda side: (template_of, target_of)[side](shapes[side]))
    return template_of(shapes[0]), target_of(shapes[1])


def is_only_skin(template: Template, target: Target) -> bool:
    """Whether the target lacks the template's hidden layers, as a scan of a face has no gums."""
    share = template.finest.areas @ template.finest.hidden
    return bool(share > SETTINGS.least_hidden and target.hidden_share < share / 3)


def outer_shape(prepared: Prepared, template: Template, target: Target) -> Prepared:
    """The template without the faces that the target cannot have, which would mislead `match`."""
    faces = prepared.shape.faces
    if faces is None or not is_only_skin(template, target):
        return prepared

    def build() -> Prepared:
        outer = Shape(prepared.shape.vertices, faces[~template.under[faces].any(1)])
        return Prepared(outer, prepared.name, prepared.kept, prepared.count)

    return prepared.cached("outer shape", build)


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

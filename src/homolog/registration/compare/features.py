"""Bores, bosses and planes: what the scan measures, against the model's nominal."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import ndtri

from homolog.geometry.mesh import face_vectors, unit
from homolog.geometry.normals import frames_around, local_planes
from homolog.geometry.primitives import Flat, Primitives, Round, primitives_of
from homolog.geometry.rigid import principal_axes
from homolog.geometry.scatter import distinct_tree, robust_sigma, some_rows
from homolog.geometry.surface import Surface
from homolog.geometry.voxels import rows_by_label
from homolog.inputs.prepared import Prepared
from homolog.registration.cad.model import is_designed, signed_surface
from homolog.registration.compare.settings import SETTINGS
from homolog.registration.compare.states import Measurement
from homolog.shape import Floats

_MOST_POINTS = 20_000  # on one feature
_FEWEST_POINTS = 24
_CELL_POINTS = 25  # whose median has a quarter of their noise
_WEAKEST_FIT = 0.75  # a diameter's standard error, in the noise of a point
_CIRCLE_STEPS = 8
_CHANCE = 6.0  # the square of a shift in the plane, in standard errors, that noise gives 1 in 20
_ALONG_FACE = 0.85  # the cosine between the scan's normal and the face's
_TUKEY = 4.685  # standard deviations, from which a point has no weight


@dataclass(frozen=True, eq=False)
class Feature:
    """A cylinder or a plane of the model. What was not measured, or does not apply, is None."""

    kind: Literal["bore", "boss", "plane"]
    position: Floats  # the nominal middle of the axis, or the centre of the plane
    direction: Floats  # the axis, or the outward normal
    seen: bool = False
    nominal: float | None = None  # the diameter
    measured: float | None = None
    uncertainty: float | None = None  # of that, at 95%, from the noise alone
    offset: float | None = None  # of the axis from the nominal one; of a plane, positive outward
    flatness: float | None = None  # peak to valley about the plane's own best fit

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {
            key: getattr(self, key).tolist() for key in ("position", "direction")
        }


def measure_features(reference: Prepared, measured: Measurement) -> list[Feature]:
    """Bores and bosses by falling diameter, then planes by falling area."""
    model = reference.cached("primitives", lambda: _primitives(reference))
    nominal: list[Round | Flat] = [*model.rounds, *model.flats]
    if not nominal:
        return []
    owners = np.full(len(signed_surface(reference).normals), -1)
    for number, each in enumerate(nominal):
        owners[each.faces] = number
    on = np.flatnonzero(measured.on_part)
    own = {
        owners[measured.faces[rows[0]]]: rows[some_rows(len(rows), _MOST_POINTS)]
        for rows in rows_by_label(on, owners[measured.faces[on]])
    }
    clear = _really_on(reference, model, measured, np.concatenate([on[:0], *own.values()]))
    features = []
    for number, each in enumerate(nominal):
        rows = own.get(number, on[:0])
        rows = rows[clear[rows]]
        if isinstance(each, Round):
            features.append(_cylinder(each, measured.points[rows], measured.feet(rows)))
        else:
            features.append(_plane(each, measured.points[rows], measured.noise))
    return features


def _primitives(reference: Prepared) -> Primitives:
    vertices, faces = reference.shape.vertices, reference.shape.faces
    if faces is None or not is_designed(reference.shape):
        return Primitives([], [], np.zeros((0, 2), int))
    surface = signed_surface(reference)
    outward = np.vecdot(face_vectors(vertices, faces), surface.normals) >= 0
    rows = np.unique(surface.hierarchy.order)  # without the faces between solids
    flats, rounds, edges = primitives_of(
        vertices, np.where(outward[:, None], faces, faces[:, ::-1])[rows]
    )
    return Primitives(
        [each._replace(faces=rows[each.faces]) for each in flats],
        [each._replace(faces=rows[each.faces]) for each in rounds],
        edges,
    )


def _really_on(
    reference: Prepared, model: Primitives, measured: Measurement, rows: np.ndarray
) -> np.ndarray:
    """Which lie on their closest face, and not on one beside it or on a fracture across it."""
    clear = np.zeros(len(measured.points), bool)
    clear[rows] = True
    if len(rows) and len(model.edges):
        edges = reference.cached(
            "creases", lambda: Surface(reference.shape.vertices, model.edges[:, [0, 1, 1]])
        )
        margin = np.quantile(np.abs(measured.deviation[rows]), 0.95) + 3 * measured.noise
        clear[rows] = edges.project(measured.feet(rows)).distances > margin
    off = np.flatnonzero(
        clear & (np.abs(measured.deviation) > SETTINGS.clear_sigmas * measured.noise)
    )
    if len(off) >= _FEWEST_POINTS:
        tree = distinct_tree(measured.points[measured.on_part])
        normals = local_planes(tree, measured.points[off]).normals
        clear[off] = np.abs(np.vecdot(normals, measured.directions[off])) > _ALONG_FACE
    return clear


def _cylinder(nominal: Round, points: np.ndarray, feet: np.ndarray) -> Feature:
    kind: Literal["bore", "boss"] = "bore" if nominal.is_hollow else "boss"
    feature = Feature(kind, nominal.centre, nominal.axis, nominal=float(2 * nominal.radius))
    if len(points) < _FEWEST_POINTS:
        return feature
    across = frames_around(nominal.axis[None])[0, :2].T
    flat = (points - nominal.centre) @ across
    sags = nominal.radius - np.linalg.norm((feet - nominal.centre) @ across, axis=1)
    # A part that was printed from the mesh has its facets, and a turned one does not.
    fit = min((_circle(flat, lift) for lift in (0.0, sags)), key=lambda c: c.scatter)
    weakness = 2 * np.sqrt(fit.covariance[2, 2])
    if weakness > _WEAKEST_FIT:
        return feature
    # On half a wall, a shift and a wider circle look alike. So that noise does not trade one for
    # the other, the diameter is that without the part of the shift that chance explains.
    pull = np.linalg.solve(fit.covariance[:2, :2], fit.centre)
    chance = min(_CHANCE * fit.scatter**2 / (pull @ fit.centre + 1e-300), 1)
    return replace(
        feature,
        seen=True,
        measured=float(2 * (fit.radius - chance * fit.covariance[2, :2] @ pull)),
        uncertainty=float((1.96 + chance) * weakness * fit.scatter),
        offset=float(np.linalg.norm(fit.centre)),
    )


class Circle(NamedTuple):
    centre: np.ndarray
    radius: float
    scatter: float
    covariance: np.ndarray  # (3, 3) of the centre and the radius, for a scatter of 1


def _circle(points: np.ndarray, lift: np.ndarray | float) -> Circle:
    """By least squares with Tukey's weights. `lift` adds to each point's distance from the axis."""
    centre, radius = np.zeros(2), float(np.median(np.linalg.norm(points, axis=1) + lift))
    for _ in range(_CIRCLE_STEPS):
        offsets = points - centre
        residuals = np.linalg.norm(offsets, axis=1) + lift - radius
        width = max(_TUKEY * robust_sigma(residuals), 1e-9 * abs(radius))
        weights = (1 - (residuals / width) ** 2).clip(0) ** 2
        terms = np.c_[unit(offsets), np.ones(len(points))]
        covariance = np.linalg.inv((terms.T * weights) @ terms + 1e-9 * np.eye(3))
        step = covariance @ (terms.T @ (weights * residuals))
        centre, radius = centre + step[:2], radius + step[2]
    return Circle(centre, radius, np.sqrt(np.mean(np.minimum(residuals**2, width**2))), covariance)


def _plane(nominal: Flat, points: np.ndarray, noise: float) -> Feature:
    feature = Feature("plane", nominal.centre, nominal.normal)
    if len(points) < _FEWEST_POINTS:
        return feature
    local = (points - nominal.centre) @ frames_around(nominal.normal[None])[0].T
    cells = local[_cells(local[:, :2], min(_CELL_POINTS, len(points) // 8))]
    places, heights = cells[..., :2].mean(axis=1), np.median(cells[..., 2], axis=1)
    terms = np.c_[places, np.ones(len(places))]
    spread = np.ptp(heights - terms @ np.linalg.lstsq(terms, heights)[0])
    # What the medians' own noise would seldom exceed on a perfect plane.
    chance = 2 * 1.25 * noise / np.sqrt(cells.shape[1]) * ndtri(1 - 0.1 / len(cells))
    flatness = float(np.sqrt(max(spread**2 - chance**2, 0)))
    return replace(feature, seen=True, offset=float(heights.mean()), flatness=flatness)


def _cells(places: np.ndarray, size: int) -> np.ndarray:
    """(k, size) rows of places that lie together, in about square cells."""
    _, spreads, axes = principal_axes(np.c_[places, np.zeros(len(places))])
    across, along = (places @ axes[:2, 1:]).T
    count = len(places) // size
    to_a_strip = max(int(np.sqrt(count * np.sqrt(spreads[1].clip(0) / spreads[2]))), 1) * size
    order = np.argsort(along[: count * size])
    return order[np.lexsort((across[order], np.arange(len(order)) // to_a_strip))].reshape(-1, size)

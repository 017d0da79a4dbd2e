"""The caller's points, the points that are measured, and the way back."""

from dataclasses import replace

import numpy as np

from homolog.geometry.mesh import to_corners
from homolog.geometry.sampling import face_areas, sample_faces
from homolog.geometry.voxels import rows_by_label
from homolog.inputs.prepared import Prepared
from homolog.io.viewpoints import viewpoints_of
from homolog.registration.cad.model import is_designed
from homolog.registration.compare.gauges import Findings
from homolog.registration.compare.options import Options, Selection
from homolog.registration.compare.regions import Region
from homolog.registration.compare.settings import SETTINGS


class Rows:
    """Turns the rows of a measurement into the caller's."""

    def __init__(self, found: Findings, whole: Prepared, rows: np.ndarray) -> None:
        self._found, self._count = found, whole.count
        self._rows = rows

    def __call__(self, values: np.ndarray, absent: float) -> np.ndarray:
        values = values[self._found.places][: len(self._rows)]
        if len(values) == self._count:
            return values
        spread = np.full(self._count, absent, values.dtype)
        spread[self._rows] = values
        return spread

    def regions(self, scales: np.ndarray, band: tuple[float, float] | None) -> tuple[Region, ...]:
        """The worst first, with their places in the numbers of the reference's file."""
        middle = np.mean(band or 0)
        regions = sorted(
            self._found.regions, key=lambda each: (not each.proven, -abs(each.depth - middle))
        )
        regions = regions[: SETTINGS.most_regions]
        owners = np.full(len(self._found.measurement.points), -1, np.int32)
        for number, region in enumerate(regions):
            owners[region.indices] = number
        owners = self(owners, -1)
        indices = {owners[rows[0]]: rows for rows in rows_by_label(np.arange(self._count), owners)}
        return tuple(
            replace(
                region,
                position=region.position / scales,
                box=region.box / scales,
                indices=indices.get(number, np.zeros(0, np.int64)),
            )
            for number, region in enumerate(regions)
        )


def viewpoints(options: Options, whole: Prepared, scan: Selection) -> np.ndarray | None:
    eyes = viewpoints_of(whole.shape) if options.viewpoint is None else options.viewpoint
    if eyes is not None and eyes.ndim == 2:
        eyes = eyes[scan.rows if whole.kept is None else np.searchsorted(whole.kept, scan.rows)]
    return None if eyes is None else eyes * scan.scales


def dense_points(scan: Selection) -> tuple[np.ndarray, np.ndarray | None]:
    """The points to measure and, on a mesh, their areas. CAD has no vertices within its faces."""
    vertices, faces = scan.shape.shape.vertices, scan.shape.shape.faces
    if faces is None:
        return vertices, None
    areas = face_areas(vertices, faces)
    if not areas.any():
        return vertices, None
    if len(vertices) > SETTINGS.coverage_samples or not is_designed(scan.shape.shape):
        return vertices, to_corners(faces, areas, len(vertices))
    count, rng = 2 * SETTINGS.coverage_samples, np.random.default_rng(0)
    added = sample_faces(vertices, faces, count, rng, areas)
    weights = np.repeat([0, areas.sum() / count], [len(vertices), count])
    return np.vstack([vertices, added]), weights


def weights_by_row(weights: np.ndarray | None, found: Findings) -> np.ndarray | None:
    """Between clouds, points in one place share a row."""
    if weights is None or isinstance(found.places, slice):
        return weights
    return np.bincount(found.places, weights, len(found.measurement.points))

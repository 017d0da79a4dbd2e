"""`compare`: align, measure, find the regions and the coverage, judge."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from homolog.geometry.rigid import moved
from homolog.geometry.sampling import sample_faces
from homolog.geometry.scatter import some_rows
from homolog.geometry.surface_fit import fit_to_surface
from homolog.inputs.prepared import Prepared, prepare
from homolog.parallel.threads import workers
from homolog.registration import Registration, register
from homolog.registration.cad.model import is_designed, signed_surface
from homolog.registration.compare.coverage import seen_samples
from homolog.registration.compare.datums import Datums, checked_datums, diagonal, on_datums
from homolog.registration.compare.m3c2 import measure_change, terrain_of
from homolog.registration.compare.options import Options, Selection, checked_options, selected
from homolog.registration.compare.regions import find_regions
from homolog.registration.compare.result import Comparison, Measurement
from homolog.registration.compare.settings import SETTINGS
from homolog.registration.compare.to_mesh import measure_to_mesh
from homolog.registration.compare.verdict import judged
from homolog.shape import Floats, InputError, Method, PathLike, PoseLike, ShapeLike
from homolog.stages import StageLog


def compare(
    scan: ShapeLike,
    reference: ShapeLike,
    *,
    tolerance: float | tuple[float, float] | None = None,
    max_distance: float | None = None,
    aligned: bool = False,
    init: PoseLike | None = None,
    datums: Datums | None = None,
    classes: int | Sequence[int] | None = None,
    radius: float | None = None,
    registration_error: float | None = None,
    unit: str | None = None,
    method: Method = "auto",
    model: PathLike | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Comparison:
    """How `scan` deviates from `reference`, a mesh or an earlier cloud, and whether it passes.

    tolerance: the deviation allowed either way, or its lower and its upper limit.
    max_distance: a point further from the reference is not on the part. By default tables and
        fixtures are told from the part by their shape, and a defect counts however deep it is.
    aligned: the two share a frame already, so `register` is not run.
    init: a 4 x 4 pose for `register` to refine.
    datums: regions of the reference that alone decide the pose. Each is a point on a face, a ball
        (x, y, z, radius), a box (two corners, as six numbers), a mask of the reference's faces or
        vertices, or a piece cut from it.
    classes: use only the points of these LAS classes.
    radius: between clouds, that of M3C2's cylinder. By default it holds about 20 points.
    registration_error: between clouds, a standard error that adds to the level of detection.
    unit: the name of the files' unit, for the texts. Nothing is converted.
    method, model, seed, threads: as for `register`.
    """
    options = checked_options(
        tolerance=tolerance,
        max_distance=max_distance,
        aligned=aligned,
        init=init,
        classes=classes,
        radius=radius,
        registration_error=registration_error,
        unit=unit,
    )
    wholes = prepare(scan, "the scan"), prepare(reference, "the reference")
    (own, theirs), notes = selected(wholes, options.classes)
    chosen = None if datums is None else checked_datums(datums, wholes[1], theirs)
    gauge, log = Gauge(theirs.shape, options, threads), StageLog("compare")
    points, rows = _dense_points(own)
    pose = None
    transform: Floats = np.eye(4)
    if not aligned:
        with log.stage("register"):
            pose = register(
                own.shape,
                theirs.shape,
                init=init,
                method=method,
                model=model,
                seed=seed,
                threads=threads,
            )
            pose = gauge.finished(pose, points)
            transform = pose.transform
    if chosen and not (pose and pose.verdict == "failed"):
        with log.stage("datums"):
            starts = [transform, *(pose.rivals if pose and pose.symmetric else ())]
            on_part = points[gauge(points, transform).on_part] if gauge.is_mesh else points
            transform, more = on_datums(theirs.shape, chosen, on_part, starts, gauge.reach)
            pose, notes = pose and replace(pose, transform=transform), notes + more
    with log.stage("measure"):
        measured = gauge(points, transform)
    with log.stage("regions"):
        band = options.band or (None if gauge.is_mesh else (0.0, 0.0))
        regions = find_regions(measured, band, rows) if band else []
    with log.stage("coverage"):
        samples, seen = seen_samples(theirs.shape, measured)

    def for_caller(values: np.ndarray, missing: float) -> np.ndarray:
        spread = np.full(wholes[0].count, missing, values.dtype)
        spread[own.rows] = values[: len(own.rows)]
        return spread

    detection = measured.detection
    return judged(
        Comparison(
            deviation=for_caller(measured.deviation, np.nan),
            on_part=for_caller(measured.on_part, False),
            level_of_detection=None if detection is None else for_caller(detection, np.nan),
            regions=tuple(regions),
            reference_samples=samples,
            seen=seen,
            transform=transform,
            registration=pose,
            alignment="datums" if chosen else "as given" if aligned else "best fit",
            tolerance=options.band,
            max_distance=gauge.reach,
            unit=options.unit,
            notes=(*notes, *gauge.notes()),
            measurement=measured,
            stages=tuple(log.stages),
        )
    )


class Gauge:
    """Measures points against the reference, in the way that suits it."""

    def __init__(self, reference: Prepared, options: Options, threads: int | None) -> None:
        self.reference, self.options, self.threads = reference, options, threads
        self.is_mesh = reference.shape.faces is not None
        if self.is_mesh and (options.radius or options.registration_error):
            raise InputError(
                f"{reference.name} is a mesh; radius and registration_error are for clouds"
            )
        share = SETTINGS.reach if self.is_mesh else SETTINGS.cloud_reach
        least = SETTINGS.reach_in_tolerances * max(map(abs, options.band or (0,)))
        self.reach = options.max_distance or max(share * diagonal(reference), least)

    def __call__(self, points: np.ndarray, transform: np.ndarray) -> Measurement:
        placed, options = moved(points, transform), self.options
        with workers(self.threads) as team:
            if self.is_mesh:
                is_limit = options.max_distance is not None
                return measure_to_mesh(signed_surface(self.reference), placed, self.reach, is_limit)
            terrain, error = terrain_of(self.reference), options.registration_error or 0.0
            return measure_change(terrain, placed, self.reach, options.radius, error, team)

    def finished(self, pose: Registration, points: np.ndarray) -> Registration:
        """On a free-form mesh `register` stops at samples of it; a deviation needs the faces."""
        if not self.is_mesh or pose.proposer == "mesh" or pose.verdict != "good":
            return pose
        points, widths = (
            points[some_rows(len(points), SETTINGS.fitted_points)],
            (pose.voxel / 2, pose.voxel / 100),
        )
        transform = fit_to_surface(
            signed_surface(self.reference).field, points, pose.transform, widths
        )[0]
        return replace(pose, transform=transform)

    def notes(self) -> list[str]:
        share = signed_surface(self.reference).inward_share if self.is_mesh else 0
        fault = "is inside out" if share > 0.999 else "has faces that are wound inward"
        note = f"The reference {fault}; deviations are still positive outside."
        return [note] if share else []


def _dense_points(scan: Selection) -> tuple[np.ndarray, np.ndarray]:
    """The points to measure and the caller's rows. A CAD mesh has no vertices within its faces."""
    vertices, faces = scan.shape.shape.vertices, scan.shape.shape.faces
    if (
        faces is None
        or len(vertices) > SETTINGS.coverage_samples
        or not is_designed(scan.shape.shape)
    ):
        return vertices, scan.rows
    added = sample_faces(vertices, faces, 2 * SETTINGS.coverage_samples, np.random.default_rng(0))
    return np.vstack([vertices, added]), np.r_[scan.rows, np.full(len(added), -1)]

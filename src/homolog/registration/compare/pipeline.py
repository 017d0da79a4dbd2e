"""`compare`: align, give every point a state, find the regions, judge."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from homolog.geometry.mesh import to_corners
from homolog.geometry.rigid import moved
from homolog.geometry.sampling import face_areas, sample_faces
from homolog.geometry.scatter import distinct_tree, resolution_of, some_rows
from homolog.geometry.surface_fit import fit_to_surface
from homolog.geometry.voxels import rows_by_label
from homolog.inputs.checks import checked_method, checked_pose, checked_seed
from homolog.inputs.prepared import Prepared, checked_shape, prepare
from homolog.io.brep import BrepDocument, finer
from homolog.io.viewpoints import viewpoints_of
from homolog.parallel.threads import checked_threads
from homolog.registration import Registration, register
from homolog.registration.cad.model import is_designed, signed_surface
from homolog.registration.compare.datums import on_datums
from homolog.registration.compare.frames import Frames, frames_of
from homolog.registration.compare.gauges import CloudGauge, Findings, MeshGauge, Scan
from homolog.registration.compare.options import Options, Selection, checked_options, selected
from homolog.registration.compare.places import Place, Places, checked_places, marks_of
from homolog.registration.compare.regions import Region
from homolog.registration.compare.result import Comparison
from homolog.registration.compare.settings import SETTINGS
from homolog.registration.compare.states import State
from homolog.registration.compare.verdict import judged
from homolog.shape import Method, PathLike, PoseLike, ShapeLike
from homolog.stages import StageLog


def compare(
    scan: ShapeLike,
    reference: ShapeLike,
    *,
    tolerance: float | tuple[float, float] | None = None,
    ignore: Places | None = None,
    min_coverage: float = 0.1,
    viewpoint: ArrayLike | None = None,
    max_distance: float | None = None,
    aligned: bool = False,
    init: PoseLike | None = None,
    datums: Places | None = None,
    classes: int | Sequence[int] | None = None,
    radius: float | None = None,
    normal_radius: float | None = None,
    core_points: ShapeLike | None = None,
    registration_error: float | None = None,
    unit: str | None = None,
    method: Method = "auto",
    model: PathLike | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Comparison:
    """How `scan` deviates from `reference`, a mesh or an earlier cloud, and whether it passes.

    tolerance: the deviation allowed either way, or its lower and its upper limit.
    ignore: places in the reference's frame that do not count, such as a clamp's. Each is a point on
        a face, a ball (x, y, z, radius), a box (two corners, as six numbers), a mask of the
        reference's faces or vertices, or a shape.
    min_coverage: the share of the reference that the scan must show for a pass.
    viewpoint: where the sensor stood, in the scan's frame. By default, what its file says.
    max_distance: what lies further from the reference is in no figure. It does not count at all,
        unless it has taken the place of some of the reference.
    aligned: the two share a frame already, so `register` is not run.
    init: a 4 x 4 pose for `register` to refine.
    datums: places on the reference that alone decide the pose, in the forms of `ignore`.
    classes: use only the points of these LAS classes.
    radius: between clouds, that of M3C2's cylinder. By default it holds about 20 points.
    normal_radius: between clouds, that of the ball for a normal. By default twice `radius`.
    core_points: between clouds, where to measure, in the reference's frame. The result's arrays
        then have a row for each of them. By default, at the scan's points.
    registration_error: between clouds, a standard error that adds to the level of detection.
    unit: of all lengths, such as "mm". A file that declares another unit is converted.
    method, model, seed, threads: as for `register`.
    """
    options = checked_options(
        tolerance=tolerance,
        max_distance=max_distance,
        min_coverage=min_coverage,
        viewpoint=viewpoint,
        aligned=aligned,
        init=init,
        classes=classes,
        radius=radius,
        normal_radius=normal_radius,
        registration_error=registration_error,
        unit=unit,
    )
    method, seed = checked_method(method, model), checked_seed(seed)
    checked_threads(threads)
    wholes, log = (
        (prepare(scan, "the scan"), prepare(reference, "the reference")),
        StageLog("compare"),
    )
    frames = frames_of(*wholes, options.unit, aligned)
    shapes = wholes[0], _fine_enough(wholes[1], options, frames)
    (own, theirs), notes = selected(shapes, frames.scales, options.classes)
    cores = None if core_points is None else prepare(core_points, "the core points")
    gauge = (CloudGauge if theirs.shape.shape.faces is None else MeshGauge)(
        theirs.shape, options, None if cores is None else cores.shape.vertices * theirs.scales
    )
    chosen = [] if datums is None else checked_places(datums, "datums", wholes[1], theirs)
    points, weights = _dense_points(own)
    ignored = marks_of(_ignored(ignore, wholes[1], theirs, points))
    pose, transform = None, frames.in_place
    if not aligned:
        with log.stage("register"):
            start = None if init is None else _start(init, frames)
            pose = register(
                own.shape,
                theirs.shape,
                init=start,
                method=method,
                model=model,
                seed=seed,
                threads=threads,
            )
            pose = _finished(pose, points, theirs.shape)
            transform = pose.transform
    if chosen and not (pose and pose.verdict == "failed"):
        with log.stage("datums"):
            starts = [transform, *(pose.rivals if pose and pose.symmetric else ())]
            on_part = points[gauge.on_part(Scan(moved(points, transform), None, ignored))]
            transform, more = on_datums(theirs.shape, chosen, on_part, starts, gauge.reach)
            notes += more
    eyes = _viewpoints(options, wholes[0], own)
    placed = Scan(
        moved(points, transform), None if eyes is None else moved(eyes, transform), ignored
    )
    found = gauge(placed, log, threads)
    measured = found.measurement._replace(weights=None if cores else _by_row(weights, found))
    caller = Rows(found, cores or wholes[0], None if cores else own.rows)
    transform = frames.between_files(transform)
    if pose:
        pose = replace(
            pose, transform=transform, rivals=tuple(map(frames.between_files, pose.rivals))
        )
    return judged(
        Comparison(
            deviation=caller(measured.deviation, np.nan),
            states=caller(measured.states, State.IGNORED),
            level_of_detection=None
            if measured.detection is None
            else caller(measured.detection, np.nan),
            regions=caller.regions(theirs.scales, options.band),
            features=tuple(
                replace(each, position=each.position / theirs.scales) for each in found.features
            ),
            earthworks=found.earthworks,
            reference_samples=found.samples / theirs.scales,
            reference_states=found.sample_states,
            transform=transform,
            registration=pose,
            alignment="datums" if chosen else "as given" if aligned else "best fit",
            tolerance=options.band,
            max_distance=options.max_distance,
            min_coverage=options.min_coverage,
            unit=frames.unit,
            scales=theirs.scales,
            notes=(*notes, *frames.notes, *found.notes),
            measurement=measured,
            stages=tuple(log.stages),
        )
    )


class Rows:
    """Turns the rows of a measurement into the caller's."""

    def __init__(self, found: Findings, whole: Prepared, rows: np.ndarray | None) -> None:
        self._found, self._count = found, whole.count
        self._rows = (
            rows
            if rows is not None
            else np.arange(whole.count)
            if whole.kept is None
            else whole.kept
        )

    def __call__(self, values: np.ndarray, absent: float) -> np.ndarray:
        spread = np.full(self._count, absent, values.dtype)
        spread[self._rows] = values[self._found.places][: len(self._rows)]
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


def _fine_enough(reference: Prepared, options: Options, frames: Frames) -> Prepared:
    """A CAD file is meshed again if its facets would take much of the tolerance."""
    if not options.band or not isinstance(reference.shape.document, BrepDocument):
        return reference
    chord = SETTINGS.chord_share * (options.band[1] - options.band[0]) / 2 / frames.scales[1][0]
    fine = reference.cached(
        ("finer", chord),
        lambda: (shape := finer(reference.shape, chord)) and checked_shape(shape, reference.name),
    )
    return fine or reference


def _ignored(
    given: Places | None, whole: Prepared, reference: Selection, points: np.ndarray
) -> list[Place]:
    if given is None or (isinstance(given, list | tuple) and not given):
        return []
    margin = max(resolution_of(distinct_tree(points))) * SETTINGS.box_spacings
    return checked_places(given, "ignore", whole, reference, margin)


def _start(init: PoseLike, frames: Frames) -> np.ndarray:
    """The identity says that the files are nearly aligned, whatever their units and axes."""
    given = checked_pose(init, "init", scale=True)
    return frames.in_place if (given == np.eye(4)).all() else frames.in_unit(given)


def _finished(pose: Registration, points: np.ndarray, reference: Prepared) -> Registration:
    """On a free-form mesh `register` stops at samples of it; a deviation needs the faces."""
    if reference.shape.faces is None or pose.proposer == "mesh" or pose.verdict != "good":
        return pose
    points = points[some_rows(len(points), SETTINGS.fitted_points)]
    widths = pose.voxel / 2, pose.voxel / 100
    transform = fit_to_surface(signed_surface(reference).field, points, pose.transform, widths)[0]
    return replace(pose, transform=transform)


def _viewpoints(options: Options, whole: Prepared, scan: Selection) -> np.ndarray | None:
    eyes = viewpoints_of(whole.shape) if options.viewpoint is None else options.viewpoint
    if eyes is not None and eyes.ndim == 2:
        eyes = eyes[scan.rows if whole.kept is None else np.searchsorted(whole.kept, scan.rows)]
    return None if eyes is None else eyes * scan.scales


def _dense_points(scan: Selection) -> tuple[np.ndarray, np.ndarray | None]:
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
    return np.vstack([vertices, added]), np.r_[
        np.zeros(len(vertices)), np.full(count, areas.sum() / count)
    ]


def _by_row(weights: np.ndarray | None, found: Findings) -> np.ndarray | None:
    """Between clouds, points in one place share a row."""
    if weights is None or isinstance(found.places, slice):
        return weights
    return np.bincount(found.places, weights, len(found.measurement.points))

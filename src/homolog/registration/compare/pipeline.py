"""`compare`: align, give every point a state, find the regions, judge."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from homolog.geometry.scatter import distinct_tree, resolution_of
from homolog.inputs.checks import checked_method, checked_seed
from homolog.inputs.prepared import Prepared, checked_shape, prepare
from homolog.io.brep import BrepDocument, finer
from homolog.parallel.threads import checked_threads
from homolog.registration import register
from homolog.registration.compare.datums import on_datums
from homolog.registration.compare.frames import Frames, frames_of
from homolog.registration.compare.gauges import CloudGauge, MeshGauge, Scan
from homolog.registration.compare.options import (
    Options,
    Selection,
    checked_options,
    given_rows,
    selected,
)
from homolog.registration.compare.places import Marks, Place, Places, checked_places
from homolog.registration.compare.posing import beside_its_marks, finished, start_of
from homolog.registration.compare.result import Comparison
from homolog.registration.compare.rows import Rows, dense_points, viewpoints, weights_by_row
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
    wholes = prepare(scan, "the scan"), prepare(reference, "the reference")
    frames, log = frames_of(*wholes, options.unit, aligned), StageLog("compare")
    shapes = wholes[0], _fine_enough(wholes[1], options, frames)
    (own, theirs), notes = selected(shapes, frames.scales, options.classes)
    cores = None if core_points is None else prepare(core_points, "the core points")
    gauge = (CloudGauge if theirs.shape.shape.faces is None else MeshGauge)(
        theirs.shape, options, None if cores is None else cores.shape.vertices * theirs.scales
    )
    chosen = [] if datums is None else checked_places(datums, "datums", wholes[1], theirs)
    points, weights = dense_points(own)
    marks = _ignored(ignore, wholes[1], theirs, points)
    unplaced = Scan(points, viewpoints(options, wholes[0], own), Marks(marks))

    pose, transform = None, frames.in_place
    if not aligned:
        with log.stage("register"):
            start = None if init is None else start_of(init, frames)
            solver: dict[str, Any] = {"method": method, "model": model, "seed": seed}
            pose = register(own.shape, theirs.shape, init=start, threads=threads, **solver)
            pose = finished(pose, points, theirs.shape)
            if marks and pose.symmetric and isinstance(gauge, MeshGauge):
                pose = beside_its_marks(pose, gauge, unplaced)
            transform = pose.transform
    if chosen and not (pose and pose.verdict == "failed"):
        with log.stage("datums"):
            starts = [transform, *(pose.rivals if pose and pose.symmetric else ())]
            on_part = points[gauge.on_part(unplaced.moved(transform))]
            transform, more = on_datums(theirs.shape, chosen, on_part, starts, gauge.reach)
            notes += more

    found = gauge(unplaced.moved(transform), log, threads)
    measured, detection = found.measurement, found.measurement.detection
    if cores is None:
        measured = measured._replace(weights=weights_by_row(weights, found))
    caller = Rows(found, cores or wholes[0], own.rows if cores is None else given_rows(cores))
    transform = frames.between_files(transform)
    if pose:
        rivals = tuple(map(frames.between_files, pose.rivals))
        pose = replace(pose, transform=transform, rivals=rivals)
    return judged(
        Comparison(
            deviation=caller(measured.deviation, np.nan),
            states=caller(measured.states, State.IGNORED),
            level_of_detection=None if detection is None else caller(detection, np.nan),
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


def _fine_enough(reference: Prepared, options: Options, frames: Frames) -> Prepared:
    """A CAD file is meshed again if its facets would take much of the tolerance."""
    if not options.band or not isinstance(reference.shape.document, BrepDocument):
        return reference
    chord = SETTINGS.chord_share * (options.band[1] - options.band[0]) / 2 / frames.scales[1][0]

    def build() -> Prepared | None:
        shape = finer(reference.shape, chord)
        return None if shape is None else checked_shape(shape, reference.name)

    return reference.cached(("finer", chord), build) or reference


def _ignored(
    given: Places | None, whole: Prepared, reference: Selection, points: np.ndarray
) -> list[Place]:
    if given is None or (isinstance(given, list | tuple) and not given):
        return []
    margin = max(resolution_of(distinct_tree(points))) * SETTINGS.box_spacings
    return checked_places(given, "ignore", whole, reference, margin)

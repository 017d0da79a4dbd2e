"""Measure a scan against the reference in the way that suits it: a mesh's, or a cloud's."""

from typing import NamedTuple

import numpy as np

from homolog.geometry.rays import cast
from homolog.geometry.rigid import moved
from homolog.geometry.sampling import face_areas
from homolog.geometry.scatter import some_rows
from homolog.inputs.prepared import Prepared
from homolog.parallel.threads import Workers, workers
from homolog.registration.cad.model import signed_surface
from homolog.registration.compare.coverage import mesh_samples, mesh_states
from homolog.registration.compare.features import Feature, measure_features
from homolog.registration.compare.m3c2 import Surveys
from homolog.registration.compare.options import Options
from homolog.registration.compare.places import Marks, diagonal
from homolog.registration.compare.regions import (
    Region,
    changed_groups,
    changed_regions,
    deviating_regions,
    unshared_regions,
)
from homolog.registration.compare.settings import SETTINGS
from homolog.registration.compare.sight import is_possible
from homolog.registration.compare.states import Measurement, State
from homolog.registration.compare.terrain import UP, Terrain, is_level, terrain_of
from homolog.registration.compare.to_mesh import Lengths, measure_to_mesh
from homolog.registration.compare.volumes import Earthworks, earthworks
from homolog.shape import InputError
from homolog.stages import StageLog


class Scan(NamedTuple):
    points: np.ndarray
    viewpoints: np.ndarray | None  # (3,) or (n, 3)
    ignored: Marks

    def moved(self, pose: np.ndarray) -> "Scan":
        if (pose == np.eye(4)).all():
            return self
        eyes = None if self.viewpoints is None else moved(self.viewpoints, pose)
        return self._replace(points=moved(self.points, pose), viewpoints=eyes)


class Findings(NamedTuple):
    measurement: Measurement
    places: np.ndarray | slice  # the measurement's row for each point of the scan, or each core
    regions: list[Region]
    samples: np.ndarray  # places on the reference
    sample_states: np.ndarray
    features: tuple[Feature, ...] = ()
    earthworks: Earthworks | None = None
    notes: tuple[str, ...] = ()


class MeshGauge:
    def __init__(self, reference: Prepared, options: Options, cores: np.ndarray | None) -> None:
        vertices, faces = reference.shape.vertices, reference.shape.faces
        assert faces is not None
        if (
            options.radius
            or options.normal_radius
            or options.registration_error
            or cores is not None
        ):
            raise InputError(
                f"{reference.name} is a mesh; radius, normal_radius, core_points and "
                "registration_error are for clouds"
            )
        size = diagonal(reference)
        if face_areas(vertices, faces).sum() <= 1e-12 * size**2:
            raise InputError(f"{reference.name}: its faces have no area to measure against")
        self.reference, self.options, self.surface = reference, options, signed_surface(reference)
        allowed = max(map(abs, options.band)) if options.band else None
        tall = max(SETTINGS.tall * size, SETTINGS.tall_in_tolerances * (allowed or 0))
        self.lengths = Lengths(options.max_distance or tall, allowed, options.max_distance)
        self.reach = self.lengths.tall

    def on_part(self, scan: Scan) -> np.ndarray:
        return measure_to_mesh(self.surface, scan.points, self.lengths, None, scan.ignored).on_part

    def marked_off_it(self, scan: Scan) -> int:
        """How many points stand off the model in places that are ignored."""
        heights, _, faces = self.surface.offsets(scan.points)
        return int(np.sum(scan.ignored.hold(scan.points, faces) & (heights > self.reach)))

    def __call__(self, scan: Scan, log: StageLog, threads: int | None) -> Findings:
        notes, viewpoints, band = [], scan.viewpoints, self.options.band
        if share := self.surface.inward_share:
            fault = "is inside out" if share > 0.999 else "has faces that are wound inward"
            notes.append(f"The reference {fault}; deviations are still positive outside.")
        with log.stage("measure"):
            if viewpoints is not None and not is_possible(
                self.surface, scan.points, viewpoints, self.reach
            ):
                notes.append("The viewpoint was not used: from there, the model hides the scan.")
                viewpoints = None
            measured = measure_to_mesh(
                self.surface, scan.points, self.lengths, viewpoints, scan.ignored
            )
        with log.stage("regions"):
            regions = unshared_regions(measured) + (
                deviating_regions(measured, band) if band else []
            )
        with log.stage("coverage"):
            samples = mesh_states(self.reference, measured)
        with log.stage("features"):
            features = tuple(measure_features(self.reference, measured))
        totals = None
        if not self.surface.is_closed and is_level(mesh_samples(self.reference)[1]):
            with log.stage("volumes"), workers(threads) as team:
                totals = self._earthworks(measured, team)
        return Findings(measured, slice(None), regions, *samples, features, totals, tuple(notes))

    def _earthworks(self, measured: Measurement, team: Workers) -> Earthworks | None:
        """Against open ground, as against a survey of the places straight under the scan."""
        points = measured.points[
            np.isin(measured.states, (State.SHARED, State.EXTRA, State.MISSING))
        ]
        above = np.c_[points[:, :2], np.full(len(points), self.surface.vertices[:, 2].max())]
        above[:, 2] += self.reach
        drops = cast(self.surface, above, -UP).distances
        if (over := np.isfinite(drops)).sum() < SETTINGS.fewest_datum_points:
            return None
        terrain = Terrain(above[over] - np.outer(drops[over], UP), None)
        surveys = Surveys(terrain, points[over], self.options._replace(max_distance=None))
        change = surveys.measure(None, None, team)[0]
        return earthworks(surveys, change, changed_groups(change, (0, 0)))[0]


class CloudGauge:
    def __init__(self, reference: Prepared, options: Options, cores: np.ndarray | None) -> None:
        self.reference, self.options, self.cores = reference, options, cores
        size, vertices = diagonal(reference), reference.shape.vertices
        spreads = np.linalg.svd(
            vertices[some_rows(len(vertices), 5000)] - vertices[0], compute_uv=False
        )
        if spreads[1] <= 1e-6 * spreads[0]:
            raise InputError(f"{reference.name}: its points lie on a line, and span no area")
        for name, most in (("radius", size / 4), ("normal_radius", size)):
            if (getattr(options, name) or 0) > most:
                raise InputError(
                    f"{name} {getattr(options, name):g} is too wide for {reference.name}, which "
                    f"measures {size:.3g} across; give at most {most:.3g}"
                )
        least = SETTINGS.tall_in_tolerances * max(map(abs, options.band or (0,)))
        self.reach = options.max_distance or max(SETTINGS.cloud_reach * size, least)

    def on_part(self, scan: Scan) -> np.ndarray:
        return np.ones(len(scan.points), bool)

    def __call__(self, scan: Scan, log: StageLog, threads: int | None) -> Findings:
        with log.stage("measure"), workers(threads) as team:
            surveys = Surveys(terrain_of(self.reference), scan.points, self.options)
            measured, places = surveys.measure(self.cores, scan.viewpoints, team)
            measured.states[scan.ignored(measured)] = State.IGNORED
        terrain, band = surveys.terrain, self.options.band
        with log.stage("volumes"):
            changed = changed_groups(measured, (0, 0))
            totals, shares = earthworks(surveys, measured, changed)
            measured = measured._replace(volumes=shares)
        with log.stage("regions"):
            beyond = changed_groups(measured, band) if band else changed
            regions = unshared_regions(measured) + changed_regions(measured, beyond, band or (0, 0))
        with log.stage("coverage"):
            states = np.full(len(self.reference.shape.vertices), State.UNSEEN, np.uint8)
            states[terrain.rows[surveys.seen]] = State.SHARED
            states[measured.faces[measured.states == State.MISSING]] = State.MISSING
            rows = terrain.rows[some_rows(len(terrain.rows), SETTINGS.coverage_samples)]
        samples = self.reference.shape.vertices[rows]
        return Findings(measured, places, regions, samples, states[rows], earthworks=totals)

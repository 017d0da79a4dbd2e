"""`locate`: vote for poses, refine them, weigh their evidence, and share the scan out."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from homolog.geometry.rigid import world_pose
from homolog.geometry.sampling import face_areas, sample_faces
from homolog.geometry.scatter import diameter
from homolog.geometry.voxels import voxel_means
from homolog.inputs import checks
from homolog.inputs.prepared import Prepared, prepare
from homolog.io.viewpoints import viewpoints_of
from homolog.parallel.threads import Workers, workers
from homolog.registration.locate import odds, search
from homolog.registration.locate.evidence import gather
from homolog.registration.locate.labelling import points_on
from homolog.registration.locate.result import Instance, Location
from homolog.registration.locate.scene import reduce_scan
from homolog.registration.locate.selection import winners
from homolog.registration.locate.settings import SETTINGS
from homolog.registration.locate.template import Template, template_of
from homolog.registration.locate.units import Reading, Sizes, readings
from homolog.registration.locate.voting import PairTable, pair_table, voted_poses
from homolog.registration.problem import checked_up
from homolog.shape import Both, Direction, InputError, Shape, ShapeLike
from homolog.stages import StageLog

_FEWEST_POINTS = 50
_ON_FACES = 300_000  # points that stand for a scan that is a mesh
_SURE = 0.99  # the probability by which a less usual unit wins over the usual one


@dataclass(frozen=True)
class Problem:
    template: Template
    table: PairTable
    scan: Prepared
    points: np.ndarray  # the scan's vertices, then more on its faces if those are large
    viewpoint: np.ndarray | None
    up: Both | None
    most: int | None
    workers: Workers
    log: StageLog = field(repr=False)


def locate(
    model: ShapeLike,
    scan: ShapeLike,
    *,
    viewpoint: ArrayLike | None = None,
    most: int | None = None,
    up: Direction | tuple[Direction, Direction] | None = None,
    unit_factor: float | None = None,
    threads: int | None = None,
) -> Location:
    """Every copy of `model` in `scan`, at the model's own size. An absent model gives none.

    The model is a mesh or a cloud; a prepared one keeps its set-up for the next scan.

    viewpoint: where the sensor stood, in the scan's frame: (0, 0, 0) for a camera's own cloud.
        By default it is the file's, as a depth image has one. A merged scan needs none.
    most: return only so many copies, the likeliest.
    up: the vertical, if the copies stand upright: "z", "-y" or a vector; or the model's and
        the scan's.
    unit_factor: from the model's unit to the scan's, such as 0.001 from millimetres to metres.
        By default it comes from the files' units, or else from the sizes.
    threads: 1 keeps to the calling thread. The result does not depend on it.
    """
    most = None if most is None else checks.checked_count(most, "most", 1)
    if unit_factor is not None:
        unit_factor = checks.checked_length(unit_factor, "unit_factor")
    verticals, log = checked_up(up), StageLog("locate")
    model, scan = prepare(model, "the model"), prepare(scan, "the scan")
    eye = _viewpoint(viewpoint, scan)
    with workers(threads) as pool:
        with log.stage("describe the model"):
            template, table = model.cached("locate", lambda: _described(model))
        points = _surface_points(scan.shape)
        problem = Problem(template, table, scan, points, eye, verticals, most, pool, log)
        size, sizes = template.frame.unit, Sizes.of(points)
        options = readings(model.shape, scan.shape, size, sizes)
        reading, *others = [Reading(unit_factor)] if unit_factor else options
        fits = sizes.hold(size * reading.factor)
        instances = _copies(problem, reading.factor) if fits else ()
        for other in others if not _best(instances) >= SETTINGS.good else ():
            if _best(found := _copies(problem, other.factor)) >= _SURE:
                reading, instances = other, found
                break
    reason = (
        _reason(instances) if fits else f"No copy can show. {sizes.refusal(size * reading.factor)}"
    )
    blind = "the scan has no viewpoint; if it is one view, giving that makes the search surer"
    return Location(
        instances,
        reading.factor,
        eye,
        model,
        scan,
        verdict=instances[0].verdict if instances else "failed",
        reason=f"{reason} {reading.words}".strip(),
        notes=(blind,) if eye is None and fits and _best(instances) < SETTINGS.good else (),
        stages=tuple(log.stages),
    )


def _viewpoint(given: ArrayLike | None, scan: Prepared) -> np.ndarray | None:
    if given is not None:
        return checks.checked_point(given, "viewpoint")
    stored = viewpoints_of(scan.shape)
    return stored if stored is not None and stored.ndim == 1 else None


def _described(model: Prepared) -> tuple[Template, PairTable]:
    shape = model.shape
    if shape.faces is not None and not face_areas(shape.vertices, shape.faces).any():
        raise InputError(f"{model.name}: its faces have no area")
    if (
        shape.faces is None
        and (count := len(voxel_means(shape.vertices, 1e-3 * diameter(shape.vertices))))
        < _FEWEST_POINTS
    ):
        raise InputError(
            f"{model.name}: it has {count} distinct points, and a cloud needs {_FEWEST_POINTS}"
        )
    template = template_of(shape)
    return template, pair_table(template.voters)


def _surface_points(scan: Shape) -> np.ndarray:
    """A coarse mesh has too few vertices to show a surface."""
    if scan.faces is None or len(scan.vertices) > _ON_FACES:
        return scan.vertices
    return np.r_[
        scan.vertices, sample_faces(scan.vertices, scan.faces, _ON_FACES, np.random.default_rng(0))
    ]


def _copies(problem: Problem, factor: float) -> tuple[Instance, ...]:
    template, pool, stage = problem.template, problem.workers, problem.log.stage
    points = problem.points
    with stage("reduce"):
        scan = reduce_scan(points, template.frame.unit * factor, problem.viewpoint)
    with stage("propose pairs"):
        poses, votes = voted_poses(problem.table, scan, pool)
    with stage("refine pairs"):
        keep = _upright(poses, problem.up, 2 * SETTINGS.upright_degrees)
        poses = search.refined(template, scan, poses[keep], votes[keep], pool)
        poses = poses[_upright(poses, problem.up, SETTINGS.upright_degrees)]
    with stage("judge"):
        for_poses, for_copies = odds.tables(scan.scene.has_viewpoint)
        evidence = gather(template, scan.scene, poses)
        scores = odds.log_odds(odds.features(evidence), for_poses)
        won = winners(template, poses, scores, evidence.claims)
        chances = expit(odds.log_odds(won.standings, for_copies))
        order = np.argsort(-chances, stable=True)[: np.count_nonzero(chances >= SETTINGS.listed)]
    with stage("lift"):
        poses = search.polished(template, scan.scene, poses[won.rows[order]], pool)
        visible = gather(template, scan.scene, poses).visible
        on = points_on(template, scan, points, poses)
    transforms, kept = world_pose(poses, template.frame, scan.frame), problem.scan.kept
    numbers = np.arange(problem.scan.count) if kept is None else kept
    instances = (
        Instance(
            transform,
            "good" if chance >= SETTINGS.good else "ambiguous",
            float(chance),
            float(share),
            numbers[rows[rows < len(numbers)]],
            rmse,
        )
        for transform, chance, share, (rows, rmse) in zip(
            transforms, chances[order], visible, on, strict=True
        )
    )
    return tuple(instances)[: problem.most]


def _upright(poses: np.ndarray, up: Both | None, degrees: float) -> np.ndarray:
    if up is None:
        return np.ones(len(poses), bool)
    return poses[:, :3, :3] @ up[0] @ up[1] > np.cos(np.radians(degrees))


def _best(instances: tuple[Instance, ...]) -> float:
    return instances[0].probability if instances else 0.0


def _reason(instances: tuple[Instance, ...]) -> str:
    good = sum(each.verdict == "good" for each in instances)
    doubtful = len(instances) - good
    if good:
        found = "One copy of the model lies" if good == 1 else f"{good} copies of the model lie"
        return f"{found} in the scan" + (f", and perhaps {doubtful} more." if doubtful else ".")
    if doubtful:
        return f"No copy is sure: the likeliest has a probability of {_best(instances):.2f}."
    return "No copy of the model was found in the scan."

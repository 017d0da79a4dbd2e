"""The specimen that the first template is made from."""

from collections.abc import Sequence

import numpy as np

from homolog.geometry import mesh
from homolog.geometry.sampling import face_areas, sample_faces
from homolog.geometry.welding import central_members
from homolog.inputs.prepared import Prepared
from homolog.matching.atlas.settings import SETTINGS
from homolog.matching.atlas.tasks import SpecimenSource
from homolog.matching.wrap.pyramid import template_of
from homolog.parallel import Arrays, Runner
from homolog.shape import InputError, Shape

_QUANTILES = np.linspace(0.05, 0.95, 7)


def by_centrality(sources: Sequence[SpecimenSource], runner: Runner) -> list[int]:
    """The readable specimens, from the most usual proportions to the least; meshes come first."""
    surveys = list(runner.map("reading", [each.task(_survey, key="") for each in sources]))
    rows = [row for row, each in enumerate(surveys) if "error" not in each]
    if len(rows) < 2:
        causes = [
            f"{s.name}: {e['error']}" for s, e in zip(sources, surveys, strict=True) if "error" in e
        ]
        raise InputError(
            "; ".join(
                [f"an atlas needs two usable specimens, and there are {len(rows)}", *causes[:3]]
            )
        )
    traits = np.array([surveys[row]["traits"] for row in rows])
    offsets = np.abs(traits - np.median(traits, axis=0))
    distances = (offsets / (np.median(offsets, axis=0) + 0.005)).mean(1)
    clouds = [bool(surveys[row]["cloud"]) for row in rows]
    return [rows[place] for place in np.lexsort((distances, clouds))]


def _survey(prepared: Prepared) -> Arrays:
    """Proportions that no pose, size or mirror changes, and that a missing part does."""
    shape, rng = prepared.shape, np.random.default_rng(0)
    areas = None if shape.faces is None else face_areas(shape.vertices, shape.faces)
    cloud = areas is None or not areas.sum() > 0
    if cloud or shape.faces is None:
        points = shape.vertices[rng.integers(len(shape.vertices), size=SETTINGS.survey_points)]
    else:
        points = sample_faces(shape.vertices, shape.faces, SETTINGS.survey_points, rng, areas)
    radii = np.linalg.norm(points - points.mean(0), axis=1)
    spreads = np.sqrt(np.linalg.eigvalsh(np.cov(points.T)).clip(0))
    extent = 0.0 if areas is None else areas.sum() ** 0.5 / 4
    traits = np.r_[np.quantile(radii, _QUANTILES), spreads, extent] / (radii.mean() + 1e-300)
    return {"traits": traits, "cloud": np.array(cloud)}


def first_template(prepared: Prepared, count: int) -> Shape:
    """Without debris and, if it has many more than `count` vertices, with that many, evenly spread.

    The faces are then the dual of the vertices' cells on the surface, so thin bone keeps two sides.
    """
    template = template_of(prepared)
    finest, level = template.finest, template.level(count)
    points, faces = finest.points.astype(float), finest.faces
    if level.owner is not None:
        points = points[central_members(finest.points, level.owner, level.points)]
        if faces is not None:
            faces = level.owner[faces]
            used, faces = mesh.used_part(faces[np.sort(mesh.distinct_faces(faces))], len(level))
            points = points[used]
    return Shape(template.frame.world(points), faces, space=prepared.shape.space)

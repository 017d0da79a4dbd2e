"""How each specimen differs from its own mirror image (Klingenberg et al., 2002)."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from homolog.geometry.rigid import fit_rigid, moved
from homolog.geometry.surface import Projection, Surface, blend
from homolog.inputs.prepared import prepare
from homolog.matching import match
from homolog.matching.atlas.procrustes import centroid_size
from homolog.matching.atlas.settings import SETTINGS
from homolog.matching.atlas.statistics.sample import Sample
from homolog.matching.wrap.guides import Constraints
from homolog.matching.wrap.pipeline import wrap_from
from homolog.matching.wrap.starts import InitialMap
from homolog.parallel.threads import SERIAL
from homolog.shape import Floats, InputError, Shape
from homolog.stages import Result, StageLog

_SAMPLES, _ROUNDS = 1500, 20  # of the ICP that lays the mirror image on the mean


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Asymmetry(Result):
    """Distances from a specimen to the symmetric form half way to its mirror image.

    They are in its unit, and NaN where it lacks either side.
    """

    names: list[str]
    maps: Floats  # (k, n)
    figures: Floats  # (k,) the root mean square of each map, by area
    relative: Floats  # (k,) the same over the specimen's size
    fluctuating: Floats  # (k,) the same, without what the specimens have in common
    mean: Shape  # the atlas's
    directional: Floats  # (n,) the map of what they have in common, at the mean's size

    @property
    def shape(self) -> Shape:
        """The mean, with what the specimens have in common as a property."""
        return replace(self.mean, properties={"asymmetry": self.directional})

    def _details(self) -> dict[str, Any]:
        keys = "name", "asymmetry", "relative", "fluctuating"
        rows = zip(self.names, self.figures, self.relative, self.fluctuating, strict=True)
        return {"specimens": [dict(zip(keys, row, strict=True)) for row in rows]}

    def __repr__(self) -> str:
        return f"<Asymmetry: {self.verdict}: {self.reason}>"


def asymmetry(sample: Sample) -> Asymmetry:
    mean, rows = sample.model.mean, np.flatnonzero(sample.fitted).tolist()
    if not rows:
        raise InputError("asymmetry: the mean fits none of the specimens")
    partners, paired, doubt = _opposites(mean, sample.weights)
    radius = centroid_size(mean.vertices, sample.weights)
    offsets = np.full((len(sample.specimens), *mean.vertices.shape), np.nan, np.float32)
    for row in rows:  # in the mean's pose and size, where the specimens' can be averaged
        specimen = sample.specimens[row]
        known = paired & specimen.supported & specimen.supported[partners.corners].all(1)
        weights, vertices = sample.weights * known, specimen.unmirrored()
        vertices = moved(vertices, fit_rigid(vertices, mean.vertices, weights))
        vertices *= radius / sample.sizes[row]
        image = -blend(vertices, partners.corners, partners.weights)
        offsets[row, known] = (vertices - moved(image, fit_rigid(image, vertices, weights)))[
            known
        ] / 2
    counts = np.isfinite(offsets).sum(0)
    common = np.nansum(offsets, axis=0) / np.where(counts, counts, np.nan)
    scales = sample.sizes / radius
    maps = np.linalg.norm(offsets, axis=2) * scales[:, None]
    own = np.array([np.linalg.norm(each - common, axis=1) for each in offsets]) * scales[:, None]
    figures, worst = _rms(maps, sample.weights), ""
    if np.isfinite(figures).any():
        most = int(np.nanargmax(figures))
        worst = f"; {sample.specimens[most].name} has the most, {figures[most]:.3g}"
    doubts = [doubt] * bool(doubt)
    if (doubted := sample.doubted(sample.fitted)).any():
        doubts.append(f"check the wraps of {sample.named(doubted)}")
    reason = f"the median asymmetry is {np.median(np.nan_to_num(figures[rows])):.3g}{worst}"
    unfit = f"no asymmetry, since the mean does not fit: {sample.named(~sample.fitted)}"
    return Asymmetry(
        names=[each.name for each in sample.specimens],
        maps=maps,
        figures=figures,
        relative=figures / sample.sizes,
        fluctuating=_rms(own, sample.weights),
        mean=mean,
        directional=np.linalg.norm(common, axis=1),
        verdict="ambiguous" if doubts else "good",
        reason="; ".join([reason, *doubts]),
        notes=() if sample.fitted.all() else (unfit,),
    )


def _rms(maps: np.ndarray, weights: np.ndarray) -> np.ndarray:
    areas = np.isfinite(maps) @ weights
    return np.sqrt(np.nan_to_num(maps) ** 2 @ weights / np.where(areas, areas, np.nan))


def _opposites(mean: Shape, weights: np.ndarray) -> tuple[Projection, np.ndarray, str]:
    """Each vertex's place on the mean's other side, whether it has one, and any doubt."""
    (gap, image), (second, _), _ = sorted(_mirror_images(mean, weights), key=lambda each: each[0])
    if gap > SETTINGS.symmetric_within:
        raise InputError(
            "asymmetry: the mean is not symmetric about any plane, as a skull or a pelvis is"
        )
    # The mean has an asymmetry of its own, so its mirror image must bend to fit it.
    shape, start = prepare(mean), InitialMap(image, np.ones(len(image)), True, "good", "")
    matcher, constraints = partial(match, threads=1), Constraints(unbiased=True)
    skin = wrap_from((shape, shape), start, constraints, matcher, SERIAL, StageLog("mirror"))
    doubt = ""
    if second < SETTINGS.symmetric_rival * gap:
        doubt = "the mean is about as symmetric about another plane"
    elif skin.verdict != "good" or not skin.mirrored:
        doubt = "the mean's two sides do not match well"
    return Surface(mean.vertices, mean.faces).project(skin.vertices), skin.supported, doubt


def _mirror_images(mean: Shape, weights: np.ndarray) -> list[tuple[float, np.ndarray]]:
    """In each principal plane, and laid onto the mean; with the gap of all but a tenth of it."""
    centre = weights @ mean.vertices
    centred, surface = mean.vertices - centre, Surface(mean.vertices, mean.faces)
    variances, axes = np.linalg.eigh(centred.T * weights @ centred)
    rows = np.random.default_rng(0).choice(len(weights), _SAMPLES, p=weights)
    images = []
    for axis in axes.T:
        image = mean.vertices - 2 * np.outer(centred @ axis, axis)
        points = image[rows]
        for _ in range(_ROUNDS):
            points = moved(points, fit_rigid(points, surface.project(points).points))
        gap = np.quantile(surface.project(points).distances, 0.9) / variances.sum() ** 0.5
        images.append((float(gap), moved(image, fit_rigid(image[rows], points))))
    return images

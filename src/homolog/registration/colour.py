"""Let colour or intensity decide what the geometry leaves open: a painted wall, a printed can."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from homolog.geometry.icp import Icp, OneWay, Side, noise
from homolog.geometry.neighbours import nearest
from homolog.geometry.normals import frames_around
from homolog.registration.brightness import Sampled, brightness_samples
from homolog.registration.description import Described
from homolog.registration.hypotheses import Hypotheses, score
from homolog.registration.odds import fixed_odds
from homolog.registration.pair import DescribedPair, pair_up
from homolog.registration.proposers import matched_poses
from homolog.registration.reduction import Cloud
from homolog.registration.refinement import (
    last_move,
    levelled,
    real_points,
    spacing_of,
    twists_of,
)
from homolog.registration.residuals import Residuals, measure
from homolog.registration.settings import SETTINGS
from homolog.registration.shading import Overlay, Shading, blurred, overlay
from homolog.registration.verdict import rival_rows

_RINGS = np.outer([1.5, 3, 5, 7], np.exp(2j * np.pi * np.arange(12) / 12))  # in voxels
_LEAST_NOISE = 0.01  # in voxels, so that exact points do not drown the colours
_FEWEST_SHARED = 10
_TIE, _CLEAR_LEAD = 0.05, 2.0  # in the logarithm of what a correlation lacks of 1
_LEAST_STEP = 0.005  # of the blur


class Agreeing(NamedTuple):
    """Distinct poses under which the two patterns agree."""

    found: Hypotheses
    features: np.ndarray  # for their calibrated odds
    finish: Callable[[np.ndarray], Residuals]  # refines one of them


def by_colour(found: Hypotheses) -> tuple[Hypotheses, Residuals] | None:
    """Those poses, best first. None if there are none."""
    if found.pair.problem.keep_init or not (agreeing := agreeing_poses(found)):
        return None
    ranked = replace(agreeing.found, odds=fixed_odds("colour", agreeing.features)).ranked()
    return ranked, agreeing.finish(ranked.poses[0])


def agreeing_poses(found: Hypotheses) -> Agreeing | None:
    problem = found.pair.problem
    samples = brightness_samples([each.shape for each in problem.shapes], SETTINGS.working_points)
    if samples is None:
        return None
    with problem.log.stage("colour"):
        return _search(found, samples)


def _search(found: Hypotheses, samples: list[Sampled]) -> Agreeing | None:
    pair, problem = found.pair, found.pair.problem
    placed = [(c.frame.local(p), v) for c, (p, v) in zip(pair.clouds, samples, strict=True)]
    widths = [each for each in SETTINGS.colour_widths if each >= min(1.2 * spacing_of(pair), 1)]
    blurs = problem.workers.map(lambda w: (blurred(*placed[0], w), blurred(*placed[1], w)), widths)
    levels = dict(zip(widths, blurs, strict=True))
    real, coarse, fine = real_points(pair), [w for w in widths if w >= 1], levels[1]

    def refined(pose: np.ndarray, widths: list[float]) -> np.ndarray:
        return _coloured_icp(pair, real, pose, [levels[width] for width in widths])

    source, target = (_described(*each) for each in zip(pair.clouds, fine, strict=True))
    matched = matched_poses(pair_up(source, target, problem), SETTINGS.quick)
    starts = found.poses[np.r_[0, rival_rows(found)]]
    if problem.init is not None:  # its neighbourhood alone; ICP may have slid away from it
        starts = np.r_[starts, pair.in_voxels(problem.init[None])]
        matched = matched[pair.distance.between(starts[-1:], matched)[0] < SETTINGS.near_start]
    tries = [(pose, coarse) for pose in starts] + [(pose, coarse[-2:]) for pose in matched]
    poses = np.array(problem.workers.map(lambda each: refined(*each), tries))
    correlations, likelihoods = np.array([overlay(*fine, pose).agreement() for pose in poses]).T
    agree = (correlations > SETTINGS.colour_correlation) & (likelihoods > SETTINGS.colour_odds)
    tried = score(pair, poses, "colour")
    agree &= tried.odds > found.odds[0] - SETTINGS.colour_odds
    if not agree.any():
        return None
    rows = np.flatnonzero(agree)[np.argsort(-correlations[agree], kind="stable")]
    rows = rows[pair.distance.distinct(poses[rows], SETTINGS.same)]

    def finish(pose: np.ndarray) -> Residuals:
        pose = refined(pose, widths[len(coarse) - 1 :])
        return measure(pair, *real, pose, overlay(*fine, pose))

    return Agreeing(tried[rows], _features([overlay(*fine, each) for each in poses[rows]]), finish)


def _features(overlays: list[Overlay]) -> np.ndarray:
    """Each pose's misfit, then what the first shows: overlap must not choose between tiles."""
    correlations, likelihoods = np.array([each.agreement() for each in overlays]).T
    misfits, gradients = np.log(1.02 - correlations), overlays[0].gradients[1]
    spreads = np.linalg.eigvalsh(gradients.T @ gradients)
    # Between the periods of a tiling, noise leaves differences of about `_TIE`.
    behind = np.log1p((misfits - misfits[0]).clip(max=_CLEAR_LEAD) / _TIE)
    lead = behind[1] if len(behind) > 1 else np.log1p(_CLEAR_LEAD / _TIE)
    evenness = np.log(spreads[1] / spreads[2] + 1e-3)  # low for stripes
    shared = np.log(likelihoods[0]), evenness, lead, np.log(len(misfits))
    return np.c_[misfits, behind, np.tile(shared, (len(misfits), 1))]


def _described(cloud: Cloud, shading: Shading) -> Described:
    """Fourier coefficients of the brightness on rings, turned to the direction of its rise."""
    frames = frames_around(cloud.normals)[:, :2]
    around = cloud.points[:, None] + np.column_stack([_RINGS.real.flat, _RINGS.imag.flat]) @ frames
    rows = nearest(shading.tree, around.reshape(-1, 3), 3.0)[0].reshape(-1, *_RINGS.shape)
    values, seen = shading.values[rows], rows >= 0
    means = (values * seen).sum((1, 2), keepdims=True) / seen.sum((1, 2), keepdims=True).clip(1)
    spectra = np.fft.ifft(seen * (values - means))[..., :4]
    rise = np.exp(1j * np.angle(spectra[..., 1].sum(axis=1, keepdims=True)))
    spectra = (spectra * rise[..., None].conj() ** np.arange(4)).reshape(len(rows), -1)
    contrast = np.linalg.norm(spectra, axis=1, keepdims=True) + 1e-12

    def with_flip(planar: np.ndarray) -> np.ndarray:
        return np.stack([np.c_[planar.real, s * planar.imag] for s in (1, -1)], dtype=np.float32)

    saliency = np.log(contrast[:, 0] * seen.mean((1, 2)) ** 4 + 1e-12)
    return Described(cloud, with_flip(spectra / contrast), with_flip(rise), saliency)


def _coloured_icp(
    pair: DescribedPair,
    real: tuple[Side, Side],
    pose: np.ndarray,
    levels: list[tuple[Shading, Shading]],
) -> np.ndarray:
    closest = OneWay(real[0].samples, real[1].tree)

    def term(poses: np.ndarray, shared: Overlay) -> np.ndarray:
        geometry = closest(poses, SETTINGS.fine)
        return geometry / (noise(geometry)[0] ** 2 + _LEAST_NOISE**2) + shared.equations()

    def overlays() -> Iterator[Overlay]:
        for source, target in levels:
            for _ in range(SETTINGS.colour_steps):
                if len((shared := overlay(source, target, icp.poses[0])).points) < _FEWEST_SHARED:
                    break
                yield shared
                if last_move(pair, icp) < _LEAST_STEP * source.width:
                    break

    icp = Icp(term, levelled(pair, pose[None]), twists_of(pair))
    return icp.run(overlays())[0]

"""From the finest fit to a position for every vertex."""

from typing import NamedTuple

import numpy as np

from homolog.geometry.arap import Deformation, Springs, solve_positions
from homolog.geometry.graphs import smoothed
from homolog.geometry.rigid import moved
from homolog.matching.wrap.fitting import Fit
from homolog.matching.wrap.following import Skin, with_followers
from homolog.matching.wrap.guides import Guides, LevelGuides
from homolog.matching.wrap.mapping import INNER, LACKING, OUTER
from homolog.matching.wrap.pyramid import Target, Template
from homolog.matching.wrap.settings import SETTINGS
from homolog.matching.wrap.unfolding import unfolded
from homolog.matching.wrap.verdict import Flaw, flaws_of
from homolog.shape import Both


class Placement(NamedTuple):
    vertices: np.ndarray  # in the target's own coordinates
    supported: np.ndarray
    layers: Both  # of the template's vertices and of the target's, as `mapping` numbers them
    covered: float  # the share of the target's area
    flaws: list[Flaw]


def finished(template: Template, target: Target, guides: Guides, fit: Fit) -> Placement:
    level, on_level = fit.level, guides.at(fit.level, fit.frame)
    agreement, covered = fit.agreement(SETTINGS.fine.facing)
    positions = _with_rigid_regions(fit, on_level).astype(float)
    if target.exact and guides.stiffness <= 1:
        weights = (2 * agreement).clip(max=1) * ~(guides.free | guides.rigid)
        positions = _snapped(fit, positions, weights, target)
    lying = (smoothed(level.links, agreement) > 0.25) & ~guides.free
    leads = (~level.inside | lying & (agreement > 0)) & ~guides.lacking | guides.rigid
    positions = with_followers(Skin(level, positions, leads), fit.bend.linear)
    positions, spoilt = unfolded(
        level,
        Deformation(positions, fit.bend.linear),
        ~guides.rigid,
        lambda points: target.finest.crosses_near(fit.frame.world(points)),
    )
    supported = np.zeros(len(template.points), bool)
    layers = np.where(template.inner >= 0, INNER, OUTER).astype(np.int8)
    supported[~template.loose] = lying
    layers[~template.loose] = np.where(guides.lacking | level.hidden & ~lying, LACKING, OUTER)
    vertices = target.frame.world(fit.frame.world(template.with_loose_pieces(positions)))
    return Placement(
        vertices,
        supported[template.place],
        (layers[template.place], np.where(target.inner, INNER, OUTER).astype(np.int8)),
        float(np.average(covered > 0.25, weights=fit.other.areas)),
        flaws_of(fit, spoilt, template.vertices, vertices),
    )


def _with_rigid_regions(fit: Fit, on_level: LevelGuides) -> np.ndarray:
    """Stiff edges leave a region nearly rigid. This makes it so, and eases the surroundings."""
    level, positions = fit.level, fit.bend.positions
    if not on_level.regions:
        return positions
    exact, rigid = positions.copy(), np.zeros(len(level), bool)
    motions = on_level.rigid_motions(level, positions)
    for nodes, motion in zip(on_level.regions, motions, strict=True):
        exact[nodes], rigid[nodes] = moved(level.points[nodes], motion), True
    still = np.zeros_like(positions)
    weights = np.where(rigid, 1e3, level.areas / SETTINGS.start_width**2)
    springs = Springs.towards(exact - positions, weights)
    steps = Deformation(still, np.zeros_like(fit.bend.linear))
    eased = positions + solve_positions(still, level.links, steps, springs, SETTINGS.iterations)
    return np.where(rigid[:, None], exact, eased)


def _snapped(fit: Fit, positions: np.ndarray, weights: np.ndarray, target: Target) -> np.ndarray:
    """Put vertices exactly on the target's faces."""
    rows = np.flatnonzero(weights > 0)
    closest = target.surface.project(target.frame.world(fit.frame.world(positions[rows]))).points
    steps = np.zeros_like(positions)
    steps[rows] = fit.frame.local(target.frame.local(closest)) - positions[rows]
    nearness = (2 - 2 * np.linalg.norm(steps, axis=1) / SETTINGS.snap_distance).clip(0, 1)
    steps *= (weights * nearness)[:, None]
    return positions + steps

"""From the finest fit to a position for every vertex."""

from typing import NamedTuple

import numpy as np

from homolog.geometry.arap import Deformation, Springs, solve_positions
from homolog.geometry.graphs import smoothed
from homolog.geometry.rigid import moved
from homolog.matching.wrap.fitting import Fit
from homolog.matching.wrap.following import Skin, with_followers
from homolog.matching.wrap.guides import Guides, LevelGuides
from homolog.matching.wrap.pyramid import Target, Template
from homolog.matching.wrap.settings import SETTINGS
from homolog.matching.wrap.unfolding import unfolded


class Placement(NamedTuple):
    vertices: np.ndarray  # in the target's own coordinates
    supported: np.ndarray
    covered: float  # the share of the target's area


def finished(template: Template, target: Target, guides: Guides, fit: Fit) -> Placement:
    on_level = guides.at(fit.level, fit.frame)
    agreement, covered = fit.agreement(SETTINGS.fine.facing)
    positions = _with_rigid_regions(fit, on_level).astype(float)
    if target.exact and guides.stiffness <= 1:
        weights = (2 * agreement).clip(max=1) * ~(guides.free | guides.rigid)
        positions = _snapped(fit, positions, weights, target)
    lying = smoothed(fit.level.links, agreement) > 0.25
    lying &= ~guides.free
    leads = ~fit.level.inside | lying & (agreement > 0) | guides.rigid
    positions = with_followers(Skin(fit.level, positions, leads), fit.bend.linear)
    bend = Deformation(positions, fit.bend.linear)
    positions, spoilt = unfolded(
        fit.level,
        bend,
        ~guides.rigid,
        lambda points: target.finest.crosses_near(fit.frame.world(points)),
    )
    print(spoilt.sum(), end=" ")
    supported = np.zeros(len(template.points), bool)
    supported[~template.loose] = lying
    return Placement(
        target.frame.world(fit.frame.world(template.with_loose_pieces(positions))),
        supported[template.place],
        float(np.average(covered > 0.25, weights=fit.other.areas)),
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

"""Procrustes ANOVA (Goodall, 1991), by permuting residuals (Freedman and Lane, 1983).

The effect is tested after the covariates. A vertex is compared with the largest effect anywhere
in each permutation (Westfall and Young, 1993), which corrects for the whole surface.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import orth

_MOST_LOCAL = 999  # permutations at the vertices, where each costs thousands of times more
_BLOCK = 1 << 20  # numbers in the arrays of one block of permutations
_TIE = 1e-5  # an effect that is smaller by less than this share differs by rounding


class Anova(NamedTuple):
    p_value: float
    r_squared: float
    f_statistic: float
    effect_size: float  # the standard deviations by which log F exceeds its permuted values
    degrees_of_freedom: tuple[int, int]  # of the effect, and of the residuals
    local_p_values: np.ndarray  # (n,) corrected for the whole surface
    least_p_value: float  # that so few specimens allow


class Design(NamedTuple):
    """Orthonormal bases, with a row for each specimen. Both are orthogonal to a constant."""

    effect: np.ndarray
    covariates: np.ndarray

    @staticmethod
    def of(effect: np.ndarray, covariates: np.ndarray) -> "Design":
        others = _basis(_standardised(covariates))
        effect = _standardised(effect)
        return Design(_basis(effect - others @ (others.T @ effect)), others)

    @property
    def degrees_of_freedom(self) -> tuple[int, int]:
        count, own = self.effect.shape
        return own, count - 1 - own - self.covariates.shape[1]


def anova(
    forms: np.ndarray, areas: np.ndarray, design: Design, permutations: int, seed: int
) -> Anova:
    """For (k, n, 3) superimposed forms, whose vertices weigh by `areas`."""
    count, (own, free) = len(forms), design.degrees_of_freedom
    residuals = (forms - forms.mean(0)).transpose(0, 2, 1).reshape(count, -1)
    residuals *= np.tile(np.sqrt(areas), 3)
    total = float(np.vdot(residuals, residuals))
    residuals -= design.covariates @ (design.covariates.T @ residuals)
    rng, same = np.random.default_rng(seed), np.arange(count)
    orders = np.vstack([same, rng.permuted(np.tile(same, (permutations, 1)), axis=1)])

    products = residuals @ residuals.T
    effects, others = (_explained(products, basis, orders) for basis in design)
    errors = (np.trace(products) - effects - others).clip(1e-12 * total + 1e-300)
    ratios = effects / own / (errors / free)
    logs = np.log(ratios + 1e-300)
    # Some permutations only exchange specimens that the design treats alike.
    alike = _explained(design.effect @ design.effect.T, design.effect, orders) > own * (1 - _TIE)
    return Anova(
        float(np.mean(ratios >= ratios[0] * (1 - _TIE))),
        float(effects[0] / (total or 1)),
        float(ratios[0]),
        float((logs[0] - logs.mean()) / (logs.std() or 1)),
        (own, free),
        _local_p_values(residuals, design, orders[: _MOST_LOCAL + 1]),
        float(alike.mean()),
    )


def _explained(products: np.ndarray, basis: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """The sum of squares that the basis explains with its rows in each order."""
    sums = np.zeros(len(orders))
    for column in basis.T:
        for block in np.array_split(np.arange(len(orders)), orders.size // _BLOCK + 1):
            rows = column[orders[block]]
            sums[block] += np.vecdot(rows @ products, rows)
    return sums


def _local_p_values(residuals: np.ndarray, design: Design, orders: np.ndarray) -> np.ndarray:
    """F rises with the share of a vertex's variance that the effect explains, so that will do."""
    count = len(residuals)
    sizes = np.sqrt(np.einsum("kc,kc->c", residuals, residuals).reshape(3, -1).sum(0))
    scaled = np.divide(residuals, np.tile(sizes + 1e-300, 3), dtype=float).astype(np.float32)

    def explained(basis: np.ndarray, block: np.ndarray) -> np.ndarray:
        rows = basis.astype(np.float32)[block].mT.reshape(-1, count)
        fitted = (rows @ scaled).reshape(len(block), -1, len(sizes))
        return np.einsum("bcn,bcn->bn", fitted, fitted)

    def shares(block: np.ndarray) -> np.ndarray:
        own = explained(design.effect, block)
        if design.covariates.size:
            own /= (1 - explained(design.covariates, block)).clip(_TIE)
        return own

    step = max(16, _BLOCK // residuals.shape[1]) // max(each.shape[1] for each in design) + 1
    largest = [shares(orders[n : n + step]).max(1) for n in range(0, len(orders), step)]
    below = np.searchsorted(np.sort(np.concatenate(largest)), shares(orders[:1])[0] * (1 - _TIE))
    return 1 - below / len(orders)


def _standardised(columns: np.ndarray) -> np.ndarray:
    varying = columns[:, np.ptp(columns, axis=0) > 0]
    centred = varying - varying.mean(0)
    return centred / np.linalg.norm(centred, axis=0)


def _basis(columns: np.ndarray) -> np.ndarray:
    """Without what rounding leaves of columns of length 1 that others explain."""
    largest = np.linalg.norm(columns, 2) if columns.size else 0.0
    return orth(columns, 1e-8 / largest) if largest else columns[:, :0]

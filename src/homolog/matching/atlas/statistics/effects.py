"""How form depends on a group or on a number, and whether chance could explain that."""

from dataclasses import dataclass, replace
from itertools import combinations
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from homolog.geometry.mesh import vertex_normals
from homolog.inputs.checks import checked_count, checked_seed
from homolog.matching.atlas.statistics.design import (
    Covariates,
    Term,
    Variable,
    covariate_terms,
    term_of,
)
from homolog.matching.atlas.statistics.permutation import Design, anova
from homolog.matching.atlas.statistics.sample import Sample
from homolog.shape import Floats, InputError, Mask, Shape
from homolog.stages import Result

MOST_GROUPS, MOST_PERMUTATIONS = 100, 100_000


class Options(NamedTuple):
    covariates: Covariates
    permutations: int
    alpha: float
    seed: int


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Effect(Result):
    """A permutation test, and its maps on the mean. Lengths are in the specimens' unit."""

    name: str  # of what was tested
    covariates: tuple[str, ...]
    used: Mask  # (k,) the specimens that it was taken of
    p_value: float
    r_squared: float  # the share of the variance in form that it explains beyond the covariates
    f_statistic: float
    effect_size: float  # the standard deviations by which log F exceeds its permuted values
    degrees_of_freedom: tuple[int, int]  # of the effect, and of the residuals
    permutations: int
    alpha: float
    mean: Shape  # the atlas's
    weights: Floats  # (n,) each vertex's share of its area
    difference: Floats  # (n,) distances
    outward: Floats | None  # (n,) their part along the mean's normals, if it is a mesh
    local_p_values: Floats  # (n,) corrected for the whole surface

    @property
    def significant(self) -> Mask:
        """(n,) without any effect, all are False in all but a share `alpha` of studies."""
        return self.local_p_values <= self.alpha + 1e-12

    @property
    def significant_share(self) -> float:
        """Of the area."""
        return float(self.weights @ self.significant)

    @property
    def distance(self) -> float:
        """The root mean square of `difference`."""
        return float(self.weights @ self.difference**2) ** 0.5

    @property
    def shape(self) -> Shape:
        """The mean, with the maps as properties."""
        maps = {"difference": self.difference, "outward": self.outward}
        maps |= {"p_value": self.local_p_values, "significant": self.significant.astype(np.uint8)}
        return replace(self.mean, properties={k: v for k, v in maps.items() if v is not None})

    def _details(self) -> dict[str, Any]:
        names = "name", "covariates", "p_value", "r_squared", "f_statistic", "effect_size"
        more = "degrees_of_freedom", "permutations", "alpha", "distance", "significant_share"
        figures = {name: getattr(self, name) for name in (*names, *more)}
        return figures | {"specimens": self.used.sum()}

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.verdict}: {self.reason}>"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Contrast(Effect):
    """`difference` is between the two means that lie furthest apart at a vertex.

    `outward` goes from the first group to the second, and is None for more than two.
    """

    means: dict[str, Shape]  # by group, in alphabetical order; at the covariates' means
    counts: dict[str, int]

    def _details(self) -> dict[str, Any]:
        return super()._details() | {"groups": self.counts}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Regression(Effect):
    """`difference` and `outward` go from the least value's form to the greatest's."""

    values: Floats  # (k,) for size, its logarithm
    scores: Floats  # (k,) each specimen's form along `slope`, less the covariates'; else NaN
    slope: Floats  # (n, 3) how far each vertex moves as the value rises by 1
    intercept: Floats  # (n, 3) the form at the value 0

    def at(self, value: float) -> Shape:
        """The expected form for a value, at the covariates' means."""
        return replace(self.mean, vertices=self.intercept + value * self.slope)


class _Study(NamedTuple):
    forms: np.ndarray  # of the specimens used, less what the covariates explain
    columns: np.ndarray  # the tested term's, centred
    coefficients: np.ndarray  # (columns, n, 3)
    fields: dict[str, Any]  # of an `Effect`, without its maps


def contrast(sample: Sample, groups: Variable, name: str, options: Options) -> Contrast:
    term = term_of(groups, name, _names(sample), sample.sizes, groups=True)
    study = _study(sample, term, options)
    labels, firsts, counts = np.unique(term.values[study.fields["used"]], True, False, True)
    means = study.forms.mean(0) + np.tensordot(study.columns[firsts], study.coefficients, 1)
    difference = np.zeros(means.shape[1])
    for first, second in combinations(means, 2):
        difference = np.maximum(difference, np.linalg.norm(second - first, axis=1))
    mean, keys = sample.model.mean, labels.tolist()
    return Contrast(
        **study.fields,
        difference=difference,
        outward=_outward(mean, means[1] - means[0]) if len(means) == 2 else None,
        means={key: replace(mean, vertices=each) for key, each in zip(keys, means, strict=True)},
        counts=dict(zip(keys, counts.tolist(), strict=True)),
    )


def regression(sample: Sample, values: Variable, name: str, options: Options) -> Regression:
    term = term_of(values, name, _names(sample), sample.sizes)
    if not term.is_numeric:
        raise InputError(f"{name}: a regression needs numbers; for groups, use a contrast")
    study = _study(sample, term, options)
    slope, used, centre = study.coefficients[0], study.fields["used"], study.forms.mean(0)
    direction = slope * sample.weights[:, None]
    scores = np.full(len(used), np.nan)
    scores[used] = np.tensordot(study.forms, direction) - np.vdot(centre, direction)
    change = slope * np.ptp(term.values[used])
    return Regression(
        **study.fields,
        difference=np.linalg.norm(change, axis=1),
        outward=_outward(sample.model.mean, change),
        values=term.values,
        scores=scores / (np.vdot(slope, direction) ** 0.5 or 1),
        slope=slope,
        intercept=centre - term.values[used].mean() * slope,
    )


def _study(sample: Sample, term: Term, options: Options) -> _Study:
    permutations, alpha = checked_count(options.permutations, "permutations", 19), options.alpha
    if permutations > MOST_PERMUTATIONS:
        raise InputError(
            f"permutations: {permutations:,} are over the limit of {MOST_PERMUTATIONS:,}"
        )
    if not (isinstance(alpha, Real) and 0 < float(alpha) < 1):
        raise InputError(f"alpha must be a number between 0 and 1, not {alpha!r}")
    others = covariate_terms(options.covariates, _names(sample), sample.sizes)
    used, notes = _usable(sample, [term, *others])
    columns = term.columns(used)
    covariates = np.hstack([np.empty((len(columns), 0)), *(each.columns(used) for each in others)])
    design, forms = _checked_design(term, columns, covariates), sample.forms(used)
    test = anova(forms, sample.weights, design, permutations, checked_seed(options.seed))

    columns, basis = columns - columns.mean(0), design.covariates
    mixes = np.linalg.pinv(np.c_[columns / np.abs(columns).max(), basis], 1e-10)
    coefficients = np.tensordot(mixes[: columns.shape[1]] / np.abs(columns).max(), forms, 1)
    if basis.size:
        forms -= np.tensordot(basis, np.tensordot(mixes[columns.shape[1] :], forms, 1), 1)

    names = tuple(each.name for each in others)
    after = f", after {' and '.join(names)}" if names else ""
    finding = "depends" if test.p_value <= alpha else "is not shown to depend"
    reason = (
        f"{'form' if sample.model.size is None else 'shape'} {finding} on {term.name}{after}: "
        f"p = {test.p_value:.2g}, R² = {test.r_squared:.2g}, in {used.sum():,} specimens"
    )
    doubts = []
    if test.least_p_value > alpha:
        doubts.append(f"with so few, p cannot fall below {test.least_p_value:.2g}")
    if sample.doubted(used).any():
        doubts.append(f"check the wraps of {sample.named(sample.doubted(used))}")
    fields = {key: value for key, value in test._asdict().items() if key != "least_p_value"}
    fields |= {"name": term.name, "covariates": names, "used": used, "notes": notes}
    fields |= {"permutations": permutations, "alpha": float(alpha)}
    fields |= {"mean": sample.model.mean, "weights": sample.weights}
    fields |= {"verdict": "ambiguous" if doubts else "good", "reason": "; ".join([reason, *doubts])}
    return _Study(forms, columns, coefficients, fields)


def _usable(sample: Sample, terms: list[Term]) -> tuple[np.ndarray, tuple[str, ...]]:
    """The specimens that can be used, and notes that name all the others."""
    causes = [("since the mean does not fit", ~sample.fitted), ("as broken", sample.broken)]
    causes += [(f"for lack of {term.name}", ~term.known) for term in terms]
    used, notes = np.ones(len(sample.specimens), bool), [n for term in terms for n in term.notes]
    for cause, rows in causes:
        if (used & rows).any():
            notes.append(
                f"left out of the test of {terms[0].name} {cause}: {sample.named(used & rows)}"
            )
        used &= ~rows
    if len(np.unique(terms[0].values[used])) < 2:
        what = "different values" if terms[0].is_numeric else "groups"
        raise InputError("; ".join([f"{terms[0].name}: a test needs two {what}", *notes]))
    return used, tuple(notes)


def _checked_design(term: Term, columns: np.ndarray, covariates: np.ndarray) -> Design:
    if columns.shape[1] > MOST_GROUPS:
        raise InputError(
            f"{term.name}: {columns.shape[1]:,} groups are over the limit of {MOST_GROUPS}"
        )
    design = Design.of(columns, covariates)
    own, free = design.degrees_of_freedom
    if free < 1:
        raise InputError(
            f"{term.name}: {len(columns)} specimens are too few to test it; "
            "there must be more than groups and covariates together"
        )
    if own < max(columns.shape[1] - 1, 1):
        raise InputError(f"{term.name}: it cannot be told apart from the covariates")
    return design


def _outward(mean: Shape, change: np.ndarray) -> np.ndarray | None:
    if mean.faces is None:
        return None
    return np.vecdot(change, vertex_normals(mean.vertices, mean.faces))


def _names(sample: Sample) -> list[str]:
    return [each.name for each in sample.specimens]

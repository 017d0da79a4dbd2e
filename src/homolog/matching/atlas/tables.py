"""An atlas as rows for statistics packages. The first row names the columns."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from homolog.matching.atlas.procrustes import centroid_size, procrustes
from homolog.matching.atlas.result import Atlas
from homolog.matching.atlas.statistics import Asymmetry, Effect

Rows = Iterator[list[object]]


def summary_rows(found: Atlas) -> Rows:
    """Those to check by eye first."""
    yield ["specimen", "verdict", "in_model", "mirrored", "supported", "strain", "reason"]
    for each in (found.specimens[row] for row in found.ranking):
        figures = _cells(np.round([each.supported.mean(), each.strain], 4))
        yield [
            each.name,
            each.verdict,
            *_flags(each.in_model, each.mirrored),
            *figures,
            each.reason,
        ]


def score_rows(found: Atlas, groups: Mapping[str, str]) -> Rows:
    names = [f"PC{n + 1}" for n in range(len(found.variances))]
    yield ["specimen", *["group"] * bool(groups), "in_model", "mirrored", "centroid_size", *names]
    for each in found.specimens:
        group = [groups.get(each.name, "NA")] * bool(groups)
        numbers = _cells(np.r_[each.size, each.scores])
        yield [each.name, *group, *_flags(each.in_model, each.mirrored), *numbers]


def variance_rows(found: Atlas) -> Rows:
    yield ["component", "variance", "share", "cumulative"]
    shares = found.variances / (found.variances.sum() or 1)
    for n, row in enumerate(np.column_stack([found.variances, shares, np.cumsum(shares)])):
        yield [f"PC{n + 1}", *_cells(row)]


def landmark_rows(found: Atlas) -> Rows:
    """In each specimen's own frame."""
    yield ["specimen", "landmark", "x", "y", "z", "spread"]
    for each in found.specimens:
        numbers = np.column_stack([each.landmarks, each.spread])
        for name, row in zip(found.mean_landmarks.names, numbers, strict=True):
            yield [each.name, name, *_cells(row)]


def coordinate_rows(found: Atlas) -> Rows:
    """The landmarks' own Procrustes coordinates, in the layout of geomorph's `two.d.array`."""
    known = found.mean_landmarks.placed
    names = [name for name, flag in zip(found.mean_landmarks.names, known, strict=True) if flag]
    yield ["specimen", "centroid_size", *(f"{name}.{axis}" for name in names for axis in "xyz")]
    usable = [each for each in found.specimens if each.verdict != "failed"]
    points = [each.unmirrored(each.landmarks[known]) for each in usable]
    if len(names) > 2 and points:
        aligned = procrustes(points, None if found.size is None else 1.0)
        for each, own, row in zip(usable, points, aligned, strict=True):
            yield [each.name, *_cells(np.r_[centroid_size(own), row.ravel()])]


def effect_rows(tests: Sequence[Effect]) -> Rows:
    figures = "r_squared", "f_statistic", "effect_size", "p_value", "distance", "significant_share"
    yield ["term", "covariates", "specimens", "df", "residual_df", *figures, "permutations"]
    for test in tests:
        facts = test.name, " + ".join(test.covariates), int(test.used.sum())
        numbers = _cells(np.array([getattr(test, name) for name in figures]))
        yield [*facts, *test.degrees_of_freedom, *numbers, test.permutations]


def asymmetry_rows(found: Asymmetry) -> Rows:
    yield ["specimen", "asymmetry", "relative", "fluctuating"]
    for name, row in zip(
        found.names, np.c_[found.figures, found.relative, found.fluctuating], strict=True
    ):
        yield [name, *_cells(row)]


def _cells(numbers: np.ndarray) -> list[object]:
    return [value if np.isfinite(value) else "NA" for value in numbers.tolist()]


def _flags(*flags: bool) -> list[str]:
    return [str(flag).upper() for flag in flags]  # as R reads them

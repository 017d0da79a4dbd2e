"""Inspect a scan against a reference, and write it with its deviation."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from homolog.cli.jobs.base import Outcome
from homolog.cli.jobs.registering import RegisterJob
from homolog.inputs.checks import checked_length
from homolog.inputs.prepared import Prepared
from homolog.io.matrix import write_matrix
from homolog.io.moving import move_shape
from homolog.shape import InputError

if TYPE_CHECKING:
    from homolog.registration.compare import Comparison
    from homolog.report import Section
    from homolog.shape import ShapeLike

_LISTED_REGIONS = 10


@dataclass(frozen=True, kw_only=True)
class CompareJob(RegisterJob):
    deviation: bool = True
    tolerance: tuple[float, float] | None = None
    max_distance: float | None = None
    unit: str | None = None
    aligned: bool = False
    datum_places: tuple[tuple[float, ...], ...] = ()
    datum_files: tuple[Path, ...] = ()
    classes: tuple[int, ...] | None = None
    radius: float | None = None
    registration_error: float | None = None
    color_range: float | None = None
    pages: bool = False  # in a folder, each scan gets a report of its own
    page: Path | None = None

    def inputs(self) -> list[Path]:
        return [*super().inputs(), *self.datum_files]

    def outputs(self) -> list[Path]:
        return [*super().outputs(), *([self.page] if self.page else [])]

    def check_settings(self) -> None:
        from homolog.registration.compare.options import checked_options

        super().check_settings()
        checked_options(**self._options(), init=self._start())
        if self.color_range is not None:
            checked_length(self.color_range, "--range")

    def check_source(self, source: Prepared, target: Prepared | None = None) -> None:
        if self.pages and target and not self.page:
            raise InputError("--pages is for a folder; for one scan, give --report FILE")

    def for_item(self, folder: Path, name: str, suffix: str) -> Self:
        page = folder / f"{name}.html" if self.pages else None
        return replace(super().for_item(folder, name, suffix), page=page)

    def _options(self) -> dict[str, Any]:
        names = ("tolerance", "max_distance", "aligned", "classes", "radius", "registration_error")
        return {name: getattr(self, name) for name in (*names, "unit")}

    def _work(self, source: Prepared, target: Prepared) -> Outcome:
        from homolog.registration.compare import compare

        datums: list[ShapeLike] = [*self.datum_places, *map(self.load, self.datum_files)]
        options = self._options() | self.solver_options()
        found = compare(source, target, init=self._start(), datums=datums or None, **options)

        def section() -> Section:
            from homolog.report import comparison_section

            return comparison_section(found, source, target, color_range=self.color_range)

        outcome = Outcome(found.to_dict(), _figures(found), section, notes=list(found.notes))
        outcome.lines = list(_lines(found))
        if self.output:
            shape = move_shape(source.shape, found.transform, target.shape)
            properties = shape.properties | _columns(found)
            outcome.write_shape(self.output, replace(shape, properties=properties))
        if self.matrix:
            write_matrix(self.matrix, found.transform)
            outcome.written.append(self.matrix)
        if self.page:
            from homolog.report import write_report

            outcome.written.append(write_report(self.page, section()))
        return outcome


def _columns(found: Comparison) -> dict[str, np.ndarray]:
    regions = np.zeros(len(found.deviation), np.uint16)
    for number, region in enumerate(found.regions, 1):
        regions[region.indices] = number
    columns = {
        "deviation": found.deviation,
        "on_part": found.on_part.astype(np.uint8),
        "region": regions,
    }
    if found.level_of_detection is not None and found.significant is not None:
        columns["level_of_detection"] = found.level_of_detection
        columns["significant"] = found.significant.astype(np.uint8)
    return columns


def _figures(found: Comparison) -> dict[str, float]:
    if found.verdict == "failed":
        return {}
    figures = {} if found.within_tolerance is None else {"within_tolerance": found.within_tolerance}
    figures |= {"coverage": found.coverage, "regions": len(found.regions)}
    figures |= {"worst_depth": found.regions[0].depth} if found.regions else {}
    return figures | {name: found.statistics[name] for name in ("mean", "rms", "min", "max")}


def _lines(found: Comparison) -> Iterator[str]:
    from homolog.registration.compare.result import length_text

    within = (
        ""
        if found.within_tolerance is None
        else f", {found.within_tolerance:.2%} of them within tolerance"
    )
    yield f"{found.on_part.sum():,} of {len(found.on_part):,} points on the part{within}"
    if found.verdict == "failed":
        return
    names = ("mean", "rms", "min", "p5", "p50", "p95", "max")
    yield ", ".join(f"{name} {found.figure(name)}" for name in names)
    for number, region in enumerate(found.regions[:_LISTED_REGIONS], 1):
        place = ", ".join(map(str, found.rounded(region.position)))
        depth, area = length_text(region.depth, found.unit, True), length_text(region.area, None)
        yield f"region {number}: {depth} at ({place}), area {area}"
    if more := len(found.regions[_LISTED_REGIONS:]):
        yield f"and {more:,} more regions; --json and --report list them"

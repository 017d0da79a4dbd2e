"""Match the source to the target, and write the map."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from homolog.cli.jobs.anchors import anchor_points
from homolog.cli.jobs.base import Outcome, PairJob
from homolog.inputs.prepared import Prepared
from homolog.io.outputs import check_suffix
from homolog.shape import InputError, Landmarks, Space

if TYPE_CHECKING:
    from homolog.matching import Correspondence
    from homolog.report import Section

MAP_SUFFIXES = (".npz", ".txt", ".csv", ".npy")


@dataclass(frozen=True, kw_only=True)
class MappingJob(PairJob):
    """A job that needs a map between its shapes."""

    model_job = "match"

    anchors: tuple[Path, ...] = ()  # landmark files of the source and of the target
    model_space: Space = "LPS"
    max_distance: float | None = None

    def inputs(self) -> list[Path]:
        return [*super().inputs(), *self.anchors]

    def check_for_folder(self, many_sources: bool) -> None:
        if self.anchors:
            raise InputError("--anchors belong to one pair of shapes, not to a folder")

    def for_item(self, folder: Path, name: str, suffix: str) -> Self:
        return replace(self, output=folder / f"{name}{suffix}")

    def _match(self, source: Prepared, target: Prepared) -> Correspondence:
        from homolog.matching import match

        anchors = self._anchor_points(source, target) if self.anchors else None
        return match(source, target, landmarks=anchors, **self.solver_options())

    def _on_shape(
        self, marks: Landmarks, path: Path, shape: Prepared, other: Prepared | None
    ) -> Landmarks:
        from homolog.matching.transfer.points import onto

        rival = other.shape if other else None
        return onto(shape.shape, marks, self.model_space, self.max_distance, str(path), rival)

    def _anchor_points(self, source: Prepared, target: Prepared) -> tuple[np.ndarray, np.ndarray]:
        shapes = source.shape, target.shape
        return anchor_points(self.anchors, *shapes, self.model_space, self.max_distance)


def map_outcome(fit: Correspondence, **shown: Any) -> Outcome:
    def section() -> Section:
        from homolog.report import match_section

        return match_section(fit, **shown)

    return Outcome(fit.to_dict(), {"mean_confidence": float(fit.confidence.mean())}, section)


@dataclass(frozen=True, kw_only=True)
class MatchJob(MappingJob):
    def check_settings(self) -> None:
        super().check_settings()
        if self.output:
            check_suffix(self.output, MAP_SUFFIXES, "a map")

    def default_suffix(self, source: Path, target: Path) -> str:
        return ".npz"

    def _work(self, source: Prepared, target: Prepared) -> Outcome:
        fit = self._match(source, target)
        outcome = map_outcome(fit)
        if self.output:
            fit.save(self.output)
            outcome.written.append(self.output)
        return outcome

"""What `match`, `wrap` and `transfer` share: each needs a map between its shapes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from typer import Option

from homolog.cli.anchors import anchor_points
from homolog.cli.base import PairCommand
from homolog.cli.options import (
    LANDMARKS,
    MaxDistance,
    ModelSpace,
)
from homolog.cli.outcome import Outcome
from homolog.inputs.prepared import Prepared
from homolog.shape import Both, InputError, Landmarks

if TYPE_CHECKING:
    from homolog.matching import Correspondence
    from homolog.report import Section


@dataclass(frozen=True, kw_only=True)
class MappingCommand(PairCommand):
    model_job = "match"

    anchors: Annotated[
        tuple[Path, Path] | None,
        Option(
            metavar="FILE FILE",
            help="A few landmarks on the source and on the target, to steer the map.",
            rich_help_panel=LANDMARKS,
        ),
    ] = None
    model_space: ModelSpace = "LPS"
    max_distance: MaxDistance = None

    def check_for_folder(self, many_sources: bool) -> None:
        if self.anchors:
            raise InputError("--anchors belong to one pair of shapes, not to a folder")

    def for_item(self, folder: Path, name: str, suffix: str) -> Self:
        return replace(self, output=folder / f"{name}{suffix}")

    def match(self, source: Prepared, target: Prepared) -> Correspondence:
        from homolog.matching import match

        anchors = self.anchor_points(source, target)
        return match(source, target, landmarks=anchors, **self.solver_options())

    def on_shape(
        self, marks: Landmarks, path: Path, shape: Prepared, other: Prepared | None
    ) -> Landmarks:
        from homolog.matching.transfer.points import onto

        rival = other.shape if other else None
        return onto(shape.shape, marks, self.model_space, self.max_distance, str(path), rival)

    def anchor_points(self, source: Prepared, target: Prepared) -> Both | None:
        if not self.anchors:
            return None
        shapes = source.shape, target.shape
        return anchor_points(
            self.anchors, *shapes, self.model_space, self.max_distance, self.encoding
        )


def map_outcome(fit: Correspondence, **shown: Any) -> Outcome:
    def section() -> Section:
        from homolog.report import match_section

        return match_section(fit, **shown)

    return Outcome.of(fit, {"mean_confidence": float(fit.confidence.mean())}, section)

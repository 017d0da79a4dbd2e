"""`homolog register`."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from typer import Option

from homolog.cli.anchors import anchor_points
from homolog.cli.options import (
    LANDMARKS,
    SOLVER,
    MaxDistance,
    ModelSpace,
    output_option,
    verticals,
)
from homolog.cli.outcome import Outcome
from homolog.cli.posing import PosingCommand
from homolog.cli.running import runnable
from homolog.geometry.rigid import degrees_between
from homolog.inputs.checks import checked_count, checked_length
from homolog.inputs.prepared import Prepared
from homolog.io import move_shape
from homolog.io.matrix import write_matrix
from homolog.shape import InputError, Shape

if TYPE_CHECKING:
    from homolog.registration import Registration
    from homolog.report import Section


@dataclass(frozen=True, kw_only=True)
class Register(PosingCommand):
    """Find the rigid pose that lays SOURCE onto TARGET, with no initial guess.

    homolog register scan.ply part.stl -o aligned.ply --report scan.html

    homolog register scans/ part.stl -o aligned/ --deviation
    """

    output: Annotated[
        Path | None,
        output_option("Write the aligned source. For a folder, a folder."),
    ] = None
    deviation: Annotated[
        bool,
        Option("--deviation", help="Measure each point's distance from the target, and write it."),
    ] = False
    scale: Annotated[bool, Option("--scale", help="Fit a uniform scale as well.")] = False
    up: Annotated[
        str | None,
        Option(
            metavar="AXIS", help="The vertical of levelled scans: z, -y, or three numbers as 0,0,1."
        ),
    ] = None
    target_up: Annotated[
        str | None, Option(metavar="AXIS", help="The target's vertical, if it differs from --up.")
    ] = None
    rival: Annotated[
        int, Option(metavar="N", help="Take this rival, from 1, in place of the best pose.")
    ] = 0
    anchors: Annotated[
        tuple[Path, Path] | None,
        Option(
            "--anchors",
            "--landmarks",
            metavar="FILE FILE",
            help="Three or more rough landmarks on the source and on the target.",
            rich_help_panel=LANDMARKS,
        ),
    ] = None
    model_space: ModelSpace = "LPS"
    max_distance: MaxDistance = None
    voxel: Annotated[
        float | None,
        Option(help="The working length. Default: from the data.", rich_help_panel=SOLVER),
    ] = None

    def needs(self) -> list[str]:
        return ["properties"] if self.deviation else []

    def check_settings(self) -> None:
        super().check_settings()
        if self.voxel is not None:
            checked_length(self.voxel, "--voxel")
        if self.anchors and self.init:
            raise InputError("--init and --anchors each give a start; drop one of the two")
        checked_count(self.rival, "--rival")
        verticals(self.up, self.target_up)

    def check_for_folder(self, many_sources: bool) -> None:
        super().check_for_folder(many_sources)
        if self.anchors or self.rival:
            raise InputError("--anchors and --rival belong to one pair of shapes, not to a folder")

    def work(self, source: Prepared, target: Prepared) -> Outcome:
        from homolog.registration import register

        options: dict[str, Any] = self.solver_options() | {"scale": self.scale, "voxel": self.voxel}
        if self.anchors:
            reading = source.shape, target.shape, self.model_space, self.max_distance
            options["landmarks"] = anchor_points(self.anchors, *reading, self.encoding)
        up, start = verticals(self.up, self.target_up), self.start()
        pose = register(source, target, init=start, up=up, rival=self.rival, **options)

        def section() -> Section:
            from homolog.report import registration_section

            return registration_section(pose, source, target)

        figures = {
            "overlap": pose.overlap,
            "rmse": pose.rmse,
            "target_overlap": pose.target_overlap,
        }
        outcome = Outcome.of(pose, figures, section)
        outcome.notes += _rival_notes(pose, self.rival)
        if self.output or self.deviation:
            aligned = move_shape(source.shape, pose.transform, into=target.shape)
            if self.deviation:
                _add_deviation(aligned, target.shape, outcome)
            if self.output:
                outcome.write_shape(self.output, aligned)
        if self.matrix:
            write_matrix(self.matrix, pose.transform)
        return outcome


def _rival_notes(pose: Registration, chosen: int) -> list[str]:
    if chosen or not pose.rivals:
        return []
    listed = (
        f"{number}: turned {degrees_between(pose.transform, rival):.0f} degrees, score {score:.2f}"
        for number, (rival, score) in enumerate(zip(pose.rivals, pose.rival_scores, strict=True), 1)
    )
    return [
        f"this pose scores {pose.confidence:.2f}; --rival N takes another ({'; '.join(listed)})"
    ]


def _add_deviation(aligned: Shape, target: Shape, outcome: Outcome) -> None:
    from homolog.registration.deviation import distances_to

    distances = distances_to(target.vertices, target.faces, aligned.vertices)
    aligned.properties = aligned.properties | {"deviation": distances}
    sizes = np.quantile(np.abs(distances), (0.5, 0.95, 1)).tolist()
    figures = dict(zip(("deviation_median", "deviation_95", "deviation_max"), sizes, strict=True))
    outcome.figures |= figures
    outcome.result |= figures


command = runnable(Register)

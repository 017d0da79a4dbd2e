"""`homolog locate`."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Self

import numpy as np
from typer import Argument, Option

from homolog.cli.base import PairCommand
from homolog.cli.options import output_option, verticals
from homolog.cli.outcome import Outcome
from homolog.cli.outputs import check_shape_output, holds
from homolog.cli.running import runnable
from homolog.geometry.rigid import moved
from homolog.inputs.checks import checked_length, checked_point
from homolog.inputs.prepared import Prepared
from homolog.io.atomic import write_text
from homolog.io.outputs import check_suffix
from homolog.shape import InputError, Method, Shape

if TYPE_CHECKING:
    from homolog.registration.locate import Location
    from homolog.report import Section


@dataclass(frozen=True, kw_only=True)
class Locate(PairCommand):
    """Find every copy of MODEL in the cluttered SCAN, each with its pose and its probability.

    homolog locate part.stl frame.png --intrinsics 615,615,320,240 --report copies.html

    homolog locate part.stl frames/ -o labelled/
    """

    model_job = "register"
    writes = ("output", "poses")

    source: Annotated[Path, Argument(metavar="MODEL", help="A mesh or point cloud, or a folder.")]
    target: Annotated[
        Path, Argument(metavar="SCAN", help="A depth image, cloud or mesh, or a folder of them.")
    ]
    output: Annotated[
        Path | None,
        output_option("Write the scan, with each point's copy. For a folder, a folder."),
    ] = None
    poses: Annotated[Path | None, Option(help="Write the copies' poses to this .json file.")] = None
    viewpoint: Annotated[
        str | None,
        Option(metavar="X,Y,Z", help="Where the sensor stood. Default: as the scan's file says."),
    ] = None
    most: Annotated[int | None, Option(min=1, help="Keep only so many copies.")] = None
    up: Annotated[
        str | None,
        Option(metavar="AXIS", help="The model's vertical, if the copies stand upright."),
    ] = None
    target_up: Annotated[
        str | None, Option(metavar="AXIS", help="The scan's vertical, if it differs from --up.")
    ] = None
    unit_factor: Annotated[
        float | None,
        Option(help="From the model's unit to the scan's. Default: by their files, or sizes."),
    ] = None
    # It runs no network, and draws nothing at random.
    method: Method = field(default="auto", init=False)
    model: Path | None = field(default=None, init=False)
    seed: int = field(default=0, init=False)

    def check_settings(self) -> None:
        super().check_settings()
        if self.output:
            check_shape_output(self.output, "properties")
        if self.poses:
            check_suffix(self.poses, [".json"], "a file of poses")
        if self.unit_factor is not None:
            checked_length(self.unit_factor, "--unit-factor")
        self._viewpoint(), verticals(self.up, self.target_up)

    def check_for_folder(self, many_sources: bool) -> None:
        if self.poses:
            raise InputError("with a folder, leave out --poses: each scan's go to NAME.copies.json")

    def default_suffix(self) -> str:
        return self.target.suffix.lower() if holds(self.target, ["properties"]) else ".ply"

    def for_item(self, folder: Path, name: str, suffix: str) -> Self:
        return replace(
            self, output=folder / f"{name}{suffix}", poses=folder / f"{name}.copies.json"
        )

    def written_shape(self, source: Shape, target: Shape) -> Shape:
        return target

    def _viewpoint(self) -> np.ndarray | None:
        return None if self.viewpoint is None else checked_point(self.viewpoint, "--viewpoint")

    def work(self, source: Prepared, target: Prepared) -> Outcome:
        from homolog.registration.locate import locate

        found = locate(
            source,
            target,
            viewpoint=self._viewpoint(),
            most=self.most,
            up=verticals(self.up, self.target_up),
            unit_factor=self.unit_factor,
            threads=self.threads,
        )

        def section() -> Section:
            from homolog.report.locating import locate_section

            return locate_section(found)

        figures = {
            "probability": found.instances[0].probability if found.instances else 0.0,
            "copies": len(found.instances),
            "good_copies": sum(each.verdict == "good" for each in found.instances),
        }
        outcome = Outcome.of(found, figures, section)
        outcome.lines = list(_lines(found))
        if self.output:
            properties = target.shape.properties | {"copy": found.labels}
            outcome.write_shape(self.output, replace(target.shape, properties=properties))
        if self.poses:
            kept = {key: value for key, value in outcome.result.items() if key != "stages"}
            write_text(self.poses, json.dumps(kept, indent=1) + "\n")
        return outcome


def _lines(found: Location) -> Iterator[str]:
    vertices = found.model.shape.vertices
    middle = (vertices.min(axis=0) + vertices.max(axis=0)) / 2
    for number, each in enumerate(found.instances, 1):
        place = ", ".join(f"{value:.6g}" for value in moved(middle, each.transform))
        shares = f"probability {each.probability:.2f}, {each.visible:.0%} visible"
        yield f"copy {number}: {each.verdict}, {shares}, {len(each.indices):,} points, at {place}"


command = runnable(Locate)

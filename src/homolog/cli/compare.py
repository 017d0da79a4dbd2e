"""`homolog compare`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from typer import Argument, Option

from homolog.cli.options import (
    FileOrNumbers,
    file_unless_numbers,
    numbers_in,
    output_option,
)
from homolog.cli.outcome import Outcome
from homolog.cli.posing import ALIGNMENT, PosingCommand
from homolog.cli.running import runnable
from homolog.inputs.checks import checked_length, checked_point
from homolog.inputs.prepared import Prepared
from homolog.io.matrix import write_matrix
from homolog.io.moving import move_shape
from homolog.shape import InputError

if TYPE_CHECKING:
    from homolog.registration.compare import Comparison
    from homolog.report import Section

_LISTED = 10  # regions, or features, in the terminal
_CLOUDS = "Between clouds"


@dataclass(frozen=True, kw_only=True)
class Compare(PosingCommand):
    """Measure how SCAN deviates from REFERENCE, and pass or fail it.

    A fail exits with 4, and a result that cannot be decided with 3.

    homolog compare scan.ply part.step --tolerance 0.1 --unit mm --report scan.html

    homolog compare scans/ part.stl --tolerance 0.1 -o checked/

    homolog compare june.laz may.laz --aligned --classes 2 -o change.laz
    """

    source: Annotated[Path, Argument(metavar="SCAN", help="A point cloud or mesh, or a folder.")]
    target: Annotated[
        Path, Argument(metavar="REFERENCE", help="The CAD model or mesh, or an earlier cloud.")
    ]
    tolerance: Annotated[
        str | None,
        Option(
            "--tolerance",
            "-t",
            metavar="T|LOW,HIGH",
            help="The deviation allowed, such as 0.1 or -0.05,0.2.",
        ),
    ] = None
    ignore: Annotated[
        list[FileOrNumbers] | None,
        Option(
            metavar="PLACE|FILE",
            parser=file_unless_numbers,
            help="Leave out what lies here, such as a clamp, in the forms of --datum. "
            "May be repeated.",
        ),
    ] = None
    min_coverage: Annotated[
        float, Option(help="The share of the reference that the scan must show for a pass.")
    ] = 0.1
    viewpoint: Annotated[
        str | None,
        Option(
            metavar="X,Y,Z",
            help="Where the sensor stood, in the scan's frame. Default: from the file, if it says.",
        ),
    ] = None
    max_distance: Annotated[
        float | None,
        Option(help="Leave out what lies further off, unless it hides some of the reference."),
    ] = None
    unit: Annotated[
        str | None,
        Option(help="Of all lengths, such as mm. A file that declares another is converted."),
    ] = None
    output: Annotated[
        Path | None,
        output_option("Write the aligned scan with its deviation. For a folder, a folder."),
    ] = None
    color_range: Annotated[
        float | None, Option("--range", help="The report's colours run from minus to plus this.")
    ] = None
    aligned: Annotated[
        bool,
        Option("--aligned", help="The files share a frame already.", rich_help_panel=ALIGNMENT),
    ] = False
    datum: Annotated[
        list[FileOrNumbers] | None,
        Option(
            metavar="PLACE|FILE",
            parser=file_unless_numbers,
            help="Align on this part of the reference only: the face at X,Y,Z, the ball X,Y,Z,R, "
            "the box X,Y,Z,X,Y,Z, or a piece cut from it. May be repeated.",
            rich_help_panel=ALIGNMENT,
        ),
    ] = None
    classes: Annotated[
        str | None,
        Option(
            metavar="N,N", help="Use only these LAS classes; 2 is ground.", rich_help_panel=_CLOUDS
        ),
    ] = None
    radius: Annotated[
        float | None,
        Option(
            help="The radius of M3C2's cylinders. Default: wide enough for 20 points.",
            rich_help_panel=_CLOUDS,
        ),
    ] = None
    normal_radius: Annotated[
        float | None,
        Option(help="The radius for M3C2's normals. Default: twice that.", rich_help_panel=_CLOUDS),
    ] = None
    core_points: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Measure only at these points, in the reference's frame. -o then writes them.",
            rich_help_panel=_CLOUDS,
        ),
    ] = None
    registration_error: Annotated[
        float | None, Option(help="Adds to the level of detection.", rich_help_panel=_CLOUDS)
    ] = None

    def needs(self) -> list[str]:
        return ["properties"]

    def check_settings(self) -> None:
        from homolog.registration.compare.options import checked_options

        super().check_settings()
        checked_options(**self._options(), init=self.start())
        if self.color_range is not None:
            checked_length(self.color_range, "--range")

    def _options(self) -> dict[str, Any]:
        names = ["max_distance", "min_coverage", "aligned", "unit"]
        names += ["radius", "normal_radius", "registration_error"]
        return {name: getattr(self, name) for name in names} | {
            "viewpoint": None
            if self.viewpoint is None
            else checked_point(self.viewpoint, "--viewpoint"),
            "tolerance": None if self.tolerance is None else _band(self.tolerance),
            "classes": None if self.classes is None else _classes(self.classes),
        }

    def _places(self, given: list[FileOrNumbers] | None) -> list[Any] | None:
        return given and [self.load(each) if isinstance(each, Path) else each for each in given]

    def work(self, source: Prepared, target: Prepared) -> Outcome:
        from homolog.registration.compare import compare

        cores = self.core_points and self.load(self.core_points)
        found = compare(
            source,
            target,
            init=self.start(),
            datums=self._places(self.datum),
            ignore=self._places(self.ignore),
            core_points=cores,
            **self._options(),
            **self.solver_options(),
        )

        def section() -> Section:
            from homolog.report import comparison_section

            return comparison_section(found, source, target, color_range=self.color_range)

        outcome = Outcome.of(found, _figures(found), section)
        outcome.lines = list(_lines(found))
        if self.output:
            shape = (
                cores.shape if cores else move_shape(source.shape, found.transform, target.shape)
            )
            properties = shape.properties | _columns(found)
            outcome.write_shape(self.output, replace(shape, properties=properties))
        if self.matrix:
            write_matrix(self.matrix, found.transform)
        return outcome


def _columns(found: Comparison) -> dict[str, np.ndarray]:
    regions = np.zeros(len(found.deviation), np.uint16)
    for number, region in enumerate(found.regions, 1):
        regions[region.indices] = number
    columns = {
        "deviation": found.deviation,
        "on_part": found.on_part.astype(np.uint8),
        "state": found.states,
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
    if found.earthworks:
        figures |= {name: float(volume) for name, volume in found.earthworks._asdict().items()}
    return figures | {name: found.statistics[name] for name in ("mean", "rms", "min", "max")}


def _lines(found: Comparison) -> Iterator[str]:
    from homolog.registration.compare.result import length_text, volume_text

    counted = "on the part" if found.level_of_detection is None else "compared"
    share = found.within_tolerance
    within = "" if share is None else f", {share:.2%} within tolerance"
    yield f"{found.on_part.sum():,} of {len(found.on_part):,} points {counted}{within}"
    if found.verdict == "failed":
        return
    names = ("mean", "rms", "min", "p5", "p50", "p95", "max")
    yield ", ".join(f"{name} {found.figure(name)}" for name in names)
    if found.earthworks:
        volumes = found.earthworks._asdict().items()
        yield ", ".join(f"{k} {volume_text(v, found.unit, k == 'net')}" for k, v in volumes)
    for number, region in enumerate(found.regions[:_LISTED], 1):
        kind = "" if region.kind == "deviation" else f"{region.kind}, "
        depth = length_text(region.depth, found.unit, True)
        sizes = f"area {length_text(region.area, None)}, volume {length_text(region.volume, None)}"
        yield f"region {number}: {kind}{depth} at {_place(found, region.position)}, {sizes}"
    if more := len(found.regions[_LISTED:]):
        yield f"and {more:,} more regions; --json and --report list them"
    yield from _feature_lines(found)


def _feature_lines(found: Comparison) -> Iterator[str]:
    """The first cylinders and planes that were seen."""
    seen, shown = [each for each in found.features if each.seen], found.length_digits
    rounds = [each for each in seen if each.kind != "plane"][:_LISTED]
    flats = [each for each in seen if each.kind == "plane"][: _LISTED // 2]
    for each in rounds + flats:
        figures = f"offset {each.offset:+z.{shown}f}, flatness {each.flatness or 0:.{shown}f}"
        if each.kind != "plane":
            figures = f"diameter {each.measured:.{shown}f} for {each.nominal:.{shown}f}"
            figures += f", offset {each.offset:.{shown}f}"
        yield f"{each.kind} at {_place(found, each.position)}: {figures}"
    if len(rounds + flats) < len(found.features):
        counts = f"{len(seen):,} of {len(found.features):,} features"
        yield f"{counts} were seen well enough to measure; --json and --report list all"


def _place(found: Comparison, position: np.ndarray) -> str:
    return f"({', '.join(map(str, found.rounded(position)))})"


def _band(text: str) -> tuple[float, float]:
    match numbers_in(text):
        case [either] if either > 0:
            return -either, either
        case [low, high] if not text.startswith("0,") or "." in text:  # 0,1 may be meant as 0.1
            return low, high
    raise InputError(
        f"--tolerance takes a length as in 0.1, or limits as in -0.05,0.2 or 0.0,2; not {text!r}"
    )


def _classes(text: str) -> tuple[int, ...]:
    numbers = numbers_in(text)
    if not numbers or not all(number.is_integer() for number in numbers):
        raise InputError(f"--classes takes LAS class numbers such as 2 or 2,6; not {text!r}")
    return tuple(map(int, numbers))


command = runnable(Compare)

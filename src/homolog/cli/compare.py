"""`homolog compare`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from homolog.cli import options as shared
from homolog.cli.running import run
from homolog.shape import InputError

_ALIGNMENT, _CLOUDS = "Alignment", "Between clouds"


@shared.with_common
def command(
    scan: Annotated[Path, Argument(metavar="SCAN", help="A point cloud or mesh, or a folder.")],
    reference: Annotated[
        Path, Argument(metavar="REFERENCE", help="The CAD mesh, or an earlier cloud.")
    ],
    tolerance: Annotated[
        str | None,
        Option(
            "--tolerance",
            "-t",
            metavar="T|LOW,HIGH",
            help="The deviation allowed, such as 0.1 or -0.05,0.2.",
        ),
    ] = None,
    max_distance: Annotated[
        float | None,
        Option(help="Points further off are not on the part. Default: told by their shape."),
    ] = None,
    unit: Annotated[
        str | None, Option(help="The files' unit, such as mm. It is only a label.")
    ] = None,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            help="Write the aligned scan with its deviation. For a folder, a folder.",
        ),
    ] = None,
    color_range: Annotated[
        float | None, Option("--range", help="The report's colours run from minus to plus this.")
    ] = None,
    aligned: Annotated[
        bool,
        Option("--aligned", help="The files share a frame already.", rich_help_panel=_ALIGNMENT),
    ] = False,
    init: Annotated[
        str | None,
        Option(
            metavar="FILE",
            help="Only refine this matrix, or the word 'identity'.",
            rich_help_panel=_ALIGNMENT,
        ),
    ] = None,
    datum: Annotated[
        list[str] | None,
        Option(
            metavar="PLACE|FILE",
            help="Align on this part of the reference only: the face at X,Y,Z, the ball X,Y,Z,R, "
            "the box X,Y,Z,X,Y,Z, or a piece cut from it. May be repeated.",
            rich_help_panel=_ALIGNMENT,
        ),
    ] = None,
    matrix: Annotated[
        Path | None,
        Option(help="Write the 4 x 4 matrix, as text, .npy or .json.", rich_help_panel=_ALIGNMENT),
    ] = None,
    classes: Annotated[
        str | None,
        Option(
            metavar="N,N", help="Use only these LAS classes; 2 is ground.", rich_help_panel=_CLOUDS
        ),
    ] = None,
    radius: Annotated[
        float | None,
        Option(help="Of M3C2's cylinder. Default: for 20 points.", rich_help_panel=_CLOUDS),
    ] = None,
    registration_error: Annotated[
        float | None, Option(help="Adds to the level of detection.", rich_help_panel=_CLOUDS)
    ] = None,
    pages: Annotated[
        bool,
        Option("--pages", help="Write a report for each scan.", rich_help_panel=shared.FOLDERS),
    ] = False,
    *,
    common: shared.Common,
) -> None:
    """Measure how SCAN deviates from REFERENCE, and pass or fail it. A fail exits with 4.

    homolog compare scan.ply part.stl --tolerance 0.1 --unit mm --report scan.html

    homolog compare scans/ part.stl --tolerance 0.1 -o checked/

    homolog compare june.laz may.laz --aligned --classes 2 -o change.laz
    """
    from homolog.cli.jobs.comparing import CompareJob

    places = {text: _numbers(text) for text in datum or ()}
    job = CompareJob(
        output=output,
        matrix=matrix,
        tolerance=None if tolerance is None else _band(tolerance),
        max_distance=max_distance,
        unit=unit,
        aligned=aligned,
        init=None if init in (None, "identity") else Path(init),
        in_place=init == "identity",
        datum_places=tuple(numbers for numbers in places.values() if numbers),
        datum_files=tuple(Path(text) for text, numbers in places.items() if not numbers),
        classes=None if classes is None else _classes(classes),
        radius=radius,
        registration_error=registration_error,
        color_range=color_range,
        pages=pages,
        **common.for_job(),
    )
    run(job, scan, reference, common)


def _numbers(text: str) -> tuple[float, ...]:
    """None, if the text is anything else."""
    try:
        return tuple(float(word) for word in text.split(","))
    except ValueError:
        return ()


def _band(text: str) -> tuple[float, float]:
    match _numbers(text):
        case [either] if either > 0:
            return -either, either
        case [low, high] if not text.startswith("0,") or "." in text:  # 0,1 may be meant as 0.1
            return low, high
    raise InputError(
        f"--tolerance takes a length as in 0.1, or limits as in -0.05,0.2 or 0.0,2; not {text!r}"
    )


def _classes(text: str) -> tuple[int, ...]:
    numbers = _numbers(text)
    if not numbers or not all(number.is_integer() for number in numbers):
        raise InputError(f"--classes takes LAS class numbers such as 2 or 2,6; not {text!r}")
    return tuple(map(int, numbers))

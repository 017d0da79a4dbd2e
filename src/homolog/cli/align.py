"""`homolog align`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from homolog.cli import options as shared
from homolog.cli.running import run_collection, suffix_for

_KNOWN = "What is known beforehand"


@shared.with_common
def command(
    scans: Annotated[
        list[Path],
        Argument(metavar="SCANS...", help="Files or folders. E57 and PTX may hold several scans."),
    ],
    output: Annotated[
        Path | None, Option("--output", "-o", help="Write the merged cloud, and NAME.poses.json.")
    ] = None,
    thin: Annotated[
        float | None,
        Option(
            "--thin", "--voxel", metavar="LENGTH", help="Keep one point in each cube of this size."
        ),
    ] = None,
    poses: Annotated[Path | None, Option(help="Write the poses to this .json file.")] = None,
    moved: Annotated[
        Path | None, Option(metavar="FOLDER", help="Write each scan, moved, in its own format.")
    ] = None,
    init: Annotated[
        str | None,
        Option(
            metavar="FILE",
            help="Start poses: a .json of poses, a folder of NAME.pose.txt, or 'identity'. "
            "Default: those in E57 and PTX files; 'none' ignores them.",
            rich_help_panel=_KNOWN,
        ),
    ] = None,
    reference: Annotated[
        str | None,
        Option(metavar="SCAN", help="The scan that does not move.", rich_help_panel=_KNOWN),
    ] = None,
    up: Annotated[
        str | None,
        Option(
            metavar="AXIS",
            help="The vertical of levelled scans, such as z.",
            rich_help_panel=_KNOWN,
        ),
    ] = None,
    *,
    common: shared.Common,
) -> None:
    """Bring many scans of one object or place into one frame, from any order and pose.

    homolog align scans/ -o merged.ply --report scans.html

    homolog align site.e57 -o site.laz --thin 0.01 --up z
    """
    from homolog.cli.jobs.aligning import AlignJob

    job = AlignJob(
        output=output,
        thin=thin,
        poses=poses,
        moved=moved,
        suffix=suffix_for(common.extension),
        init=init if init in (None, "identity", "none") else Path(init),
        reference=reference,
        up=up,
        **common.for_job(),
    )
    run_collection(job, scans, common)

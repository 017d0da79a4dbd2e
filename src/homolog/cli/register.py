"""`homolog register`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from homolog.cli import options as shared
from homolog.cli.running import run


@shared.with_common
def command(
    source: shared.Source,
    target: shared.Target,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="Write the aligned source. For a folder, a folder."),
    ] = None,
    matrix: Annotated[
        Path | None, Option(help="Write the 4 x 4 matrix, as text, .npy or .json.")
    ] = None,
    deviation: Annotated[
        bool,
        Option("--deviation", help="Measure each point's distance from the target, and write it."),
    ] = False,
    scale: Annotated[bool, Option("--scale", help="Fit a uniform scale as well.")] = False,
    init: Annotated[
        str | None,
        Option(metavar="FILE", help="Only refine this matrix, or the word 'identity'."),
    ] = None,
    up: Annotated[
        str | None,
        Option(
            metavar="AXIS", help="The vertical of levelled scans: z, -y, or three numbers as 0,0,1."
        ),
    ] = None,
    target_up: Annotated[
        str | None, Option(metavar="AXIS", help="The target's vertical, if it differs from --up.")
    ] = None,
    rival: Annotated[
        int, Option(metavar="N", help="Take this rival, from 1, in place of the best pose.")
    ] = 0,
    anchors: Annotated[
        tuple[Path, Path] | None,
        Option(
            "--anchors",
            "--landmarks",
            metavar="FILE FILE",
            help="Three or more rough landmarks on the source and on the target.",
            rich_help_panel=shared.LANDMARKS,
        ),
    ] = None,
    model_space: shared.ModelSpace = shared.SpaceChoice.LPS,
    max_distance: shared.MaxDistance = None,
    voxel: Annotated[
        float | None,
        Option(help="The working length. Default: from the data.", rich_help_panel=shared.SOLVER),
    ] = None,
    *,
    common: shared.Common,
) -> None:
    """Find the rigid pose that lays SOURCE onto TARGET, with no initial guess.

    homolog register scan.ply part.stl -o aligned.ply --report scan.html

    homolog register scans/ part.stl -o aligned/ --deviation
    """
    from homolog.cli.jobs.registering import RegisterJob

    job = RegisterJob(
        output=output,
        matrix=matrix,
        deviation=deviation,
        scale=scale,
        init=None if init in (None, "identity") else Path(init),
        in_place=init == "identity",
        landmarks=anchors or (),
        landmark_space=model_space.value,
        landmark_reach=max_distance,
        up=up,
        target_up=target_up,
        rival=rival,
        voxel=voxel,
        **common.for_job(),
    )
    run(job, source, target, common)

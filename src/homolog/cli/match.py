"""`homolog match`."""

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
        Option(
            "--output",
            "-o",
            help="The map: .npz to reuse it, .txt for one index a line. For a folder, a folder.",
        ),
    ] = None,
    anchors: shared.Anchors = None,
    model_space: shared.ModelSpace = shared.SpaceChoice.LPS,
    max_distance: shared.MaxDistance = None,
    *,
    common: shared.Common,
) -> None:
    """Find, for every point of SOURCE, the same point on the deformed shape TARGET.

    homolog match standing.obj running.obj -o map.npz --report map.html

    homolog match template.ply specimens/ -o maps/ --jobs 4
    """
    from homolog.cli.jobs.matching import MatchJob

    job = MatchJob(
        output=output,
        anchors=anchors or (),
        model_space=model_space.value,
        max_distance=max_distance,
        **common.for_job(),
    )
    run(job, source, target, common)

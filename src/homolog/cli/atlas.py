"""`homolog atlas`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from homolog.cli import options as shared
from homolog.cli.running import run_collection, suffix_for

_MODEL = "Model"


@shared.with_common
def command(
    specimens: Annotated[
        list[Path], Argument(metavar="SPECIMENS...", help="A folder of shapes, or their files.")
    ],
    output: Annotated[Path, Option("--output", "-o", help="The folder for the results.")],
    landmarks: Annotated[
        list[Path] | None,
        Option(
            metavar="PATH",
            help="A file named after its specimen, a folder of them, or TPS. May be repeated.",
            rich_help_panel=shared.LANDMARKS,
        ),
    ] = None,
    pseudo_landmarks: Annotated[
        int | None,
        Option(
            min=3,
            help="How many even points stand in for --landmarks. Default: 200.",
            rich_help_panel=shared.LANDMARKS,
        ),
    ] = None,
    groups: Annotated[
        Path | None, Option(metavar="FILE", help="A table of names and groups, for the report.")
    ] = None,
    into: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Place the specimens in this atlas.npz, and leave its model as it is.",
            rich_help_panel=_MODEL,
        ),
    ] = None,
    keep_size: Annotated[
        bool, Option("--keep-size", help="Leave size in the analysis.", rich_help_panel=_MODEL)
    ] = False,
    vertices: Annotated[
        int | None,
        Option(
            min=100, help="About how many the mean has. Default: 20000.", rich_help_panel=_MODEL
        ),
    ] = None,
    rounds: Annotated[
        int | None,
        Option(min=1, help="How often each is wrapped. Default: 2.", rich_help_panel=_MODEL),
    ] = None,
    model_space: shared.ModelSpace = shared.SpaceChoice.LPS,
    max_distance: shared.MaxDistance = None,
    *,
    common: shared.Common,
) -> None:
    """Build the mean of SPECIMENS and its modes of variation, and put landmarks on each.

    homolog atlas skulls/ -o atlas/ --report atlas.html

    homolog atlas skulls/ -o atlas/ --landmarks marked/ --groups strains.csv --jobs 4
    """
    from homolog.cli.jobs.atlases import AtlasJob

    job = AtlasJob(
        output=output,
        landmarks=tuple(landmarks or ()),
        groups=groups,
        into=into,
        keep_size=keep_size,
        vertices=vertices,
        pseudo_landmarks=pseudo_landmarks,
        rounds=rounds,
        suffix=suffix_for(common.extension) or ".ply",
        model_space=model_space.value,
        max_distance=max_distance,
        **common.for_job(),
    )
    run_collection(job, specimens, common)

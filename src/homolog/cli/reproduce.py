"""`homolog reproduce`."""

from pathlib import Path
from typing import Annotated

import typer

from homolog.cli.import_weights import Paper
from homolog.cli.train_extra import require_train_extra


def command(
    paper: Annotated[Paper, typer.Argument(help="Whose supplement.")],
    data: Annotated[
        Path, typer.Argument(help="A folder that holds the sets: faust_1k, shapenet and so on.")
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The folder. Default: the paper's name.")
    ] = None,
    pairs: Annotated[
        int | None, typer.Option(min=1, help="Of each protocol. Default: all.")
    ] = None,
    steps: Annotated[
        int, typer.Option(min=0, help="To train each variant for; 0 leaves the ablations out.")
    ] = 1500,
    material: Annotated[Path | None, typer.Option(help="As for `homolog train`.")] = None,
    model: Annotated[Path | None, typer.Option(help="In place of the shipped model.")] = None,
) -> None:
    """Make the tables and figures of a paper's supplement, with its figures beside ours.

    homolog reproduce attpos data --material material
    """
    require_train_extra("reproduce")
    from homolog.io.outputs import check_outputs
    from homolog.learning.reproduction import attpos, rgm
    from homolog.learning.reproduction.study import Study

    folder = output or Path(paper.value)
    check_outputs([folder / "results.md"], [data])
    study = Study(data, folder, pairs, steps, material, model, lambda m: typer.echo(m, err=True))
    page = (attpos if paper == Paper.attpos else rgm).reproduce(study)
    typer.echo("\n\n".join(block for block in study.blocks if block.startswith("|")))
    typer.echo(f"wrote {page}", err=True)

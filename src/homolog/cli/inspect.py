"""`homolog inspect`."""

from pathlib import Path
from typing import Annotated

import typer

from homolog.cli.evaluate import Seed, SharedPoints, Subset, show_progress
from homolog.cli.train_extra import require_train_extra


def command(
    what: Annotated[
        str, typer.Argument(help="match or register, or a protocol of `homolog evaluate`.")
    ],
    data: Annotated[
        list[Path], typer.Argument(help="A source and a target, or the protocol's data set.")
    ],
    model: Annotated[
        list[Path] | None, typer.Option(help="A model file or shipped name; may repeat.")
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The folder for pictures and arrays.")
    ] = Path("inspection"),
    pair: Annotated[int, typer.Option(help="Which of the protocol's pairs to show, from 0.")] = 0,
    pairs: Annotated[
        int | None, typer.Option(help="How many pairs the histograms pool. Default: all.")
    ] = None,
    subset: Subset = None,
    paper: Annotated[
        bool, typer.Option("--paper", help="Show the shipped model of the paper's architecture.")
    ] = False,
    shared_points: SharedPoints = 1024,
    seed: Seed = 0,
) -> None:
    """Draw a network's attention, embeddings, learned graph and errors.

    homolog inspect match a.ply b.ply
    """
    require_train_extra("inspect")
    from homolog.evaluation import Selection
    from homolog.learning.inspection.running import inspect

    selection = Selection(pairs, subset, points=2000, seed=seed, shared_points=shared_points)
    for file in inspect(what, data, model or (), output, pair, selection, show_progress, paper):
        typer.echo(file)

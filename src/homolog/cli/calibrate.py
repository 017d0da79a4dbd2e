"""`homolog calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

from homolog.cli.train_extra import require_train_extra
from homolog.shape import InputError


def command(
    model: Annotated[Path, typer.Argument(help="A trained matcher or registrar.")],
    material: Annotated[Path | None, typer.Option(help="As for `homolog train`.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write a copy. Default: in place.")
    ] = None,
    share: Annotated[
        float, typer.Option(min=0.001, help="Scales the number of pairs, and so the time.")
    ] = 1.0,
    cache: Annotated[Path | None, typer.Option(help="For a matcher's synthesised data.")] = None,
    classical: Annotated[
        Path | None, typer.Option(help="Also fit the odds of classical poses, and write them here.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="For the synthetic pairs.")] = 0,
) -> None:
    """Fit a model's verdict on synthetic pairs that it has not trained on, and store it there.

    homolog calibrate mine.onnx --material material
    """
    require_train_extra("calibrate")
    from homolog.learning.export import check_model_output
    from homolog.learning.matcher import calibration as matcher
    from homolog.learning.registrar import calibration as registrar
    from homolog.models import load_model

    loaded = load_model(model, None, 1)
    if loaded.architecture not in ("matcher", "registrar"):
        raise InputError(f"{model}: an {loaded.architecture} model has no verdict of its own")
    if loaded.path != model and output is None:
        raise InputError(f"{model}: a shipped model is not changed in place; name a copy with -o")
    if classical is not None and loaded.architecture != "registrar":
        raise InputError("--classical is for a registrar")
    if material is not None and not material.is_dir():
        raise InputError(f"{material}: no such folder")
    check_model_output(output := output or model)

    def progress(message: str) -> None:
        typer.echo(message, err=True)

    given = loaded.path, material, output, seed, share
    if loaded.architecture == "matcher":
        matcher.calibrate(*given, cache=cache, progress=progress)
    else:
        registrar.calibrate(*given, classical=classical, progress=progress)
    typer.echo(output)

"""`homolog evaluate`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from homolog.cli.display import note
from homolog.shape import InputError

PROTOCOL_HELP = (
    "f1k, f1k-n, f1k-o, f7k, f1to7k, shrec19, smal, tosca, shapes, 3dmatch; or modelnet-, "
    "shapenet- or objects- with clean, noise, partial or unseen."
)
Subset = Annotated[
    str | None,
    typer.Option(help="Only the shapes, categories or scenes whose names fit this pattern."),
]
SharedPoints = Annotated[int, typer.Option(help="Make a rigid pair from this many points.")]
Seed = Annotated[int, typer.Option(help="For shuffling and sampling; 0 gives the published pairs.")]


def show_progress(done: int, total: int) -> None:
    if sys.stderr.isatty():
        typer.echo(f"\rpair {done} of {total}", err=True, nl=done == total)
    elif done * 10 // total > (done - 1) * 10 // total:
        typer.echo(f"pair {done} of {total}", err=True)


def command(
    protocol: Annotated[str, typer.Argument(help=PROTOCOL_HELP)],
    data: Annotated[
        list[Path], typer.Argument(help="The set's folder or file, or a folder of such sets.")
    ],
    method: Annotated[
        list[str] | None,
        typer.Option(help="auto, learned, classical, paper, icp, fgr or nearest; may repeat."),
    ] = None,
    model: Annotated[
        list[Path] | None, typer.Option(help="A model file or shipped name; may repeat.")
    ] = None,
    saved: Annotated[
        list[Path] | None, typer.Option(help="A folder of maps or poses to score; may repeat.")
    ] = None,
    write_pairs: Annotated[
        Path | None,
        typer.Option(help="Only write a rigid protocol's pairs here, for another program."),
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The folder for the table, JSON and plots.")
    ] = Path("evaluation"),
    pairs: Annotated[int | None, typer.Option(help="Run this many pairs. Default: all.")] = None,
    subset: Subset = None,
    baselines: Annotated[bool, typer.Option(help="Add ICP and FGR, or nearest points.")] = True,
    shuffle: Annotated[bool, typer.Option(help="Renumber each shape's vertices.")] = True,
    turn: Annotated[bool, typer.Option("--turn", help="Rotate each shape at random.")] = False,
    points: Annotated[int, typer.Option(help="Score a map at up to this many points.")] = 1000,
    shared_points: SharedPoints = 1024,
    seed: Seed = 0,
    threads: Annotated[int | None, typer.Option(min=1, help="Default: all cores.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not the table.")] = False,
) -> None:
    """Score methods and models on a test protocol of AttPos or RGM.

    homolog evaluate f1k FAUSTS_rem.mat --method auto --model attpos.onnx
    """
    from homolog import evaluation as scoring
    from homolog.evaluation.methods import numbered
    from homolog.evaluation.pose_pairs import PosePairs
    from homolog.evaluation.protocols import protocol_named
    from homolog.evaluation.results import output_files
    from homolog.evaluation.saved import Saved
    from homolog.evaluation.saved import write_pairs as write_rigid_pairs
    from homolog.io.outputs import check_outputs

    rules, folders = protocol_named(protocol), saved or []
    selection = scoring.Selection(pairs, subset, shuffle, turn, points, seed, shared_points)
    if write_pairs is not None:
        if rules.job != "register":
            raise InputError("--write-pairs is for rigid protocols, which make their own pairs")
        write_rigid_pairs(PosePairs(rules, data, selection), write_pairs)
        return
    check_outputs(output_files(rules, output), [*data, *(model or ())])
    names = method or (None if folders else ())
    methods = scoring.methods_for(protocol, names, model or (), baselines, seed, threads)
    labels = numbered([f"{folder.resolve().name} (saved)" for folder in folders])
    rows = methods | dict(zip(labels, map(Saved, folders), strict=True))
    evaluation = scoring.evaluate(protocol, data, rows, selection, show_progress)
    for text in evaluation.notes:
        note(text)
    files = evaluation.write(output)
    typer.echo(json.dumps(evaluation.to_dict()) if as_json else evaluation.table())
    typer.echo(f"wrote {', '.join(map(str, files))}", err=True)

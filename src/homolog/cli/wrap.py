"""`homolog wrap`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from homolog.cli import options as shared
from homolog.cli.running import run

_REGION = "A group or material of the template, or a file of its vertices. May be repeated."


@shared.with_common
def command(
    template: Annotated[Path, Argument(metavar="TEMPLATE", help="The mesh to deform.")],
    target: shared.Target,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="The template in its new form. For a folder, a folder."),
    ] = None,
    stiffness: Annotated[
        float, Option(help="Above 1, keep more of the template's form and pass over noise.")
    ] = 1.0,
    free: Annotated[
        list[str] | None,
        Option(metavar="REGION", help=f"What the target must not pull, such as hair. {_REGION}"),
    ] = None,
    rigid: Annotated[
        list[str] | None,
        Option(metavar="REGION", help=f"What may only move, turn and scale. {_REGION}"),
    ] = None,
    bake: Annotated[
        bool,
        Option("--bake", help="Bake the target's colours into a texture for the template's UVs."),
    ] = False,
    gaps: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write each vertex's gap and support; in a folder, NAME_FILE."),
    ] = None,
    save_map: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write the map, for transfer --map; in a folder, NAME.npz."),
    ] = None,
    anchors: shared.Anchors = None,
    model_space: shared.ModelSpace = shared.SpaceChoice.LPS,
    max_distance: shared.MaxDistance = None,
    *,
    common: shared.Common,
) -> None:
    """Deform TEMPLATE so that it lies on the scan TARGET. Only positions and normals change.

    homolog wrap base_head.obj scan.ply -o wrapped.obj --report wrapped.html

    homolog wrap base_head.obj scans/ -o wrapped/ --free Scalp --jobs 4
    """
    from homolog.cli.jobs.wrapping import WrapJob

    job = WrapJob(
        output=output,
        stiffness=stiffness,
        free=tuple(free or ()),
        rigid=tuple(rigid or ()),
        bake=bake,
        gaps=gaps,
        saved_map=save_map,
        anchors=anchors or (),
        model_space=model_space.value,
        max_distance=max_distance,
        **common.for_job(),
    )
    run(job, template, target, common)

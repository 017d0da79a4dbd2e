"""`homolog transfer`."""

from pathlib import Path
from typing import Annotated, Any, cast

from typer import Option

from homolog.cli import options as shared
from homolog.cli.running import run
from homolog.shape import InputError

_WHAT = "What to transfer (one of these)"


def _what(name: str, text: str) -> Any:
    return Option(f"--{name}", help=text, rich_help_panel=_WHAT)


def _marked_templates(
    source: Path, templates: list[Path], files: list[Path]
) -> list[tuple[Path, Path]]:
    """Each template with its landmark file: as given, or by name from two folders."""
    from homolog.io.landmarks import landmark_file
    from homolog.io.listing import list_shapes

    by_name = len(files) == 1 and (files[0].is_dir() or files[0].suffix.lower() == ".tps")
    shapes = [source, *templates]
    if by_name:
        found = [list_shapes(path, None, files)[0] if path.is_dir() else [path] for path in shapes]
        return [(shape, landmark_file(files[0], shape)) for each in found for shape in each]
    if len(files) != len(shapes):
        raise InputError(
            f"{len(shapes)} templates need as many --landmarks, in the same order, not {len(files)}"
        )
    return list(zip(shapes, files, strict=True))


@shared.with_common
def command(
    source: shared.Source,
    target: shared.Target,
    output: Annotated[
        Path, Option("--output", "-o", help="The file to write. For a folder, a folder.")
    ],
    texture: Annotated[bool, _what("texture", "The source's texture, to .glb or .obj.")] = False,
    colors: Annotated[bool, _what("colors", "Its colours, as vertex colours.")] = False,
    labels: Annotated[
        Path | None, _what("labels", "A label for each source vertex; never blended.")
    ] = None,
    values: Annotated[
        Path | None, _what("values", "A row of numbers for each source vertex; interpolated.")
    ] = None,
    properties: Annotated[
        bool, _what("properties", "The per-vertex properties in the source's file.")
    ] = False,
    landmarks: Annotated[
        list[Path] | None,
        _what(
            "landmarks",
            "Points on the source: .csv, .fcsv, .mrk.json or .tps. Repeat it for each --template.",
        ),
    ] = None,
    warp: Annotated[bool, _what("warp", "The source's mesh itself, laid onto the target.")] = False,
    rig: Annotated[bool, _what("rig", "Its skeleton, weights and animations, to .glb.")] = False,
    morphs: Annotated[
        bool, _what("morphs", "Its morph targets, to .glb; alone or with --rig.")
    ] = False,
    templates: Annotated[
        list[Path] | None,
        Option(
            "--template",
            help="With --landmarks: a further marked shape, whose estimates are pooled.",
        ),
    ] = None,
    stored_map: Annotated[
        Path | None, Option("--map", help="Reuse a map, or a folder of maps, from `homolog match`.")
    ] = None,
    keep_uv: Annotated[
        bool, Option("--keep-uv", help="With --texture: bake it for the target's own UVs.")
    ] = False,
    anchors: shared.Anchors = None,
    model_space: shared.ModelSpace = shared.SpaceChoice.LPS,
    max_distance: shared.MaxDistance = None,
    *,
    common: shared.Common,
) -> None:
    """Carry a texture, colours, labels, values, landmarks or a rig from SOURCE to TARGET.

    homolog transfer cow.obj calf.ply --texture -o calf.glb

    homolog transfer hero.glb scan.ply --rig -o scan.glb

    homolog transfer template.ply specimens/ --landmarks marks.csv -o out/
    """
    from homolog.cli.jobs.transferring import (
        LandmarkTransfer,
        Part,
        RigTransfer,
        ShapeTransfer,
        ValueTransfer,
    )

    kinds: dict[str, object] = {
        "texture": texture,
        "colors": colors,
        "labels": labels,
        "values": values,
    }
    kinds |= {"properties": properties, "landmarks": landmarks, "warp": warp}
    kinds |= {"rig": rig, "morphs": morphs and not rig}
    chosen = [name for name, given in kinds.items() if given]
    if len(chosen) != 1:
        reuse = "; for several, save the map with `homolog match` and reuse it with --map"
        names = ", ".join(f"--{name}" for name in chosen or kinds)
        raise InputError(f"say what to transfer with one of {names}{reuse if chosen else ''}")
    if keep_uv and not texture:
        raise InputError("--keep-uv goes with --texture")
    if templates and not landmarks:
        raise InputError("--template goes with --landmarks")
    settings: dict[str, Any] = {
        "output": output,
        "stored_map": stored_map,
        "anchors": anchors or (),
        "model_space": model_space.value,
        "max_distance": max_distance,
        **common.for_job(),
    }
    job: LandmarkTransfer | RigTransfer | ShapeTransfer | ValueTransfer
    if landmarks:
        (source, file), *others = _marked_templates(source, templates or [], landmarks)
        job = LandmarkTransfer(file=file, templates=tuple(others), **settings)
    elif rig or morphs:
        job = RigTransfer(skeleton=rig, morphs=morphs, **settings)
    elif table := labels or values:
        job = ValueTransfer(file=table, labels=labels is not None, **settings)
    else:
        job = ShapeTransfer(part=cast(Part, chosen[0]), keep_uv=keep_uv, **settings)
    run(job, source, target, common)

"""`homolog transfer`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from typer import Option

from homolog.cli.mapping import MappingCommand
from homolog.cli.options import (
    Aligned,
    output_option,
)
from homolog.cli.running import runnable
from homolog.inputs.prepared import Prepared
from homolog.shape import InputError

if TYPE_CHECKING:
    from homolog.matching import Correspondence
    from homolog.matching.wrap import Wrapping

_PARTS = (
    "texture",
    "colors",
    "labels",
    "values",
    "properties",
    "landmarks",
    "warp",
    "rig",
    "morphs",
)
_WHAT = "What to transfer (one of these)"


def _what(name: str, text: str) -> Any:
    return Option(f"--{name}", help=text, rich_help_panel=_WHAT)


@dataclass(frozen=True, kw_only=True)
class Transfer(MappingCommand):
    """Carry a texture, colours, labels, values, landmarks or a rig from SOURCE to TARGET.

    homolog transfer cow.obj calf.ply --texture -o calf.glb

    homolog transfer hero.glb scan.ply --rig -o scan.glb

    homolog transfer template.ply specimens/ --landmarks marks.csv -o out/
    """

    output: Annotated[Path, output_option("The file to write. For a folder, a folder.")]
    texture: Annotated[bool, _what("texture", "The source's texture, to .glb or .obj.")] = False
    colors: Annotated[bool, _what("colors", "Its colours, as vertex colours.")] = False
    labels: Annotated[
        Path | None, _what("labels", "A label for each source vertex or face; never blended.")
    ] = None
    values: Annotated[
        Path | None, _what("values", "A row of numbers for each source vertex or face.")
    ] = None
    properties: Annotated[
        bool, _what("properties", "The source file's values of vertices and faces.")
    ] = False
    landmarks: Annotated[
        list[Path] | None,
        _what(
            "landmarks",
            "Points on the source: .csv, .fcsv, .mrk.json or .tps. Repeat it for each --template.",
        ),
    ] = None
    warp: Annotated[bool, _what("warp", "The source's mesh itself, laid onto the target.")] = False
    rig: Annotated[bool, _what("rig", "Its skeleton, weights and animations, to .glb.")] = False
    morphs: Annotated[bool, _what("morphs", "Its morph targets, to .glb; alone or with --rig.")] = (
        False
    )
    templates: Annotated[
        list[Path] | None,
        Option(
            "--template",
            help="With --landmarks: a further marked shape, whose estimates are pooled.",
        ),
    ] = None
    stored_map: Annotated[
        Path | None, Option("--map", help="Reuse a map, or a folder of maps, from `homolog match`.")
    ] = None
    aligned: Aligned = False
    keep_uv: Annotated[
        bool, Option("--keep-uv", help="With --texture: bake it for the target's own UVs.")
    ] = False
    nearest: Annotated[
        bool,
        Option("--nearest", help="Where there is no counterpart, take the nearest one's value."),
    ] = False

    @classmethod
    def of(cls, options: dict[str, Any]) -> Transfer:
        from homolog.cli.cargo import LandmarkTransfer, RigTransfer, ShapeTransfer, ValueTransfer

        part = _part(options)
        if options["keep_uv"] and part != "texture":
            raise InputError("--keep-uv goes with --texture")
        if options["templates"] and part != "landmarks":
            raise InputError("--template goes with --landmarks")
        if part == "landmarks":
            given = options["source"], options["templates"] or [], options["landmarks"]
            (source, *templates), files = zip(*_marked_templates(*given), strict=True)
            paired = {"source": source, "templates": templates, "landmarks": list(files)}
            return LandmarkTransfer(**options | paired)
        if part in ("rig", "morphs"):
            return RigTransfer(**options)
        return (ValueTransfer if part in ("labels", "values") else ShapeTransfer)(**options)

    @property
    def part(self) -> str:
        return _part(vars(self))

    def check_settings(self) -> None:
        if self.stored_map and (
            self.anchors or self.model or self.aligned or self.method != "auto"
        ):
            raise InputError(
                "--map reuses a map, so --anchors, --aligned, --method and --model cannot apply"
            )
        super().check_settings()

    def check_for_folder(self, many_sources: bool) -> None:
        super().check_for_folder(many_sources)
        if self.stored_map and not self.stored_map.is_dir():
            raise InputError(
                f"{self.stored_map}: with a folder of shapes, --map is the folder of maps that "
                "`homolog match` wrote"
            )

    def for_item(self, folder: Path, name: str, suffix: str) -> Self:
        stored = self.stored_map and self.stored_map / f"{name}.npz"
        return replace(super().for_item(folder, name, suffix), stored_map=stored)

    def match(self, source: Prepared, target: Prepared) -> Correspondence:
        from homolog.matching.transfer.stored import load_map
        from homolog.matching.wrap.overlay import plainly_in_place

        if self.stored_map:
            return load_map(self.stored_map, source, target)
        if self.aligned or (
            self.method != "paper" and plainly_in_place(source.shape, target.shape)
        ):
            return self.wrap(source, target).correspondence
        return super().match(source, target)

    def wrap(self, source: Prepared, target: Prepared) -> Wrapping:
        from homolog.matching.wrap import wrap

        return wrap(
            source,
            target,
            landmarks=self.anchor_points(source, target),
            aligned=self.aligned,
            start=self.match(source, target) if self.stored_map else None,
            **self.solver_options(),
        )


def _part(options: dict[str, Any]) -> str:
    """What is transferred."""
    chosen = [name for name in _PARTS if options[name]]
    if len(chosen) != 1 and chosen != ["rig", "morphs"]:
        reuse = "; for several, save the map with `homolog match` and reuse it with --map"
        names = ", ".join(f"--{name}" for name in chosen or _PARTS)
        raise InputError(f"say what to transfer with one of {names}{reuse if chosen else ''}")
    return chosen[0]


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


command = runnable(Transfer)

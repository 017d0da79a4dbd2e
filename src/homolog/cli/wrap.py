"""`homolog wrap`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from typer import Argument, Option

from homolog.cli.base import PairCommand, paths_in
from homolog.cli.cargo import repainted
from homolog.cli.mapping import MappingCommand
from homolog.cli.options import (
    FOLDERS,
    Aligned,
    FileOrWord,
    output_option,
)
from homolog.cli.outcome import Outcome
from homolog.cli.outputs import check_shape_output, holds
from homolog.cli.running import runnable
from homolog.inputs.prepared import Prepared
from homolog.io import named_parts
from homolog.io.outputs import check_suffix
from homolog.io.regions import read_region
from homolog.io.values import VALUE_SUFFIXES, Values, write_values
from homolog.shape import InputError, Shape

if TYPE_CHECKING:
    from homolog.matching.wrap.starts import InitialMap
    from homolog.report import Section


_REGION = "A group or material of the template, or a file of its vertices. May be repeated."


def _file_or_name(text: str) -> Path | str:
    return Path(text) if Path(text).suffix.lower() in VALUE_SUFFIXES else text


@dataclass(frozen=True, kw_only=True)
class Wrap(MappingCommand):
    """Deform TEMPLATE so that it lies on the scan TARGET. It keeps its faces, UVs and rig.

    homolog wrap base_head.obj scan.ply -o wrapped.obj --report wrapped.html

    homolog wrap base_head.obj scans/ -o wrapped/ --free Scalp --jobs 4
    """

    writes = ("output", "gaps", "save_map")

    source: Annotated[Path, Argument(metavar="TEMPLATE", help="The mesh to deform.")]
    output: Annotated[
        Path | None,
        output_option("The template in its new form. For a folder, a folder."),
    ] = None
    stiffness: Annotated[
        float, Option(help="Above 1, keep more of the template's form and pass over noise.")
    ] = 1.0
    free: Annotated[
        list[FileOrWord] | None,
        Option(
            metavar="REGION",
            parser=_file_or_name,
            help=f"What the target must not pull, such as hair. {_REGION}",
        ),
    ] = None
    rigid: Annotated[
        list[FileOrWord] | None,
        Option(
            metavar="REGION",
            parser=_file_or_name,
            help=f"What may only move, turn and scale. {_REGION}",
        ),
    ] = None
    aligned: Aligned = False
    sequence: Annotated[
        bool,
        Option(
            "--sequence",
            help="The folder holds frames, and each starts from the one before.",
            rich_help_panel=FOLDERS,
        ),
    ] = False
    bake: Annotated[
        bool,
        Option("--bake", help="Bake the target's colours into a texture for the template's UVs."),
    ] = False
    gaps: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write each vertex's gap and support; in a folder, NAME_FILE."),
    ] = None
    save_map: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write the map, for transfer --map; in a folder, NAME.npz."),
    ] = None

    def check_settings(self) -> None:
        from homolog.matching.wrap.guides import checked_stiffness

        super().check_settings()
        checked_stiffness(self.stiffness)
        if self.output:
            check_shape_output(self.output, *["texture"] * self.bake)
        elif self.bake:
            raise InputError("--bake writes a textured mesh: add -o OUT.glb or -o OUT.obj")
        if self.gaps:
            check_suffix(self.gaps, VALUE_SUFFIXES, "a table")
        if self.save_map:
            check_suffix(self.save_map, (".npz",), "a map")

    def check_source(self, source: Prepared, target: Prepared | None = None) -> None:
        for names in (self.free, self.rigid):
            _region(names, source)
        if self.bake:
            from homolog.matching.transfer import paint, texture

            texture.check_own_uv(source.shape, source.name)
            if target:
                paint.check_colored(target.shape, target.name)

    def check_for_folder(self, many_sources: bool) -> None:
        super().check_for_folder(many_sources)
        if self.sequence and many_sources:
            raise InputError("--sequence needs the template first, and the folder of frames second")
        if self.sequence and (self.jobs > 1 or self.scheduler):
            raise InputError("--sequence takes the frames in turn, so not --jobs or --scheduler")
        files = list(paths_in([self.free, self.rigid]))
        if many_sources and files:
            raise InputError(
                f"{files[0]}: it belongs to one template; give that first and the folder second"
            )

    @property
    def is_sequence(self) -> bool:
        return self.sequence

    def after(self, handover: dict[str, Any]) -> PairCommand:
        return replace(_NextFrame(**vars(self), earlier=handover), aligned=False)

    def start(self) -> InitialMap | None:
        return None

    def default_suffix(self) -> str:
        return self.source.suffix.lower() if holds(self.source, ["texture"] * self.bake) else ".glb"

    def for_item(self, folder: Path, name: str, suffix: str) -> Self:
        return replace(
            super().for_item(folder, name, suffix),
            gaps=self.gaps and folder / f"{name}_{self.gaps.name}",
            save_map=self.save_map and folder / f"{name}.npz",
        )

    def written_shape(self, source: Shape, target: Shape) -> Shape:
        return repainted(source) if self.bake else source

    def work(self, source: Prepared, target: Prepared) -> Outcome:
        from homolog.matching.transfer import bake_texture
        from homolog.matching.wrap import wrap

        skin = wrap(
            source,
            target,
            landmarks=self.anchor_points(source, target),
            stiffness=self.stiffness,
            free=_region(self.free, source),
            rigid=_region(self.rigid, source),
            aligned=self.aligned,
            start=self.start(),
            **self.solver_options(),
        )

        def section() -> Section:
            from homolog.report.wrapping import wrap_section

            return wrap_section(skin)

        result = skin.to_dict()
        figures = {name: result[name] for name in ("supported", "covered", "mean_gap", "strain")}
        outcome = Outcome.of(skin, {k: v for k, v in figures.items() if v is not None}, section)
        if self.sequence and skin.verdict != "failed":
            start = skin.as_start()._asdict()
            outcome.handover = {k: np.asarray(v) for k, v in start.items() if v is not None}
        if self.output:
            outcome.write_shape(self.output, bake_texture(skin) if self.bake else skin.shape)
        if self.gaps:
            columns = {"gap": skin.gap, "supported": skin.supported.astype(np.int64)}
            write_values(self.gaps, Values(columns, named=True), source.shape)
        if self.save_map:
            skin.correspondence.save(self.save_map)
        return outcome


@dataclass(frozen=True, kw_only=True)
class _NextFrame(Wrap):
    earlier: dict[str, Any]

    def start(self) -> InitialMap:
        from homolog.matching.wrap.starts import InitialMap

        return InitialMap(**{k: v if v.ndim else v.item() for k, v in self.earlier.items()})


def _region(names: list[Path | str] | None, template: Prepared) -> np.ndarray:
    flags = np.zeros(len(template.shape.vertices), bool)
    for name in names or ():
        if isinstance(name, Path):
            flags |= read_region(name, template.shape)
            continue
        parts = template.cached("named parts", lambda: named_parts(template.shape))
        if name not in parts:
            known = f"it has {', '.join(parts)[:300]}" if parts else "it has no named parts"
            raise InputError(
                f"{template.name}: no group or material is called {name!r}; {known}. "
                f"A file of vertices ends in one of {' '.join(VALUE_SUFFIXES)}"
            )
        flags[parts[name]] = True
    return flags


command = runnable(Wrap)

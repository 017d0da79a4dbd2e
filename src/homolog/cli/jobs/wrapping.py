"""Wrap the template onto the target, and write it with its new positions."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from homolog.cli.jobs.base import Outcome, check_shape_output, holds
from homolog.cli.jobs.matching import MappingJob
from homolog.cli.jobs.transferring import repainted
from homolog.inputs.prepared import Prepared
from homolog.io import named_parts
from homolog.io.outputs import check_suffix
from homolog.io.regions import read_region
from homolog.io.values import VALUE_SUFFIXES, Values, write_values
from homolog.shape import InputError, Shape

if TYPE_CHECKING:
    from homolog.report import Section


@dataclass(frozen=True, kw_only=True)
class WrapJob(MappingJob):
    stiffness: float = 1.0
    free: tuple[str, ...] = ()  # each a file, or the name of a part of the template
    rigid: tuple[str, ...] = ()
    bake: bool = False  # the target's colours, into a texture for the template's UVs
    gaps: Path | None = None  # a table of each vertex's gap and support
    saved_map: Path | None = None

    def inputs(self) -> list[Path]:
        files = [Path(name) for name in (*self.free, *self.rigid) if _is_file(name)]
        return [*super().inputs(), *files]

    def outputs(self) -> list[Path]:
        return [path for path in (self.output, self.gaps, self.saved_map) if path]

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
        if self.saved_map:
            check_suffix(self.saved_map, (".npz",), "a map")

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
        files = [name for name in (*self.free, *self.rigid) if _is_file(name)]
        if many_sources and files:
            raise InputError(
                f"{files[0]}: it belongs to one template; give that first and the folder second"
            )

    def default_suffix(self, source: Path, target: Path) -> str:
        return source.suffix.lower() if holds(source, ["texture"] * self.bake) else ".glb"

    def for_item(self, folder: Path, name: str, suffix: str) -> Self:
        def anchored(names: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(str(Path(each).absolute()) if _is_file(each) else each for each in names)

        return replace(
            super().for_item(folder, name, suffix),
            free=anchored(self.free),
            rigid=anchored(self.rigid),
            gaps=self.gaps and folder / f"{name}_{self.gaps.name}",
            saved_map=self.saved_map and folder / f"{name}.npz",
        )

    def written_shape(self, source: Shape, target: Shape) -> Shape:
        return repainted(source) if self.bake else source

    def _work(self, source: Prepared, target: Prepared) -> Outcome:
        from homolog.matching.transfer import bake_texture
        from homolog.matching.wrap import wrap

        skin = wrap(
            source,
            target,
            landmarks=self._anchor_points(source, target) if self.anchors else None,
            stiffness=self.stiffness,
            free=_region(self.free, source),
            rigid=_region(self.rigid, source),
            **self.solver_options(),
        )

        def section() -> Section:
            from homolog.report.wrapping import wrap_section

            return wrap_section(skin)

        result = skin.to_dict()
        figures = {name: result[name] for name in ("supported", "covered", "mean_gap", "strain")}
        outcome = Outcome(result, {k: v for k, v in figures.items() if v is not None}, section)
        if self.output:
            outcome.write_shape(self.output, bake_texture(skin) if self.bake else skin.shape)
        if self.gaps:
            columns = {"gap": skin.gap, "supported": skin.supported.astype(np.int64)}
            write_values(self.gaps, Values(columns, named=True), source.shape)
            outcome.written.append(self.gaps)
        if self.saved_map:
            skin.correspondence.save(self.saved_map)
            outcome.written.append(self.saved_map)
        return outcome


def _is_file(name: str) -> bool:
    return Path(name).suffix.lower() in VALUE_SUFFIXES


def _region(names: tuple[str, ...], template: Prepared) -> np.ndarray:
    flags = np.zeros(len(template.shape.vertices), bool)
    for name in names:
        if _is_file(name):
            flags |= read_region(Path(name), template.shape)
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

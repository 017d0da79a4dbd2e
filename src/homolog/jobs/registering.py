"""Align the source to the target, and write it and its matrix."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from homolog.errors import InputError
from homolog.io.las import in_frame_of
from homolog.io.matrix import read_matrix, write_matrix
from homolog.jobs.base import Outcome, PairJob, check_shape_output, holds
from homolog.prepared import Prepared
from homolog.shape import Shape

if TYPE_CHECKING:
    from homolog.report import Section


@dataclass(frozen=True, kw_only=True)
class RegisterJob(PairJob):
    model_job = "register"

    matrix: Path | None = None
    init: Path | None = None
    in_place: bool = False  # start from the files' own frames
    scale: bool = False
    voxel: float | None = None
    deviation: bool = False

    def inputs(self) -> list[Path]:
        return [*super().inputs(), *([self.init] if self.init else [])]

    def outputs(self) -> list[Path]:
        return [*super().outputs(), *([self.matrix] if self.matrix else [])]

    def check_settings(self) -> None:
        super().check_settings()
        if self.output:
            check_shape_output(self.output, *(["properties"] if self.deviation else []))
        if self.voxel is not None and not 0 < self.voxel < np.inf:
            raise InputError(f"--voxel must be a length above 0, not {self.voxel}")
        self._start()

    def check_for_folder(self, many_sources: bool) -> None:
        if self.matrix:
            raise InputError("with a folder, leave out --matrix: each pose goes to NAME.pose.txt")

    def default_suffix(self, source: Path, target: Path) -> str:
        needs = ["properties"] if self.deviation else []
        return source.suffix.lower() if holds(source, needs) else ".ply"

    def for_item(self, folder: Path, name: str, suffix: str) -> Self:
        return replace(self, output=folder / f"{name}{suffix}", matrix=folder / f"{name}.pose.txt")

    def written_shape(self, source: Shape, target: Shape) -> Shape:
        return source

    def _start(self) -> np.ndarray | None:
        return read_matrix(self.init) if self.init else np.eye(4) if self.in_place else None

    def _work(self, source: Prepared, target: Prepared) -> Outcome:
        from homolog.registration import register

        options: dict[str, Any] = self.solver_options() | {"scale": self.scale, "voxel": self.voxel}
        pose = register(source, target, init=self._start(), **options)

        def section() -> Section:
            from homolog.report import registration_section

            return registration_section(pose, source, target)

        outcome = Outcome(pose.to_dict(), {"overlap": pose.overlap, "rmse": pose.rmse}, section)
        if self.output or self.deviation:
            aligned = replace(
                pose.apply(source.shape),
                space=target.shape.space,
                las_header=in_frame_of(source.shape.las_header, target.shape.las_header),
            )
            if self.deviation:
                _add_deviation(aligned, target.shape, outcome)
            if self.output:
                outcome.write_shape(self.output, aligned)
        if self.matrix:
            write_matrix(self.matrix, pose.transform)
            outcome.written.append(self.matrix)
        return outcome


def _add_deviation(aligned: Shape, target: Shape, outcome: Outcome) -> None:
    from homolog.distances import distances_to

    distances = distances_to(target.vertices, target.faces, aligned.vertices)
    aligned.properties = aligned.properties | {"deviation": distances}
    sizes = np.quantile(np.abs(distances), (0.5, 0.95, 1)).tolist()
    figures = dict(zip(("deviation_median", "deviation_95", "deviation_max"), sizes, strict=True))
    outcome.figures |= figures
    outcome.result |= figures

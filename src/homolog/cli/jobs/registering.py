"""Align the source to the target, and write it and its matrix."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from homolog.cli.jobs.anchors import anchor_points
from homolog.cli.jobs.base import Outcome, PairJob, check_shape_output, holds
from homolog.geometry.rigid import degrees_between
from homolog.inputs.checks import checked_count, checked_direction, checked_length
from homolog.inputs.prepared import Prepared
from homolog.io import move_shape
from homolog.io.matrix import read_matrix, write_matrix
from homolog.shape import InputError, Shape, Space

if TYPE_CHECKING:
    from homolog.registration import Registration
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
    landmarks: tuple[Path, ...] = ()  # the files of the source and of the target
    landmark_space: Space = "LPS"  # of shapes that declare none
    landmark_reach: float | None = None
    up: str | None = None
    target_up: str | None = None  # where it is not `up`
    rival: int = 0

    def inputs(self) -> list[Path]:
        return [*super().inputs(), *([self.init] if self.init else []), *self.landmarks]

    def outputs(self) -> list[Path]:
        return [*super().outputs(), *([self.matrix] if self.matrix else [])]

    def check_settings(self) -> None:
        super().check_settings()
        if self.output:
            check_shape_output(self.output, *(["properties"] if self.deviation else []))
        if self.voxel is not None:
            checked_length(self.voxel, "--voxel")
        if self.landmarks and (self.init or self.in_place):
            raise InputError("--init and --anchors each give a start; drop one of the two")
        checked_count(self.rival, "--rival")
        self._verticals()
        self._start()

    def check_for_folder(self, many_sources: bool) -> None:
        if self.matrix:
            raise InputError("with a folder, leave out --matrix: each pose goes to NAME.pose.txt")
        if self.landmarks or self.rival:
            raise InputError("--anchors and --rival belong to one pair of shapes, not to a folder")

    def default_suffix(self, source: Path, target: Path) -> str:
        needs = ["properties"] if self.deviation else []
        return source.suffix.lower() if holds(source, needs) else ".ply"

    def for_item(self, folder: Path, name: str, suffix: str) -> Self:
        return replace(self, output=folder / f"{name}{suffix}", matrix=folder / f"{name}.pose.txt")

    def written_shape(self, source: Shape, target: Shape) -> Shape:
        return source

    def _start(self) -> np.ndarray | None:
        return read_matrix(self.init) if self.init else np.eye(4) if self.in_place else None

    def _verticals(self) -> tuple[np.ndarray, np.ndarray] | None:
        if self.up is None:
            if self.target_up is not None:
                raise InputError("--target-up needs --up, the source's vertical")
            return None
        target = self.up if self.target_up is None else self.target_up
        return checked_direction(self.up, "--up"), checked_direction(target, "--target-up")

    def _work(self, source: Prepared, target: Prepared) -> Outcome:
        from homolog.registration import register

        options: dict[str, Any] = self.solver_options() | {"scale": self.scale, "voxel": self.voxel}
        if self.landmarks:
            reading = source.shape, target.shape, self.landmark_space, self.landmark_reach
            options["landmarks"] = anchor_points(self.landmarks, *reading)
        up, start = self._verticals(), self._start()
        pose = register(source, target, init=start, up=up, rival=self.rival, **options)

        def section() -> Section:
            from homolog.report import registration_section

            return registration_section(pose, source, target)

        figures = {
            "overlap": pose.overlap,
            "rmse": pose.rmse,
            "target_overlap": pose.target_overlap,
        }
        outcome = Outcome(pose.to_dict(), figures, section, notes=_rival_notes(pose, self.rival))
        if self.output or self.deviation:
            aligned = move_shape(source.shape, pose.transform, into=target.shape)
            if self.deviation:
                _add_deviation(aligned, target.shape, outcome)
            if self.output:
                outcome.write_shape(self.output, aligned)
        if self.matrix:
            write_matrix(self.matrix, pose.transform)
            outcome.written.append(self.matrix)
        return outcome


def _rival_notes(pose: Registration, chosen: int) -> list[str]:
    if chosen or not pose.rivals:
        return []
    listed = (
        f"{number}: turned {degrees_between(pose.transform, rival):.0f} degrees, score {score:.2f}"
        for number, (rival, score) in enumerate(zip(pose.rivals, pose.rival_scores, strict=True), 1)
    )
    return [
        f"this pose scores {pose.confidence:.2f}; --rival N takes another ({'; '.join(listed)})"
    ]


def _add_deviation(aligned: Shape, target: Shape, outcome: Outcome) -> None:
    from homolog.registration.compare.distances import distances_to

    distances = distances_to(target.vertices, target.faces, aligned.vertices)
    aligned.properties = aligned.properties | {"deviation": distances}
    sizes = np.quantile(np.abs(distances), (0.5, 0.95, 1)).tolist()
    figures = dict(zip(("deviation_median", "deviation_95", "deviation_max"), sizes, strict=True))
    outcome.figures |= figures
    outcome.result |= figures

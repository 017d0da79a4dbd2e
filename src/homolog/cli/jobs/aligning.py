"""Align many scans, and write the merged cloud, the poses and the moved scans."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from homolog.cli.jobs.base import CollectionJob, Outcome, check_output_folder, check_shape_output
from homolog.inputs.checks import checked_direction, checked_length
from homolog.io.formats import companions_written
from homolog.io.outputs import check_outputs, check_suffix
from homolog.shape import InputError

if TYPE_CHECKING:
    from homolog.parallel import Runner
    from homolog.registration.align import Alignment
    from homolog.registration.align.sources import Source
    from homolog.report import Section


@dataclass(frozen=True, kw_only=True)
class AlignJob(CollectionJob):
    model_job = "register"

    poses: Path | None = None
    moved: Path | None = None  # a folder
    suffix: str | None = None  # of the moved scans; by default each one's own
    thin: float | None = None
    init: Path | str | None = None  # a file or folder, or a word that `align` knows
    reference: str | None = None
    up: str | None = None

    @property
    def poses_file(self) -> Path | None:
        beside = self.output and self.output.with_suffix(".poses.json")
        return self.poses or beside or (self.moved and self.moved / "poses.json")

    def inputs(self) -> list[Path]:
        return [*super().inputs(), *([self.init] if isinstance(self.init, Path) else [])]

    def outputs(self) -> list[Path]:
        return [*super().outputs(), *([self.poses_file] if self.poses_file else [])]

    def outputs_for(self, files: Sequence[Path]) -> list[Path]:
        if self.moved and any(file.parent.resolve() == self.moved.resolve() for file in files):
            raise InputError(f"{self.moved}: it holds the scans; choose another folder for --moved")
        return [*self.outputs(), *self._moved_files(self._sources(files))]

    def journal(self) -> Path | None:
        first = next(iter(self.outputs()), None)
        return first and first.with_name(f".{first.name[:200]}.homolog")

    def check_settings(self) -> None:
        super().check_settings()
        if self.output:
            check_shape_output(self.output)
            if self.output.suffix.lower() == ".stl":
                raise InputError(f"{self.output}: STL cannot hold a point cloud; use .ply")
        if self.poses:
            check_suffix(self.poses, [".json"], "a file of poses")
        if self.moved:
            check_output_folder(self.moved)
        if self.suffix:
            if not self.moved:
                raise InputError("--format is that of the moved scans, so it goes with --moved")
            check_shape_output(Path(f"--format{self.suffix}"))
        if self.thin is not None:
            checked_length(self.thin, "--thin")
            if not self.output:
                raise InputError("--thin is for the merged cloud, so it goes with -o")
        if self.up:
            checked_direction(self.up, "--up")

    def run(self, files: Sequence[Path], runner: Runner) -> Outcome:
        from homolog.registration.align import align

        sources = self._sources(files)
        options = self.solver_options() | {"init": self.init, "reference": self.reference}
        scene = align(sources, up=self.up, runner=runner, **options)  # type: ignore[arg-type]

        def section() -> Section:
            from homolog.report.alignment import alignment_section

            return alignment_section(scene)

        outcome = Outcome(
            scene.to_dict(), {}, section, notes=list(scene.notes), lines=_lines(scene)
        )
        if self.poses_file:
            scene.save(self.poses_file)
            outcome.written.append(self.poses_file)
        if self.moved:
            self._write_moved(scene, outcome, runner)
        if self.output:
            self._write_merged(self.output, scene, outcome, runner)
        return outcome

    def _sources(self, files: Sequence[Path]) -> list[Source]:
        from homolog.registration.align.sources import sources_of

        return sources_of(files, self.allow_outside)

    def _moved_files(self, sources: Sequence[Source]) -> list[Path]:
        return [
            self.moved / f"{source.stem}{self.suffix or file.suffix.lower()}"
            for source in sources
            for file in source.files
            if self.moved
        ]

    def _write_moved(self, scene: Alignment, outcome: Outcome, runner: Runner) -> None:
        paths = self._moved_files(scene.sources)
        for number, path in runner.counted("writing scans", list(enumerate(paths))):
            shape = scene.moved(number)
            check_outputs([path, *companions_written(path, shape)], shape.files)
            outcome.write_shape(path, shape)

    def _write_merged(self, path: Path, scene: Alignment, outcome: Outcome, runner: Runner) -> None:
        outcome.add_written(path, scene.write_merged(path, self.thin, runner=runner))
        if apart := int((~scene.in_frame).sum()):
            scans = "1 scan that is" if apart == 1 else f"{apart:,} scans that are"
            outcome.notes.append(f"{path}: it lacks the {scans} not joined; --moved writes all")


def _lines(scene: Alignment) -> list[str]:
    statuses = [pair.status for pair in scene.pairs]
    counts = (f"{statuses.count(word):,} {word}" for word in ("matched", "implied", "dropped"))
    return [f"pairs: {', '.join(counts)}; rmse {scene.rmse:.3g}, voxel {scene.voxel:.3g}"]

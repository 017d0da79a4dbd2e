"""`homolog align`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from homolog.cli.base import CollectionCommand, paths_in
from homolog.cli.options import (
    FileOrWord,
    file_unless,
    output_option,
)
from homolog.cli.outcome import Outcome
from homolog.cli.outputs import check_output_folder, check_shape_output, holds
from homolog.cli.running import runnable
from homolog.inputs.checks import checked_direction, checked_length
from homolog.io.formats import companions_written
from homolog.io.listing import tasks_folder
from homolog.io.outputs import check_outputs, check_suffix
from homolog.shape import InputError

if TYPE_CHECKING:
    from homolog.inputs.sources import Source
    from homolog.parallel import Runner
    from homolog.registration.align import Alignment
    from homolog.report import Section


_KNOWN = "What is known beforehand"


@dataclass(frozen=True, kw_only=True)
class Align(CollectionCommand):
    """Bring many scans of one object or place into one frame, from any order and pose.

    homolog align scans/ -o merged.ply --report scans.html

    homolog align frames/ -o model.stl

    homolog align site.e57 -o site.laz --thin 0.01 --up z
    """

    model_job = "register"
    shapes = ("scans",)
    writes = ("output", "poses", "moved")

    scans: Annotated[
        list[Path],
        Argument(metavar="SCANS...", help="Files or folders. E57 and PTX may hold several scans."),
    ]
    output: Annotated[
        Path | None, output_option("Write the merged cloud or the mesh, and NAME.poses.json.")
    ] = None
    mesh: Annotated[
        bool, Option("--mesh", help="Write one surface in place of the cloud, as for an .stl.")
    ] = False
    thin: Annotated[
        float | None,
        Option(
            "--thin",
            "--voxel",
            metavar="LENGTH",
            help="Keep one point, or vertex, in each cube of this size.",
        ),
    ] = None
    poses: Annotated[Path | None, Option(help="Write the poses to this .json file.")] = None
    moved: Annotated[
        Path | None, Option(metavar="FOLDER", help="Write each scan, moved, in its own format.")
    ] = None
    init: Annotated[
        FileOrWord,
        Option(
            parser=file_unless("identity", "none"),
            metavar="FILE",
            help="Start poses: a .json of poses, a folder of NAME.pose.txt, or 'identity'. "
            "Default: those in E57 and PTX files; 'none' ignores them.",
            rich_help_panel=_KNOWN,
        ),
    ] = None
    reference: Annotated[
        str | None,
        Option(metavar="SCAN", help="The scan that does not move.", rich_help_panel=_KNOWN),
    ] = None
    up: Annotated[
        str | None,
        Option(
            metavar="AXIS",
            help="The vertical of levelled scans, such as z.",
            rich_help_panel=_KNOWN,
        ),
    ] = None
    follow: Annotated[
        Literal["object", "background"] | None,
        Option(
            help="Which motion to take, if an object turned before a still background.",
            rich_help_panel=_KNOWN,
        ),
    ] = None

    @property
    def wants_mesh(self) -> bool:
        return self.mesh or (self.output is not None and self.output.suffix.lower() == ".stl")

    @property
    def poses_file(self) -> Path | None:
        beside = self.output and self.output.with_suffix(".poses.json")
        return self.poses or beside or (self.moved and self.moved / "poses.json")

    def outputs(self) -> list[Path]:
        return list(paths_in([self.output, self.poses_file, self.report]))

    def outputs_for(self, files: Sequence[Path]) -> list[Path]:
        if self.moved and any(file.parent.resolve() == self.moved.resolve() for file in files):
            raise InputError(f"{self.moved}: it holds the scans; choose another folder for --moved")
        return [*self.outputs(), *self._moved_files(self._sources(files))]

    def tasks_folder(self) -> Path | None:
        first = self.output or self.poses_file
        return first and tasks_folder(first)

    def output_folder(self) -> Path | None:
        return self.moved

    def check_settings(self) -> None:
        super().check_settings()
        if self.output:
            check_shape_output(self.output, *["faces"] * self.mesh)
        elif self.mesh:
            raise InputError("--mesh says what -o gets, so it goes with -o")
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

    def work(self, files: Sequence[Path], runner: Runner) -> Outcome:
        from homolog.registration.align import align

        sources = self._sources(files)
        options = self.solver_options()
        options.update(init=self.init, reference=self.reference, follow=self.follow)
        scene = align(sources, up=self.up, runner=runner, **options)

        def section() -> Section:
            from homolog.report.alignment import alignment_section

            return alignment_section(scene)

        outcome = Outcome.of(scene, {}, section)
        outcome.lines = _lines(scene)
        if self.poses_file:
            scene.save(self.poses_file)
        if self.moved:
            self._write_moved(scene, outcome, runner)
        if self.output:
            self._write_merged(self.output, scene, outcome, runner)
        return outcome

    def _sources(self, files: Sequence[Path]) -> list[Source]:
        from homolog.registration.align.pipeline import scan_sources

        return scan_sources(files, **self.reading())

    def _moved_files(self, sources: Sequence[Source]) -> list[Path]:
        def suffix(file: Path) -> str:
            return self.suffix or (file.suffix.lower() if holds(file, ()) else ".ply")

        return [
            self.moved / f"{source.stem}{suffix(file)}"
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
        if self.wants_mesh:
            outcome.write_shape(path, scene.mesh(self.thin, runner=runner))
        else:
            outcome.note_losses(path, scene.write_merged(path, self.thin, runner=runner))
        if apart := int((~scene.in_frame).sum()):
            scans = "1 scan that is" if apart == 1 else f"{apart:,} scans that are"
            outcome.notes.append(f"{path}: it lacks the {scans} not joined; --moved writes all")


def _lines(scene: Alignment) -> list[str]:
    statuses = [pair.status for pair in scene.pairs]
    counts = (f"{statuses.count(word):,} {word}" for word in ("matched", "implied", "dropped"))
    return [f"pairs: {', '.join(counts)}; rmse {scene.rmse:.3g}, voxel {scene.voxel:.3g}"]


command = runnable(Align)

"""What all jobs' commands share.

A command is a dataclass. Its fields are its arguments and options, and its docstring is its help.
It is plain data, so a folder run can send it to other processes and tell when it has changed.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from typer import Argument, Option

from homolog.cli.options import (
    DEPTH,
    FOLDERS,
    SOLVER,
    VOLUMES,
    FileOrNumbers,
    file_unless_numbers,
    suffix_for,
)
from homolog.cli.outcome import Outcome, write_reports
from homolog.inputs.prepared import Prepared, checked_shape
from homolog.io import read
from homolog.io.formats import companions_written
from homolog.io.outputs import check_outputs, check_suffix
from homolog.io.parsing import checked_encoding
from homolog.shape import InputError, Method, Shape

if TYPE_CHECKING:
    from homolog.parallel import Runner

_SHAPE = "A mesh or point cloud, or a folder."


@dataclass(frozen=True, kw_only=True)
class Command:
    model_job: ClassVar[Literal["register", "match"]]
    # The fields that hold its shapes, and its outputs. A path in any other field is an input.
    shapes: ClassVar[tuple[str, ...]]
    writes: ClassVar[tuple[str, ...]] = ("output",)

    output: Path | None = None  # each command says what it is
    report: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE", help="Write a page (.html) or a picture (.png). May be given twice."
        ),
    ] = None
    as_json: Annotated[bool, Option("--json", help="Print the result as one JSON object.")] = False
    allow_outside: Annotated[
        bool, Option("--allow-outside", help="Follow texture paths that leave a model's folder.")
    ] = False
    encoding: Annotated[
        str | None,
        Option(metavar="NAME", help="The code page of text that is not Unicode, such as cp1250."),
    ] = None
    segment: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="Read only this segment, by name or label. May be repeated.",
            rich_help_panel=VOLUMES,
        ),
    ] = None
    threshold: Annotated[
        float | None,
        Option(help="The grey value at the surface, as in a CT.", rich_help_panel=VOLUMES),
    ] = None
    intrinsics: Annotated[
        FileOrNumbers,
        Option(
            metavar="FX,FY,CX,CY",
            help="The camera, in pixels; or its file. Default: the file beside the image.",
            parser=file_unless_numbers,
            rich_help_panel=DEPTH,
        ),
    ] = None
    depth_scale: Annotated[
        float | None,
        Option(help="Steps in a metre. Default: the camera's, or 1000.", rich_help_panel=DEPTH),
    ] = None
    method: Annotated[
        Method, Option(help="Where candidates come from.", rich_help_panel=SOLVER)
    ] = "auto"
    model: Annotated[
        Path | None,
        Option(help="An .onnx file in place of the shipped one.", rich_help_panel=SOLVER),
    ] = None
    seed: Annotated[
        int, Option(min=0, help="The same seed gives the same result.", rich_help_panel=SOLVER)
    ] = 0
    threads: Annotated[
        int | None,
        Option(min=1, help="Threads in each process. Default: all cores.", rich_help_panel=SOLVER),
    ] = None
    jobs: Annotated[
        int, Option("--jobs", "-j", min=1, help="Local processes.", rich_help_panel=FOLDERS)
    ] = 1
    scheduler: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Run on this Dask cluster.", rich_help_panel=FOLDERS),
    ] = None
    pattern: Annotated[
        str | None, Option(help="Take only these files, such as '*.ply'.", rich_help_panel=FOLDERS)
    ] = None
    suffix: Annotated[
        str | None,
        Option(
            "--format",
            metavar="EXT",
            help="The outputs' extension.",
            parser=suffix_for,
            rich_help_panel=FOLDERS,
        ),
    ] = None
    redo: Annotated[
        bool,
        Option("--redo", help="Also do what an earlier run finished.", rich_help_panel=FOLDERS),
    ] = False

    @classmethod
    def of(cls, options: dict[str, Any]) -> Command:
        """The command to run. Some options choose among several kinds of work."""
        return cls(**options)

    def shape_paths(self) -> list[Path]:
        return self._paths(self.shapes)

    def inputs(self) -> list[Path]:
        """The files that it reads besides the shapes."""
        others = {*self.shapes, *self.writes, "report"}
        return self._paths([each.name for each in fields(self) if each.name not in others])

    def outputs(self) -> list[Path]:
        return self._paths([*self.writes, "report"])

    def in_order(self, written: Collection[Path]) -> list[Path]:
        """The named outputs first, then what came with them, and the reports last."""
        reports = self.report or []
        ordered = dict.fromkeys([*self.outputs(), *written])
        return [path for path in ordered if path in written and path not in reports] + reports

    def check_settings(self) -> None:
        """Refuse what is wrong whatever the shapes are."""
        checked_encoding(self.encoding)
        if self.model is not None:
            from homolog.models import load_model

            load_model(self.model, self.model_job, self.threads)

    def check_reports(self) -> None:
        for path in self.report or ():
            from homolog.report import REPORT_SUFFIXES

            check_suffix(path, REPORT_SUFFIXES, "a report")

    def reading(self) -> dict[str, Any]:
        """The options of `read`."""
        volumes = {"segment": tuple(self.segment or ()), "threshold": self.threshold}
        depth = {"intrinsics": self.intrinsics, "depth_scale": self.depth_scale}
        return {"allow_outside": self.allow_outside, "encoding": self.encoding} | volumes | depth

    def load(self, path: Path) -> Prepared:
        return checked_shape(read(path, **self.reading()), str(path))

    def solver_options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("method", "model", "seed", "threads")}

    def _paths(self, names: Sequence[str]) -> list[Path]:
        return list(paths_in([getattr(self, name) for name in names]))


@dataclass(frozen=True, kw_only=True)
class PairCommand(Command, ABC):
    """From a source to a target. Either may be a folder, whose files then take turns."""

    shapes = ("source", "target")

    source: Annotated[Path, Argument(metavar="SOURCE", help=_SHAPE)]
    target: Annotated[Path, Argument(metavar="TARGET", help=_SHAPE)]
    pages: Annotated[
        bool, Option("--pages", help="Write a page for each file.", rich_help_panel=FOLDERS)
    ] = False

    def check_source(self, source: Prepared, target: Prepared | None = None) -> None:
        """Refuse a source that cannot serve. A folder run asks once, with no target."""

    def check_for_folder(self, many_sources: bool) -> None:
        """Refuse settings that have a meaning only for one pair."""

    @property
    def is_sequence(self) -> bool:
        """Whether each file of a folder goes on from the one before it."""
        return False

    def after(self, handover: dict[str, Any]) -> PairCommand:
        """The command for the file that follows the one whose outcome had this `handover`."""
        return self

    @abstractmethod
    def default_suffix(self) -> str:
        """The extension of this pair's output in a folder."""

    @abstractmethod
    def for_item(self, folder: Path, name: str, suffix: str) -> Self:
        """The command that writes one pair's outputs into `folder`."""

    def written_shape(self, source: Shape, target: Shape) -> Shape | None:
        """The shape whose faces and texture the output will have, if it is a shape."""
        return None

    @abstractmethod
    def work(self, source: Prepared, target: Prepared) -> Outcome:
        """Do the job, and write every output but the reports."""

    def run(self, source: Prepared, target: Prepared) -> Outcome:
        """Check everything that can be known beforehand, do the work, and write its outputs."""
        self.check_source(source, target)
        outputs = self.outputs()
        if self.output and (like := self.written_shape(source.shape, target.shape)):
            if self.output.suffix.lower() == ".stl" and like.faces is None:
                raise InputError(f"{self.output}: STL cannot hold a point cloud; use .ply")
            outputs += companions_written(self.output, like)
        check_outputs(outputs, [*self.inputs(), *source.shape.files, *target.shape.files])
        outcome = self.work(source, target)
        read = (source, self.source_notes(source)), (target, target.shape.notes)
        outcome.notes[:0] = [f"{each.name}: {note}" for each, notes in read for note in notes]
        write_reports(self.report or (), outcome.section)
        return outcome

    def source_notes(self, source: Prepared) -> tuple[str, ...]:
        return source.shape.notes


@dataclass(frozen=True, kw_only=True)
class CollectionCommand(Command, ABC):
    """From many shapes to one result."""

    def outputs_for(self, files: Sequence[Path]) -> list[Path]:
        """Every file that it will write, as far as that can be known before the work."""
        return self.outputs()

    @abstractmethod
    def tasks_folder(self) -> Path | None:
        """Where finished tasks are kept."""

    @abstractmethod
    def output_folder(self) -> Path | None:
        """Where it writes files under names of its own choosing."""

    @abstractmethod
    def work(self, files: Sequence[Path], runner: Runner) -> Outcome:
        """Do the job on a runner that is open, and write every output but the reports."""


def paths_in(value: object) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, list | tuple):
        for each in value:
            yield from paths_in(each)

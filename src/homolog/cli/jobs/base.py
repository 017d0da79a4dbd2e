"""What all jobs share."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from homolog.inputs.prepared import Prepared, prepare
from homolog.io import read, write
from homolog.io.formats import FORMATS, companions_written, format_of
from homolog.io.outputs import check_outputs
from homolog.io.parsing import blaming
from homolog.shape import InputError, Method, Shape

if TYPE_CHECKING:
    from homolog.parallel import Runner
    from homolog.report import Section

_OTHER_FILE_SUFFIXES = (".json", ".fcsv", ".html", ".htm", ".png")


@dataclass
class Outcome:
    # As `--json` prints it, with a verdict and a reason. An inspection adds "passed": true, false
    # or None where it cannot decide.
    result: dict[str, Any]
    figures: dict[str, float]  # for a folder's summary; the first rises with quality, up to 1
    section: Callable[[], Section | Sequence[Section]]
    written: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)  # printed in place of the figures

    def write_shape(self, path: Path, shape: Shape) -> None:
        self.add_written(path, write(path, shape, file_rows=True))
        self.written += companions_written(path, shape)

    def add_written(self, path: Path, lost: list[str]) -> None:
        if lost:
            names = ", ".join(lost[:6]) + (f" and {len(lost) - 6} more" if lost[6:] else "")
            self.notes.append(f"{path}: this format cannot hold {names}")
        self.written.append(path)


def status_of(result: dict[str, Any]) -> str:
    """One word for a result: "pass" or "fail" where an inspection decided, else the verdict."""
    passed = result.get("passed")
    return result["verdict"] if passed is None else "pass" if passed else "fail"


@dataclass(frozen=True, kw_only=True)
class Job:
    """What a command does, from files to files."""

    model_job: ClassVar[Literal["register", "match"]]

    output: Path | None = None
    method: Method = "auto"
    model: Path | None = None
    seed: int = 0
    threads: int | None = None
    allow_outside: bool = False

    def inputs(self) -> list[Path]:
        """The files that it reads besides the shapes."""
        return [self.model] if self.model else []

    def outputs(self) -> list[Path]:
        return [self.output] if self.output else []

    def check_settings(self) -> None:
        """Refuse what is wrong whatever the shapes are."""
        if self.model is not None:
            from homolog.models import load_model

            load_model(self.model, self.model_job, self.threads)

    def load(self, path: Path) -> Prepared:
        return prepare(read(path, allow_outside=self.allow_outside), str(path))

    def solver_options(self) -> dict[str, Any]:
        names = ("method", "model", "seed", "threads")
        return {name: getattr(self, name) for name in names}


@dataclass(frozen=True, kw_only=True)
class PairJob(Job, ABC):
    """From a source to a target. Either may be a folder, whose files then take turns."""

    def check_source(self, source: Prepared, target: Prepared | None = None) -> None:
        """Refuse a source that cannot serve. A folder run asks once, with no target."""

    def check_for_folder(self, many_sources: bool) -> None:
        """Refuse settings that have a meaning only for one pair."""

    @abstractmethod
    def default_suffix(self, source: Path, target: Path) -> str:
        """The extension of an output in a folder."""

    @abstractmethod
    def for_item(self, folder: Path, name: str, suffix: str) -> Self:
        """The job that writes one item's outputs into `folder`."""

    def written_shape(self, source: Shape, target: Shape) -> Shape | None:
        """The shape whose faces and texture the output will have, if it is a shape."""
        return None

    @abstractmethod
    def _work(self, source: Prepared, target: Prepared) -> Outcome: ...

    def run(self, source: Prepared, target: Prepared, reports: Sequence[Path] = ()) -> Outcome:
        """Check everything that can be known beforehand, do the work, and write its outputs."""
        self.check_source(source, target)
        outputs = [*self.outputs(), *reports]
        if self.output and (like := self.written_shape(source.shape, target.shape)):
            if self.output.suffix.lower() == ".stl" and like.faces is None:
                raise InputError(f"{self.output}: STL cannot hold a point cloud; use .ply")
            outputs += companions_written(self.output, like)
        check_outputs(outputs, [*self.inputs(), *source.shape.files, *target.shape.files])
        outcome = self._work(source, target)
        outcome.notes[:0] = [f"{p.name}: {n}" for p in (source, target) for n in p.shape.notes]
        return outcome


@dataclass(frozen=True, kw_only=True)
class CollectionJob(Job, ABC):
    """From many shapes to one result."""

    def outputs_for(self, files: Sequence[Path]) -> list[Path]:
        """Every file that it will write, as far as that can be known before the work."""
        return self.outputs()

    @abstractmethod
    def journal(self) -> Path | None:
        """The folder that keeps finished tasks."""

    @abstractmethod
    def run(self, files: Sequence[Path], runner: Runner) -> Outcome:
        """Do the work on a runner that is open, and write the outputs."""


def check_output_folder(path: Path) -> None:
    if path.exists() and not path.is_dir():
        raise InputError(f"{path}: it is a file, and here -o names a folder")
    if not path.exists() and path.suffix.lower() in (*FORMATS, *_OTHER_FILE_SUFFIXES):
        raise InputError(
            f"{path}: that is the name of a file, and here -o names a folder, "
            f"such as {path.with_suffix('')}{os.sep}"
        )


def holds(path: Path, parts: Iterable[str]) -> bool:
    """Whether a shape file of that name can hold these parts of a shape."""
    with blaming(path):
        return set(parts) <= set(format_of(path).holds)


def check_shape_output(path: Path, *parts: str) -> None:
    if not holds(path, parts):
        raise InputError(
            f"{path}: this format cannot hold {' or '.join(parts)}; "
            f"use {'.glb or .obj' if 'texture' in parts else '.ply'}"
        )
    if path.suffix.lower() in (".las", ".laz"):
        from homolog.io.las import require_laspy

        with blaming(path):
            require_laspy()

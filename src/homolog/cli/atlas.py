"""`homolog atlas`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from homolog.cli.options import (
    LANDMARKS,
    MaxDistance,
    ModelSpace,
    output_option,
)
from homolog.cli.outcome import Outcome
from homolog.cli.outputs import check_output_folder, check_shape_output
from homolog.cli.running import runnable
from homolog.cli.study import StudyCommand
from homolog.io.formats import stem_of
from homolog.io.landmarks import (
    LANDMARK_SUFFIXES,
    landmark_suffix,
    read_landmarks,
    specimens_in,
    tps,
    write_landmarks,
)
from homolog.io.outputs import folded
from homolog.io.parsing import blaming
from homolog.io.table import write_table
from homolog.shape import InputError, Landmarks, Space

if TYPE_CHECKING:
    from homolog.matching.atlas import Atlas
    from homolog.parallel import Runner

_TABLES = "summary", "scores", "variances", "landmarks", "coordinates"
_SLICER = ".mrk.json", ".fcsv"
_FIXED = "so --landmarks, --keep-size, --vertices, --pseudo-landmarks and --rounds cannot apply"
_MODEL = "Model"


@dataclass(frozen=True, kw_only=True)
class AtlasCommand(StudyCommand):
    """Build the mean of SPECIMENS and its modes of variation, and put landmarks on each.

    homolog atlas skulls/ -o atlas/ --report atlas.html

    homolog atlas skulls/ -o atlas/ --landmarks marked/ --groups strains.csv --jobs 4

    homolog atlas atlas/atlas.npz -o tests/ --groups strains.csv --covariate size
    """

    model_job = "match"
    shapes = ("specimens",)

    specimens: Annotated[
        list[Path],
        Argument(
            metavar="SPECIMENS...",
            help="A folder of shapes or their files; or an atlas.npz, for statistics.",
        ),
    ]
    output: Annotated[Path, output_option("The folder for the results.")]
    landmarks: Annotated[
        list[Path] | None,
        Option(
            metavar="PATH",
            help="A file named after its specimen, a folder of them, or TPS. May be repeated.",
            rich_help_panel=LANDMARKS,
        ),
    ] = None
    pseudo_landmarks: Annotated[
        int | None,
        Option(
            min=3,
            help="How many even points stand in for --landmarks. Default: 200.",
            rich_help_panel=LANDMARKS,
        ),
    ] = None
    into: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Place the specimens in this atlas.npz, and leave its model as it is.",
            rich_help_panel=_MODEL,
        ),
    ] = None
    keep_size: Annotated[
        bool, Option("--keep-size", help="Leave size in the analysis.", rich_help_panel=_MODEL)
    ] = False
    vertices: Annotated[
        int | None,
        Option(
            min=100, help="About how many the mean has. Default: 20000.", rich_help_panel=_MODEL
        ),
    ] = None
    rounds: Annotated[
        int | None,
        Option(min=1, help="How often each is wrapped. Default: 2.", rich_help_panel=_MODEL),
    ] = None
    model_space: ModelSpace = "LPS"
    max_distance: MaxDistance = None

    @classmethod
    def of(cls, options: dict[str, Any]) -> AtlasCommand:
        """One specimen makes no atlas, so a single .npz file is a stored one."""
        first, *others = options["specimens"]
        is_stored = first.suffix.lower() == ".npz" and first.is_file() and not others
        return (StoredAtlasCommand if is_stored and not options["into"] else cls)(**options)

    def inputs(self) -> list[Path]:
        return [*super().inputs(), *self._landmark_files()]

    def outputs(self) -> list[Path]:
        return list(self.report or ())

    def tasks_folder(self) -> Path | None:
        return self.output / ".homolog-tasks"

    def output_folder(self) -> Path:
        return self.output

    def check_settings(self) -> None:
        super().check_settings()
        check_output_folder(self.output)
        check_shape_output(self.output / f"mean{self.shape_suffix}")
        if self.into and (self.landmarks or self.keep_size or self._sizes()):
            raise InputError(f"--into keeps an atlas as it is, {_FIXED}")

    def outputs_for(self, files: Sequence[Path]) -> list[Path]:
        owners: dict[str, Path] = {}
        for file in files:
            if file.parent.resolve() == self.output.resolve():
                raise InputError(
                    f"{self.output}: the results cannot go among the specimens, where a later "
                    f"run would take them as input; choose another folder"
                )
            if (other := owners.setdefault(folded(stem_of(file)), file)) != file:
                raise InputError(
                    f"{file}: it has the same name as {other}; rename one, or choose with --pattern"
                )
        whole = [
            "atlas.npz",
            "landmarks.tps",
            *(f"mean{end}" for end in (self.shape_suffix, *_SLICER)),
        ]
        paths = [self.output / name for name in (*whole, *(f"{table}.csv" for table in _TABLES))]
        paths += [path for file in files for path in self._paths_of(stem_of(file))]
        return [*paths, *self.study_outputs([*map(stem_of, files)]), *self.outputs()]

    def work(self, files: Sequence[Path], runner: Runner) -> Outcome:
        from homolog.inputs.sources import sources_of
        from homolog.matching.atlas import atlas, load_atlas

        notes: list[str] = []
        asked = self.questions([*map(stem_of, files)])
        options = self.solver_options()
        options["runner"] = runner
        sources: list[Any] = sources_of(files, "specimen", self.reading())
        if self.into:
            found = load_atlas(self.into).place_all(sources, **options)
        else:
            options.update(
                self._sizes(), model_space=self.model_space, max_distance=self.max_distance
            )
            marked = self._marked(files, notes)
            found = atlas(sources, marked, keep_size=self.keep_size, **options)

        outcome = self.answered(found, asked)
        outcome.notes[:0], outcome.lines[:0] = notes, _lines(found)
        self._write(found, outcome)
        return outcome

    def _sizes(self) -> dict[str, int]:
        names = "vertices", "pseudo_landmarks", "rounds"
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    def _paths_of(self, name: str) -> list[Path]:
        marks = [self.output / "landmarks" / f"{name}{end}" for end in _SLICER]
        return [self.output / "specimens" / f"{name}{self.shape_suffix}", *marks]

    def _landmark_files(self) -> list[Path]:
        files = []
        for path in self.landmarks or ():
            with blaming(path):
                inside = sorted(path.iterdir()) if path.is_dir() else None
            files += (
                [path]
                if inside is None
                else [
                    f
                    for f in inside
                    if f.name.lower().endswith(LANDMARK_SUFFIXES) and not f.name.startswith(".")
                ]
            )
        return files

    def _marked(self, files: Sequence[Path], notes: list[str]) -> dict[int, Landmarks]:
        """A file belongs to the specimen whose name its own begins with, unless it has IDs."""
        marked: dict[int, Landmarks] = {}
        origins: dict[int, Path] = {}
        for path in self._landmark_files():
            stem = path.name[: -len(landmark_suffix(path))]
            try:
                sets = specimens_in(path, self.encoding)
            except InputError:
                if path.suffix.lower() == ".tps" or _owner(stem, files) is not None:
                    raise
                sets = []  # some other table
            notes += [f"{path}: {note}" for each in sets[:1] for note in each.marks.notes]
            owners = {_owner_of(each.names, files): each.marks for each in sets}
            owners.pop(None, None)
            if not owners and len(sets) < 2 and (owner := _owner(stem, files)) is not None:
                owners = {owner: read_landmarks(path, encoding=self.encoding)}
            if not owners:
                example = f"{stem_of(files[0])}.mrk.json"
                problem = f"{path}: it is named after no specimen, as {example} would be"
                if path in (self.landmarks or ()):
                    raise InputError(problem)
                notes.append(problem)
            for index, marks in owners.items():
                if index in origins:
                    notes.append(
                        f"{path}: left out, since {origins[index].name} marks that specimen"
                    )
                elif index is not None:
                    marked[index], origins[index] = marks, path
        if self.landmarks and not marked:
            raise InputError(
                f"{self.landmarks[0]}: no landmark file in it is named after a specimen"
            )
        return marked

    def _write(self, found: Atlas, outcome: Outcome) -> None:
        from homolog.matching.atlas import tables

        def write_marks(paths: Sequence[Path], marks: Landmarks, space: Space | None) -> None:
            for path in paths:
                write_landmarks(path, replace(marks, space=space or self.model_space))

        out, marks, of_one_side = self.output, found.mean_landmarks, {}
        found.save(out / "atlas.npz")
        outcome.write_shape(out / f"mean{self.shape_suffix}", found.mean)
        write_marks([out / f"mean{end}" for end in _SLICER], marks, found.mean.space)
        for index, each in enumerate(found.specimens):
            if each.readable:
                shape_path, *mark_paths = self._paths_of(each.name)
                outcome.write_shape(shape_path, found.shape_of(index))
                write_marks(mark_paths, replace(marks, points=each.landmarks), each.space)
            if each.verdict != "failed":
                of_one_side[each.name] = replace(marks, points=each.unmirrored(each.landmarks))
        tps.write_specimens(out / "landmarks.tps", of_one_side)
        write_table(out / "summary.csv", tables.summary_rows(found))
        write_table(out / "variances.csv", tables.variance_rows(found))
        write_table(out / "landmarks.csv", tables.landmark_rows(found))
        write_table(out / "coordinates.csv", tables.coordinate_rows(found))


class StoredAtlasCommand(AtlasCommand):
    """Statistics and a report, without a wrap."""

    def tasks_folder(self) -> None:
        return None

    def check_settings(self) -> None:
        super().check_settings()
        if self.landmarks or self.keep_size or self._sizes():
            raise InputError(f"{self.specimens[0]}: a stored atlas stays as it is, {_FIXED}")
        if self.specimens[0].parent.resolve() == self.output.resolve():
            raise InputError(
                f"{self.output}: it holds the atlas's own results; choose another folder, "
                f"such as {self.output / 'tests'}"
            )

    def outputs_for(self, files: Sequence[Path]) -> list[Path]:
        studied = self.study_outputs(self._atlas.names)
        return [self.output / "scores.csv", *studied, *self.outputs()]

    def work(self, files: Sequence[Path], runner: Runner) -> Outcome:
        outcome = self.answered(self._atlas, self.questions(self._atlas.names))
        outcome.lines[:0] = _lines(self._atlas)
        return outcome

    @cached_property
    def _atlas(self) -> Atlas:
        from homolog.matching.atlas import load_atlas

        found = load_atlas(self.specimens[0])
        if any(PureWindowsPath(f"{name}.ply").name != f"{name}.ply" for name in found.names):
            raise InputError(f"{self.specimens[0]}: a specimen's name in it is no name for a file")
        return found


def _owner_of(names: Sequence[str], files: Sequence[Path]) -> int | None:
    return next((index for name in names if (index := _owner(name, files)) is not None), None)


def _owner(name: str, files: Sequence[Path]) -> int | None:
    """The specimen of that name, or the longest that it begins with before a separator."""
    name = folded(PureWindowsPath(name).name)
    stems = [folded(stem_of(file)) for file in files]
    fitting = [
        index
        for index, stem in enumerate(stems)
        if name.startswith(stem) and not name[len(stem) : len(stem) + 1].isalnum()
    ]
    return max(fitting, key=lambda index: len(stems[index]), default=None)


def _lines(found: Atlas) -> list[str]:
    doubted = [found.specimens[row] for row in found.ranking[:20]]
    lines = [
        f"{each.name}: {each.verdict}: {each.reason}" for each in doubted if each.verdict != "good"
    ]
    shares = found.variances[:5] / (found.variances.sum() or 1)
    parts = [f"PC{n + 1} {share:.0%}" for n, share in enumerate(shares)]
    sizes = f"{len(found.mean.vertices):,} vertices, {len(found.mean_landmarks):,} landmarks"
    return [*lines, ", ".join([sizes, *parts])]


command = runnable(AtlasCommand)

"""The statistics of `homolog atlas`: their options, and their files."""

from __future__ import annotations

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Option

from homolog.cli.base import CollectionCommand
from homolog.cli.outcome import Outcome
from homolog.io.outputs import folded
from homolog.io.table import write_table
from homolog.shape import InputError

if TYPE_CHECKING:
    from homolog.matching.atlas import Asymmetry, Atlas, Contrast, Regression
    from homolog.report import Section

_PANEL = "Statistics"


class Questions(NamedTuple):
    """With a value for each specimen, or "size"."""

    groups: tuple[str, list[str]] | None  # the column's name, and its cells
    numbers: tuple[str, Any] | None
    covariates: dict[str, Any]
    notes: list[str]


class Answers(NamedTuple):
    groups: dict[str, str]  # by specimen
    contrast: Contrast | None
    regression: Regression | None
    asymmetry: Asymmetry | None

    def sections(self, found: Atlas) -> list[Section]:
        from homolog.report import statistics
        from homolog.report.atlas import atlas_section

        sections = [atlas_section(found, self.groups)]
        if self.contrast:
            sections.append(statistics.contrast_section(found, self.contrast))
        if self.regression:
            sections.append(statistics.regression_section(found, self.regression, self.groups))
        if self.asymmetry:
            sections.append(statistics.asymmetry_section(found, self.asymmetry))
        return sections


@dataclass(frozen=True, kw_only=True)
class StudyCommand(CollectionCommand):
    output: Path
    groups: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="A table of the specimens' names and groups. Tests whether the groups differ.",
            rich_help_panel=_PANEL,
        ),
    ] = None
    by: Annotated[
        str | None,
        Option(
            metavar="COLUMN",
            help="The column with the groups. Default: 'group', or the first of words.",
            rich_help_panel=_PANEL,
        ),
    ] = None
    regress: Annotated[
        str | None,
        Option(
            metavar="COLUMN",
            help="Test whether shape follows this column's numbers, or 'size'.",
            rich_help_panel=_PANEL,
        ),
    ] = None
    covariate: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN",
            help="Allow first for this column, or for 'size'. May be repeated.",
            rich_help_panel=_PANEL,
        ),
    ] = None
    asymmetry: Annotated[
        bool,
        Option("--asymmetry", help="Measure each specimen's asymmetry.", rich_help_panel=_PANEL),
    ] = False
    permutations: Annotated[
        int, Option(min=19, max=100_000, help="How many each test draws.", rich_help_panel=_PANEL)
    ] = 9999

    @property
    def shape_suffix(self) -> str:
        return self.suffix or ".ply"

    def questions(self, names: Sequence[str]) -> Questions:
        """Read before any wrap, so that a misspelt column costs no time."""
        from homolog.matching.atlas.groups import read_study

        table = read_study(self.groups, names, self.encoding) if self.groups else None

        def variable(word: str, numeric: bool = False) -> tuple[str, Any]:
            if folded(word) == "size" and not (table and "size" in map(folded, table.columns)):
                return "size", "size"
            if table is None:
                raise InputError(f"{word!r} is a column of a table; give that with --groups")
            name = table.column(word)
            if numeric or table.is_numeric(name):
                return name, table.numbers(name)
            return name, table.columns[name]

        covariates = dict(map(variable, self.covariate or ()))
        numbers = variable(self.regress, numeric=True) if self.regress else None
        if self.by and table is None:
            raise InputError("--by names a column of a table; give that with --groups")
        groups = None
        if table:
            taken = [*covariates, *(numbers or ())[:1]]
            column = table.column(self.by) if self.by else table.groups(besides=taken)
            groups = None if column is None else (column, table.columns[column])
        notes = table.notes if table else []
        if not (groups or numbers) and (table or covariates):
            cause = "nothing is tested: name a column with --by, or one of numbers with --regress"
            if covariates:
                raise InputError(cause)
            notes.append(cause)
        return Questions(groups, numbers, covariates, notes)

    def study_outputs(self, names: Sequence[str]) -> list[Path]:
        asked, stems = self.questions(names), []
        tables = ["statistics.csv"] * bool(asked.groups or asked.numbers)
        if asked.groups:
            stems += ["contrast", *_group_stems(asked.groups[1]).values()]
        if asked.numbers:
            stems.append("regression")
        if self.asymmetry:
            stems += ["asymmetry", *(f"asymmetry/{name}" for name in names)]
            tables.append("asymmetry.csv")
        return [self.output / name for name in (*tables, *(s + self.shape_suffix for s in stems))]

    def answered(self, found: Atlas, asked: Questions) -> Outcome:
        """A test that these specimens do not allow leaves a note, and costs no other output."""
        notes, refused = [*asked.notes], []

        def attempt(method: Any, variable: tuple[str, Any] | None = None) -> Any:
            try:
                if variable is None:
                    return method()
                others = {k: v for k, v in asked.covariates.items() if k != variable[0]}
                options = {"permutations": self.permutations, "seed": self.seed}
                return method(variable[1], covariates=others, name=variable[0], **options)
            except InputError as error:
                refused.append(f"no result for {error}")

        cells = asked.groups[1] if asked.groups else []
        answers = Answers(
            {name: cell for name, cell in zip(found.names, cells, strict=False) if cell},
            asked.groups and attempt(found.contrast, asked.groups),
            asked.numbers and attempt(found.regress, asked.numbers),
            attempt(found.asymmetry) if self.asymmetry else None,
        )
        outcome = Outcome.of(found, {}, lambda: answers.sections(found))
        outcome.notes[:0], doubted = notes + refused, bool(refused)
        for key in ("contrast", "regression", "asymmetry"):
            if result := getattr(answers, key):
                outcome.result[key] = result.to_dict()
                outcome.notes += result.notes
                outcome.lines.append(f"{key}, {result.verdict}: {result.reason}")
                outcome.write_shape(self.output / f"{key}{self.shape_suffix}", result.shape)
                doubted |= result.verdict != "good"
        # Groups alone may be given just to colour a few specimens.
        is_asked = self.by or self.regress or self.covariate or self.asymmetry
        if doubted and is_asked and found.verdict == "good":
            reason = f"{found.reason}; a statistic is doubtful or lacking"
            outcome.result |= {"verdict": "ambiguous", "reason": reason}
        self._write_answers(found, answers, outcome)
        return outcome

    def _write_answers(self, found: Atlas, answers: Answers, outcome: Outcome) -> None:
        from homolog.matching.atlas import tables

        write_table(self.output / "scores.csv", tables.score_rows(found, answers.groups))
        if tests := [each for each in (answers.contrast, answers.regression) if each]:
            write_table(self.output / "statistics.csv", tables.effect_rows(tests))
        if answers.contrast:
            stems = _group_stems([*answers.groups.values()])
            for group, mean in answers.contrast.means.items():
                outcome.write_shape(self.output / f"{stems[group]}{self.shape_suffix}", mean)
        if uneven := answers.asymmetry:
            write_table(self.output / "asymmetry.csv", tables.asymmetry_rows(uneven))
            for row, each in enumerate(found.specimens):
                if each.readable and each.verdict != "failed":
                    shape = replace(found.shape_of(row), properties={"asymmetry": uneven.maps[row]})
                    path = self.output / "asymmetry" / f"{each.name}{self.shape_suffix}"
                    outcome.write_shape(path, shape)


def _group_stems(groups: Sequence[str]) -> dict[str, str]:
    """A group's name is any text. One that no file can have gets a checksum, to stay distinct."""
    names, stems = sorted({*groups} - {""}), {}
    for name in names:
        stem = re.sub(r"[^\w +-]", "_", name)[:60]
        if stem != name or [*map(folded, names)].count(folded(name)) > 1:
            stem += f"_{zlib.crc32(name.encode(errors='replace')):08x}"
        stems[name] = f"groups/mean_{stem}"
    return stems

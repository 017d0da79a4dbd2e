"""A folder's results in one table, with what needs a look at the top."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from homolog.cli.outcome import status_of
from homolog.io.table import write_table

if TYPE_CHECKING:
    from homolog.report import Section

BROKEN, PENDING = "broken", "pending"
_WORST_FIRST = (BROKEN, "failed", "ambiguous", PENDING, "good")
_RESULTS = {True: "pass", False: "fail", None: ""}


@dataclass
class Record:
    """One file's result."""

    file: str
    result: dict[str, Any]
    figures: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    inputs: dict[str, str] = field(default_factory=dict)  # it and its companions, with digests

    @property
    def verdict(self) -> str:
        return self.result["verdict"]

    @property
    def passed(self) -> bool | None:
        """None unless the job is an inspection that could decide."""
        return self.result.get("passed")

    @property
    def status(self) -> str:
        return status_of(self.result)


@dataclass
class Summary:
    title: str
    path: Path
    records: list[Record]
    reused: int  # how many came from an earlier run

    def __post_init__(self) -> None:
        self.records.sort(
            key=lambda r: (r.passed is not False, _WORST_FIRST.index(r.verdict), _score(r))
        )

    @property
    def counts(self) -> dict[str, int]:
        return dict(Counter(record.verdict for record in reversed(self.records)))

    @property
    def is_inspection(self) -> bool:
        return any("passed" in record.result for record in self.records)

    @property
    def inspected(self) -> dict[str, int]:
        """How many shapes pass, fail and could not be judged."""
        counts = Counter(record.passed for record in self.records)
        return {"pass": counts[True], "fail": counts[False], "undecided": counts[None]}

    @property
    def passed(self) -> bool | None:
        counts = self.inspected
        return False if counts["fail"] else None if counts["undecided"] else True

    @property
    def verdict(self) -> str:
        worst = min(self.counts, key=_WORST_FIRST.index)
        return worst if worst in ("good", "ambiguous") else "failed"

    @property
    def reason(self) -> str:
        parts = ", ".join(f"{count:,} {word}" for word, count in self._tally().items())
        return f"Of {len(self.records):,} shape{'s' * (len(self.records) != 1)}: {parts}."

    def _tally(self) -> dict[str, int]:
        return dict(Counter(record.status for record in reversed(self.records)))

    def table(self) -> tuple[list[str], list[list[object]]]:
        figures = list(dict.fromkeys(name for record in self.records for name in record.figures))
        judged = self.is_inspection
        rows: list[list[object]] = [
            [
                record.file,
                *([_RESULTS[record.passed]] if judged else []),
                record.verdict,
                record.result["reason"],
                *(_rounded(record.figures.get(name)) for name in figures),
                next(iter(record.outputs), ""),
                "; ".join(record.notes),
            ]
            for record in self.records
        ]
        head = ["file", "result"] if judged else ["file"]
        return [*head, "verdict", "reason", *figures, "output", "notes"], rows

    def write(self) -> None:
        columns, rows = self.table()
        write_table(self.path, [columns, *rows])

    def to_dict(self) -> dict[str, Any]:
        items = [
            {"file": record.file}
            | record.result
            | {"outputs": [str(self.path.parent / name) for name in record.outputs]}
            | {"notes": record.notes}
            for record in self.records
        ]
        head: dict[str, Any] = {
            "verdict": self.verdict,
            "reason": self.reason,
            "counts": self.counts,
        }
        if self.is_inspection:
            head |= {"passed": self.passed, "inspected": self.inspected}
        return head | {"reused": self.reused, "summary": str(self.path), "items": items}

    def section(self) -> Section:
        from homolog.report.content import Listing, PageLink, Section, inspection_of
        from homolog.report.sections import CONFIDENCE, histogram

        facts = {word.capitalize(): f"{count:,}" for word, count in self._tally().items()}
        section, (columns, rows) = (
            Section(self.title, self.verdict, self.reason, facts),
            self.table(),
        )
        if self.is_inspection:
            judged = any(record.result.get("tolerance") for record in self.records)
            section.inspection = inspection_of(self.passed, judged)
        for row, record in zip(rows, self.records, strict=True):
            for name in (name for name in record.outputs if name.endswith(".html")):
                row[0] = PageLink(record.file, self.path.parent / name)
        section.listings = [Listing(columns, rows)]
        if scored := [record for record in self.records if record.figures]:
            scores = np.array([_score(record) for record in scored])
            title = "Shapes by " + next(iter(scored[0].figures)).replace("_", " ")
            section.panels.append(histogram(title, scores, CONFIDENCE))
        return section


def _score(record: Record) -> float:
    return next(iter(record.figures.values()), 0.0)


def _rounded(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.4g}")

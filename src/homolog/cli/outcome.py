"""What a command has found and written, for the terminal, the JSON and a folder's summary."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from homolog.io import write
from homolog.shape import Shape
from homolog.stages import Result

if TYPE_CHECKING:
    from homolog.report import Section


@dataclass
class Outcome:
    # As `--json` prints it, with a verdict and a reason. An inspection adds "passed": true, false
    # or None where it cannot decide.
    result: dict[str, Any]
    figures: dict[str, float]  # for a folder's summary; the first rises with quality, up to 1
    section: Callable[[], Section | Sequence[Section]]
    notes: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)  # printed in place of the figures
    handover: dict[str, Any] = field(default_factory=dict)  # arrays, for the next of a sequence

    @staticmethod
    def of(
        result: Result,
        figures: dict[str, float],
        section: Callable[[], Section | Sequence[Section]],
    ) -> Outcome:
        return Outcome(result.to_dict(), figures, section, list(result.notes))

    def write_shape(self, path: Path, shape: Shape) -> None:
        self.note_losses(path, write(path, shape, file_rows=True))

    def note_losses(self, path: Path, lost: list[str]) -> None:
        if lost:
            names = ", ".join(lost[:6]) + (f" and {len(lost) - 6} more" if lost[6:] else "")
            self.notes.append(f"{path}: this format cannot hold {names}")


def write_reports(paths: Sequence[Path], build: Callable[[], Section | Sequence[Section]]) -> None:
    if paths:
        from homolog.report import write_report

        built = build()
        for path in paths:
            write_report(path, *(built if isinstance(built, Sequence) else [built]))


def status_of(result: dict[str, Any]) -> str:
    """One word for a result: "pass" or "fail" where an inspection decided, else the verdict."""
    passed = result.get("passed")
    return result["verdict"] if passed is None else "pass" if passed else "fail"

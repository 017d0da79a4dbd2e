"""What the commands print: results to stdout, and notes and progress to stderr."""

from __future__ import annotations

import json
import re
import sys
import time
from typing import Any, Self, TextIO

import typer

from homolog.stages import json_ready

_LOG_SECONDS = 2
_COLORS = {"good": "green", "pass": "green", "ambiguous": "yellow"}


def printable(text: str, stream: TextIO) -> str:
    """One line that the stream can take, whatever a file is called or holds."""
    text = re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)
    encoding = stream.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def say(text: str) -> None:
    print(printable(text, sys.stdout))


def say_verdict(verdict: str, text: str) -> None:
    label = typer.style(verdict, fg=_COLORS.get(verdict, "red"), bold=True)
    typer.echo(f"{label}: {printable(text, sys.stdout)}")


def note(text: str, kind: str = "note") -> None:
    print(printable(f"{kind}: {text}", sys.stderr), file=sys.stderr)


def say_json(result: dict[str, Any]) -> None:
    print(json.dumps(json_ready(result)))


class ProgressBar:
    """A bar on a terminal, and lines in a log."""

    def __init__(self) -> None:
        from rich import progress
        from rich.console import Console

        self._bar = progress.Progress(
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            progress.TimeRemainingColumn(),
            progress.TextColumn("{task.description}", markup=False),
            console=Console(stderr=True),
            transient=True,
            speed_estimate_period=600,
        )
        self._task = self._bar.add_task("", total=None)
        self._live = sys.stderr.isatty()
        self._title, self._logged = "", time.monotonic()

    def __enter__(self) -> Self:
        if self._live:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._bar.stop()

    def tell(self, message: str) -> None:
        note(message)

    def begin(self, title: str, done: int, total: int) -> None:
        self._title = title
        self._bar.reset(self._task, total=total, completed=done, description=title)

    def advance(self, item: str, done: int, total: int) -> None:
        text = printable(": ".join(filter(None, (self._title, item))), sys.stderr)
        self._bar.update(self._task, completed=done, description=text)
        # A folder's files each get a line. A titled stage may have thousands of short tasks.
        is_due = not self._title or done == total or time.monotonic() > self._logged + _LOG_SECONDS
        if is_due and not self._live:
            print(f"[{done}/{total}] {text}", file=sys.stderr)
            self._logged = time.monotonic()

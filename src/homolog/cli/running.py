"""Run a job on a pair, a folder or a collection, show the result, and exit with its status."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import typer

from homolog.cli.display import ProgressBar, explaining_a_wait, note, say, say_json, say_verdict
from homolog.shape import InputError

if TYPE_CHECKING:
    from homolog.cli.jobs.base import CollectionJob, Outcome, PairJob
    from homolog.cli.options import Common
    from homolog.parallel import Runner
    from homolog.report import Section

NOT_GOOD, NOT_PASSED, INTERRUPTED = 3, 4, 130
_MOST_LISTED = 20


def run(job: PairJob, source: Path, target: Path, options: Common) -> NoReturn:
    reports = _checked_reports(options.report)
    for path in (source, target):
        _check_exists(path)
    runner = _run_folder if source.is_dir() or target.is_dir() else _run_pair
    _exit(runner(job, source, target, reports, options))


def run_collection(job: CollectionJob, paths: list[Path], options: Common) -> NoReturn:
    """`paths` are shape files, and folders of them."""
    from homolog.io.listing import collect_shapes
    from homolog.io.outputs import check_outputs

    reports = _checked_reports(options.report)
    for path in paths:
        _check_exists(path)
    job.check_settings()
    # An output that has its journal beside it is an earlier run's, and no input.
    earlier = job.outputs() if (journal := job.journal()) and journal.exists() else []
    files, notes = collect_shapes(paths, options.pattern, [*job.inputs(), *earlier])
    check_outputs([*job.outputs_for(files), *reports], [*files, *job.inputs()])
    with _runner(options, job.threads, journal) as runner, runner:
        outcome = job.run(files, runner)
    if runner.reused:
        notes.append(f"{runner.reused:,} tasks were done already; --redo does them again")
    outcome.notes[:0] = notes
    outcome.result["reused"] = runner.reused
    _exit(_show(outcome, reports, options.as_json))


def suffix_for(extension: str | None) -> str | None:
    """What `--format` asks for, with its dot."""
    suffix = extension and "." + extension.lower().lstrip(".")
    if suffix and not suffix.replace(".", "").isalnum():
        raise InputError(f"--format takes an extension such as ply, not {extension!r}")
    return suffix


def _exit(result: dict[str, Any]) -> NoReturn:
    if result.get("passed") is False:
        raise typer.Exit(NOT_PASSED)
    raise typer.Exit(0 if result["verdict"] == "good" else NOT_GOOD)


def _checked_reports(paths: list[Path] | None) -> list[Path]:
    from homolog.io.outputs import check_suffix

    for path in paths or ():
        from homolog.report import REPORT_SUFFIXES

        check_suffix(path, REPORT_SUFFIXES, "a report")
    return paths or []


def _check_exists(path: Path) -> None:
    try:
        path.stat()
    except FileNotFoundError:
        hint = "; for many files, give their folder and --pattern" if "*" in path.name else ""
        raise InputError(f"{path}: no such file or folder{hint}") from None
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}") from error


@contextmanager
def _runner(options: Common, threads: int | None, journal: Path | None = None) -> Iterator[Runner]:
    from homolog.parallel import Runner

    try:
        with ProgressBar() as progress:
            yield Runner(
                threads=threads,
                jobs=options.jobs,
                scheduler=options.scheduler,
                journal=journal,
                redo=options.redo,
                progress=progress,
            )
    except KeyboardInterrupt:
        note("run the same command to resume", "stopped")
        raise typer.Exit(INTERRUPTED) from None


def _run_pair(
    job: PairJob, source: Path, target: Path, reports: list[Path], options: Common
) -> dict[str, Any]:
    from homolog.io.outputs import check_outputs

    unused = {
        "scheduler": options.scheduler,
        "pattern": options.pattern,
        "format": options.extension,
    }
    for name, value in unused.items():
        if value:
            raise InputError(f"--{name} is for a folder, and both {source} and {target} are files")
    check_outputs([*job.outputs(), *reports], [source, target, *job.inputs()])
    job.check_settings()
    with explaining_a_wait():
        outcome = job.run(job.load(source), job.load(target), reports)
    return _show(outcome, reports, options.as_json)


def _show(outcome: Outcome, reports: list[Path], as_json: bool) -> dict[str, Any]:
    from homolog.cli.jobs.base import status_of

    for text in outcome.notes:
        note(text)
    _write_reports(reports, outcome.section)
    result, written = outcome.result, [str(path) for path in (*outcome.written, *reports)]
    if as_json:
        say_json(result | {"outputs": written, "notes": outcome.notes})
        return result
    say_verdict(status_of(result), result["reason"])
    for line in outcome.lines or _usual_lines(outcome):
        say(line)
    _say_written(written)
    return result


def _usual_lines(outcome: Outcome) -> Iterator[str]:
    yield ", ".join(f"{k.replace('_', ' ')} {v:.3g}" for k, v in outcome.figures.items())
    for row in outcome.result.get("transform", ()):
        yield " ".join(f"{value:19.12g}" for value in row)


def _say_written(paths: list[str]) -> None:
    if len(paths) > _MOST_LISTED:
        paths = [*paths[:5], f"{len(paths) - 10:,} more files", *paths[-5:]]
    for path in paths:
        say(f"wrote {path}")


def _run_folder(
    job: PairJob, source: Path, target: Path, reports: list[Path], options: Common
) -> dict[str, Any]:
    from homolog.cli.folders import plan_batch, run_batch

    suffix, pattern = suffix_for(options.extension), options.pattern
    # In this process the files take turns, and each has all of the job's threads.
    is_local = options.jobs == 1 and not options.scheduler
    with _runner(options, 1 if is_local else None) as runner:
        batch = plan_batch(job, source, target, suffix=suffix, pattern=pattern, reports=reports)
        for text in batch.notes:
            note(text)
        summary = run_batch(batch, runner)
    _write_reports(reports, summary.section)
    result, written = summary.to_dict(), [str(path) for path in (summary.path, *reports)]
    if options.as_json:
        say_json(result | {"outputs": written, "notes": batch.notes})
        return result
    for record in summary.records[:_MOST_LISTED]:
        if record.verdict != "good" or record.passed is False:
            say_verdict(record.status, f"{record.file}: {record.result['reason']}")
    say(summary.reason)
    _say_written(written)
    return result


def _write_reports(paths: list[Path], build: Callable[[], Section | Sequence[Section]]) -> None:
    if paths:
        from homolog.report import write_report

        built = build()
        for path in paths:
            write_report(path, *(built if isinstance(built, Sequence) else [built]))

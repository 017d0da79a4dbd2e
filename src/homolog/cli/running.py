"""Run a command on a pair, a folder or a collection, show the result, and exit with its status."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from inspect import Parameter, Signature, get_annotations, signature
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, get_type_hints

import typer

from homolog.cli.base import CollectionCommand, Command, PairCommand
from homolog.cli.display import ProgressBar, note, say, say_json, say_verdict
from homolog.cli.outcome import Outcome, status_of, write_reports
from homolog.io.atomic import Held, holding_writes, put_in_place
from homolog.io.outputs import check_outputs
from homolog.shape import InputError

if TYPE_CHECKING:
    from homolog.parallel import Runner

NOT_GOOD, NOT_PASSED, INTERRUPTED = 3, 4, 130
_MOST_LISTED = 20


def runnable(kind: type[Command]) -> Callable[..., None]:
    """The command as Typer must see it: a function with the class's fields, its own ones first."""

    def command(**given: Any) -> None:
        run(kind.of(given))

    types, parameters = get_type_hints(kind, include_extras=True), signature(kind).parameters
    declared = [name for owner in kind.__mro__ for name in get_annotations(owner)]
    names = [name for name in dict.fromkeys([*kind.shapes, *declared]) if name in parameters]
    spread = [Parameter(n, Parameter.KEYWORD_ONLY, default=parameters[n].default) for n in names]
    command.__signature__ = Signature(  # type: ignore[attr-defined]
        [each.replace(annotation=types[each.name]) for each in spread]
    )
    command.__annotations__, command.__doc__ = {name: types[name] for name in names}, kind.__doc__
    return command


def run(command: Command) -> NoReturn:
    command.check_reports()
    for path in command.shape_paths():
        _check_exists(path)
    if isinstance(command, CollectionCommand):
        result = _run_collection(command)
    else:
        assert isinstance(command, PairCommand)
        on_folder = command.source.is_dir() or command.target.is_dir()
        result = _run_folder(command) if on_folder else _run_pair(command)
    if result.get("passed") is False:
        raise typer.Exit(NOT_PASSED)
    raise typer.Exit(0 if result["verdict"] == "good" else NOT_GOOD)


def _run_pair(command: PairCommand) -> dict[str, Any]:
    source, target = command.source, command.target
    unused = {"scheduler": command.scheduler, "pattern": command.pattern, "format": command.suffix}
    for name, value in (unused | {"pages": command.pages, "sequence": command.is_sequence}).items():
        if value:
            raise InputError(f"--{name} is for a folder, and both {source} and {target} are files")
    check_outputs(command.outputs(), [source, target, *command.inputs()])
    command.check_settings()
    with holding_writes() as held:
        outcome = command.run(command.load(source), command.load(target))
        put_in_place(held)
    return _show(outcome, held, command)


def _run_collection(command: CollectionCommand) -> dict[str, Any]:
    from homolog.io.listing import collect_shapes

    command.check_settings()
    files, notes = collect_shapes(command.shape_paths(), command.pattern, command.inputs())
    check_outputs(command.outputs_for(files), [*files, *command.inputs()])
    with (
        _runner(command, command.threads, command.tasks_folder()) as runner,
        runner,
        holding_writes() as held,
    ):
        outcome = command.work(files, runner)
        write_reports(command.report or (), outcome.section)
        outcome.notes += _published(command, held)
    if runner.reused:
        notes.append(f"{runner.reused:,} tasks were done already; --redo does them again")
    outcome.notes[:0] = notes
    outcome.result["reused"] = runner.reused
    return _show(outcome, held, command)


def _published(command: CollectionCommand, held: Held) -> list[str]:
    """Put the files in place; those in the output folder through its journal. Returns its notes."""
    from homolog.parallel.journal import open_journal

    folder, named = command.output_folder(), command.outputs()
    inside = {
        path: partial
        for path, partial in held.items()
        if folder and path not in named and path.is_relative_to(folder)
    }
    others = {path: partial for path, partial in held.items() if path not in inside}
    if not folder:
        put_in_place(others)
        return []
    with open_journal(folder) as journal:  # on closing, it clears what still waits in the folder
        notes = [f"{folder}: {n}" for n in journal.add(type(command).__name__, "", inside, {})]
        put_in_place(others)
    return notes


def _run_folder(command: PairCommand) -> dict[str, Any]:
    from homolog.cli.batch import plan_batch, run_batch

    # In this process the files take turns, and each has all of the command's threads.
    is_local = command.jobs == 1 and not command.scheduler
    with _runner(command, 1 if is_local else None) as runner:
        batch = plan_batch(command)
        for text in batch.notes:
            note(text)
        summary = run_batch(batch, runner)
    reports = command.report or []
    write_reports(reports, summary.section)
    result, written = summary.to_dict(), [str(path) for path in (summary.path, *reports)]
    if command.as_json:
        say_json(result | {"outputs": written, "notes": batch.notes})
        return result
    for record in summary.records[:_MOST_LISTED]:
        if record.verdict != "good" or record.passed is False:
            say_verdict(record.status, f"{record.file}: {record.result['reason']}")
    say(summary.reason)
    _say_written(written)
    return result


def _check_exists(path: Path) -> None:
    try:
        path.stat()
    except FileNotFoundError:
        hint = "; for many files, give their folder and --pattern" if "*" in path.name else ""
        raise InputError(f"{path}: no such file or folder{hint}") from None
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}") from error


@contextmanager
def _runner(command: Command, threads: int | None, journal: Path | None = None) -> Iterator[Runner]:
    from homolog.parallel import Runner

    try:
        with ProgressBar() as progress:
            yield Runner(
                threads=threads,
                jobs=command.jobs,
                scheduler=command.scheduler,
                journal=journal,
                redo=command.redo,
                progress=progress,
            )
    except KeyboardInterrupt:
        note("run the same command to resume", "stopped")
        raise typer.Exit(INTERRUPTED) from None


def _show(outcome: Outcome, held: Held, command: Command) -> dict[str, Any]:
    for text in outcome.notes:
        note(text)
    result, written = outcome.result, [str(path) for path in command.in_order(held)]
    if command.as_json:
        say_json(result | {"outputs": written, "notes": outcome.notes})
        return result
    say_verdict(status_of(result), result["reason"])
    if "passed" in result:
        from homolog.report.content import inspection_of

        found = inspection_of(result["passed"], result["tolerance"] is not None)
        say(f"inspection: {found}; measurement: {result['verdict']}")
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

"""Run a command of two shapes between a template and every shape in a folder."""

import os
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cache, partial
from pathlib import Path
from typing import Any
from uuid import uuid4

from homolog.cli.base import PairCommand, paths_in
from homolog.cli.outputs import check_output_folder
from homolog.cli.summary import BROKEN, PENDING, Record, Summary
from homolog.io.atomic import Held, holding_writes
from homolog.io.formats import stem_of
from homolog.io.listing import list_shapes
from homolog.io.outputs import check_outputs, folded, without_folders
from homolog.parallel import Runner, Task, digest, fingerprint, per_process
from homolog.parallel.journal import NAME, Journal, edit_note, open_journal
from homolog.parallel.task import Arrays
from homolog.shape import InputError

SUMMARY = "summary.csv"
# These say how a run goes, and change none of its results.
_NOT_KEYED = ("threads", "jobs", "scheduler", "pattern", "redo", "as_json", "suffix")

Done = tuple[Record, Held, Arrays]  # with the outputs that wait, and the handover


@dataclass(frozen=True)
class Item:
    """One file of the folder."""

    command: PairCommand  # for this pair, with absolute paths
    file_is_source: bool
    load_key: str  # new for each run, so that a worker loads the template once
    key: str  # of the settings, and of the inputs that all items share
    earlier: Arrays = field(default_factory=dict)  # in a sequence, what the item before left for it

    @property
    def file(self) -> Path:
        return self.command.source if self.file_is_source else self.command.target

    @property
    def template(self) -> Path:
        return self.command.target if self.file_is_source else self.command.source

    @property
    def title(self) -> str:
        """Its name in the journal, which other commands may share."""
        return f"{type(self.command).__name__} {self.file.name}"

    def broken(self, reason: str) -> Done:
        return Record(self.file.name, {"verdict": BROKEN, "reason": self.brief(reason)}), {}, {}

    def brief(self, message: str) -> str:
        """Without the item's own name and the folders, which the summary's row already implies."""
        message, command = message.removeprefix(f"{self.file}: "), self.command
        paths = (*command.shape_paths(), *command.outputs(), *command.inputs())
        return without_folders(message, paths)


@dataclass
class Batch:
    title: str
    out: Path
    items: list[Item]
    notes: list[str]


def plan_batch(command: PairCommand) -> Batch:
    """Settle everything that can be known before any work."""
    source, target = command.source, command.target
    many_sources = source.is_dir()
    folder, template = (source, target) if many_sources else (target, source)
    out = _output_folder(command, folder, template)
    command.check_for_folder(many_sources)
    files, left_out = list_shapes(folder, command.pattern, command.inputs())
    prepared = command.load(template)
    pairs = []
    for file in files:
        sides = (file, template) if many_sources else (template, file)
        page = [out / f"{stem_of(file)}.html"] if command.pages else None
        pair = replace(command, source=sides[0], target=sides[1], report=page)
        pairs.append(pair.for_item(out, stem_of(file), command.suffix or pair.default_suffix()))
    for example in {pair.outputs()[0].suffix: pair for pair in pairs}.values():
        example.check_settings()
    _check_names(files, pairs)
    inputs = {*prepared.shape.files, *files, *(path for pair in pairs for path in pair.inputs())}
    outputs = [path for pair in pairs for path in pair.outputs()]
    check_outputs([*outputs, out / SUMMARY, out / NAME, *(command.report or ())], inputs)
    if not many_sources:
        pairs[0].check_source(prepared)

    load_key, content = uuid4().hex, cache(digest)
    per_process(load_key, lambda: prepared)
    items: list[Item] = []
    for pair in pairs:
        read = [content(path) for path in (*prepared.shape.files, *pair.inputs())]
        if pair.is_sequence and items:
            read += [items[-1].key, digest(items[-1].file)]
        key = fingerprint(_settings(pair), many_sources, read)
        items.append(Item(_anchored(pair), many_sources, load_key, key))
    own = prepared.shape.notes if many_sources else pairs[0].source_notes(prepared)
    notes = [f"{template}: {note}" for note in own] + left_out
    return Batch(f"{source.absolute().name} → {target.absolute().name}", out, items, notes)


def run_batch(batch: Batch, runner: Runner) -> Summary:
    """Skip what is done, and do the rest. A stopped run leaves a summary with the rest pending."""
    out, progress, total = batch.out, runner.progress, len(batch.items)
    with open_journal(out) as journal:
        reusable = () if runner.redo else (_reusable(item, journal) for item in batch.items)
        done = {record.file: record for record in reusable if record}
        waiting = [item for item in batch.items if item.file.name not in done]
        if is_sequence := batch.items[0].command.is_sequence:
            waiting = _rest_of_sequence(batch.items, waiting, journal)
            done = {i.file.name: done[i.file.name] for i in batch.items[: total - len(waiting)]}
        if reused := len(done):
            progress.tell(f"{reused:,} of {total:,} are done already; --redo does them again")
        journal.withdraw(SUMMARY, [SUMMARY])  # after a kill, an old one would pass for this run's
        progress.begin("", reused, total)
        try:
            with runner:
                tasks = [_task(item, out, runner) for item in waiting]
                results = (
                    _in_turn(waiting, out, runner, journal)
                    if is_sequence
                    else runner.as_finished(tasks)
                )
                for index, (record, held, _) in results:
                    for text in _publish(waiting[index], record, held, journal):
                        record.notes.append(text)
                        progress.tell(f"{out}: {text}")
                    done[record.file] = record
                    progress.advance(f"{record.file}: {record.status}", len(done), total)
        finally:
            pending = {"verdict": PENDING, "reason": "the run stopped before it"}
            names = (item.file.name for item in batch.items)
            listed = [done.get(name) or Record(name, pending) for name in names]
            summary = Summary(batch.title, out / SUMMARY, listed, reused)
            with holding_writes() as held:
                summary.write()
            for text in journal.add(SUMMARY, "", held, {}):
                progress.tell(f"{out}: {text}")
    return summary


def _rest_of_sequence(items: list[Item], waiting: list[Item], journal: Journal) -> list[Item]:
    """All from the first that waits. Only the latest handover is kept, so any other starts anew."""
    if not waiting:
        return []
    first = next(number for number, item in enumerate(items) if item is waiting[0])
    earlier = journal.arrays(items[first - 1].key) if first else None
    return [replace(items[first], earlier=earlier), *items[first + 1 :]] if earlier else items


def _in_turn(
    items: list[Item], out: Path, runner: Runner, journal: Journal
) -> Iterator[tuple[int, Done]]:
    earlier = items[0].earlier if items else {}
    for index, item in enumerate(items):
        ((_, done),) = runner.as_finished([_task(replace(item, earlier=earlier), out, runner)])
        if earlier := done[2] or earlier:
            journal.add_arrays(item.key, earlier)
        yield index, done
        journal.drop_unused_arrays({item.key} if item is not items[-1] else set())


def _work(item: Item) -> Done:
    """The item's outputs are left waiting, since only the main process writes the journal."""
    before, command = digest(item.file), item.command
    command = command.after(item.earlier) if item.earlier else command
    template = per_process(item.load_key, lambda: command.load(item.template))
    shape = command.load(item.file)
    with holding_writes() as held:
        outcome = command.run(*((shape, template) if item.file_is_source else (template, shape)))
    home = item.file.parent.resolve()
    companions = {os.path.relpath(path, home): digest(path) for path in shape.shape.files[1:]}
    outcome.result.pop("landmarks", None)
    notes = [item.brief(n) for n in outcome.notes if not n.startswith(f"{template.name}: ")]
    outputs = [path.name for path in command.in_order(held)]
    inputs = {item.file.name: before} | companions
    record = Record(item.file.name, outcome.result, outcome.figures, notes, outputs, inputs)
    return record, held, outcome.handover


def _task(item: Item, out: Path, runner: Runner) -> Task[Done]:
    if not runner.is_local:
        threads = item.command.threads or runner.threads_each
        item = replace(item, command=replace(item.command, threads=threads))
    files = item.template, item.file, out.absolute(), *item.command.inputs()
    return Task(item.file.name, partial(_work, item), files=files, if_failed=item.broken)


def _publish(item: Item, record: Record, held: Held, journal: Journal) -> list[str]:
    if record.verdict != BROKEN:
        return journal.add(item.title, item.key, held, asdict(record))
    if not _reusable(item, journal):  # the outputs of another input would pass for this one's
        journal.withdraw(item.title, [path.name for path in item.command.outputs()])
    return []


def _reusable(item: Item, journal: Journal) -> Record | None:
    entry = journal.latest(item.title)
    if entry is None or entry.key != item.key:
        return None
    record = Record(**entry.content)
    if any(digest(item.file.parent / name) != known for name, known in record.inputs.items()):
        return None
    edited = journal.edits(entry)
    return (
        None if edited is None else replace(record, notes=[*record.notes, *map(edit_note, edited)])
    )


def _settings(command: PairCommand) -> dict[str, Any]:
    """Folders' names do not count, nor do those of inputs, which count by their content."""
    keyed = [each.name for each in fields(command) if each.name not in _NOT_KEYED]
    settings = {name: _with_paths(getattr(command, name), lambda path: None) for name in keyed}
    return settings | {"output": [path.name for path in command.outputs()]}


def _anchored(command: PairCommand) -> PairCommand:
    """With absolute paths, since a cluster's workers have working folders of their own."""
    return replace(command, **{k: _with_paths(v, Path.absolute) for k, v in vars(command).items()})


def _with_paths(value: Any, change: Callable[[Path], Any]) -> Any:
    if isinstance(value, list | tuple) and any(paths_in(value)):
        return type(value)(_with_paths(each, change) for each in value)
    return change(value) if isinstance(value, Path) else value


def _output_folder(command: PairCommand, folder: Path, template: Path) -> Path:
    if template.is_dir():
        raise InputError(f"{folder} and {template}: only one of the two may be a folder")
    out = command.output
    if out is None:
        raise InputError(f"{folder}: a folder of shapes needs a folder for the results: add -o OUT")
    check_output_folder(out)
    if out.exists() and out.samefile(folder):
        raise InputError(
            f"{out}: the results cannot go among the shapes, where a later run would take them "
            f"as input; choose another folder, such as {out / 'results'}"
        )
    return out


def _check_names(files: list[Path], pairs: list[PairCommand]) -> None:
    owners = {SUMMARY: "the summary"}
    for file, pair in zip(files, pairs, strict=True):
        for output in pair.outputs():
            owner = owners.setdefault(folded(output.name), file.name)
            if owner != file.name:
                raise InputError(
                    f"{file}: its output {output.name} would clash with that of {owner}; "
                    "rename it, or choose the files with --pattern"
                )

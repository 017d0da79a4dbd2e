"""Work through a batch: skip what is done, do the rest, and sum up."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from homolog.cli.folders.batch import SUMMARY, Batch
from homolog.cli.folders.item import BROKEN, Item, work
from homolog.cli.folders.journal import NAME, Record, open_journal
from homolog.cli.folders.summary import PENDING, Summary
from homolog.parallel import Runner, Task, digest


def run_batch(batch: Batch, runner: Runner) -> Summary:
    """An interrupted run still leaves a summary, in which the rest is pending."""
    out, progress, total = batch.out, runner.progress, len(batch.items)
    with open_journal(out) as journal:
        earlier = dict(journal.records)
        done: dict[str, Record] = {}
        for item in () if runner.redo else batch.items:
            if record := _reusable(earlier.get(item.file.name), item, out):
                done[record.file] = record
        waiting = [item for item in batch.items if item.file.name not in done]
        if reused := len(done):
            progress.tell(f"{reused:,} of {total:,} are done already; --redo does them again")
        with suppress(OSError):  # after a kill, an old summary would pass for this run's
            (out / SUMMARY).unlink()
        progress.begin("", reused, total)
        try:
            with runner:
                for index, record in runner.as_finished([_task(i, out, runner) for i in waiting]):
                    journal.add(record)
                    done[record.file] = record
                    if record.verdict == BROKEN and record.file in earlier:
                        _remove_outdated(earlier[record.file], waiting[index].file.parent, out)
                    progress.advance(f"{record.file}: {record.status}", len(done), total)
        finally:
            pending = {"verdict": PENDING, "reason": "the run stopped before it"}
            names = (item.file.name for item in batch.items)
            listed = [done.get(name) or Record(name, "", pending) for name in names]
            summary = Summary(batch.title, out / SUMMARY, listed, reused)
            summary.write()
    return summary


def _task(item: Item, out: Path, runner: Runner) -> Task[Record]:
    if not runner.is_local:
        item = replace(item, job=replace(item.job, threads=item.job.threads or runner.threads_each))
    files = item.template, item.file.parent, (out / NAME).absolute()
    return Task(item.file.name, partial(work, item), files=files, if_lost=item.broken)


def _reusable(record: Record | None, item: Item, out: Path) -> Record | None:
    """An output that someone has corrected by hand is kept."""
    if record is None or record.verdict == BROKEN or record.key != item.key:
        return None
    if any(digest(item.file.parent / name) != known for name, known in record.inputs.items()):
        return None
    if not all((out / name).is_file() and (out / name).stat().st_size for name in record.outputs):
        return None
    edited = [name for name, known in record.outputs.items() if digest(out / name) != known]
    notes = [f"{name} was changed after it was written, and is kept" for name in edited]
    return replace(record, notes=record.notes + notes)


def _remove_outdated(record: Record, folder: Path, out: Path) -> None:
    """Results for a file's former content would pass for those of the broken one."""
    if digest(folder / record.file) == record.inputs.get(record.file):
        return
    for name, known in record.outputs.items():
        if Path(name).name == name and digest(out / name) == known:
            with suppress(OSError):
                (out / name).unlink()

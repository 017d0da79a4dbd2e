"""One file of a folder, and the work on it."""

import errno
import os
from dataclasses import dataclass
from pathlib import Path

from homolog.cli.folders.journal import Record
from homolog.cli.jobs.base import PairJob
from homolog.parallel import digest, per_process
from homolog.shape import InputError

BROKEN = "broken"
# With these, every later item would fail in the same way.
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)


@dataclass(frozen=True)
class Item:
    job: PairJob
    file: Path
    template: Path
    file_is_source: bool
    load_key: str  # new for each run, so that a worker loads the template once
    key: str

    def broken(self, reason: str) -> Record:
        return Record(self.file.name, self.key, {"verdict": BROKEN, "reason": self.brief(reason)})

    def brief(self, message: str) -> str:
        """Without the item's own name and the folders, which the summary's row already implies."""
        message = message.removeprefix(f"{self.file}: ")
        for path in (self.file, *self.job.outputs(), *self.job.inputs(), self.template):
            message = message.replace(str(path), path.name)
        return " ".join(message.splitlines())


def work(item: Item) -> Record:
    """Write the item's outputs. A file that cannot be used gives a record, not an error."""
    before, job = digest(item.file), item.job
    try:
        template = per_process(item.load_key, lambda: job.load(item.template))
        shape = job.load(item.file)
        outcome = job.run(*((shape, template) if item.file_is_source else (template, shape)))
    except InputError as error:
        if getattr(error.__cause__, "errno", None) in _NO_ROOM:
            raise
        return item.broken(str(error))
    except MemoryError:
        return item.broken("it does not fit in the available memory")
    except Exception as error:  # one odd specimen must not cost the others their results
        return item.broken(f"a fault in homolog: {type(error).__name__}: {error}")
    home = item.file.parent.resolve()
    inputs = {os.path.relpath(path, home): digest(path) for path in shape.shape.files[1:]}
    outcome.result.pop("landmarks", None)
    return Record(
        item.file.name,
        item.key,
        outcome.result,
        outcome.figures,
        [item.brief(note) for note in outcome.notes if not note.startswith(f"{template.name}: ")],
        {item.file.name: before} | inputs,
        {path.name: digest(path) for path in outcome.written},
    )

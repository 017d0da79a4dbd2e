"""What runs have finished in a folder, and which files they wrote there.

A later run resumes from it. It also tells our files, which may be replaced or removed, from those
that a user has put there or edited, which are never lost.
"""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from homolog.io.atomic import (
    Held,
    discard,
    holding_writes,
    put_in_place,
    remove_partial_files,
    write_text,
)
from homolog.io.digests import digest
from homolog.io.stored import StoredFormat
from homolog.parallel.task import Arrays
from homolog.shape import InputError

NAME = ".homolog-journal"
KEPT = "kept"  # the subfolder for users' files that stood in an output's way
_LINE, _ARRAYS = StoredFormat("journal", 1), StoredFormat("task", 1)


class Entry(NamedTuple):
    """One finished piece of work, which is one line of JSON."""

    file: str  # what was worked on
    key: str  # a fingerprint of all that the result depends on
    outputs: dict[str, str]  # each file's name below the folder, and the digest of its content
    content: dict[str, Any]


class Journal:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._history: dict[str, list[Entry]] = defaultdict(list)
        self._written: dict[str, list[str]] = defaultdict(list)  # each output's digests, in order
        self._used: set[str] = set()
        self.visited = {folder}
        with suppress(FileNotFoundError), (folder / NAME).open("rb") as stream:
            for entry in filter(None, map(_parsed, stream)):
                self._remember(entry)

    def latest(self, file: str) -> Entry | None:
        return self._history[file][-1] if file in self._history else None

    def edits(self, entry: Entry) -> list[str] | None:
        """The entry's outputs that a user has changed; None if any is gone or is another run's."""
        edited = []
        for name, expected in entry.outputs.items():
            if (found := digest(self.folder / name)) != expected:
                if not found or found in self._written[name] or self._is_empty(name):
                    return None
                edited.append(name)
        return edited

    def add(self, file: str, key: str, held: Held, content: dict[str, Any]) -> list[str]:
        """Record a result, and put its files in place. Returns notes on the user's files."""
        root = self.folder.absolute()
        names = {path: path.absolute().relative_to(root).as_posix() for path in held}
        outputs = {names[path]: digest(partial) for path, partial in held.items()}
        self.visited |= {partial.parent for partial in held.values()}
        held, notes = dict(held), []
        for path, name in names.items():
            found = digest(path)
            if not found or found == outputs[name] or found in self._written[name]:
                continue
            if self._written[name][-1:] == [outputs[name]] and not self._is_empty(name):
                discard([held.pop(path)])  # the edit is of this very result
                notes.append(edit_note(name))
            else:
                notes += self._set_aside(name)
        self.withdraw(file, outputs, spare=outputs)
        # The line comes first: after a kill, every file of ours is then known to be ours.
        self._append(Entry(file, key, outputs, content))
        put_in_place(held)
        return notes

    def withdraw(self, file: str, outputs: Iterable[str], spare: Iterable[str] = ()) -> None:
        """Remove what showed an earlier result for `file`: `outputs`, and what came with them."""
        outdated = [e.outputs for e in self._history.get(file, ()) if e.outputs.keys() & {*outputs}]
        for name, written in {item for each in outdated for item in each.items()}:
            if name not in spare and digest(self.folder / name) == written:
                discard([self.folder / name])

    def arrays(self, key: str) -> Arrays | None:
        """A finished task's result. None also for a damaged one, which is then done again."""
        if key not in self._history:
            return None
        try:
            with _ARRAYS.opened(self.folder / f"{key}.npz") as (_, stored):
                arrays = {name: stored[name] for name in stored if name != "header"}
        except InputError:
            discard([self.folder / f"{key}.npz"])
            return None
        self._used.add(key)
        return arrays

    def add_arrays(self, key: str, arrays: Arrays) -> None:
        with holding_writes() as held:
            _ARRAYS.save(self.folder / f"{key}.npz", {}, arrays)
        self.add(key, key, held, {})
        self._used.add(key)

    def drop_unused_arrays(self, used: set[str] | None = None) -> None:
        """Results for other inputs or settings would pile up. By default this run's are kept."""
        tasks = {file for file, entries in self._history.items() if entries[-1].key == file}
        unused = tasks - (self._used if used is None else used)
        for key in unused:
            self.withdraw(key, [f"{key}.npz"])
            del self._history[key]
        if unused:
            entries = (entry for each in self._history.values() for entry in each)
            write_text(self.folder / NAME, "".join(map(_line, entries)))

    def _is_empty(self, name: str) -> bool:
        return not (self.folder / name).stat().st_size

    def _set_aside(self, name: str) -> list[str]:
        if self._is_empty(name):
            return []
        places = (Path(KEPT if n == 1 else f"{KEPT}-{n}", name) for n in count(1))
        place = next(each for each in places if not os.path.lexists(self.folder / each))
        (self.folder / place).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).rename(self.folder / place)
        return [f"{name} was not as homolog wrote it, and is now {place.as_posix()}"]

    def _remember(self, entry: Entry) -> None:
        self._history[entry.file].append(entry)
        for name, written in entry.outputs.items():
            self._written[name].append(written)

    def _append(self, entry: Entry) -> None:
        try:
            with (self.folder / NAME).open("ab") as stream:
                stream.write(_line(entry).encode())
                stream.flush()
                os.fsync(stream.fileno())
        except OSError as error:
            raise InputError(f"{self.folder / NAME}: cannot write it: {error.strerror}") from error
        self._remember(entry)


def edit_note(name: str) -> str:
    return f"{name} was changed after it was written, and is kept"


def _line(entry: Entry) -> str:
    """It begins with the line break, which ends a line that a kill has cut short."""
    return "\n" + json.dumps(_LINE.header(**entry._asdict()))


def _parsed(line: bytes) -> Entry | None:
    try:
        tree = json.loads(line)
        _LINE.check(tree, NAME)
        # A journal may come with a folder from elsewhere, and must not reach outside it.
        paths = {name: Path(name) for name in tree["outputs"]}
        if any(path.is_absolute() or ".." in path.parts for path in paths.values()):
            return None
        return Entry(tree["file"], tree["key"], dict(tree["outputs"]), tree.get("content", {}))
    except (ValueError, TypeError, KeyError, AttributeError):
        return None


@contextmanager
def open_journal(folder: Path) -> Iterator[Journal]:
    """The folder's journal, held against other runs until the block or the process ends."""
    from filelock import FileLock, Timeout  # a single pair should not wait for this import

    lock = FileLock(folder / f"{NAME}.lock", thread_local=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot write to it: {error.strerror}") from error
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"{folder}: another run is writing to this folder") from None
    except OSError:
        pass  # some network file systems have no locks; a read-only one fails at the first write
    visited = {folder}
    try:
        journal = Journal(folder)
        visited = journal.visited
        yield journal
    finally:
        for each in visited:
            remove_partial_files(each)
        discard([Path(lock.lock_file)])
        lock.release()
        with suppress(OSError):  # unless it holds something
            folder.rmdir()

"""What a folder run has finished, so that the next one does only the rest."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, BinaryIO

from homolog import __version__
from homolog.cli.jobs.base import PairJob, status_of
from homolog.parallel.store import digest, sole_writer
from homolog.shape import InputError

NAME = ".homolog-journal"
FORMAT_VERSION = 1
# Other settings enter a key only when they are changed, so adding one keeps journals valid.
_ALWAYS_KEYED = (
    *("output", "method", "model", "seed", "allow_outside"),
    *("matrix", "init", "in_place", "scale", "voxel", "deviation"),
    *("anchors", "model_space", "max_distance", "stored_map", "part", "keep_uv", "file", "labels"),
)


@dataclass
class Record:
    """One item's result. Files are given by name, each with the digest of its content."""

    file: str
    key: str  # of the settings and of the inputs that all items share
    result: dict[str, Any]
    figures: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    inputs: dict[str, str] = field(default_factory=dict)
    outputs: dict[str, str] = field(default_factory=dict)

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


class Fingerprints:
    """Reads each file once."""

    def __init__(self) -> None:
        self._digests: dict[Path, str] = {}

    def of_files(self, paths: Iterable[Path]) -> str:
        paths = list(paths)
        self._digests |= {path: digest(path) for path in paths if path not in self._digests}
        return "".join(self._digests[path] for path in paths)

    def of_job(self, job: PairJob, *context: object) -> str:
        """Changes whenever the result may. Folders' names and thread counts do not count."""
        settings = {
            f.name: getattr(job, f.name)
            for f in fields(job)
            if f.name in _ALWAYS_KEYED
            or (f.name != "threads" and getattr(job, f.name) != f.default)
        }
        plain = {k: v for k, v in settings.items() if not isinstance(v, Path)}
        names = [path.name for path in job.outputs()]
        parts = __version__, type(job).__name__, plain, names, self.of_files(job.inputs()), context
        return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


class Journal:
    """A line of JSON for each finished item. A line that a kill cut short is skipped."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        stream.seek(0)
        self.records = {record.file: record for record in map(_parse, stream) if record}

    def add(self, record: Record) -> None:
        line = "\n" + json.dumps({"format_version": FORMAT_VERSION} | asdict(record))
        try:
            self._stream.write(line.encode())
            self._stream.flush()
            os.fsync(self._stream.fileno())
        except OSError as error:
            raise InputError(f"{self._stream.name}: cannot write it: {error.strerror}") from error
        self.records[record.file] = record


def _parse(line: bytes) -> Record | None:
    try:
        entry = json.loads(line)
        return Record(**entry) if entry.pop("format_version") == FORMAT_VERSION else None
    except (ValueError, TypeError, KeyError, AttributeError):
        return None


@contextmanager
def open_journal(folder: Path) -> Iterator[Journal]:
    """The folder's journal, held against other runs until the block or the process ends."""
    with sole_writer(folder / f"{NAME}.lock"):
        try:
            stream = (folder / NAME).open("a+b")
        except OSError as error:
            raise InputError(f"{folder}: cannot write to it: {error.strerror}") from error
        try:
            yield Journal(stream)
        finally:
            with suppress(OSError):  # a full disk, which `add` has reported
                stream.close()

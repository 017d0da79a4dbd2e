"""The results of finished tasks on disk, one file each, named by what they depend on."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from filelock import FileLock, Timeout

from homolog import __version__
from homolog.io.atomic import atomic_write, remove_partial_files
from homolog.shape import InputError, PathLike

Arrays = dict[str, np.ndarray]

FORMAT_VERSION = 1
_DIGITS = 32


def digest(path: Path) -> str:
    """By content, since copying changes a file's dates and some edits do not. Empty if unread."""
    try:
        if not path.is_file():
            return ""
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()[:_DIGITS]
    except OSError:
        return ""


def fingerprint(*parts: object) -> str:
    """Of homolog's version and the parts: arrays and paths by content, the rest by `repr`."""
    total = hashlib.sha256(__version__.encode())
    for part in parts:
        if isinstance(part, np.ndarray):
            total.update(np.ascontiguousarray(part).tobytes())
            part = part.shape, part.dtype.str
        total.update(ascii((digest(part) if isinstance(part, Path) else part,)).encode())
    return total.hexdigest()[:_DIGITS]


@contextmanager
def sole_writer(lock_file: Path) -> Iterator[None]:
    """Hold the lock's folder against other runs, until the block or the process ends."""
    folder, lock = lock_file.parent, FileLock(lock_file, thread_local=False)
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
    try:
        yield
    finally:
        remove_partial_files(folder)
        with suppress(OSError):
            lock_file.unlink()
        lock.release()


class Store:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._used: set[str] = set()

    def get(self, key: str) -> Arrays | None:
        """None also for a damaged file, whose task is then done again."""
        try:
            with np.load(self._folder / f"{key}.npz", allow_pickle=False) as stored:
                arrays = dict(stored)
            if arrays.pop("format_version") != FORMAT_VERSION:
                return None
        except (OSError, ValueError, KeyError, EOFError, BadZipFile):
            return None
        self._used.add(key)
        return arrays

    def put(self, key: str, arrays: Arrays) -> None:
        with atomic_write(self._folder / f"{key}.npz") as stream:
            np.savez(stream, format_version=FORMAT_VERSION, **arrays)  # type: ignore[arg-type]
        self._used.add(key)

    def remove_unused(self) -> None:
        """Results for other inputs or settings would pile up."""
        for path in self._folder.glob("*.npz"):
            if path.stem not in self._used and re.fullmatch(f"[0-9a-f]{{{_DIGITS}}}", path.stem):
                with suppress(OSError):
                    path.unlink()


@contextmanager
def open_store(folder: PathLike) -> Iterator[Store]:
    try:
        with sole_writer(Path(folder, "lock")):
            store = Store(Path(folder))
            yield store
            store.remove_unused()
    finally:
        with suppress(OSError):  # unless it holds something
            Path(folder).rmdir()

"""Write a file whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

from homolog.shape import InputError

_PARTIAL = ".homolog-partial"

# Finished files that wait to take their places: each one's path, and where it is now.
Held = dict[Path, Path]

_held: ContextVar[Held | None] = ContextVar("held", default=None)


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A binary stream whose content replaces `path` only if the block ends without error."""
    file = Path(os.path.realpath(path))  # a link keeps pointing to the new content
    partial = file.with_name(f".{secrets.token_hex(6)}{_PARTIAL}")
    try:
        with _naming(path):
            if Path(path).exists() and not file.is_file():
                raise InputError(f"{path}: cannot write it: it is a folder or a device, not a file")
            file.parent.mkdir(parents=True, exist_ok=True)
            with partial.open("xb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
        if (held := _held.get()) is None:
            put_in_place({Path(path): partial})
        else:
            held[Path(path)] = partial
    except BaseException:
        discard([partial])
        raise


@contextmanager
def holding_writes() -> Iterator[Held]:
    """What the block writes waits for `put_in_place`, so that a result's files appear together."""
    held: Held = {}
    token = _held.set(held)
    try:
        yield held
    except BaseException:
        discard(held.values())
        raise
    finally:
        _held.reset(token)


def put_in_place(held: Held) -> None:
    for path, partial in held.items():
        file = Path(os.path.realpath(path))
        with suppress(OSError):
            shutil.copymode(file, partial)
        with _naming(path):
            partial.replace(file)


def discard(files: Iterable[Path]) -> None:
    for file in files:
        with suppress(OSError):
            file.unlink()


@contextmanager
def _naming(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {error.strerror or error}") from error


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with atomic_write(path) as stream:
        stream.write(text.encode(errors="backslashreplace"))  # file names need not be Unicode


def remove_partial_files(folder: Path) -> None:
    """Clear what killed writers left in `folder`."""
    discard(list(folder.glob(f".*{_PARTIAL}")))

"""Write a file whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from homolog.shape import InputError

_PARTIAL = ".homolog-partial"


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A binary stream whose content replaces `path` only if the block ends without error."""
    file = Path(os.path.realpath(path))  # a link keeps pointing to the new content
    partial = file.with_name(f".{secrets.token_hex(6)}{_PARTIAL}")
    try:
        if Path(path).exists() and not file.is_file():
            raise InputError(f"{path}: cannot write it: it is a folder or a device, not a file")
        file.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("xb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        with suppress(OSError):
            shutil.copymode(file, partial)
        partial.replace(file)
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            partial.unlink()


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with atomic_write(path) as stream:
        stream.write(text.encode(errors="backslashreplace"))  # file names need not be Unicode


def remove_partial_files(folder: Path) -> None:
    """Clear what killed writers left in `folder`."""
    for partial in folder.glob(f".*{_PARTIAL}"):
        with suppress(OSError):
            partial.unlink()

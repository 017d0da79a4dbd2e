"""Check where results will go, before the work that makes them."""

import os
import unicodedata
from collections.abc import Collection, Hashable, Iterable
from pathlib import Path

from homolog.shape import InputError

_MAX_NAME_BYTES = 255


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse outputs that cannot be written, or that would replace an input or one another."""
    taken = {key: (path, "the input") for path in inputs for key in _identities(path)}
    for path in outputs:
        _check_writable(path)
        keys = _identities(path)
        for key in keys:
            if key in taken:
                other, role = taken[key]
                raise InputError(f"{path}: it would overwrite {role} {other}; choose another name")
        taken |= dict.fromkeys(keys, (path, "the other output"))


def check_suffix(path: Path, allowed: Collection[str], what: str) -> None:
    if not path.name.lower().endswith(tuple(allowed)):
        raise InputError(f"{path}: the name of {what} must end in one of {' '.join(allowed)}")


def folded(name: str) -> str:
    """Names that are equal in this form are one file on Windows and macOS."""
    return unicodedata.normalize("NFC", name).casefold()


def without_folders(message: str, files: Iterable[Path]) -> str:
    """One line that names none of the files' folders, for a result that is sent on."""
    folders = {folder for file in files for folder in (file.parent, file.parent.resolve())}
    for folder in sorted(map(str, filter(lambda each: each.name, folders)), key=len, reverse=True):
        message = message.replace(folder + os.sep, "")
    return " ".join(message.splitlines())


def _identities(path: Path) -> list[Hashable]:
    spelling = folded(os.path.realpath(path))
    try:
        status = path.stat()
    except OSError:
        return [spelling]
    return [spelling, (status.st_dev, status.st_ino)] if status.st_ino else [spelling]


def _check_writable(path: Path) -> None:
    if problem := _obstacle(path):
        raise InputError(f"{path}: cannot write it: {problem}")


def _obstacle(path: Path) -> str | None:
    if len(os.fsencode(path.name)) > _MAX_NAME_BYTES:
        return "its name is too long"
    try:
        if path.is_dir():
            return "it is a folder; give the name of a file"
        if path.exists() and not path.is_file():
            return "it is a device or a pipe, not a file"
        if path.exists() and not os.access(path, os.W_OK):
            return "it is read-only"
        folder = next(folder for folder in Path(os.path.realpath(path)).parents if folder.exists())
    except OSError as error:
        return error.strerror
    if not folder.is_dir():
        return f"{folder} is a file, not a folder"
    return None if os.access(folder, os.W_OK | os.X_OK) else f"the folder {folder} is read-only"

"""Know data by its content, and keep what is synthesised from it on disk."""

import hashlib
import re
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

import numpy as np

from homolog.evaluation.files import read_arrays, reading
from homolog.io.atomic import atomic_write

Arrays = dict[str, np.ndarray]

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(r"^\s*from homolog\.([\w.]+) import (?:\(([^)]*)\)|(.*))", re.MULTILINE)


def cached_arrays(
    folder: Path, key: tuple[object, ...], build: Callable[[], Arrays], code: str | None = None
) -> Arrays:
    """Synthesised arrays, built once for each `key`, whose first entry names the file.

    A `Path` in the key stands for its content. The key also holds the code behind `build`: its
    module and what that imports, or else the text `code`.
    """
    parts = [content_key(part, [folder]) if isinstance(part, Path) else part for part in key]
    parts.append(code or _code_key(getattr(build, "func", build).__module__))
    file = folder / f"{key[0]}-{hashlib.sha256(repr(parts).encode()).hexdigest()[:12]}.npz"
    if not file.is_file():
        arrays = build()
        with atomic_write(file) as stream:
            np.savez(stream, allow_pickle=False, **arrays)
    return read_arrays(file)


def content_key(path: Path, apart: Iterable[Path] = ()) -> str:
    """A digest of a file, or of the names and bytes of a folder's files, wherever it lies.

    It leaves out hidden files, those in `apart`, and the models and runs that training writes.
    """
    path = path.resolve()
    files = _data_files(path, {other.resolve() for other in apart}) if path.is_dir() else [path]
    listing = []
    for file in files:
        with reading(file, "file"):
            status = file.stat()
            digest = _file_digest(file, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        listing.append((file.relative_to(path).as_posix(), digest))
    return f"sha256:{hashlib.sha256(repr(listing).encode()).hexdigest()}"


def _data_files(folder: Path, apart: set[Path]) -> list[Path]:
    files, apart = [], apart | {folder.resolve()}  # a link may lead back up
    with reading(folder, "folder"):
        entries = sorted(folder.iterdir())
    for entry in entries:
        if entry.name.startswith(".") or entry.suffix in (".onnx", ".run"):
            continue
        if entry.is_file():
            files.append(entry)
        elif entry.is_dir() and entry.resolve() not in apart:
            files += _data_files(entry, apart)
    return files


@cache
def _file_digest(file: Path, *_revision: int) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


@cache
def _code_key(module: str) -> str:
    """A digest of a module and its imports. Only those within `learning` are followed further."""
    texts: dict[str, str] = {}
    waiting = [module.removeprefix("homolog.")]
    while waiting:
        name = waiting.pop()
        file = _PACKAGE / f"{name.replace('.', '/')}.py"
        if name in texts or not file.is_file():
            continue
        texts[name] = file.read_text(encoding="utf-8")
        for parent, *names in _IMPORT.findall(texts[name]) if name.startswith("learning.") else ():
            waiting += [parent, *(f"{parent}.{n}" for n in re.findall(r"\w+", " ".join(names)))]
    return hashlib.sha256(repr(sorted(texts.items())).encode()).hexdigest()

"""Write the materials and images that lie beside a model, and never over a user's own file.

A user names only the model. So each file beside it gets a mark, and only a marked file is ever
replaced. The mark is the fraction of a second in the file's date: it leaves the content as it is,
and any edit removes it.
"""

import os
import re
import time
import zlib
from itertools import count
from pathlib import Path

from homolog.io.atomic import atomic_write

_MICROSECONDS = 10**6


def sidecar_path(model: Path, suffix: str) -> Path:
    """Named after the model, with a number if that name is taken."""
    stem = re.sub(r'[\s#"\\\ud800-\udfff]|^-', "_", model.stem)  # OBJ readers split at blanks
    if stem != model.stem:  # "a b" must not take the image of "a_b"
        stem += f"_{zlib.crc32(os.fsencode(model.stem)) % 2**16:04x}"
    paths = (model.with_name(f"{stem}{f'_{n}' * (n > 1)}{suffix}") for n in count(1))
    return next(path for path in paths if _is_free(path, model))


def write_sidecar(model: Path, suffix: str, data: bytes) -> str:
    """Returns the name that the model must refer to."""
    path = sidecar_path(model, suffix)
    with atomic_write(path) as stream:
        stream.write(data)
        stream.flush()
        date = 1000 * (int(time.time()) * _MICROSECONDS + _mark(model))
        os.utime(stream.name, ns=(date, date))
    return path.name


def _is_free(path: Path, model: Path) -> bool:
    try:
        return path.lstat().st_mtime_ns // 1000 % _MICROSECONDS == _mark(model)
    except OSError:  # it is not there, or writing it will say what is wrong
        return True


def _mark(model: Path) -> int:
    """Never 0, which is all that a coarse file system keeps."""
    return 1 + zlib.crc32(os.fsencode(model.name)) % (_MICROSECONDS - 1)

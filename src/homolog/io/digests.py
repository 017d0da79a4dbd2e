"""Short names for content, by which a run knows what has changed."""

import hashlib
from pathlib import Path

import numpy as np

from homolog import __version__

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

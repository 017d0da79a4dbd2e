"""What the readers share: opening a file, decoding it, and turning its words into numbers."""

import codecs
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from homolog.shape import InputError, Space

MAX_TEXT_BYTES = 2 * 2**30
ASSUMED_ENCODING = "windows-1252"  # of text that is not Unicode
_IMPOSTORS = (
    (b"version https://git-lfs", "a Git LFS pointer, not the data; run `git lfs pull`"),
    (b"<!doctype html", "a web page; download the raw file"),
    (b"<html", "a web page; download the raw file"),
    (b"\x1f\x8b\x08", "compressed with gzip; unpack it first"),
    (b"pk\x03\x04", "a zip archive or a workbook; unpack it, or save the sheet as CSV"),
)


class FormatError(InputError):
    """A fault in a file's content. `blaming` adds the file's name."""


@contextmanager
def blaming(path: Path, verb: str = "read") -> Iterator[None]:
    try:
        yield
    except FormatError as error:
        raise InputError(f"{path}: {error}") from error.__cause__
    except OSError as error:
        raise InputError(f"{path}: cannot {verb} it: {error.strerror or error}") from error
    except MemoryError as error:
        raise InputError(f"{path}: it does not fit in the available memory") from error


def check_file(path: Path) -> None:
    """Refuse what is no data file at all, whatever its format."""
    if path.is_dir():
        raise FormatError("this is a folder, not a file")
    if not path.exists():
        raise FormatError("no such file")
    if not path.is_file():
        raise FormatError("this is not a regular file")
    with path.open("rb") as stream:
        start = stream.read(100)
    if not start:
        raise FormatError("the file is empty")
    is_packed = path.name.lower().endswith((".npz", ".3mf", ".nii", ".nii.gz"))
    for signature, what in _IMPOSTORS:
        if start.lstrip().lower().startswith(signature) and not is_packed:
            raise FormatError(f"this is {what}")


def truncated(count: int, what: str) -> FormatError:
    return FormatError(
        f"the file is truncated: it ends before the {count:,} {what} that its header promises"
    )


def check_text_size(path: Path) -> None:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise FormatError(
            f"it is larger than the limit of {MAX_TEXT_BYTES // 2**30} GiB for text; "
            "save it in a binary format"
        )


def read_text_bytes(path: Path) -> bytes:
    check_text_size(path)
    return path.read_bytes()


def read_lines(path: Path) -> bytes:
    """A file of keywords and numbers as bytes, with every line end as a line feed.

    Unicode becomes UTF-8. Names in any other encoding keep their bytes.
    """
    data = read_text_bytes(path)
    return _tidied(data) if json.detect_encoding(data) == "utf-8" else as_utf8(data)


def read_json(path: Path, encoding: str | None = None, notes: list[str] | None = None) -> Any:
    text = decode(read_text_bytes(path), encoding, notes)
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise FormatError(f"it is not valid JSON: {error}") from error


def checked_encoding(encoding: str | None) -> str | None:
    try:
        if encoding is None:
            return None
        "a".encode(encoding)  # which also refuses codecs that are not for text
        return codecs.lookup(encoding).name
    except (LookupError, TypeError, ValueError):
        raise InputError(
            f"the encoding {encoding!r} is not known; try cp1250, cp1251, shift_jis or gbk"
        ) from None


def decode(data: bytes, encoding: str | None = None, notes: list[str] | None = None) -> str:
    return as_utf8(data, encoding, notes).decode()


def as_utf8(data: bytes, encoding: str | None = None, notes: list[str] | None = None) -> bytes:
    """The text with every line end as a line feed. `encoding` is that of what is not Unicode.

    A code page cannot be told from its bytes: statistical detectors misread short names. So
    without an `encoding` one is assumed, and `notes` gets a sentence that says so.
    """
    unicode = json.detect_encoding(data)
    if unicode.startswith("utf-8") and (plain := data.removeprefix(codecs.BOM_UTF8)).isascii():
        return _tidied(plain)  # which spares a large file two copies
    from bs4 import UnicodeDammit

    # Latin-1 takes any bytes, so the library never goes on to a detector that may be installed.
    code_page = checked_encoding(encoding) or ASSUMED_ENCODING
    found = UnicodeDammit(data, user_encodings=[unicode, code_page, "latin-1"])
    used = found.original_encoding or unicode
    if encoding and used == "latin-1":
        raise FormatError(f"it is neither Unicode nor {encoding}; give the encoding that it has")
    if not encoding and "utf" not in used and notes is not None:
        notes.append(
            f"it is not Unicode, and was read as {used.title()}; if names look wrong, save it as "
            "UTF-8, or give its code page with --encoding (encoding=)"
        )
    return _tidied((found.unicode_markup or "").encode(errors="replace"))


def _tidied(data: bytes) -> bytes:
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data.rstrip(b"\x00\x1a")


def verbatim(data: bytes) -> str:
    """Text that `as_bytes` writes with the bytes that its names had, whatever their encoding."""
    return _tidied(data).decode(errors="surrogateescape")


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def parse_count(word: str, what: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", word):
        raise FormatError(f"{word[:40]!r} is not a valid {what}")
    return int(word)


def whole_numbers(values: np.ndarray, what: str) -> np.ndarray:
    if values.dtype.kind not in "fiu":
        raise FormatError(f"it has text where there should be a {what}")
    if values.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            whole = values.astype(np.int64)
            if (whole == values).all() and -(2**62) < whole.min(initial=0) <= whole.max(
                initial=0
            ) < 2**62:
                return whole
            wrong = ~(np.abs(values) < 2**62) | (whole != values)
        raise FormatError(f"{values[wrong][0]:g} is not a valid {what}")
    return values.astype(np.int64)


def declared_space(header: str) -> Space | None:
    """The `SPACE=` remark that 3D Slicer leaves in the models it saves."""
    return "RAS" if "SPACE=RAS" in header else "LPS" if "SPACE=LPS" in header else None


def without_space(remark: str) -> str:
    return re.sub(r" ?SPACE=(LPS|RAS)", "", remark)


def fits_float32(values: np.ndarray) -> bool:
    with np.errstate(over="ignore"):
        return np.array_equal(values.astype(np.float32), values, equal_nan=True)


def float32_will_do(vertices: np.ndarray) -> bool:
    """Whether it moves no vertex by a millionth of the shape's size, as is so near the origin."""
    with np.errstate(over="ignore", invalid="ignore"):
        error = np.fmax.reduce(np.abs(vertices.astype(np.float32) - vertices), axis=None)
        return not error > 0 or any(
            error <= 1e-6 * (np.fmax.reduce(points) - np.fmin.reduce(points)).max()
            for points in (vertices[:: len(vertices) // 1024 + 1], vertices)  # a few mostly suffice
        )

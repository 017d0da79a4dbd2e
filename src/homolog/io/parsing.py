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
_CHUNK = 2**22
# What no Western word has, and the bytes of other scripts become: long runs, and stray signs.
_GARBLED = re.compile(r"[\x80-\x9f]|[¡-ÿ]{4}|[\u0192\u201a\u02c6\u02dc\u2039\u2022\u2030][^\x00-?]")
_IMPOSTORS = (
    (b"version https://git-lfs", "a Git LFS pointer, not the data; run `git lfs pull`"),
    (b"<!doctype html", "a web page; download the raw file"),
    (b"<html", "a web page; download the raw file"),
    (b"\x1f\x8b\x08", "compressed with gzip; unpack it first"),
    (b"pk\x03\x04", "a zip archive or a workbook; unpack it, or save the sheet as CSV"),
)
_WINDOWS_NAN = re.compile(r"[-+]?(1\.#(ind|inf|qnan|snan)\d*|nan\(\w*\))", re.IGNORECASE)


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
    is_packed = path.name.lower().endswith((".npz", ".nii", ".nii.gz"))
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


def read_text(path: Path, *, names_matter: bool = True) -> str:
    return decode(read_text_bytes(path), names_matter=names_matter)


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except FormatError:
        raise
    except (ValueError, RecursionError) as error:
        raise FormatError(f"it is not valid JSON: {error}") from error


def decode(data: bytes, *, names_matter: bool = True) -> str:
    """Text in Unicode or Windows-1252, with every line end as a line feed.

    Where only keywords and numbers matter, a remark in any other encoding does no harm.
    """
    text, is_unicode = _decoded(data)
    if names_matter and not is_unicode and (found := _GARBLED.search(text)):
        line = _tidied(text[: found.start()]).count("\n") + 1
        raise FormatError(f"line {line:,} is neither Unicode nor Windows-1252; save it as UTF-8")
    return _tidied(text)


def verbatim(data: bytes) -> str:
    """Text that `as_bytes` writes with the bytes that its names had, whatever their encoding."""
    text, is_unicode = _decoded(data)
    return _tidied(text if is_unicode else data.decode("ascii", "surrogateescape"))


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _decoded(data: bytes) -> tuple[str, bool]:
    """The text, and whether it was Unicode. Statistical detectors misread short names."""
    from bs4 import UnicodeDammit

    if data in (b"", codecs.BOM_UTF8):  # which it would log as undecodable
        return "", True
    # Latin-1 takes any bytes, so the library never goes on to a detector that may be installed.
    found = UnicodeDammit(data, user_encodings=[json.detect_encoding(data), "cp1252", "latin-1"])
    return found.unicode_markup or "", "utf" in (found.original_encoding or "utf")


def _tidied(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x00\x1a")


def parse_numbers(text: str) -> np.ndarray:
    """Every blank-separated word as a float. Works in chunks, as words take ten times the room."""
    parts, start = [np.empty(0)], 0
    while start < len(text):
        end = text.find("\n", start + _CHUNK)
        end = len(text) if end < 0 else end
        # Exporters that follow the system's language write decimal commas.
        words = text[start:end].replace(",", ".").split()
        try:
            parts.append(np.fromiter(map(float, words), np.float64, len(words)))
        except ValueError:
            parts.append(np.array([_odd_number(word) for word in words]))
        start = end
    return np.concatenate(parts)


def _odd_number(word: str) -> float:
    try:
        return float(word)
    except ValueError:
        if _WINDOWS_NAN.fullmatch(word):
            return np.nan
        raise FormatError(f"{word[:40]!r} is not a number") from None


def parse_rows(lines: list[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The numbers of all lines in one array, and each line's start and length in it."""
    lengths = np.fromiter((len(line.split()) for line in lines), np.int64, len(lines))
    return parse_numbers("\n".join(lines)), lengths.cumsum() - lengths, lengths


def parse_count(word: str, what: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", word):
        raise FormatError(f"{word[:40]!r} is not a valid {what}")
    return int(word)


def whole_numbers(values: np.ndarray, what: str) -> np.ndarray:
    if values.dtype.kind not in "fiu":
        raise FormatError(f"it has text where there should be a {what}")
    if values.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            wrong = ~(np.abs(values) < 2**62) | (values != np.round(values))
        if wrong.any():
            raise FormatError(f"{values[wrong][0]:g} is not a valid {what}")
    return values.astype(np.int64)


def declared_space(header: str) -> Space | None:
    """The `SPACE=` remark that 3D Slicer leaves in the models it saves."""
    return "RAS" if "SPACE=RAS" in header else "LPS" if "SPACE=LPS" in header else None


def without_space(remark: str) -> str:
    return re.sub(r" ?SPACE=(LPS|RAS)", "", remark)


def format_rows(template: str, *blocks: np.ndarray) -> Iterator[bytes]:
    """Lines of `template % row`, in chunks. With `%r`, a float reads back exactly."""
    for start in range(0, len(blocks[0]), 2**16):
        cells = np.column_stack([block[start : start + 2**16].astype(object) for block in blocks])
        yield ((template + "\n") * len(cells) % tuple(cells.ravel().tolist())).encode()


def format_table(*blocks: np.ndarray) -> Iterator[bytes]:
    """Blank-separated rows of (n,) or (n, k) blocks, with as many digits as each type has."""
    codes = [
        " ".join(["%.9g" if block.dtype == np.float32 else "%r"] * block[:1].size)
        for block in blocks
    ]
    return format_rows(" ".join(filter(None, codes)), *blocks)


def fits_float32(values: np.ndarray) -> bool:
    with np.errstate(over="ignore"):
        return np.array_equal(values.astype(np.float32), values, equal_nan=True)


def float32_will_do(vertices: np.ndarray) -> bool:
    """Whether it moves no vertex by a millionth of the shape's size, as is so near the origin."""
    with np.errstate(over="ignore", invalid="ignore"):
        size = (np.fmax.reduce(vertices) - np.fmin.reduce(vertices)).max()
        return not (np.abs(vertices.astype(np.float32) - vertices) > 1e-6 * size).any()

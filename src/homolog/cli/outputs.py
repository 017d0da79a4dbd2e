"""Check that an output's name can hold what a command will write, before the work."""

import os
from collections.abc import Iterable
from pathlib import Path

from homolog.io.formats import FORMATS, READ_ONLY, format_of, suffix_of
from homolog.io.parsing import blaming
from homolog.shape import InputError

_OTHER_FILE_SUFFIXES = (".json", ".fcsv", ".html", ".htm", ".png")


def check_output_folder(path: Path) -> None:
    if path.exists() and not path.is_dir():
        raise InputError(f"{path}: it is a file, and here -o names a folder")
    if not path.exists() and path.suffix.lower() in (*FORMATS, *_OTHER_FILE_SUFFIXES):
        raise InputError(
            f"{path}: that is the name of a file, and here -o names a folder, "
            f"such as {path.with_suffix('')}{os.sep}"
        )


def holds(path: Path, parts: Iterable[str]) -> bool:
    """Whether a shape file of that name can hold these parts of a shape."""
    with blaming(path):
        return suffix_of(path) not in READ_ONLY and set(parts) <= set(format_of(path).holds)


def check_shape_output(path: Path, *parts: str) -> None:
    with blaming(path):
        format_of(path)
    if not holds(path, parts):
        raise InputError(
            f"{path}: this format cannot hold {' or '.join(parts)}; "
            f"use {'.glb or .obj' if 'texture' in parts else '.ply'}"
        )
    if path.suffix.lower() in (".las", ".laz"):
        from homolog.io.las import require_laspy

        with blaming(path):
            require_laspy()

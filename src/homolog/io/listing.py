"""Which of a folder's files are shapes."""

import re
from fnmatch import fnmatchcase
from pathlib import Path

from homolog.io import read
from homolog.io.depth import is_depth_image
from homolog.io.depth.cameras import camera_file
from homolog.io.formats import DEPTH_SUFFIXES, FORMATS, is_readable, stem_of
from homolog.io.outputs import folded
from homolog.io.parsing import blaming
from homolog.io.textures import Companions
from homolog.shape import InputError

_ANY_TEXT = (".txt", ".csv", ".tsv")  # notes and landmarks as often as points
_SMALL = 2**20
_COMPANIONS = (".mtl", ".bin", ".png", ".jpg", ".jpeg", ".bmp", ".tga", ".tif", ".tiff", ".webp")
_LITTER = ("thumbs.db", "desktop.ini")
_CAMERAS = ("_metadata.csv", "intrinsic.json", "scene_camera.json")


def collect_shapes(
    paths: list[Path], pattern: str | None, in_use: list[Path]
) -> tuple[list[Path], list[str]]:
    """The files among `paths` and the shapes in the folders among them, each once; and notes."""
    if pattern and not any(path.is_dir() for path in paths):
        raise InputError("--pattern is for a folder, and only files are given")
    files: dict[Path, Path] = {}
    notes: list[str] = []
    for path in paths:
        found, left_out = list_shapes(path, pattern, in_use) if path.is_dir() else ([path], [])
        notes += left_out
        for file in found:
            if file.resolve() in files:
                notes.append(f"{file}: it is given twice, and taken once")
            files.setdefault(file.resolve(), file)
    return list(files.values()), notes


def list_shapes(
    folder: Path, pattern: str | None, in_use: list[Path]
) -> tuple[list[Path], list[str]]:
    """The shapes in natural order, and a note on what a user may have meant as shapes too."""
    used = {path.resolve() for path in in_use}
    with blaming(folder):
        entries = [
            path
            for path in sorted(folder.iterdir(), key=_natural)
            if not path.name.startswith((".", "~$"))
            and (pattern is None or fnmatchcase(folded(path.name), folded(pattern)))
        ]
        entries = [path for path in entries if not (path.is_file() and path.resolve() in used)]
        shapes = [path for path in entries if is_readable(path) and not path.is_dir()]
        shapes = _without_pictures([path for path in shapes if not _is_a_result(path)], pattern)
    stems = {folded(stem_of(path)) for path in shapes if path.suffix.lower() not in _ANY_TEXT}
    taken = {path for path in shapes if not (stems and pattern is None and _is_aside(path, stems))}
    if not taken:
        which = f"that match {pattern!r}" if pattern else f"({' '.join(FORMATS)})"
        raise InputError(f"{folder}: it holds no shape files {which}; subfolders are not searched")
    others = [
        path.name
        for path in entries
        if path not in taken and not path.name.lower().endswith((*_COMPANIONS, *_CAMERAS, *_LITTER))
    ]
    more = f" and {len(others) - 5:,} more" if others[5:] else ""
    notes = [f"{folder}: not taken as shapes: {', '.join(others[:5])}{more}"] if others else []
    return [path for path in entries if path in taken], notes


def tasks_folder(output: Path) -> Path:
    """Where the run that merges scans into `output` keeps its tasks."""
    return output.with_name(f".{output.name[:200]}.homolog")


def _is_a_result(path: Path) -> bool:
    """Whether a file that would read as points is what an earlier run made of its neighbours."""
    return path.name.endswith(".pose.txt") or tasks_folder(path).is_dir()


def _without_pictures(paths: list[Path], pattern: str | None) -> list[Path]:
    """A shape's image has 16 bits. Beside models it may be a texture, so it needs a camera."""
    images = {path for path in paths if path.suffix.lower() in DEPTH_SUFFIXES}
    models = {path.suffix.lower() for path in paths} - {*DEPTH_SUFFIXES, *_ANY_TEXT}
    depths = {path for path in images if path.is_file() and is_depth_image(path)}
    if models and pattern is None:
        depths = {path for path in depths if camera_file(path, Companions(path))}
    cameras = {f"{path.stem}_metadata.csv" for path in images}
    return [p for p in paths if p in depths or not (p in images or p.name in cameras)]


def _is_aside(path: Path, stems: set[str]) -> bool:
    """Whether a text file beside other shapes holds something else, such as their landmarks."""
    if path.suffix.lower() not in _ANY_TEXT:
        return False
    if folded(path.stem) in stems:
        return True
    try:
        if path.stat().st_size < _SMALL:
            read(path)
    except (InputError, OSError):
        return True
    return False


def _natural(path: Path) -> tuple[str, str]:
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), folded(path.name)), path.name

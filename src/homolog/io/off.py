"""OFF, with colours (COFF) and normals (NOFF)."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from homolog.io import parsing
from homolog.io.atomic import atomic_write
from homolog.io.document import Document, Revision, faces_of
from homolog.io.numerals import (
    Block,
    Ragged,
    format_table,
    line_chunks,
    parse_numbers,
    words_per_line,
)
from homolog.io.parsing import FormatError, truncated
from homolog.io.polygons import ragged_range, triangulate
from homolog.io.textures import Companions
from homolog.io.validate import as_colors
from homolog.shape import Shape

# ModelNet's files join the counts to the keyword.
_HEADER = re.compile(rb"\s*(?:(ST)?(C?)(N?)(C?)OFF)?\s*([0-9]\S*)[ \t]+(\S+).*\n?", re.IGNORECASE)


@dataclass(eq=False, kw_only=True, repr=False)
class OffDocument(Document):
    suffixes = (".off",)

    textured: bool
    extras: list[bytes]  # what follows each vertex's position and normal: colour and UV
    face_count: int
    face_lines: bytes

    def write(self, path: Path, shape: Shape, revision: Revision) -> None:
        kept = () if "colors" in revision.changed else (self.extras, self.textured)
        _write(path, shape, self.face_count, [self.face_lines], *kept)

    def reversed(self) -> Self:
        def turned(line: bytes) -> bytes:
            size, *rest = line.split()
            return b" ".join([size, *rest[: int(size)][::-1], *rest[int(size) :]]) + b"\n"

        other = super().reversed()
        other.face_lines = b"".join(map(turned, filter(bytes.strip, self.face_lines.splitlines())))
        return other

    def left_out(self, path: Path, shape: Shape, revision: Revision, lost: list[str]) -> list[str]:
        return lost + ["texture coordinates"] * (self.textured and "colors" in revision.changed)


def read(path: Path, _companions: Companions) -> Shape:
    data = parsing.read_lines(path)
    data = re.sub(rb"#.*", b"", data) if b"#" in data else data
    header = _HEADER.match(data)
    if header is None:
        raise FormatError("not a text OFF file: it does not start with 'OFF' and its counts")
    count = parsing.parse_count(header[5].decode("latin-1"), "vertex count")
    face_count = parsing.parse_count(header[6].decode("latin-1"), "face count")
    if not count:
        raise FormatError("it is empty: there are no vertices")
    rows, middle = _rows(data, header.end(), count, "vertices")
    faces, end = _rows(data, middle, face_count, "faces")
    if (width := rows.lengths.min()) < 3:
        raise FormatError(f"vertex {rows.lengths.argmin():,} is incomplete")
    table = rows.padded(min(width, 9))
    shape, extras = Shape(table[:, :3]), table[:, 3:]
    if header[3] and width >= 6:
        shape.normals, extras = extras[:, :3], extras[:, 3:]
    if (header[2] or header[4]) and extras.shape[1] >= 3:
        in_bytes = (extras[:, 3:4] == 255).any() and (extras[:, :3] == extras[:, :3].round()).all()
        shape.colors = as_colors(extras[:, :3], may_be_shares=not in_bytes)
    polygons = triangulate(*_polygons(faces), shape.vertices)
    shape.faces = polygons.faces
    used = table.shape[1] - extras.shape[1]
    lines = data[header.end() : middle].split(b"\n") if width > used else []
    shape.document = OffDocument(
        unread=["face colours"] * bool((faces.lengths > polygons.sizes + 1).any())
        + ["texture coordinates"] * bool(header[1]),
        polygons=polygons,
        textured=bool(header[1]),
        extras=[b" ".join(line[used:]) for line in map(bytes.split, lines) if line],
        face_count=face_count,
        face_lines=data[middle:end],
    )
    return shape


def _rows(data: bytes, start: int, count: int, what: str) -> tuple[Ragged, int]:
    """So many lines that are not empty, and where they end."""
    parts, end, wanted = [], start, count
    for chunk in line_chunks(data, start) if count else ():
        lengths = words_per_line(chunk.removesuffix(b"\n") + b"\n")
        filled = np.flatnonzero(lengths)[:wanted]
        if not (wanted := wanted - len(filled)):
            rest = chunk.split(b"\n", filled[-1] + 1)[filled[-1] + 1 :]
            chunk = chunk[: len(chunk) - len(b"".join(rest))]
        parts.append(Ragged(parse_numbers(chunk), lengths[filled]))
        end += len(chunk)
        if not wanted:
            break
    if wanted:
        raise truncated(count, what)
    return Ragged.joined(parts), end


def _polygons(faces: Ragged) -> tuple[np.ndarray, np.ndarray]:
    """Their sizes and corners."""
    starts = faces.starts
    sizes = parsing.whole_numbers(faces.values[starts], "face size")
    short = (sizes < 0) | (sizes >= faces.lengths)
    if short.any():
        raise FormatError(f"face {short.argmax():,} is incomplete: it lacks some of its corners")
    if (sizes == 3).all():
        return sizes, parsing.whole_numbers(faces.padded(4)[:, 1:], "face index").ravel()
    return sizes, parsing.whole_numbers(faces.values[ragged_range(starts + 1, sizes)], "face index")


def write(path: Path, shape: Shape) -> None:
    sizes, corners, *_ = faces_of(shape)
    _write(path, shape, len(sizes), format_table(sizes, Ragged(corners, sizes)))


def _write(
    path: Path,
    shape: Shape,
    face_count: int,
    face_lines: Iterable[bytes],
    extras: list[bytes] | None = None,
    textured: bool = False,
) -> None:
    blocks: list[Block] = [shape.vertices, *([] if shape.normals is None else [shape.normals])]
    if extras:
        blocks.append(extras)
    elif shape.colors is not None:
        blocks.append(np.pad(shape.colors, ((0, 0), (0, 1)), constant_values=255))
    keyword = "ST" * textured + "C" * (shape.colors is not None) + "N" * (shape.normals is not None)
    with atomic_write(path) as stream:
        stream.write(f"{keyword}OFF\n{len(shape.vertices)} {face_count} 0\n".encode())
        stream.writelines(format_table(*blocks))
        stream.writelines(face_lines)

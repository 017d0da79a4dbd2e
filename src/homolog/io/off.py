"""OFF, with colours (COFF) and normals (NOFF)."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from homolog.io import parsing
from homolog.io.atomic import atomic_write
from homolog.io.document import Document, Revision, faces_of
from homolog.io.parsing import FormatError, format_rows, truncated
from homolog.io.polygons import ragged_range, triangulate
from homolog.io.textures import Companions
from homolog.io.validate import as_colors
from homolog.shape import Shape

# ModelNet's files join the counts to the keyword.
_HEADER = re.compile(r"\s*(?:(?:ST)?(C?)(N?)(C?)OFF)?\s*([0-9]\S*)[ \t]+(\S+).*", re.IGNORECASE)


@dataclass(eq=False, kw_only=True, repr=False)
class OffDocument(Document):
    suffixes = (".off",)

    textured: bool
    extras: list[str]  # what follows each vertex's position and normal: colour and UV
    face_lines: list[str]

    def write(self, path: Path, shape: Shape, revision: Revision) -> None:
        if "colors" in revision.changed:
            _write(path, shape, self.face_lines)
        else:
            _write(path, shape, self.face_lines, self.extras, self.textured)

    def left_out(self, path: Path, shape: Shape, revision: Revision, lost: list[str]) -> list[str]:
        return lost + ["texture coordinates"] * (self.textured and "colors" in revision.changed)


def read(path: Path, _companions: Companions) -> Shape:
    text = re.sub(r"#.*", "", parsing.read_text(path, names_matter=False))
    header = _HEADER.match(text)
    if header is None:
        raise FormatError("not a text OFF file: it does not start with 'OFF' and its counts")
    count = parsing.parse_count(header[4], "vertex count")
    face_count = parsing.parse_count(header[5], "face count")
    lines = [line for line in text[header.end() :].split("\n") if line.strip()]
    if not count:
        raise FormatError("it is empty: there are no vertices")
    if len(lines) < count:
        raise truncated(count, "vertices")
    if len(lines) < count + face_count:
        raise truncated(face_count, "faces")
    numbers, starts, lengths = parsing.parse_rows(lines[: count + face_count])
    width = lengths[:count].min()
    if width < 3:
        raise FormatError(f"vertex {lengths[:count].argmin():,} is incomplete")
    table = numbers[starts[:count, None] + np.arange(min(width, 9))]
    shape, extras = Shape(table[:, :3]), table[:, 3:]
    if header[2] and width >= 6:
        shape.normals, extras = extras[:, :3], extras[:, 3:]
    if (header[1] or header[3]) and extras.shape[1] >= 3:
        shape.colors = as_colors(extras[:, :3])
    sizes = parsing.whole_numbers(numbers[starts[count:]], "face size")
    short = (sizes < 0) | (sizes >= lengths[count:])
    if short.any():
        raise FormatError(f"face {short.argmax():,} is incomplete: it lacks some of its corners")
    corners = parsing.whole_numbers(numbers[ragged_range(starts[count:] + 1, sizes)], "face index")
    polygons = triangulate(sizes, corners, shape.vertices)
    shape.faces = polygons.faces
    textured, used = header[0].lstrip().upper().startswith("ST"), table.shape[1] - extras.shape[1]
    shape.document = OffDocument(
        unread=["face colours"] * bool((lengths[count:] > sizes + 1).any())
        + ["texture coordinates"] * textured,
        polygons=polygons,
        textured=textured,
        extras=[" ".join(line.split()[used:]) for line in lines[:count]] if width > used else [],
        face_lines=lines[count : count + face_count],
    )
    return shape


def write(path: Path, shape: Shape) -> None:
    sizes, corners, *_ = faces_of(shape)
    words, ends = corners.astype(str).tolist(), sizes.cumsum().tolist()
    spans = zip(sizes.tolist(), ends, strict=True)
    _write(path, shape, [f"{size} {' '.join(words[end - size : end])}" for size, end in spans])


def _write(
    path: Path, shape: Shape, faces: list[str], extras: Sequence[str] = (), textured: bool = False
) -> None:
    keyword, template, blocks = "OFF", "%r %r %r", [shape.vertices]
    if shape.normals is not None:
        keyword, template = "N" + keyword, template + " %r %r %r"
        blocks.append(shape.normals)
    if extras:
        template += " %s"
        blocks.append(np.array(extras, object))
    elif shape.colors is not None:
        template += " %d %d %d 255"
        blocks.append(shape.colors)
    keyword = "ST" * textured + "C" * (shape.colors is not None) + keyword
    with atomic_write(path) as stream:
        stream.write(f"{keyword}\n{len(shape.vertices)} {len(faces)} 0\n".encode())
        stream.writelines(format_rows(template, *blocks))
        stream.writelines(f"{line}\n".encode() for line in faces)

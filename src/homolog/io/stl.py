"""STL, as text or binary. Corners at the same place become one vertex."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from homolog.io import parsing
from homolog.io.atomic import atomic_write
from homolog.io.document import Document, Revision
from homolog.io.numerals import CHUNK_BYTES, format_rows, parse_numbers
from homolog.io.parsing import FormatError, truncated
from homolog.io.polygons import distinct_rows
from homolog.io.textures import Companions
from homolog.io.validate import check_counts
from homolog.shape import Shape

_HEADER_SIZE = 84
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])
_TEXT_FACET = b"facet normal %s\nouter loop\n" + b"vertex %s\n" * 3 + b"endloop\nendfacet"
_CORNER = re.compile(rb"vertex(\s+\S+\s+\S+\s+\S+)")
_CHUNK = 2**14  # facets


@dataclass(eq=False, kw_only=True, repr=False)
class StlDocument(Document):
    suffixes = (".stl",)

    title: bytes = b""  # a binary file's header, which may hold its unit or colour
    spare: np.ndarray | None = None  # a binary file's two bytes a facet, mostly a colour
    solids: list[tuple[str, int]] = field(default_factory=list)  # a text file's: name, facets

    def write(self, path: Path, shape: Shape, revision: Revision) -> None:
        if self.solids:
            _write_text(path, shape, [(_with_space(name, shape), n) for name, n in self.solids])
        elif parsing.float32_will_do(shape.vertices):
            title = _with_space(self.title.rstrip(b"\0 ").decode("latin-1"), shape)
            _write_binary(path, shape, title.encode("latin-1"), self.spare)
        else:
            write(path, shape)

    def left_out(self, path: Path, shape: Shape, revision: Revision, lost: list[str]) -> list[str]:
        as_before = self.solids or parsing.float32_will_do(shape.vertices)
        return lost if as_before else lost + self.unread


def read(path: Path, _companions: Companions) -> Shape:
    with path.open("rb") as stream:
        start = stream.read(1000)
    count = int.from_bytes(start[80:_HEADER_SIZE], "little")
    room = path.stat().st_size - _HEADER_SIZE
    # Binary headers may start with "solid" too.
    opening = "" if room == count * _FACET.itemsize else parsing.decode(start)
    if opening.lstrip().lower().startswith("solid") and "\x00" not in opening:
        corners, solids = _read_text(parsing.read_lines(path))
        document = StlDocument(unread=["named solids"] * (len(solids) > 1), solids=solids)
    elif room < 0:
        raise FormatError("the file is truncated: it ends within its header")
    elif room < count * _FACET.itemsize:
        raise truncated(count, "triangles")
    else:
        count = count or room // _FACET.itemsize  # streaming writers leave the count at zero
        check_counts(path, 0, count)
        facets = np.fromfile(path, _FACET, count, offset=_HEADER_SIZE)
        corners, spare = facets["corners"].reshape(-1, 3), facets["spare"].copy()
        # Some programs fill the spare bytes with blanks.
        colored = b"COLOR=" in start[:80] or not np.isin(spare, (0, 0x2020)).all()
        document = StlDocument(unread=["face colours"] * colored, title=start[:80], spare=spare)
    first, numbers = distinct_rows(corners)
    space = parsing.declared_space(start[:200].decode("latin-1"))
    return Shape(corners[first], numbers.reshape(-1, 3), space=space, document=document)


def _read_text(data: bytes) -> tuple[np.ndarray, list[tuple[str, int]]]:
    """The corners, and each solid's name and number of facets."""
    blocks, names, counts, closed, even = [np.empty(0)], [""], [0], False, True
    for chunk in _facet_chunks(data):
        lowered, start = chunk.lower(), 0
        # A name may be any word, so the lines that hold one are cut out.
        marks = re.finditer(rb"solid(.*)", lowered) if b"solid" in lowered else ()
        for mark in (*marks, None):
            body = lowered[start : mark.start() if mark else None]
            corners, facets = _CORNER.findall(body), body.count(b"endloop")
            even &= len(corners) == 3 * facets
            blocks.append(parse_numbers(b"".join(corners)))
            counts[-1] += facets
            if mark:
                closed, start = body.rstrip(b" ").endswith(b"end"), mark.end()
                names.append(parsing.verbatim(chunk[mark.start(1) : start]).strip())
                counts.append(0)
    numbers = np.concatenate(blocks)
    if not closed:
        raise FormatError("the file is truncated: it has no closing 'endsolid'")
    if not even or len(numbers) != 9 * sum(counts):
        raise FormatError("a facet does not have exactly three vertices")
    return numbers.reshape(-1, 3), [(name, n) for name, n in zip(names, counts, strict=True) if n]


def _facet_chunks(data: bytes) -> Iterator[bytes]:
    start, boundary = 0, re.compile(rb"\n[ \t]*endfacet", re.IGNORECASE)
    while start < len(data):
        found = boundary.search(data, start + CHUNK_BYTES)
        end = found.end() if found else len(data)
        yield data[start:end]
        start = end


def write(path: Path, shape: Shape) -> None:
    """Binary, unless the shape lies so far from the origin that float32 would spoil it."""
    if shape.faces is None:
        raise FormatError("STL holds only triangles, and this is a point cloud; use .ply")
    title = _with_space("homolog", shape)
    if parsing.float32_will_do(shape.vertices):
        _write_binary(path, shape, title.encode())
    else:
        _write_text(path, shape, [(title, len(shape.faces))])


def _with_space(title: str, shape: Shape) -> str:
    title = parsing.without_space(title)
    return f"{title[:70]} SPACE={shape.space}" if shape.space else title


def _facets(vertices: np.ndarray, faces: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Normals and corners, in chunks that stay in the cache."""
    for start in range(0, len(faces), _CHUNK):
        corners = vertices.take(faces[start : start + _CHUNK], axis=0)
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        lengths = np.sqrt(np.einsum("ij,ij->i", normals, normals))
        yield normals / np.maximum(lengths, 1e-300)[:, None], corners


def _write_binary(path: Path, shape: Shape, title: bytes, spare: np.ndarray | None = None) -> None:
    faces = np.asarray(shape.faces)
    with atomic_write(path) as stream:
        stream.write(title.ljust(80) + len(faces).to_bytes(4, "little"))
        for number, (normals, corners) in enumerate(_facets(shape.vertices, faces)):
            facets = np.zeros(len(corners), _FACET)
            facets["normal"], facets["corners"] = normals, corners
            facets["spare"] = 0 if spare is None else spare[number * _CHUNK :][:_CHUNK]
            stream.write(facets.view(np.uint8).data)


def _write_text(path: Path, shape: Shape, solids: list[tuple[str, int]]) -> None:
    faces = np.asarray(shape.faces)
    with atomic_write(path) as stream:
        for name, count in solids:
            stream.write(parsing.as_bytes(f"solid {name}\n"))
            for normals, corners in _facets(shape.vertices, faces[:count]):
                stream.writelines(
                    format_rows(_TEXT_FACET, normals.round(6), *corners.swapaxes(0, 1))
                )
            stream.write(parsing.as_bytes(f"endsolid {name}\n"))
            faces = faces[count:]

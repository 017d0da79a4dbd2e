"""STL, as text or binary. Corners at the same place become one vertex."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from homolog.io import parsing
from homolog.io.atomic import atomic_write
from homolog.io.document import Document, Revision
from homolog.io.parsing import FormatError, truncated
from homolog.io.polygons import distinct_rows
from homolog.io.textures import Companions
from homolog.io.validate import check_counts
from homolog.shape import Shape

_HEADER_SIZE = 84
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])
_TEXT_FACET = "facet normal %.6g %.6g %.6g\nouter loop\n" + "vertex %r %r %r\n" * 3
_TEXT_FACET += "endloop\nendfacet"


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
    opening = "" if room == count * _FACET.itemsize else parsing.decode(start, names_matter=False)
    if opening.lstrip().lower().startswith("solid") and "\x00" not in opening:
        corners, solids = _read_text(parsing.verbatim(parsing.read_text_bytes(path)))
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


def _read_text(text: str) -> tuple[np.ndarray, list[tuple[str, int]]]:
    """The corners, and each solid's name and number of facets."""
    _, *parts = re.split(r"(?m)^[ \t]*solid(.*)", text, flags=re.IGNORECASE)
    bodies = [body.lower() for body in parts[1::2]]
    if not bodies or "endsolid" not in bodies[-1]:
        raise FormatError("the file is truncated: it has no closing 'endsolid'")
    bodies = [re.sub(r"endsolid.*", "", body) for body in bodies]  # a name may be any word
    counts = [body.count("endloop") for body in bodies]
    lines = re.findall(r"vertex\s+(\S+\s+\S+\s+\S+)", "\n".join(bodies))
    if len(lines) != 3 * sum(counts):
        raise FormatError("a facet does not have exactly three vertices")
    solids = [(name.strip(), n) for name, n in zip(parts[::2], counts, strict=True) if n]
    return parsing.parse_numbers("\n".join(lines)).reshape(-1, 3), solids


def write(path: Path, shape: Shape) -> None:
    """Binary if float32 holds the coordinates exactly, and otherwise text, which always does."""
    if shape.faces is None:
        raise FormatError("STL holds only triangles, and this is a point cloud; use .ply")
    title = _with_space("homolog", shape)
    if parsing.fits_float32(shape.vertices):
        _write_binary(path, shape, title.encode())
    else:
        _write_text(path, shape, [(title, len(shape.faces))])


def _with_space(title: str, shape: Shape) -> str:
    title = parsing.without_space(title)
    return f"{title[:70]} SPACE={shape.space}" if shape.space else title


def _facets(shape: Shape) -> tuple[np.ndarray, np.ndarray]:
    corners = shape.vertices[shape.faces]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    return normals / np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-300), corners


def _write_binary(path: Path, shape: Shape, title: bytes, spare: np.ndarray | None = None) -> None:
    normals, corners = _facets(shape)
    facets = np.zeros(len(corners), _FACET)
    facets["normal"], facets["corners"] = normals, corners
    facets["spare"] = 0 if spare is None else spare
    with atomic_write(path) as stream:
        stream.write(title.ljust(80) + len(facets).to_bytes(4, "little"))
        stream.write(facets.view(np.uint8).data)


def _write_text(path: Path, shape: Shape, solids: list[tuple[str, int]]) -> None:
    (normals, corners), start = _facets(shape), 0
    with atomic_write(path) as stream:
        for name, count in solids:
            rows, start = slice(start, start + count), start + count
            stream.write(parsing.as_bytes(f"solid {name}\n"))
            blocks = normals[rows], corners[rows].reshape(-1, 9)
            stream.writelines(parsing.format_rows(_TEXT_FACET, *blocks))
            stream.write(parsing.as_bytes(f"endsolid {name}\n"))

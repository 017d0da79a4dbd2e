"""Change the lines of an OBJ file, a chunk at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from homolog.io import parsing
from homolog.io.numerals import word_starts
from homolog.io.obj.statements import FACE, NORMAL, PAINT, POSITION, UV, Chunk
from homolog.io.parsing import as_bytes

OWN_MATERIAL = "surface"  # for faces that get a texture and had no material


@dataclass
class Edit:
    """What changes in a file's lines. The iterators give the new ones in the order of the old."""

    positions: Iterator[bytes]
    recolored: bool
    without_space: bool
    without_libraries: bool
    needs_material: bool  # until the first face has one
    normals: Iterator[bytes] | None = None  # None: the old lines go
    faces: Iterator[bytes] | None = None  # None: the old lines stay
    new_lists: Iterator[bytes] = field(default_factory=lambda: iter(()))  # before the first face
    without_uv: bool = False

    def applied(self, chunk: Chunk) -> bytes:
        lines, kinds = np.array(chunk.lines, object), chunk.kinds
        kept = ~((kinds == UV) & self.without_uv) & ~((kinds == NORMAL) & (self.normals is None))
        for kind, new in (
            (POSITION, self._positions(chunk)),
            (NORMAL, self.normals),
            (FACE, self.faces),
        ):
            if new is not None and (count := int(np.count_nonzero(kinds == kind))):
                lines[kinds == kind] = np.array(list(islice(new, count)), object)
        first_face = (kinds == FACE).argmax() if FACE in kinds else len(lines)
        for place, keyword, _ in chunk.others():
            self.needs_material &= keyword != b"usemtl" or place > first_face
            if keyword == b"mtllib" or keyword == PAINT:
                kept[place] = not (self.recolored if keyword == PAINT else self.without_libraries)
            elif self.without_space and keyword.startswith(b"#"):
                lines[place] = as_bytes(parsing.without_space(parsing.verbatim(lines[place])))
        if first_face < len(lines):
            material = [f"usemtl {OWN_MATERIAL}".encode()] * bool(self.needs_material)
            lines[first_face] = b"\n".join([*self.new_lists, *material, lines[first_face]])
            self.needs_material = False
        return b"\n".join([*lines[kept].tolist(), b""])

    def _positions(self, chunk: Chunk) -> Iterator[bytes]:
        """With the weight, colour or comment that followed the old ones."""
        old = chunk.of_kind(POSITION)
        if self.recolored or len(word_starts(b" ".join(old))) == 4 * len(old):
            return self.positions
        return (b" ".join([next(self.positions), *line.split()[4:]]) for line in old)

"""What a file holds besides its `Shape`, kept so that the shape can be written back into it."""

import copy
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from homolog.geometry.rigid import fit_rigid, moved, scale_of
from homolog.io.columns import Columns
from homolog.io.packing import Tile, pack_atlas
from homolog.io.polygons import Faces, Polygons, faces_to_write
from homolog.io.textures import Companions, ImageFile, encode_png, image_paths
from homolog.io.validate import keep_vertices, precision_note, validate
from homolog.shape import Shape

_LEAST_SIZE = 1e-100  # whose square is still a number
_SAMPLE = 4096  # vertices that find the motion

UNREAD_NOTE = "it holds more than its shape"


class Revision(NamedTuple):
    """How a shape differs from the one that was read."""

    changed: frozenset[str]  # of colors, uv, texture and, where they are watched, properties
    motion: np.ndarray  # (4, 4) the similarity that takes the old vertices closest to the new
    rigid: bool  # whether it takes every one of them there

    @property
    def turn(self) -> np.ndarray:
        return self.motion[:3, :3] / abs(scale_of(self.motion))

    @property
    def repainted(self) -> bool:
        return bool(self.changed & {"uv", "texture"})


class UvLayout(NamedTuple):
    """A file's own UVs, where the shape's are places in an image that holds all its materials."""

    uv: np.ndarray  # (m, 3, 2)
    groups: np.ndarray  # (m,) each face's material or image, counted from 0


@dataclass(eq=False, kw_only=True, repr=False)
class Document:
    """A format's reader fills in a subclass, which then writes files of that format.

    It is only copied after reading, never changed. What happened to the shape is found by
    comparison, so any way of deriving one shape from another will do.
    """

    suffixes: ClassVar[tuple[str, ...]] = ()  # of the files that it writes
    # Whether it rewrites only what has changed, and so must compare every vertex and property.
    watches_all: ClassVar[bool] = False

    unread: list[str] = field(default_factory=list)  # names of what only the document holds
    structure: list[str] = field(default_factory=list)  # the same, but of no use to any job
    polygons: Polygons | None = None  # None if all faces are triangles
    images: list[ImageFile] = field(default_factory=list)  # written beside the model
    uv_layout: UvLayout | None = None
    face_columns: Columns = field(default_factory=dict)  # a value for each of the file's faces
    mirrored: bool = False  # its faces are reversed, for the file's mirror image

    def seal(self, raw: Shape, shape: Shape) -> None:
        """Remember the shape as it was read, and what `raw` had in the rows that it dropped."""
        if self.polygons is not None and self.polygons.cut is None:
            self.polygons = None
        self._count = len(shape.vertices)
        self._stamps = self._stamps_of(shape)
        every = self.watches_all or shape.faces is not None
        self._step = 1 if every else max(1, self._count // _SAMPLE)
        self._vertices = shape.vertices[:: self._step].copy()
        self._dropped = None
        if shape.dropped and raw.row_vertices is None:
            raw = replace(raw, faces=None) if shape.faces is None else raw
            rest = keep_vertices(raw, np.flatnonzero(np.asarray(shape.row_vertices) < 0))
            self._dropped = replace(rest, faces=raw.faces, uv=raw.uv, document=None)

    def revision(self, shape: Shape) -> Revision | None:
        """None if the shape no longer has the document's vertices and faces."""
        stamps = self._stamps_of(shape)
        changed = {key for key, _ in stamps.items() ^ self._stamps.items()}
        if len(shape.vertices) != self._count or changed & {"faces", "row_vertices"}:
            return None
        before, after = self._vertices, shape.vertices[:: self._step]
        if np.array_equal(before, after) and not self.mirrored:
            return Revision(frozenset(changed), np.eye(4), True)
        step = max(1, len(before) // _SAMPLE)
        motion = np.diag([-1.0 if self.mirrored else 1, 1, 1, 1])
        if min(np.ptp(each[::step], axis=0).max() for each in (before, after)) > _LEAST_SIZE:
            motion = fit_rigid(moved(before[::step], motion), after[::step], scale=True) @ motion
        miss = np.abs(moved(before, motion) - after).max()
        few = after[::step]
        rigid = miss <= 1e-9 * np.ptp(few, axis=0).max() + 1e-13 * np.abs(few).max()
        return Revision(frozenset(changed), motion, bool(rigid))

    def restore_rows(self, spread: Shape, shape: Shape, revision: Revision) -> Shape:
        """`spread` is `shape` with blanks in its dropped rows. They get back what the file had."""
        if (old := self._dropped) is None:
            return spread
        pairs = [(spread.colors, old.colors)]
        pairs += [(column, old.properties.get(name)) for name, column in spread.properties.items()]
        if old.normals is not None:
            pairs.append((spread.normals, old.normals @ revision.turn.T))
        for new, values in pairs:
            if new is not None and values is not None and new.dtype == values.dtype:
                new[old.rows] = values
        uv = shape.uv
        if old.faces is not None and uv is not None:
            uv = np.zeros((len(old.faces), 3, 2)) if old.uv is None else old.uv.copy()
            uv[(np.asarray(shape.row_vertices)[old.faces] >= 0).all(axis=1)] = shape.uv
        return replace(spread, faces=old.faces, uv=uv)

    def reversed(self) -> Self:
        """A copy in which each face runs the other way round."""
        other = copy.copy(self)
        other.mirrored, other.polygons = (
            not self.mirrored,
            self.polygons and self.polygons.reversed(),
        )
        other._dropped = self._dropped and _with_reversed_corners(self._dropped)
        if self.uv_layout:
            other.uv_layout = self.uv_layout._replace(uv=self.uv_layout.uv[:, ::-1])
        return other

    def file_faces(self, shape: Shape) -> tuple[np.ndarray, int]:
        """The file's face that each of the shape's triangles is part of, and how many it has."""
        dropped = None if self._dropped is None else self._dropped.faces
        count = len(np.asarray(shape.faces if dropped is None else dropped))
        owners = np.arange(count) if self.polygons is None else self.polygons.owners
        if dropped is not None:
            owners = owners[(np.asarray(shape.row_vertices)[dropped] >= 0).all(axis=1)]
        return owners, count if self.polygons is None else len(self.polygons.sizes)

    def needs_all_rows(self) -> bool:
        """Whether it refers to vertices by their rows, so that none may be left out."""
        return True

    def writes(self, path: Path, shape: Shape) -> bool:
        return path.suffix.lower() in self.suffixes

    def write(self, path: Path, shape: Shape, revision: Revision) -> None:
        raise NotImplementedError

    def left_out(self, path: Path, shape: Shape, revision: Revision, lost: list[str]) -> list[str]:
        """What `write` loses of the same shape. `lost` is what the format cannot hold of it."""
        return lost

    def companions(self, path: Path, shape: Shape, revision: Revision) -> list[Path]:
        """The files that `write` puts beside `path`."""
        return image_paths(path, self.images)

    def painted(self, images: list[ImageFile]) -> "Document":
        """A copy in which each group of its `uv_layout` shows one of these."""
        raise NotImplementedError

    def named_parts(self, shape: Shape) -> Iterable[tuple[str, np.ndarray]]:
        """Names with some of their vertices, or -1. A name may come more than once."""
        return ()

    def _stamps_of(self, shape: Shape) -> dict[str, Any]:
        parts = ("faces", "row_vertices", "colors", "uv", "texture")
        arrays = {part: getattr(shape, part) for part in parts}
        if self.watches_all:
            arrays |= {f"property {name}": column for name, column in shape.properties.items()}
        return {
            key: (array.shape, zlib.crc32(np.ascontiguousarray(array).data))
            for key, array in arrays.items()
            if array is not None
        }


def checked_read(raw: Shape, companions: Companions) -> Shape:
    """What a format's reader gave, validated, with its notes, and tied to its document."""
    shape, kept = validate(raw, companions.model)
    document = shape.document if isinstance(shape.document, Document) else Document()
    document.seal(raw, shape)
    notes = companions.notes
    if kept is not None:
        notes.append(f"dropped {shape.dropped:,} of {shape.row_count:,} rows that are not finite")
    if note := precision_note(shape.vertices):
        notes.append(note)
    if document.unread:
        fate = "only an output of its own format keeps" if document.suffixes else "is not read"
        notes.append(f"{UNREAD_NOTE}, which {fate}: {', '.join(document.unread)[:300]}")
    return replace(
        shape,
        rows=np.arange(len(shape.vertices)) if shape.rows is None else shape.rows,
        notes=tuple(dict.fromkeys(notes)),
        files=tuple(dict.fromkeys((companions.model, *companions.found))),
        document=document,
    )


def valid_document(shape: Shape) -> Document | None:
    """Its document, unless its vertices or faces are no longer the file's."""
    document = shape.document
    return document if isinstance(document, Document) and document.revision(shape) else None


def with_reversed_faces(shape: Shape) -> Shape:
    """A mesh that is about to be mirrored, so that it will face outward again."""
    result, document = _with_reversed_corners(shape), valid_document(shape)
    if document is None:
        return result
    other, (old, new) = document.reversed(), map(document._stamps_of, (shape, result))
    same = [
        part for part in ("faces", "uv") if part in old and old[part] == other._stamps.get(part)
    ]
    other._stamps = other._stamps | {part: new[part] for part in same}
    return replace(result, document=other)


def _with_reversed_corners(shape: Shape) -> Shape:
    faces, uv = (None if each is None else each[:, ::-1].copy() for each in (shape.faces, shape.uv))
    return replace(shape, faces=faces, uv=uv)


def named_parts(shape: Shape) -> dict[str, np.ndarray]:
    """The vertices of each object, group, mesh and material that the shape's file names."""
    blocks = dict[str, list[np.ndarray]]()
    if document := valid_document(shape):
        for name, vertices in document.named_parts(shape):
            blocks.setdefault(name, []).append(vertices[vertices >= 0])
    return {name: np.unique(np.concatenate(parts)) for name, parts in blocks.items() if name}


def own_layout(shape: Shape) -> UvLayout:
    """The UVs of a shape that has any, as its file gives them."""
    uv = np.asarray(shape.uv)
    return _file_layout(shape) or UvLayout(uv, np.zeros(len(uv), np.int64))


def with_images(shape: Shape, images: list[np.ndarray]) -> Shape:
    """The shape with an image for each group of its `own_layout`, which an output then keeps."""
    layout, document = _file_layout(shape), shape.document
    if layout is None or not isinstance(document, Document):
        return replace(shape, texture=images[0])
    texture, uv = pack_atlas([Tile(image) for image in images], *layout, notes=[])
    painted = document.painted([ImageFile(".png", encode_png(image)) for image in images])
    shape = replace(shape, uv=uv, texture=texture, document=painted)
    stamps = painted._stamps_of(shape)
    painted._stamps = painted._stamps | {part: stamps[part] for part in ("uv", "texture")}
    return shape


def _file_layout(shape: Shape) -> UvLayout | None:
    document = shape.document
    if not isinstance(document, Document) or document.uv_layout is None or shape.dropped:
        return None
    revision = document.revision(shape)
    return document.uv_layout if revision and "uv" not in revision.changed else None


def faces_of(shape: Shape) -> Faces:
    """The faces to write: the file's own polygons, if the shape still has its document."""
    polygons = shape.document.polygons if isinstance(shape.document, Document) else None
    return faces_to_write(polygons, shape.faces, shape.uv)

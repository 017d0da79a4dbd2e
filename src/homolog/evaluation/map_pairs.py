"""The pairs of a matching protocol, with their truth."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import combinations
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from homolog.evaluation.map_metrics import Ruler
from homolog.evaluation.protocols import Protocol
from homolog.evaluation.selection import Selection
from homolog.evaluation.shape_sets import Member, ShapeSet
from homolog.geometry.rigid import random_rotation
from homolog.geometry.sampling import face_areas
from homolog.shape import InputError, Shape

PUBLISHED_PAIRS = 100
_UPRIGHT = np.array([[0.0, 1, 0], [-1, 0, 0], [0, 0, 1]])  # (x, y, z) to (-y, x, z)


@dataclass(frozen=True, eq=False)
class Side:
    """One shape of a pair, as a method sees it."""

    name: str
    shape: Shape
    known: np.ndarray  # its vertices whose partners are known, in step with the other side's
    original: np.ndarray  # each vertex's number in the file, which the ruler goes by
    ruler: Ruler

    def errors(self, found: np.ndarray) -> np.ndarray:
        """The path from each known vertex to the one that a method `found` in its place."""
        return self.ruler.between(self.original[self.known], self.original[found])


MapPair = tuple[Side, Side]


class MapPairs:
    def __init__(self, protocol: Protocol, paths: list[Path], selection: Selection) -> None:
        self.protocol, self.selection = protocol, selection
        sets = [ShapeSet(path) for path in protocol.locate(paths)]
        self.across_sizes = protocol.name == "f1to7k"
        most = 2 if self.across_sizes or protocol.name in ("f1k-n", "f1k-o") else 1
        if not 1 + self.across_sizes <= len(sets) <= most:
            wanted = "the 1K set, then the 7K set" if self.across_sizes else "one set of shapes"
            raise InputError(f"{protocol.name} takes {wanted}")
        # A second set holds the dense shapes, or the clean meshes behind disturbed points.
        self.shapes, *others = sets[::-1] if self.across_sizes else sets
        self.second = others[0] if others else None
        self.names = selection.thinned(self._pair_names())
        self._sets = sets
        self._measured = lru_cache(maxsize=128)(self._measure)

    @property
    def notes(self) -> list[str]:
        return [note for each in self._sets for note in each.notes]

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, number: int) -> MapPair:
        source, target = map(self._member, self.names[number])
        starts, ends = self.shapes.truth(source, target)
        if self.across_sizes:
            dense, source = source, self._counterpart(source.name)
            partners = np.full(len(dense.shape.vertices), -1)
            partners[starts] = ends
            ends = partners[parent_vertices(source, dense)]
            starts, ends = np.flatnonzero(ends >= 0), ends[ends >= 0]
        rng = np.random.default_rng([self.selection.seed, number])
        scored = np.sort(rng.permutation(len(starts))[: self.selection.points])
        return self._side(source, starts[scored], rng), self._side(target, ends[scored], rng)

    def _pair_names(self) -> list[tuple[str, str]]:
        shapes, protocol = self.shapes, self.protocol
        wanted = self.selection.wanted(shapes.names, protocol.subset)
        names = [name for name in shapes.names if name in wanted]
        if listed := shapes.listed_pairs():
            pairs = [pair for pair in listed if wanted.issuperset(pair)]
        elif protocol.within_class:
            pairs = [(a, b) for a, b in combinations(names, 2) if _parts(a)[0] == _parts(b)[0]]
        else:
            pairs = [(names[a], names[b]) for a, b in published_draw(len(names))]
        if not pairs:
            raise InputError(f"{shapes.path}: no pair can be made of the chosen shapes")
        return pairs

    def _member(self, name: str) -> Member:
        member = self.shapes.load(name)
        if self.second is None or self.across_sizes:
            return member
        clean = self._counterpart(name)
        if len(clean.shape.vertices) != len(member.shape.vertices):
            raise InputError(f"{clean.name}: the clean shape must have the same number of vertices")
        return replace(member, surface=clean.surface)

    def _counterpart(self, name: str) -> Member:
        """The second set's shape with the same number in its name."""
        assert self.second is not None
        for other in self.second.names:
            if other == name or _parts(other)[1] == _parts(name)[1] >= 0:
                return self.second.load(other)
        raise InputError(f"{self.second.path}: has no counterpart of the shape {name}")

    def _measure(self, surface: Shape) -> tuple[float, Ruler]:
        scale = self.protocol.scale
        if scale == "area":
            if surface.faces is None:
                raise InputError(f"{self.shapes.path}: {self.protocol.name} takes meshes")
            scale = float(face_areas(surface.vertices, surface.faces).sum()) ** -0.5
        return scale, Ruler(Shape(surface.vertices * scale, surface.faces))

    def _side(self, member: Member, known: np.ndarray, rng: np.random.Generator) -> Side:
        scale, ruler = self._measured(member.surface)
        vertices, faces = member.shape.vertices * scale, member.shape.faces
        if self.protocol.lies_along_x:
            vertices = vertices @ _UPRIGHT
        if self.selection.turn:
            vertices = vertices @ random_rotation(rng)
        arrange: Callable[..., np.ndarray] = (
            rng.permutation if self.selection.shuffle else np.arange
        )
        order = arrange(len(vertices))
        places = np.argsort(order)
        faces = None if faces is None else places[faces[arrange(len(faces))]]
        return Side(member.name, Shape(vertices[order], faces), places[known], order, ruler)


def published_draw(count: int) -> list[tuple[int, int]]:
    """AttPos's ordered pairs of different shapes; a small set gives each of its pairs once."""
    if count * (count - 1) <= PUBLISHED_PAIRS:
        return [(a, b) for a in range(count) for b in range(count) if a != b]
    rng, pairs = np.random.RandomState(0), []
    for _ in range(PUBLISHED_PAIRS):
        first = second = int(rng.randint(count))
        while second == first:
            second = int(rng.randint(count))
        pairs.append((first, second))
    return pairs


def parent_vertices(sparse: Member, dense: Member) -> np.ndarray:
    """The dense shape's vertex that each of the sparse one's is, up to a shift of the whole."""
    few, many = sparse.shape.vertices, dense.shape.vertices
    tree = KDTree(many)
    shift = (many.min(0) + many.max(0) - few.min(0) - few.max(0)) / 2
    for _ in range(10):
        gaps, parents = tree.query(few + shift)
        shift = np.median(many[parents] - few, axis=0)
    if np.median(gaps) > 0.01 * np.ptp(many, axis=0).max():
        raise InputError(f"{sparse.name}: its vertices do not lie on the dense shape {dense.name}")
    return parents


def _parts(name: str) -> tuple[str, int]:
    """A name's class, and the number that it ends in or else -1."""
    stem = re.sub(r"[0-9]+$", "", name)
    return stem, int(name[len(stem) :] or -1)

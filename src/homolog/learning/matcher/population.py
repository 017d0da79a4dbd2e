"""The subjects that training draws from, each made on first use."""

from dataclasses import replace
from functools import cache, cached_property

import numpy as np
from scipy.spatial import cKDTree

from homolog.learning.matcher.subjects import Subject, subject_of, subject_with_close_up
from homolog.learning.synthesis.bent import bendable
from homolog.learning.synthesis.families import Menagerie
from homolog.learning.synthesis.rig import Rig
from homolog.learning.task import Sources
from homolog.learning.user_shapes import UserShapes
from homolog.shape import Shape

# Each kind's share of the pairs, and how many different subjects it has.
KINDS = {
    "people": (0.38, 100),
    "animals": (0.12, 100),
    "quadrupeds": (0.05, 60),
    "creatures": (0.13, 240),
    "hands": (0.05, 8),
    "objects": (0.03, 70),
    "heads": (0.14, 24),
    "things": (0.10, 160),
}
_HEAD_NODES = 6000  # leaves a face enough of them when it is cut from a bust
_FEWEST_KNOWN = 100  # sparser correspondences say too little about the points between them


class Population:
    """Synthetic subjects. A subject depends on the seed, its kind and its number alone."""

    def __init__(self, sources: Sources, held_out: bool) -> None:
        self.menagerie = Menagerie(sources.material, sources.cache, held_out)
        self.preparation = sources.preparation
        self.seed = [sources.seed, int(held_out)]
        self.subject = cache(sources.preparation()(self._make))

    def draw(self, rng: np.random.Generator, kind: str) -> tuple[Subject, Subject]:
        number = int(rng.integers(KINDS[kind][1]))
        if kind == "people" and self.menagerie.has_bodies:
            number = 0
        elif kind == "animals":
            number %= len(self._animals)
        subject = self.subject(kind, number)
        return subject, subject

    def _make(self, kind: str, number: int) -> Subject:
        rng = np.random.default_rng([*self.seed, list(KINDS).index(kind), number])
        if kind == "animals":
            return subject_of(self._animals[number])
        if kind == "objects" and self._objects:
            return subject_of(bendable(self._objects[rng.integers(len(self._objects))]))
        rigs = [] if kind == "objects" else getattr(self.menagerie, kind)(rng, 1)
        if kind == "people" and self.menagerie.has_bodies:
            return subject_with_close_up(rigs[0])
        if kind == "heads" and rigs:
            return subject_of(rigs[0], _HEAD_NODES)
        return subject_of((rigs or self.menagerie.creatures(rng, 1))[0])

    @cached_property
    def _animals(self) -> list[Rig]:
        count = KINDS["animals"][1] if self.menagerie.material else 4
        with self.preparation():
            return self.menagerie.animals(np.random.default_rng(self.seed), count)

    @cached_property
    def _objects(self) -> list[Shape]:
        material = self.menagerie.material
        if material is None or not (material / "objects" / "objects.npz").exists():
            return []
        with np.load(material / "objects" / "objects.npz") as stored:
            vertices = np.split(stored["vertices"].astype(float), stored["vertex_offsets"][1:-1])
            faces = np.split(stored["faces"].astype(np.int32), stored["face_offsets"][1:-1])
            # Furniture is mostly flat and many ways symmetric, so its truth cannot be learned.
            wanted = np.flatnonzero(stored["category"] != "furniture")
        held = np.arange(len(wanted)) % 15 == 0
        return [Shape(vertices[i], faces[i]) for i in wanted[held == self.menagerie.held_out]]


class OwnPopulation:
    """A user's shapes. Without known correspondences, each is paired with itself, bent."""

    def __init__(self, shapes: UserShapes, members: list[int]) -> None:
        self.shapes, self.members = shapes, members
        self.known = shapes.templates is not None and shapes.templates.shape[1] >= _FEWEST_KNOWN
        self.subject = cache(self._make)

    def draw(self, rng: np.random.Generator, kind: str) -> tuple[Subject, Subject]:
        first, second = rng.choice(self.members, 2).tolist()
        return self.subject(first), self.subject(second if self.known else first)

    def _make(self, member: int) -> Subject:
        subject = subject_of(bendable(self.shapes.shapes[member]))
        if not self.known or member == 0:
            return subject
        # Keys are carried over from the first shape, through the known points.
        first = self.subject(0)
        keys = first.keys[cKDTree(first.rig.builds[0]).query(self._known_points(0))[1]]
        gaps, nearest = cKDTree(self._known_points(member)).query(subject.rig.builds[0], 3)
        weights = 1 / (gaps / subject.size + 0.005) ** 2
        carried = np.einsum("nk,nkc->nc", weights / weights.sum(1, keepdims=True), keys[nearest])
        return replace(subject, keys=carried.astype(np.float32))

    def _known_points(self, member: int) -> np.ndarray:
        assert self.shapes.templates is not None
        shape = self.shapes.shapes[member]
        return shape.vertices[self.shapes.templates[member]] - shape.vertices.mean(0)

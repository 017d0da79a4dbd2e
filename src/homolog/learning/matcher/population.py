"""The subjects that training draws from, each made on first use."""

from dataclasses import replace
from functools import cache, cached_property

import numpy as np
from scipy.spatial import KDTree

from homolog.learning.matcher.subjects import Subject, subject_of, subject_with_close_up
from homolog.learning.synthesis.bent import bendable
from homolog.learning.synthesis.families import PROCEDURAL, Menagerie
from homolog.learning.synthesis.objects import Stock
from homolog.learning.synthesis.pebbles import pebble
from homolog.learning.synthesis.rig import Rig
from homolog.learning.task import Sources
from homolog.learning.user_shapes import UserShapes
from homolog.shape import Shape

# Each kind's share of the pairs, and how many families it has. Those without a share are for
# calibration.
KINDS = {
    "people": (0.24, 100),
    "caricatures": (0.03, 1),
    "characters": (0.08, 250),
    "animals": (0.18, 100),
    "quadrupeds": (0.08, 200),
    "creatures": (0.16, 600),
    "hands": (0.04, 8),
    "objects": (0.01, 70),
    "heads": (0.06, 24),
    "things": (0.08, 300),
    "jaws": (0.04, 100),
    "bones": (0.0, 100),  # one of the things, for mirrored pairs
    "pebbles": (0.0, 100),
    "furniture": (0.0, 70),  # mostly flat and many ways symmetric, so its truth cannot be learned
}
_RELATIVES = 3  # in a procedural family; any other is one rig with many builds
_CARICATURE = 0.3  # the `variety` of people who are stretched into cartoons
_HEAD_NODES = 6000  # leaves a face enough of them when it is cut from a bust
_FEWEST_KNOWN = 100  # sparser correspondences say too little about the points between them


class Population:
    """Synthetic subjects. A family of them depends on the seed, its kind and its number alone."""

    def __init__(self, sources: Sources, held_out: bool) -> None:
        self.menagerie = Menagerie(sources.material, sources.cache, held_out)
        self.preparation = sources.preparation
        self.seed = [sources.seed, int(held_out)]
        self.family = cache(sources.preparation()(self._make))
        self.lane = slice(None)  # of each kind's families, those that are drawn from

    @cached_property
    def lacking(self) -> dict[str, str]:
        """The kinds that cannot be made, and what each needs."""
        menagerie = self.menagerie
        needs = {
            "animals": (menagerie.material is not None, "--material"),
            "caricatures": (menagerie.has_bodies, "--material and the extra 'bodies'"),
            "hands": (menagerie.has_bodies, "--material and the extra 'bodies'"),
            "heads": (menagerie.has_heads, "heads.npz in --material"),
            "objects": (bool(self._objects["objects"]), "objects in --material"),
            "furniture": (bool(self._objects["furniture"]), "objects in --material"),
        }
        return {kind: need for kind, (met, need) in needs.items() if not met}

    @property
    def kinds(self) -> list[str]:
        """Those that the network trains on."""
        return [kind for kind, (share, _) in KINDS.items() if share and kind not in self.lacking]

    def draw(self, rng: np.random.Generator, kind: str, count: int) -> list[Subject]:
        numbers = range(KINDS[kind][1])
        number = int(rng.choice(numbers[self.lane] or numbers))
        if kind == "people" and self.menagerie.has_bodies:
            number = 0
        elif kind == "animals":
            number %= len(self._animals)
        family = self.family(kind, number)
        return [family[member] for member in np.resize(rng.permutation(len(family)), count)]

    def _make(self, kind: str, number: int) -> list[Subject]:
        rng = np.random.default_rng([*self.seed, list(KINDS).index(kind), number])
        if kind in PROCEDURAL:
            return [subject_of(rig) for rig in self.menagerie.family(kind, rng, _RELATIVES)]
        return [self._single(kind, number, rng)]

    def _single(self, kind: str, number: int, rng: np.random.Generator) -> Subject:
        if kind == "animals":
            return subject_of(self._animals[number])
        if kind in ("objects", "furniture"):
            shapes = self._objects[kind]
            return subject_of(bendable(shapes[rng.integers(len(shapes))]))
        if kind == "pebbles":
            return subject_of(pebble(rng))
        if kind == "caricatures":
            return subject_of(replace(self.menagerie.people(rng, 1)[0], variety=_CARICATURE))
        (rig,) = getattr(self.menagerie, kind)(rng, 1)
        if kind == "people" and self.menagerie.has_bodies:
            return subject_with_close_up(rig)
        return subject_of(rig, _HEAD_NODES) if kind == "heads" else subject_of(rig)

    @cached_property
    def _animals(self) -> list[Rig]:
        with self.preparation():
            return self.menagerie.animals(np.random.default_rng(self.seed), KINDS["animals"][1])

    @cached_property
    def _objects(self) -> dict[str, list[Shape]]:
        material = self.menagerie.material
        if material is None or not (material / "objects" / "objects.npz").exists():
            return {"objects": [], "furniture": []}
        shapes: dict[str, list[Shape]] = {"objects": [], "furniture": []}
        for mesh, category, _ in Stock(material, self.menagerie.held_out).objects:
            kind = "furniture" if category == "furniture" else "objects"
            shapes[kind].append(Shape(mesh.vertices, mesh.faces.astype(np.int32)))
        return shapes


class OwnPopulation:
    """A user's shapes. Without known correspondences, each is paired with itself, bent."""

    kinds = ("things",)

    def __init__(self, groups: list[UserShapes], sources: Sources, held_out: bool) -> None:
        self.groups = [_OwnGroup(each, each.split()[held_out], sources) for each in groups]
        if not held_out and any(
            not g.known and g.shapes.templates is not None for g in self.groups
        ):
            sources.progress(f"fewer than {_FEWEST_KNOWN} corresponding points: they are not used")

    def draw(self, rng: np.random.Generator, kind: str, count: int) -> list[Subject]:
        sizes = np.array([len(group.members) for group in self.groups])
        return self.groups[rng.choice(len(sizes), p=sizes / sizes.sum())].draw(rng, count)


class _OwnGroup:
    def __init__(self, shapes: UserShapes, members: list[int], sources: Sources) -> None:
        self.shapes, self.members, self.listed = shapes, members, shapes.pairs(members)
        self.known = shapes.templates is not None and shapes.templates.shape[1] >= _FEWEST_KNOWN
        self.subject = cache(sources.preparation()(self._make))

    def draw(self, rng: np.random.Generator, count: int) -> list[Subject]:
        members = rng.choice(self.members, count).tolist()
        if self.listed:
            members = np.resize(rng.permutation(rng.choice(self.listed)), count).tolist()
        return [self.subject(member if self.known else members[0]) for member in members]

    def _make(self, member: int) -> Subject:
        subject = subject_of(bendable(self.shapes.shapes[member]))
        if not self.known or member == 0:
            return subject
        # Keys are carried over from the first shape, through the known points.
        first = self.subject(0)
        keys = first.keys[KDTree(first.rig.builds[0]).query(self._known_points(0))[1]]
        gaps, nearest = KDTree(self._known_points(member)).query(subject.rig.builds[0], 3)
        weights = 1 / (gaps / subject.size + 0.005) ** 2
        carried = np.einsum("nk,nkc->nc", weights / weights.sum(1, keepdims=True), keys[nearest])
        return replace(subject, keys=carried.astype(np.float32))

    def _known_points(self, member: int) -> np.ndarray:
        assert self.shapes.templates is not None
        shape = self.shapes.shapes[member]
        return shape.vertices[self.shapes.templates[member]] - shape.vertices.mean(0)

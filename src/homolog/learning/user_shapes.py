"""A user's own training shapes, with or without known correspondences."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from homolog.evaluation.object_sets import is_packed, read_objects
from homolog.evaluation.shape_sets import Member, ShapeSet, same_connectivity
from homolog.shape import InputError, Shape

# "auto" trusts .vts files, `template` arrays, maps, stacked arrays and identical triangles. Clouds
# of equal size prove nothing, so "order" must say that vertex i is the same point in all of them.
Known = Literal["auto", "order", "none"]
Progress = Callable[[str], None]

_FEWEST_POINTS = 32  # of a cloud; every network looks at more than that


@dataclass(frozen=True)
class UserShapes:
    """Shapes that may be paired with each other."""

    names: list[str]
    shapes: list[Shape]  # in the files' own frames and units
    templates: np.ndarray | None  # (shapes, k): each shape's vertex for k common points
    listed: list[tuple[int, int]] | None = None  # the only pairs, if the set names them

    def split(self) -> tuple[list[int], list[int]]:
        """Indices to train on and to validate on: a tenth, two at least, is kept out.

        With fewer than five shapes none can be spared, and both lists hold them all. So they do
        if the rest would have no listed pair.
        """
        everyone = list(range(len(self.shapes)))
        if len(everyone) < 5:
            return everyone, everyone
        spaced = np.linspace(0, everyone[-1], max(2, len(everyone) // 10) + 1)
        held = spaced.round()[1:].astype(int).tolist()
        if self.listed:
            held = sorted({k for pair in self.listed[::-10][: len(held) // 2] for k in pair})
        training = sorted(set(everyone) - set(held))
        return (everyone, everyone) if self.pairs(training) == [] else (training, held)

    def pairs(self, members: list[int]) -> list[tuple[int, int]] | None:
        """The listed pairs among `members`, or None if any two may be paired."""
        among = set(members)
        return self.listed and [pair for pair in self.listed if among.issuperset(pair)]


def read_user_shapes(
    path: Path, known: Known = "auto", progress: Progress = lambda message: None
) -> UserShapes:
    """All the shapes as one group, whatever pairs the set lists."""
    if is_packed(path):
        objects = read_objects(path, "train")
        shapes = [Shape(objects.cloud(index)) for index in range(len(objects.categories))]
        return UserShapes(objects.categories, shapes, None)
    collection = ShapeSet(path)
    return _group(path, list(_members(collection, progress).values()), None, known, progress)


def read_user_groups(path: Path, known: Known, progress: Progress) -> list[UserShapes]:
    """The groups that the set's list of pairs joins. With no list, all the shapes are one."""
    if is_packed(path):
        return [read_user_shapes(path)]
    collection = ShapeSet(path)
    listed = collection.listed_pairs() or []
    members = _members(collection, progress)
    listed = [pair for pair in listed if members.keys() >= set(pair)]
    if not listed:
        return [_group(path, list(members.values()), None, known, progress)]
    progress(f"{collection.pair_list or path}: keeping to its {len(listed):,} pairs")
    joined = DisjointSet(name for pair in listed for name in pair)
    if unpaired := [name for name in members if name not in joined]:
        progress(f"{path}: in no pair, so not used: {', '.join(unpaired)}")
    groups, unmapped = [], []
    for pair in listed:
        source, target = (members[name] for name in pair)
        if known == "auto" and collection.stored_map(source, target) is not None:
            templates = np.stack(collection.truth(source, target))
            groups.append(UserShapes([*pair], [source.shape, target.shape], templates, [(0, 1)]))
        else:
            joined.merge(*pair)
            unmapped.append(pair)
    for names in joined.subsets():
        places = {name: k for k, name in enumerate(name for name in members if name in names)}
        if pairs := [(places[a], places[b]) for a, b in unmapped if a in names]:
            groups.append(_group(path, [members[name] for name in places], pairs, known, progress))
    return groups


def _members(collection: ShapeSet, progress: Progress) -> dict[str, Member]:
    members = {name: collection.load(name) for name in collection.names}
    for note in collection.notes:
        progress(note)
    for name, member in list(members.items()):
        if member.shape.faces is None and (count := len(member.shape.vertices)) < _FEWEST_POINTS:
            progress(f"{collection.path}: {name} has only {count} points, so it is not used")
            del members[name]
    if not members:
        raise InputError(f"{collection.path}: no shape has {_FEWEST_POINTS} points")
    return members


def _group(
    path: Path,
    members: list[Member],
    listed: list[tuple[int, int]] | None,
    known: Known,
    progress: Progress,
) -> UserShapes:
    names, shapes = [member.name for member in members], [member.shape for member in members]
    templates = None if known == "none" else _templates(path, members, known, progress)
    return UserShapes(names, shapes, templates, listed)


def _templates(
    path: Path, members: list[Member], known: Known, progress: Progress
) -> np.ndarray | None:
    templates, first = [member.template for member in members], members[0]
    if known == "order" or all(template is None for template in templates):
        odd = [each.name for each in members if not same_connectivity(first.shape, each.shape)]
        if known == "auto" and (odd or len(members) == 1):
            cause = f": {odd[0]} has other triangles than {first.name}" if odd[:1] else ""
            clouds = first.shape.faces is None
            progress(f"{path}: no correspondences are known{'' if clouds else cause}")
            return None
        templates = [np.arange(len(member.shape.vertices)) for member in members]
    rows: list[np.ndarray] = []
    for member, template in zip(members, templates, strict=True):
        if template is None:
            raise InputError(f"{path}: {member.name} has no .vts file, while other shapes have")
        if rows and len(template) != len(rows[0]):
            raise InputError(
                f"{path}: {member.name} has {len(template):,} corresponding points, but "
                f"{first.name} has {len(rows[0]):,}"
            )
        rows.append(template)
    stacked = np.stack(rows)
    common = (stacked >= 0).all(0)
    if not common.any():
        raise InputError(f"{path}: no corresponding point is known on all of the shapes")
    if not common.all():
        progress(f"{path}: {(~common).sum():,} points that some shape lacks are not used")
    return stacked[:, common]

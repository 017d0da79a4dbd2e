"""A user's own folder of training shapes, with or without known correspondences."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from homolog.evaluation.shape_sets import ShapeSet, same_connectivity
from homolog.shape import InputError, Shape

# "auto" trusts .vts files, `template` arrays, stacked arrays and identical triangles. Clouds of
# equal size prove nothing, so "order" must say that vertex i is the same point in all of them.
Known = Literal["auto", "order", "none"]


@dataclass(frozen=True)
class UserShapes:
    names: list[str]
    shapes: list[Shape]  # in the files' own frames and units
    templates: np.ndarray | None  # (shapes, k): each shape's vertex for k common points

    def split(self) -> tuple[list[int], list[int]]:
        """Indices to train on and to validate on: a tenth, two at least, is kept out.

        With fewer than five shapes none can be spared, and both lists hold them all.
        """
        count = len(self.shapes)
        if count < 5:
            return list(range(count)), list(range(count))
        held = np.linspace(0, count - 1, max(2, count // 10) + 1).round()[1:].astype(int).tolist()
        return sorted(set(range(count)) - set(held)), held


def read_user_shapes(folder: Path, known: Known = "auto") -> UserShapes:
    collection = ShapeSet(folder)
    members = [collection.load(name) for name in collection.names]
    shapes = [member.shape for member in members]
    templates = [member.template for member in members]
    if known == "none":
        return UserShapes(collection.names, shapes, None)
    if known == "order" or all(template is None for template in templates):
        alike = len(shapes) > 1 and all(same_connectivity(shapes[0], s) for s in shapes)
        if known == "auto" and not alike:
            return UserShapes(collection.names, shapes, None)
        templates = [np.arange(len(shape.vertices)) for shape in shapes]
    rows: list[np.ndarray] = []
    for name, template in zip(collection.names, templates, strict=True):
        if template is None:
            raise InputError(f"{folder}: {name} has no .vts file, while other shapes have")
        if rows and len(template) != len(rows[0]):
            raise InputError(
                f"{folder}: {name} has {len(template):,} corresponding points, but "
                f"{collection.names[0]} has {len(rows[0]):,}"
            )
        rows.append(template)
    stacked = np.stack(rows)
    common = (stacked >= 0).all(0)
    if not common.any():
        raise InputError(f"{folder}: no corresponding point is known on all of the shapes")
    return UserShapes(collection.names, shapes, stacked[:, common])

"""A checked shape that keeps its expensive set-up for many calls."""

import os
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from homolog.io import read
from homolog.io.objects import as_shape
from homolog.io.validate import validate
from homolog.shape import InputError, Shape, ShapeLike

T = TypeVar("T")

MIN_VERTICES = 3


@dataclass(eq=False)
class Prepared:
    """What `prepare` returns. Pass it to `register` or `match` in place of the shape."""

    shape: Shape  # finite vertices only
    name: str  # the file's name, or the argument's role, for messages
    kept: np.ndarray | None = None  # the caller's index of each vertex; None if none was dropped
    count: int = 0  # how many vertices the caller has, dropped ones included
    _cache: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    def cached(self, key: Hashable, build: Callable[[], T]) -> T:
        """The value stored under `key`, built on first use.

        Threads share it, so it must never change. If two build it at once, both get the first.
        """
        if key not in self._cache:
            self._cache.setdefault(key, build())
        return self._cache[key]

    def as_given(self) -> Shape:
        """The shape with the caller's numbering, so with its rows that are not finite."""
        shape, kept = self.shape, self.kept
        if kept is None:
            return shape

        def padded(values: Any, blank: float = 0) -> Any:
            if values is None:
                return None
            whole = np.full((self.count, *values.shape[1:]), blank, values.dtype)
            whole[kept] = values
            return whole

        return Shape(
            padded(shape.vertices, np.nan),
            None if shape.faces is None else kept[shape.faces],
            padded(shape.colors),
            padded(shape.normals),
            shape.uv,
            shape.texture,
            properties={name: padded(values) for name, values in shape.properties.items()},
        )


def prepare(shape: ShapeLike, name: str = "the shape") -> Prepared:
    """Check a shape, and keep what is computed from it for later calls.

    `shape` is a `Shape`, a path, an (n, 3) array, a `(vertices, faces)` tuple, or a trimesh or
    Open3D object. Its arrays are shared where their type allows, so leave them unchanged.
    """
    if isinstance(shape, Prepared):
        return shape
    if isinstance(shape, str | os.PathLike):
        name = os.fspath(shape)
        checked, kept = read(shape), None
        count = len(checked.vertices)
    else:
        given = as_shape(shape, name)
        checked, kept = validate(given, name)
        count = len(given.vertices)
    _check_extent(checked.vertices, name)
    return Prepared(checked, name, kept, count)


def _check_extent(vertices: np.ndarray, name: str) -> None:
    if len(vertices) < MIN_VERTICES:
        raise InputError(
            f"{name}: too few points: it has {len(vertices)}, and needs at least {MIN_VERTICES}"
        )
    if (vertices[:100] == vertices[0]).all() and (vertices == vertices[0]).all():
        raise InputError(f"{name}: all {len(vertices):,} points are at the same place")

"""A checked shape that keeps its expensive set-up for many calls."""

import os
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from homolog.io import read
from homolog.io.objects import as_shape
from homolog.io.validate import validate
from homolog.shape import InputError, Shape, ShapeLike

T = TypeVar("T")

MIN_VERTICES = 3
_MOST_CACHED = 16  # more than any job keeps of one shape, for one seed and voxel
_ARRAYS = "vertices", "faces", "colors", "normals", "uv", "texture"
_ABSENT: Any = object()
_caching = threading.Lock()


@dataclass(eq=False)
class Prepared:
    """What `prepare` returns. Pass it to `register` or `match` in place of the shape."""

    shape: Shape  # finite vertices only
    name: str  # the file's name, or the argument's role, for messages
    kept: np.ndarray | None = None  # the caller's index of each vertex; None if none was dropped
    count: int = 0  # how many vertices the caller has, dropped ones included
    _cache: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    def cached(self, key: Hashable, build: Callable[[], T]) -> T:
        """The value stored under `key`, built on first use. Those unused for longest are dropped.

        Threads share it, so it must never change. If two build it at once, both get the first.
        """
        value = self._cache.get(key, _ABSENT)
        if value is _ABSENT:
            value = build()
        with _caching:
            value = self._cache[key] = self._cache.pop(key, value)
            if len(self._cache) > _MOST_CACHED:
                del self._cache[next(iter(self._cache))]
        return value

    def expand(self, values: np.ndarray, fill: Any) -> np.ndarray:
        """A row for each of `shape`'s vertices becomes one for each of the caller's."""
        if self.kept is None:
            return values
        whole = np.full((self.count, *values.shape[1:]), fill, values.dtype)
        whole[self.kept] = values
        return whole

    def __getstate__(self) -> dict[str, Any]:
        """Without the set-up, which holds networks' sessions."""
        return vars(self) | {"_cache": {}}

    def as_given(self) -> Shape:
        """The shape with the caller's numbering, so with its rows that are not finite."""
        shape, kept = self.shape, self.kept
        if kept is None:
            return shape

        def padded(values: Any, blank: float = 0) -> Any:
            return None if values is None else self.expand(values, blank)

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
    Open3D object. Its arrays are copied, so that no later edit reaches a result.
    """
    if isinstance(shape, Prepared):
        return shape
    if isinstance(shape, str | os.PathLike):
        return checked_shape(read(shape), os.fspath(shape))
    given = as_shape(shape, name)
    prepared = checked_shape(given, name)
    return replace(prepared, shape=owned(prepared.shape, given))


def checked_shape(shape: Shape, name: str) -> Prepared:
    """As `prepare`, for a shape that no caller holds, such as one that was just read."""
    checked, kept = validate(shape, name)
    _check_extent(checked.vertices, name)
    return Prepared(checked, name, kept, len(shape.vertices))


def owned(shape: Shape, given: Shape | None = None) -> Shape:
    """With copies of its arrays, or only of those that it may share with `given`."""

    def own(values: Any, theirs: Any) -> Any:
        if isinstance(theirs, np.ndarray) and not np.may_share_memory(values, theirs):
            return values
        return None if values is None else np.array(values)

    arrays = {name: own(getattr(shape, name), getattr(given, name, None)) for name in _ARRAYS}
    columns = {name: own(column, None) for name, column in shape.properties.items()}
    return replace(shape, **arrays, properties=columns)


def _check_extent(vertices: np.ndarray, name: str) -> None:
    if len(vertices) < MIN_VERTICES:
        raise InputError(
            f"{name}: too few points: it has {len(vertices)}, and needs at least {MIN_VERTICES}"
        )
    if (vertices[:100] == vertices[0]).all() and (vertices == vertices[0]).all():
        raise InputError(f"{name}: all {len(vertices):,} points are at the same place")

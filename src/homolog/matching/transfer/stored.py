"""Use a saved map with the files that it was made from."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from homolog.inputs.prepared import Prepared, prepare
from homolog.io.parsing import FormatError, blaming, check_file
from homolog.matching import Correspondence
from homolog.shape import InputError, PathLike, Shape, ShapeLike

_ROUNDING = 1e-5  # of a shape's size: what saving it in another format may change


def load_map(path: PathLike, source: ShapeLike, target: ShapeLike) -> Correspondence:
    """The map from `source` to `target`, whichever way it was saved. Other shapes are refused."""
    path, source, target = Path(path), prepare(source, "the source"), prepare(target, "the target")
    with blaming(path):
        check_file(path)
        if path.suffix.lower() in (".txt", ".csv", ".npy"):
            raise FormatError("a list of indices holds one direction only; save the map as .npz")
    stored = Correspondence.load(path)
    problems = []
    for fit in (stored, stored.inverse()):
        sides = (("source", fit.source, source), ("target", fit.target, target))
        found = [text for side in sides if (text := _difference(*side))]
        if not found:
            return replace(fit, source=source.as_given(), target=target.as_given())
        problems.append(found)
    raise InputError(f"{path}: this map was made for other shapes: {min(problems, key=len)[0]}")


def _difference(role: str, stored: Shape, given: Prepared) -> str | None:
    shape = given.as_given()
    ours, theirs = stored.vertices, shape.vertices
    if ours.shape != theirs.shape:
        return f"its {role} has {len(ours):,} vertices, and {given.name} has {len(theirs):,}"
    if not np.array_equal(ours, theirs) and not _are_close(ours, theirs):
        return f"{given.name} has its vertices elsewhere, or in another order, than its {role}"
    # The map names faces by their number. Which corner of a face comes first plays no part.
    old, new = (np.zeros((0, 3)) if each is None else each for each in (stored.faces, shape.faces))
    if not np.array_equal(old, new) and not np.array_equal(np.sort(old), np.sort(new)):
        return f"{given.name} has other faces, or has them in another order, than its {role}"
    return None


def _are_close(stored: np.ndarray, given: np.ndarray) -> bool:
    size = (np.nanmax(given, axis=0) - np.nanmin(given, axis=0)).max()
    return np.allclose(stored, given, rtol=0, atol=_ROUNDING * size, equal_nan=True)

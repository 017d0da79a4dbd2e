"""A chequered texture carried from the target to the source, as AttPos's authors show it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from homolog.geometry.rigid import moved
from homolog.learning.inspection.figures import Portrait
from homolog.report.pictures import picture
from homolog.shape import Shape

_SQUARES = 7  # from the middle of the picture to its edge


def draw_textures(
    shapes: Sequence[Shape], maps: dict[str, np.ndarray], title: str, path: Path
) -> dict[str, np.ndarray]:
    """Each vertex takes the texture coordinates of its match. Returns the target's."""
    source, target = map(Portrait, shapes)
    coordinates = moved(shapes[1].vertices, target.frame)[:, :2]
    dark = np.floor(_SQUARES * coordinates).sum(1, keepdims=True) % 2
    hues = np.c_[0.5 + coordinates / 2, 0.5 - coordinates[:, 1] / 2].clip(0, 1)
    colors = np.where(dark, 0.7 * hues, 0.75 + 0.25 * hues)
    with picture(path, title, 1, 1 + len(maps), (3, 3.2)) as grid:
        target.draw(grid[0, 0], colors[target.rows], "target")
        for axes, (name, found) in zip(grid[0, 1:], maps.items(), strict=True):
            source.draw(axes, colors[found[source.rows]], name)
    return {"target_uv": coordinates}

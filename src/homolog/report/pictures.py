"""A grid of plots as a PNG file, and users' text in a form that a font can draw."""

import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from homolog.io.atomic import atomic_write


@contextmanager
def picture(
    path: Path, title: str, rows: int, columns: int, inches: tuple[float, float]
) -> Iterator[np.ndarray]:
    """A grid of axes, each of the size `inches`, that is saved as a PNG file at the end."""
    from matplotlib import rc_context  # a page needs `printable`, but not this slow import
    from matplotlib.figure import Figure

    # Labels hold the names of users' files, which are not formulas.
    style: Any = {"text.parse_math": False, "font.size": 9, "axes.titlesize": 9}
    with rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        size = max(columns * inches[0], 6), rows * inches[1] + 0.5
        figure = Figure(size, dpi=110, layout="constrained")
        figure.suptitle(textwrap.fill(printable(title), int(11 * size[0])), fontsize=11)
        yield figure.subplots(rows, columns, squeeze=False)
        with atomic_write(path) as stream:
            figure.savefig(stream, format="png")


def printable(text: str) -> str:
    return text.encode(errors="replace").decode()

"""Names beside their points in a picture, each where it covers no other."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke
from matplotlib.text import Annotation
from matplotlib.transforms import Bbox

from homolog.report.pictures import printable

_LONGEST = 40
# In points, the nearest first. Those further out get a line.
_PLACES = [(x * r, y * r) for r in (4, 14, 26) for x, y in ((1, 0.5), (-1, 0.5), (1, -1), (-1, -1))]
_PLACES += [(0, r * y) for r in (8, 20, 32) for y in (1, -1)]


class Label(Annotation):
    """It gets its place from `arrange`, once the layout is known."""


def add_labels(axes: Axes, points: np.ndarray, names: Sequence[str], size: float) -> None:
    for (x, y), name in zip(points, names, strict=True):
        label = Label(
            printable(name[:_LONGEST]),
            (x, y),
            (0, 0),
            textcoords="offset points",
            arrowprops={"arrowstyle": "-", "linewidth": 0.5, "shrinkA": 0, "shrinkB": 2},
            fontsize=size,
            parse_math=False,
            path_effects=[withStroke(linewidth=2, foreground="white")],
            in_layout=False,
        )
        axes.add_artist(label)


def arrange(axes: Axes) -> None:
    """A name that finds no room is left out."""
    labels = [each for each in axes.get_children() if isinstance(each, Label)]
    dots = axes.transData.transform(np.reshape([each.xy for each in labels], (-1, 2)))
    taken, room = [Bbox([dot - 4, dot + 4]) for dot in dots], axes.bbox
    if legend := axes.get_legend():
        taken.append(legend.get_window_extent())
    for label in labels:
        for x, y in sorted(_PLACES, key=lambda place: np.hypot(*place)):
            across = "left" if x > 0 else "right" if x < 0 else "center"
            label.set(position=(x, y), ha=across, va="bottom" if y > 0 else "top")
            box = text_box(label)
            if not box.count_overlaps(taken) and room.count_contains(box.get_points()) == 2:
                taken.append(box)
                assert label.arrow_patch is not None
                label.arrow_patch.set_visible(np.hypot(x, y) > 10)
                break
        else:
            label.set_visible(False)


def text_box(label: Label) -> Bbox:
    """Without its line."""
    label.get_window_extent()  # brings its position up to date
    return super(Annotation, label).get_window_extent()

"""Panels for a population: a scatter of named points, and bars. `plots.js` draws them on a page."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from homolog.report.pictures import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which colour-blind readers can tell apart, and some more.
_COLORS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#6b4c9a", "#8c564b", "#9a9a00", "#222222"),
)
_UNGROUPED = "#8a93a3"
_MOST_NAMES, _NAME_LENGTH = 30, 40


@dataclass
class Scatter:
    title: str
    axes: list[str]  # at least two; a page lets the reader choose among them
    values: np.ndarray  # (k, axes)
    names: list[str]
    groups: list[str]  # of each point; "" for none
    hollow: np.ndarray  # (k,) bool
    one_scale: bool = True  # whether the axes have the same unit

    @property
    def legend(self) -> dict[str, str]:
        groups = sorted(set(self.groups) - {""})
        return {group: _COLORS[n % len(_COLORS)] for n, group in enumerate(groups)}

    @property
    def colors(self) -> list[str]:
        legend = self.legend
        return [legend.get(each, _UNGROUPED if legend else _COLORS[0]) for each in self.groups]

    def data(self) -> dict[str, Any]:
        return {
            "kind": "scatter",
            "title": self.title,
            "axes": self.axes,
            "values": self.values.tolist(),
            "names": [name[:_NAME_LENGTH] for name in self.names],
            "colors": self.colors,
            "oneScale": self.one_scale,
            "hollow": self.hollow.tolist(),
            "legend": [[name[:_NAME_LENGTH], color] for name, color in self.legend.items()],
        }

    def draw(self, axes: Axes) -> None:
        from homolog.report.labels import add_labels

        x, y = self.values[:, :2].T
        fills = np.where(self.hollow, "white", self.colors)
        axes.scatter(x, y, s=30, c=fills, edgecolors=self.colors)
        rows = np.flatnonzero(self.hollow | (len(x) <= _MOST_NAMES))
        add_labels(axes, self.values[rows, :2], [self.names[row] for row in rows], 7)
        if legend := self.legend:
            handles = [axes.plot([], [], "o", color=color)[0] for color in legend.values()]
            for text in axes.legend(handles, list(map(_shortened, legend)), fontsize=8).get_texts():
                text.set_parse_math(False)
        axes.set(xlabel=self.axes[0], ylabel=self.axes[1])
        axes.margins(0.12)
        axes.set_aspect("equal" if self.one_scale else "auto", "datalim")
        axes.spines[["top", "right"]].set_visible(False)


@dataclass
class Bars:
    title: str
    labels: list[str]
    shares: np.ndarray  # in per cent

    def data(self) -> dict[str, Any]:
        shares = self.shares.tolist()
        return {"kind": "bars", "title": self.title, "labels": self.labels, "shares": shares}

    def draw(self, axes: Axes) -> None:
        axes.bar(self.labels, self.shares, color=_COLORS[0])
        axes.yaxis.set_major_formatter("{x:g}%")
        axes.spines[["top", "right"]].set_visible(False)


def _shortened(text: str) -> str:
    return printable(text[:_NAME_LENGTH])

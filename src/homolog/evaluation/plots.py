"""Cumulative error curves, and histograms of correspondence errors."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from homolog.evaluation.map_metrics import CURVE_THRESHOLDS, error_curve
from homolog.evaluation.protocols import Protocol
from homolog.evaluation.scoring import Score
from homolog.report.pictures import picture, printable

_HISTOGRAM_EDGES = np.linspace(0, 0.3, 31)  # the last bin also takes all larger errors


def draw_curves(protocol: Protocol, methods: Mapping[str, list[Score]], path: Path) -> None:
    title = f"{protocol.name}, {len(next(iter(methods.values())))} pairs"
    matching = protocol.job == "match"
    key, label = ("age", "AGE of a pair") if matching else ("mie_r", "MIE(R) in degrees")
    with picture(path, title, 1, 2, (4.8, 3.8)) as grid:
        points, pairs = grid[0]
        for scores in methods.values():
            points.plot(CURVE_THRESHOLDS, error_curve(np.concatenate([s.errors for s in scores])))
            pairs.ecdf([max(score.figures[key], 1e-3) for score in scores])
        if matching:
            _label(points, "geodesic error over the diameter", "points within it")
        else:
            _label(points, "correspondence error", "matches within it")
        points.set_xlim(0, CURVE_THRESHOLDS[-1])
        pairs.set_xscale("log")
        pairs.xaxis.set_major_formatter("{x:g}")
        pairs.xaxis.set_minor_formatter("")
        _label(pairs, label, "pairs within it")
        points.legend(points.lines, map(printable, methods), loc="lower right")


def _label(axes: Axes, across: str, up: str) -> None:
    axes.set(xlabel=across, ylabel=up, ylim=(0, 1.01))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.3)


def draw_histograms(scores: list[Score], title: str, path: Path) -> None:
    """The errors of all predicted matches, pooled for each category."""
    pooled: dict[str, list[np.ndarray]] = {}
    for score in sorted(scores, key=lambda score: score.category):
        pooled.setdefault(score.category, []).append(score.errors)
    columns = min(len(pooled), 8)
    with picture(path, title, -(-len(pooled) // columns), columns, (1.9, 1.6)) as grid:
        for axes in grid.flat[len(pooled) :]:
            axes.set_axis_off()
        for axes, (category, parts) in zip(grid.flat, pooled.items(), strict=False):
            errors = np.concatenate(parts).clip(max=_HISTOGRAM_EDGES[-1])
            counts = np.histogram(errors, _HISTOGRAM_EDGES)[0]
            axes.stairs(counts / max(len(errors), 1), _HISTOGRAM_EDGES, fill=True)
            axes.axvline(0.05, color="grey", linewidth=0.6)
            axes.set_title(f"{printable(category)} ({len(errors):,})")
            axes.set_xticks([0, 0.1, 0.2, 0.3], ["0", "0.1", "0.2", "≥0.3"])
            axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
            axes.spines[["top", "right"]].set_visible(False)

"""What an evaluation found, as a table, JSON and plots."""

import json
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from homolog.evaluation.map_metrics import CURVE_THRESHOLDS, error_curve
from homolog.evaluation.protocols import Protocol
from homolog.evaluation.quoted import Figures, quoted_figures
from homolog.evaluation.scoring import Score
from homolog.evaluation.selection import Selection
from homolog.io.atomic import atomic_write
from homolog.io.stored import StoredFormat

STORED = StoredFormat("evaluation", 1)
SUFFIXES = (".md", ".json", ".png")
HEADINGS = {
    "match": {
        "age": "AGE",
        "age_back": "AGE back",
        "age_area": "over √area",
        "age_plain": "plain",
        "chamfer": "Chamfer",
        "chamfer_squares": "Σ squares",
        "seconds": "seconds",
    },
    "register": {
        "mie_r": "MIE(R)",
        "mie_t": "MIE(t)",
        "mae_r": "MAE(R)",
        "mae_t": "MAE(t)",
        "ccd": "CCD",
        "recall": "recall %",
        "match_precision": "precision",
        "good_but_wrong": "good but wrong %",
        "seconds": "seconds",
    },
}


@dataclass(frozen=True, eq=False)
class Evaluation:
    protocol: Protocol
    selection: Selection
    scores: dict[str, list[Score]]  # for each method, one for each pair
    notes: tuple[str, ...] = ()  # on the files and lines of the data that were not used

    @property
    def pairs(self) -> int:
        return len(next(iter(self.scores.values())))

    @property
    def figures(self) -> Figures:
        """Means over the pairs; the time is a median, to leave out a first call's set-up."""

        def summary(key: str, scores: list[Score]) -> float:
            values = [score.figures.get(key, math.nan) for score in scores]
            return float(np.median(values) if key == "seconds" else np.mean(values))

        return {
            name: {key: summary(key, scores) for key in scores[0].figures}
            for name, scores in self.scores.items()
        }

    def curve(self, method: str) -> np.ndarray:
        """The share of points, or of matches, whose error is within each of `CURVE_THRESHOLDS`."""
        return error_curve(np.concatenate([score.errors for score in self.scores[method]]))

    def table(self) -> str:
        quoted = {f"{k} (quoted)": row for k, row in quoted_figures(self.protocol.name).items()}
        title = f"{self.protocol.name}, {self.pairs} pair{'s' * (self.pairs != 1)}"
        headings, rows = dict(HEADINGS[self.protocol.job]), self.figures | quoted
        if not any("good_but_wrong" in row for row in rows.values()):
            headings.pop("good_but_wrong", None)
        return markdown_table(title, headings, rows)

    def to_dict(self, each_pair: bool = False) -> dict[str, Any]:
        methods: dict[str, Any] = {name: _finite(row) for name, row in self.figures.items()}
        content = {
            **STORED.header(),
            "protocol": self.protocol.name,
            "selection": asdict(self.selection),
            "pairs": self.pairs,
            "methods": methods,
            "quoted": quoted_figures(self.protocol.name),
            "notes": list(self.notes),
        }
        if each_pair:
            content["curve_thresholds"] = CURVE_THRESHOLDS.round(4).tolist()
            for name, scores in self.scores.items():
                methods[name]["curve"] = self.curve(name).round(5).tolist()
                methods[name]["each_pair"] = [
                    {"pair": score.pair, "category": score.category, **_finite(score.figures)}
                    for score in scores
                ]
        return content

    def write(self, folder: str | os.PathLike[str]) -> list[Path]:
        """The table, the figures of every pair, and the curves, named for the protocol."""
        from homolog.evaluation.plots import draw_curves

        table, data, plot = files = output_files(self.protocol, Path(folder))
        for file, text in ((table, self.table()), (data, json.dumps(self.to_dict(True), indent=1))):
            with atomic_write(file) as stream:
                stream.write(f"{text}\n".encode(errors="replace"))
        draw_curves(self.protocol, self.scores, plot)
        return files


def output_files(protocol: Protocol, folder: Path) -> list[Path]:
    return [folder / f"{protocol.name}{suffix}" for suffix in SUFFIXES]


def markdown_table(
    title: str, headings: Mapping[str, str], rows: Mapping[str, Mapping[str, float]]
) -> str:
    """Padded, so that it also reads well in a terminal."""
    lines = [[title, *headings.values()]]
    for name, row in rows.items():
        label = " ".join(name.split()).replace("|", r"\|").replace("<", r"\<")
        lines.append([label, *(_cell(row.get(key, math.nan)) for key in headings)])
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    lines.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in widths)])

    def padded(line: Sequence[str]) -> list[str]:
        return [line[0].ljust(first), *map(str.rjust, line[1:], widths)]

    return "\n".join(f"| {' | '.join(padded(line))} |" for line in lines)


def _cell(value: float) -> str:
    if not math.isfinite(value):
        return ""
    if isinstance(value, int) or value >= 1000:
        return f"{value:.0f}"
    return f"{value:.{2 if value >= 1 else 4}f}"


def _finite(figures: dict[str, float]) -> dict[str, float | None]:
    return {key: value if math.isfinite(value) else None for key, value in figures.items()}

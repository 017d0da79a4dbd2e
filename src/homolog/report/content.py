"""What a report shows, apart from how a page or a picture draws it.

Within a section, a name ties things together: a layer, a mark or a line of that name, its entry in
a legend, and the row of a table that begins with it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from homolog.geometry.rigid import moved, scale_of

Inspection = Literal["pass", "fail", "undecided", "not judged"]

VERDICT_COLORS = {"good": "#1a7f4b", "ambiguous": "#9a5b00", "failed": "#b3261e"}
INSPECTION_COLORS = {
    "pass": "#1a7f4b",
    "fail": "#b3261e",
    "undecided": "#9a5b00",
    "not judged": "#566173",
}
BLANK = "#96969e"  # where there is no value
WITHIN = ("#1c7c6b", "#6fc276", "#d3eba4")  # of a range that lies wholly within its band
OUTSIDE = "{}% lie outside the range that is shown"
# Okabe and Ito's colours, which colour-blind readers can tell apart, and some more.
GROUP_COLORS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#6b4c9a", "#8c564b", "#9a9a00", "#777777"),
)
MOST_LABELS = 60  # more names would cover the picture, and show only under the pointer


@dataclass(frozen=True)
class Scale:
    """Evenly spaced colours from `low` to `high`.

    With a `band` there are five: two for the values below it, one for those in it, and two above.
    A value outside the band never gets the colour of one inside, whatever the range.
    """

    low: float
    high: float
    colors: tuple[str, ...]
    band: tuple[float, float] | None = None

    def __call__(self, values: np.ndarray) -> np.ndarray:
        low, high, colors = self.low, self.high, self.colors
        if self.band is None:
            found = _along(colors, low, high, values)
        else:
            first, last = self.band
            inside = WITHIN if low >= first and high <= last else colors[2:3]
            found = _along(inside, low, high, values)
            below, above = values < first, values > last
            found[below] = _along(colors[: 1 + (low < first)], low, first, values[below])
            found[above] = _along(colors[4 - (high > last) :], last, high, values[above])
        found[np.isnan(values)] = rgb(BLANK)
        return found.astype(np.uint8)


def _along(colors: Sequence[str], low: float, high: float, values: np.ndarray) -> np.ndarray:
    stops = np.linspace(low, high, len(colors))
    channels = np.array([rgb(color) for color in colors]).T
    return np.column_stack([np.interp(values, stops, channel) for channel in channels])


def inspection_of(passed: bool | None, has_tolerance: bool) -> Inspection:
    if passed is None:
        return "undecided" if has_tolerance else "not judged"
    return "pass" if passed else "fail"


def rgb(color: str) -> np.ndarray:
    return np.frombuffer(bytes.fromhex(color[1:]), np.uint8)


def color_of(number: int) -> str:
    """For one of many things. Steps of the golden angle keep any few of them apart in hue."""
    if number < len(GROUP_COLORS) - 1:
        return GROUP_COLORS[number]
    hues = 2.4 * number + np.radians([0, 120, 240])
    return "#" + ((165, 125)[number % 2] + 85 * np.cos(hues)).astype(np.uint8).tobytes().hex()


@dataclass
class Layer:
    """A mesh or cloud within about the unit ball, seen from +z with +y up."""

    vertices: np.ndarray
    faces: np.ndarray | None
    paint: str | np.ndarray  # one colour, (n, 3) colours, or (n,) values on the view's scale
    name: str = ""  # for the legend
    normals: np.ndarray | None = None  # of a cloud
    radius: float = 0.0  # of a cloud's points; by default from their number
    decal: bool = False  # a cloud that only tints the layers before it, where it faces the reader
    option: str = ""  # drawn only while the section's control "show" has this value
    extras: dict[str, np.ndarray] = field(default_factory=dict)  # (n, ...) each, for a script
    parts: Sequence[str] = ()  # names of pieces of it; extras["part"] numbers them, or is -1

    def __post_init__(self) -> None:
        self.radius = self.radius or 0.55 / len(self.vertices) ** 0.5

    def placed(self, frame: np.ndarray, **changes: Any) -> "Layer":
        """The layer after a similarity, with any other `changes`."""
        scale = scale_of(frame)
        normals = None if self.normals is None else self.normals @ frame[:3, :3].T / scale
        vertices = moved(self.vertices, frame)
        return replace(
            self, vertices=vertices, normals=normals, radius=self.radius * scale, **changes
        )

    def colors(self, scale: Scale | None) -> np.ndarray:
        if isinstance(self.paint, str):
            return np.broadcast_to(rgb(self.paint), self.vertices.shape)
        return scale(self.paint) if scale and self.paint.ndim == 1 else self.paint


@dataclass
class Control:
    """An input under a view's title."""

    name: str  # of its value, for the section's scripts
    label: str
    kind: Literal["slider", "number", "choice"]
    value: float | str
    limits: tuple[float, float] = (0.0, 1.0)  # of a slider
    options: tuple[str, ...] = ()  # of a choice


class Link(NamedTuple):
    """A line between two marks."""

    ends: tuple[int, int]
    color: str = ""
    name: str = ""
    reading: str = ""
    group: str = ""


@dataclass
class Marks:
    """Named points. Each further sequence is empty, or has an entry for every point."""

    names: Sequence[str]
    points: np.ndarray  # NaN where one has no place
    readings: Sequence[str] = ()  # what the pointer tells beside the name
    directions: Sequence[Any] | np.ndarray = ()  # the side that each is best seen from
    colors: Sequence[str] = ()
    groups: Sequence[str] = ()  # names in the legend
    hollow: Sequence[bool] = ()
    links: Sequence[Link] = ()
    inside: bool = False  # they show through the surface, as joints do
    named: bool = True  # whether their names are written without being asked for

    @property
    def placed(self) -> np.ndarray:
        return np.isfinite(self.points).all(axis=1)

    @property
    def labelled(self) -> bool:
        return self.named and len(self.names) <= MOST_LABELS


@dataclass
class Panel:
    title: str
    remark: str = field(default="", kw_only=True)  # under the title

    @property
    def controls(self) -> Sequence[Control]:
        return ()

    @property
    def legend(self) -> dict[str, str]:
        """Names, with their colours."""
        return {}


@dataclass
class View(Panel):
    layers: list[Layer]
    scale: Scale | None = None
    marks: Marks | None = None
    linked: bool = True  # turns with its section's other views
    controls: Sequence[Control] = ()
    script: str = ""  # viewer/NAME.js sets `scripts.NAME`
    quantity: str = ""  # what the scale's values are
    blank: str = "no value"  # what NaN means
    groups: dict[str, str] = field(default_factory=dict)  # of marks and lines, with their colours
    turn: np.ndarray | None = None  # the rotation that it starts in, if it is not linked
    side: int = 0  # of a map, whose layers have each vertex's extras["partner"] on the other side

    @property
    def legend(self) -> dict[str, str]:
        paints = [(layer.name, layer.paint) for layer in self.layers]
        entries = {name: paint for name, paint in paints if name and isinstance(paint, str)}
        if any(np.ndim(paint) == 1 and np.isnan(paint).any() for _, paint in paints):
            entries[self.blank] = BLANK
        return entries | self.groups


@dataclass
class Histogram(Panel):
    shares: np.ndarray  # in per cent, of equal bins over the scale
    scale: Scale
    quantiles: np.ndarray | None = None  # evenly spaced; with them a page can bin any other range


@dataclass
class Bars(Panel):
    labels: list[str]
    shares: np.ndarray  # in per cent


@dataclass
class Scatter(Panel):
    axes: list[str]  # at least two; a page lets the reader choose among them
    values: np.ndarray  # (k, axes)
    names: list[str]
    groups: list[str]  # of each point; "" for none
    hollow: np.ndarray  # (k,) bool
    one_scale: bool = True  # whether the axes have the same unit

    @property
    def controls(self) -> Sequence[Control]:
        choices = zip(("Across", "Up"), self.axes, strict=False) if self.axes[2:] else ()
        return [
            Control(way, way, "choice", axis, options=tuple(self.axes)) for way, axis in choices
        ]

    @property
    def legend(self) -> dict[str, str]:
        return {group: color_of(n) for n, group in enumerate(sorted(set(self.groups) - {""}))}

    @property
    def marks(self) -> Marks:
        legend = self.legend
        colors = [legend.get(each, BLANK if legend else color_of(0)) for each in self.groups]
        hollow = self.hollow.tolist()
        return Marks(self.names, self.values, colors=colors, groups=self.groups, hollow=hollow)


class PageLink(NamedTuple):
    """A table's cell that leads to another page."""

    text: str
    page: Path


@dataclass
class Listing:
    """A table that the reader can sort."""

    columns: list[str]
    rows: list[list[object]]
    title: str = ""
    remark: str = ""


@dataclass
class Section:
    title: str
    verdict: str
    reason: str
    facts: dict[str, str] = field(default_factory=dict)
    panels: list[Panel] = field(default_factory=list)
    listings: list[Listing] = field(default_factory=list)
    matrix: np.ndarray | None = None
    matrix_title: str = "Transform, from source to target"
    notes: list[str] = field(default_factory=list)
    inspection: Inspection | None = None  # what it found; the verdict is then on the measurement

    @property
    def status(self) -> str:
        return self.inspection or self.verdict

    def first_layers(self, view: View) -> list[Layer]:
        """Those that are drawn before any control is touched."""
        controls = [control for panel in self.panels for control in panel.controls]
        shown = [control.value for control in controls if control.name == "show"]
        return [layer for layer in view.layers if layer.option in ("", *shown)]

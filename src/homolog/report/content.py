"""What a report shows, apart from how a page or a picture draws it."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from homolog.geometry.rigid import moved, scale_of
from homolog.report.charts import Bars, Scatter
from homolog.shape import Landmarks

VERDICT_COLORS = {"good": "#1a7f4b", "ambiguous": "#a86400", "failed": "#b3261e"}
VERDICT_COLORS |= {"pass": VERDICT_COLORS["good"], "fail": VERDICT_COLORS["failed"]}


@dataclass(frozen=True)
class Scale:
    """Evenly spaced colours from `low` to `high`.

    With a `band` there are five: two for the values below it, one for all in it, and two above.
    """

    low: float
    high: float
    colors: tuple[str, ...]
    band: tuple[float, float] | None = None

    def __call__(self, values: np.ndarray) -> np.ndarray:
        stops = np.linspace(self.low, self.high, len(self.colors))
        channels = np.array([rgb(color) for color in self.colors]).T
        if self.band:
            stops = np.array([self.low, *np.repeat(self.band, 2), self.high])
            channels = channels[:, [0, 1, 2, 2, 3, 4]]
        return np.column_stack([np.interp(values, stops, c) for c in channels]).astype(np.uint8)


def rgb(color: str) -> np.ndarray:
    return np.frombuffer(bytes.fromhex(color[1:]), np.uint8)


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
    option: str = ""  # drawn only while the view's control "show" has this value
    extras: dict[str, np.ndarray] = field(default_factory=dict)  # (n, ...) each, for a script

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

    name: str  # the key of its value, for the view's script
    label: str
    kind: Literal["slider", "number", "choice", "toggle"]
    value: float | str | bool
    limits: tuple[float, float] = (0.0, 1.0)  # of a slider
    options: tuple[str, ...] = ()  # of a choice


@dataclass
class View:
    title: str
    layers: list[Layer]
    scale: Scale | None = None
    marks: Landmarks | None = None
    linked: bool = True  # turns with its section's other views
    controls: list[Control] = field(default_factory=list)
    # NAME.js in this package sets `scripts.NAME`, which runs at first and when a control changes.
    script: str = ""

    def first_layers(self) -> list[Layer]:
        """Those that are drawn before any control is touched."""
        shown = [control.value for control in self.controls if control.name == "show"]
        return [layer for layer in self.layers if layer.option in ("", *shown)]


@dataclass
class Histogram:
    title: str
    shares: np.ndarray  # in per cent, of equal bins over the scale
    scale: Scale
    quantiles: np.ndarray | None = None  # evenly spaced; with them a page can bin any other range


Panel = View | Histogram | Scatter | Bars


@dataclass
class Listing:
    """A table that the reader can sort."""

    columns: list[str]
    rows: list[list[object]]
    title: str = ""


@dataclass
class Section:
    title: str
    verdict: str
    reason: str
    facts: dict[str, str] = field(default_factory=dict)
    panels: list[Panel] = field(default_factory=list)
    listing: Listing | None = None
    matrix: np.ndarray | None = None
    notes: list[str] = field(default_factory=list)
    more_listings: list[Listing] = field(default_factory=list)

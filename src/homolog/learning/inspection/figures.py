"""The papers' figures: attention, embeddings, colours and errors, and learned graphs."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize
from scipy.spatial import KDTree

from homolog.geometry.rigid import moved
from homolog.learning.inspection.probes import Insight
from homolog.report.content import Layer, View
from homolog.report.pictures import picture, printable
from homolog.report.preview import facing, framing, simplified
from homolog.report.render import render
from homolog.shape import Shape

ROLES = ("source", "target")
_WHITE_TO_RED = LinearSegmentedColormap.from_list("", ["white", "#c00000"])
_WHITE_TO_BLACK = colormaps["hot_r"]
_MAP_PIXELS = 260
_EDGES_PER_TOKEN = 1.5
_GRAPH_TOKENS = 160


class Portrait:
    """One shape, drawn again and again in other colours."""

    def __init__(self, shape: Shape, rotation: np.ndarray | None = None) -> None:
        self.rows, self.faces = simplified(shape.vertices, shape.faces, 8000)
        self.points = shape.vertices[self.rows]
        self.rotation = facing(self.points) if rotation is None else rotation
        self.frame = framing(self.rotation, self.points)

    def nearest(self, places: np.ndarray) -> np.ndarray:
        """For each drawn vertex, the nearest of `places`."""
        return KDTree(places).query(self.points)[1]

    def draw(self, axes: Axes, colors: np.ndarray, title: str) -> None:
        """`colors` are of the drawn vertices, from 0 to 1."""
        layer = Layer(moved(self.points, self.frame), self.faces, 255 * colors[:, :3])
        axes.imshow(render(View("", [layer]), 420))
        axes.set_title(printable(title))
        axes.set_axis_off()


def draw_attention(insight: Insight, title: str, path: Path) -> None:
    order, count = insight.drawing_order(), len(insight.tokens[0])
    heads = max(map(len, insight.attention.values()))
    title = f"{title}: attention from rows to columns; the source's tokens come first"
    with picture(path, title, len(insight.attention), heads, (2.1, 2.2)) as grid:
        for row, (name, maps) in zip(grid, insight.attention.items(), strict=True):
            row[0].set_ylabel(name)
            for axes in row[len(maps) :]:
                axes.set_axis_off()
            for head, (axes, weights) in enumerate(zip(row, maps, strict=False), 1):
                across = (weights[:count, count:].sum() + weights[count:, :count].sum()) / len(
                    order
                )
                image = _shrunk(weights[np.ix_(order, order)]) ** 0.5
                extent = (0, len(order), len(order), 0)
                ceiling = np.quantile(image, 0.995) or image.max()
                axes.imshow(image, _WHITE_TO_RED, vmin=0, vmax=ceiling, extent=extent)
                for line in (axes.axhline, axes.axvline):
                    line(count, color="black", linewidth=0.4)
                axes.set(xticks=[], yticks=[], title=f"head {head}: {across:.0%} across")


def _shrunk(weights: np.ndarray) -> np.ndarray:
    starts = np.arange(0, len(weights), -(-len(weights) // _MAP_PIXELS))
    return np.add.reduceat(np.add.reduceat(weights, starts, 0), starts, 1)


def principal_components(embedding: np.ndarray) -> np.ndarray:
    """(tokens, 3) along the directions of the greatest variance."""
    centred = embedding - embedding.mean(0)
    components = centred @ np.linalg.eigh(centred.T @ centred)[1][:, :-4:-1]
    return np.pad(components, ((0, 0), (0, 3 - components.shape[1])))


def as_colors(components: np.ndarray) -> np.ndarray:
    """Three columns as red, green and blue."""
    low, high = np.quantile(components, [0.02, 0.98], axis=0)
    return ((components - low) / (high - low + 1e-12)).clip(0, 1)


def draw_embeddings(
    insight: Insight, portraits: Sequence[Portrait], title: str, path: Path
) -> None:
    owners = [each.nearest(tokens) for each, tokens in zip(portraits, insight.tokens, strict=True)]
    title = f"{title}: the three principal components of both shapes' tokens"
    with picture(path, title, 2, len(insight.embeddings), (2.2, 2.4)) as grid:
        for column, (name, embedding) in zip(grid.T, insight.embeddings.items(), strict=True):
            colors = as_colors(principal_components(embedding))
            for k, side in enumerate(insight.sides):
                portraits[k].draw(column[k], colors[side][owners[k]], f"{name}\n{ROLES[k]}")


def draw_scatter(insight: Insight, title: str, path: Path) -> None:
    """Each token has the colour of its place on its own shape."""
    title = f"{title}: principal components of the source's (dots) and target's (crosses) tokens"
    colors = np.vstack([as_colors(tokens) for tokens in insight.tokens])
    with picture(path, title, 2, len(insight.embeddings), (2.2, 2.2)) as grid:
        for column, (name, embedding) in zip(grid.T, insight.embeddings.items(), strict=True):
            components = principal_components(embedding)
            for up, axes in enumerate(column, 1):
                for side, marker in zip(insight.sides, ".x", strict=True):
                    places = components[side, 0], components[side, up]
                    axes.scatter(*places, 12, 0.85 * colors[side], marker=marker, linewidths=0.6)
                axes.set(xticks=[], yticks=[], title=f"{name}\n1 against {up + 1}")


def draw_maps(
    shapes: Sequence[Shape],
    maps: dict[str, np.ndarray],
    errors: dict[str, np.ndarray],
    scored: np.ndarray,
    title: str,
    path: Path,
) -> None:
    """Colours carried to the source by each map and, where `errors` has it, how far each is off."""
    source, target = map(Portrait, shapes)
    colors = as_colors(moved(shapes[1].vertices, target.frame))
    with picture(path, title, 1 + bool(errors), 1 + len(maps), (3, 3.2)) as grid:
        target.draw(grid[0, 0], colors[target.rows], "target")
        for axes, (name, found) in zip(grid[0, 1:], maps.items(), strict=True):
            source.draw(axes, colors[found[source.rows]], name)
        if not errors:
            return
        scale = Normalize(0, max(*(each.max() for each in errors.values()), 1e-9))
        owners = source.nearest(shapes[0].vertices[scored])
        for axes, each in zip(grid[1, 1:], errors.values(), strict=True):
            source.draw(axes, _WHITE_TO_BLACK(scale(each[owners])), f"AGE {each.mean():.4f}")
        grid[1, 0].set_axis_off()
        grid[1, 0].figure.colorbar(
            ScalarMappable(scale, _WHITE_TO_BLACK),
            grid[1, 0].inset_axes((0.4, 0.1, 0.08, 0.8)),
            label="geodesic error over the diameter",
        )


def draw_graphs(
    insight: Insight,
    portraits: Sequence[Portrait],
    shared: Sequence[np.ndarray] | None,
    title: str,
    path: Path,
) -> None:
    """The heaviest edges among some of the tokens. `shared` flags the tokens in the overlap."""
    key = "" if shared is None else "; blue tokens lie in the overlap"
    with picture(
        path, f"{title}: the heaviest edges{key}", len(insight.edges), 2, (4.5, 4.5)
    ) as grid:
        for row, (name, edges) in zip(grid, insight.edges.items(), strict=True):
            for k, (axes, side) in enumerate(zip(row, insight.sides, strict=True)):
                portrait = portraits[k]
                places = moved(insight.tokens[k][:_GRAPH_TOKENS], portrait.frame)[:, :2]
                ends, weights = heaviest_edges(edges[side, side][: len(places), : len(places)])
                axes.scatter(*moved(portrait.points, portrait.frame)[:, :2].T, 2, "#cccccc", lw=0)
                widths = 0.3 + 1.2 * weights / weights.max(initial=1e-30)
                axes.add_collection(
                    LineCollection(places[ends], color="#c00000", lw=widths, alpha=0.6)
                )
                inside = np.zeros(len(places), bool) if shared is None else shared[k][: len(places)]
                axes.scatter(*places.T, 14, np.where(inside, "#1f6fc4", "#444444"), lw=0, zorder=3)
                axes.set(xlim=(-1, 1), ylim=(-1, 1), aspect=1, title=f"{name}, {ROLES[k]}")
                axes.set_axis_off()


def heaviest_edges(edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(k, 2) pairs of different tokens, heaviest first, and their weights both ways together."""
    # Shuffled, so that the equal weights of a fixed graph do not all go to the first tokens.
    ends = np.random.default_rng(0).permutation(np.column_stack(np.triu_indices(len(edges), 1)))
    weights = (edges + edges.T)[*ends.T]
    kept = np.argsort(-weights, kind="stable")[: int(_EDGES_PER_TOKEN * len(edges))]
    kept = kept[weights[kept] > 0]
    return ends[kept], weights[kept]

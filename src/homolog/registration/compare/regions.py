"""The connected regions that are extra, missing, or out of tolerance by more than noise."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from scipy.spatial import KDTree

from homolog.geometry.normals import local_planes
from homolog.geometry.scatter import distinct_tree, patches, some_rows
from homolog.geometry.voxels import group, rows_by_label, scrambled
from homolog.registration.compare.settings import SETTINGS
from homolog.registration.compare.states import Measurement, State
from homolog.shape import Floats, Indices

Kind = Literal["deviation", "missing", "extra"]
Band = tuple[float, float]

_BLOCK = 1 << 15
_MEDIAN_ERROR = 1.25  # a median's standard error, in a mean's
_AREA_RANKS = 25
_MEASURED = 2000  # points of a region whose area is measured


@dataclass(frozen=True, eq=False)
class Region:
    """A connected part that is out of tolerance on one side, missing, or extra."""

    position: Floats  # (3,) where it is worst, in the reference's frame
    depth: float  # the signed deviation there, with the noise taken out
    area: float
    volume: float  # between it and the reference, with the deviation's sign
    indices: Indices = field(repr=False)  # of the scan's points that show it
    kind: Kind
    box: Floats  # (2, 3) corners that hold it, as `ignore` takes them
    proven: bool = True  # if not, it may be no fault of the part, as a tool that lies beside it

    def to_dict(self) -> dict[str, Any]:
        figures = {"depth": self.depth, "area": self.area, "volume": self.volume}
        place = {"position": self.position.tolist(), "box": self.box.ravel().tolist()}
        return {
            "kind": self.kind,
            **place,
            **figures,
            "points": len(self.indices),
            "proven": self.proven,
        }


def deviating_regions(measured: Measurement, band: Band) -> list[Region]:
    """Against a mesh. Their indices are rows of the measurement, as in the other functions here."""
    on = np.flatnonzero(measured.on_part)
    copies, firsts = group(scrambled(measured.points[on]))
    chosen = on[firsts]
    if len(chosen) < SETTINGS.fewest_points:
        return []
    points, raw = measured.points[chosen], measured.deviation[chosen]
    flattened = raw.clip(-4 * measured.noise, 4 * measured.noise)
    places = points - flattened[:, None] * measured.directions[chosen]
    # With the directions as further coordinates, the two sides of a thin wall are not neighbours.
    sided = np.hstack([places, measured.spacing * measured.directions[chosen]])
    tree = KDTree(sided, balanced_tree=False)
    values, errors, shared = _smoothed(tree, raw, band, measured.noise)
    joining, found = -SETTINGS.fringe * (band[1] - band[0]) / 2, []
    for side, excess in ((-1, band[0] - values), (1, values - band[1])):
        for members in _groups(places, excess, errors, joining, shared, measured.spacing):
            found.append((side, members, excess[members]))
    found = sorted(found, key=lambda each: -each[2].max())[: SETTINGS.most_regions]
    owners = np.full(len(chosen), -1)
    for number, (_, members, _) in enumerate(found):
        owners[members] = number
    regions = []
    for (side, members, excess), rows in zip(found, rows_by_label(on, owners[copies]), strict=True):
        peak, areas = members[excess.argmax()], _areas(tree, tree.data[members])
        depth = _sharpened(tree, raw, peak, values[peak], side, measured.noise)
        figures = depth, areas.sum(), areas @ values[members]
        regions.append(_region(measured, "deviation", rows, points[members], excess, *figures))
    return regions


def changed_groups(measured: Measurement, band: Band) -> list[np.ndarray]:
    """Between clouds: the rows of each region, whose values are means already."""
    assert measured.detection is not None
    values, errors = np.where(measured.on_part, measured.deviation, np.nan), measured.detection / 2
    shared = int(np.pi * SETTINGS.cylinder_spacings**2) // 4
    spacing = SETTINGS.change_spacings * measured.spacing
    # In foliage a lone cylinder can be far off by chance. A true change lifts its neighbours too.
    sure = SETTINGS.fewest_points
    return [
        members
        for excess in (band[0] - values, values - band[1])
        for members in _groups(measured.points, excess, errors, errors, shared, spacing, sure)
    ]


def changed_regions(measured: Measurement, groups: list[np.ndarray], band: Band) -> list[Region]:
    assert measured.areas is not None and measured.volumes is not None
    excess = np.maximum(band[0] - measured.deviation, measured.deviation - band[1])
    regions = []
    for rows in sorted(groups, key=lambda rows: -excess[rows].max())[: SETTINGS.most_regions]:
        depth = measured.deviation[rows[excess[rows].argmax()]]
        figures = depth, measured.areas[rows].sum(), measured.volumes[rows].sum()
        places = measured.points[rows]
        regions.append(_region(measured, "deviation", rows, places, excess[rows], *figures))
    return regions


def unshared_regions(measured: Measurement) -> list[Region]:
    """Extra material where the scan has it, and missing material where the reference has it."""
    regions: list[Region] = []
    if not np.isin(measured.states, (State.MISSING, State.EXTRA)).any():
        return regions
    tree = distinct_tree(measured.points) if measured.areas is None else None
    kinds: dict[Kind, State] = {"missing": State.MISSING, "extra": State.EXTRA}
    for kind, state in kinds.items():
        rows = np.flatnonzero(measured.states == state)
        is_extra = state == State.EXTRA
        places = measured.points[rows] if is_extra else measured.feet(rows)
        labels = patches(places, SETTINGS.object_spacings * measured.spacing)
        largest = sorted(rows_by_label(np.arange(len(rows)), labels), key=len, reverse=True)
        for members in largest[: SETTINGS.most_regions]:
            own, heights = rows[members], measured.deviation[rows[members]]
            some = own[some_rows(len(own), _MEASURED)]
            areas = len(own) / len(some) * _covered_areas(measured, tree, some)
            depth = np.quantile(heights, 0.95 if is_extra else 0.05)
            figures = depth, areas.sum(), areas @ measured.deviation[some]
            regions.append(_region(measured, kind, own, places[members], np.abs(heights), *figures))
    return regions


def _covered_areas(measured: Measurement, tree: KDTree | None, rows: np.ndarray) -> np.ndarray:
    """Of the reference, by each of these points. A flank covers none."""
    if tree is None:
        return np.asarray(measured.areas)[rows]
    points = measured.points[rows]
    slants = np.abs(np.vecdot(local_planes(tree, points).normals, measured.directions[rows]))
    return slants * np.quantile(_areas(tree, points), 0.2)  # a rim has only half its neighbours


def _region(
    measured: Measurement,
    kind: Kind,
    rows: np.ndarray,
    places: np.ndarray,
    excess: np.ndarray,
    depth: float,
    area: float,
    volume: float,
) -> Region:
    # The middle of the worst part is steadier than the one worst point.
    weights = (excess - 0.6 * excess.max()).clip(0)
    core = places[weights > 0]
    position = core[np.linalg.norm(core - weights @ places / weights.sum(), axis=1).argmin()]
    margin = SETTINGS.box_spacings * measured.spacing
    box = np.array([places.min(axis=0) - margin, places.max(axis=0) + margin])
    proven = not measured.doubtful[rows].all()
    return Region(position, float(depth), float(area), float(volume), rows, kind, box, proven)


def _smoothed(
    tree: KDTree, raw: np.ndarray, band: Band, noise: float
) -> tuple[np.ndarray, np.ndarray, int]:
    """Local medians where they may be near a limit, their standard errors, and their size."""
    middle, half = np.mean(band), (band[1] - band[0]) / 2
    count = min(int(np.clip((6 * noise / half) ** 2, *SETTINGS.neighbours)), tree.n)
    values, errors = raw.copy(), np.full(len(raw), _MEDIAN_ERROR * noise / np.sqrt(count))
    doubtful = np.flatnonzero(
        np.abs(raw - middle)
        > max((1 - SETTINGS.fringe) * half - noise, half / 2) * (noise < half / 2)
    )
    for start in range(0, len(doubtful), _BLOCK):
        rows = doubtful[start : start + _BLOCK]
        near = raw[tree.query(tree.data[rows], range(1, count + 1))[1]]
        sharp = np.median(near[:, : SETTINGS.sharp_neighbours], axis=1)
        values[rows] = np.median(near, axis=1).clip(sharp - 3 * noise, sharp + 3 * noise)
    return values, errors, count


def _groups(
    places: np.ndarray,
    excess: np.ndarray,
    errors: np.ndarray,
    joining: float | np.ndarray,
    shared: int,
    spacing: float,
    fewest_sure: int = 1,
) -> list[np.ndarray]:
    """The rows of each region beyond one limit. `shared` neighbours have much the same error."""
    # The more of the surface lies close to the limit, the further chance alone carries some of it.
    trials = np.count_nonzero(excess > -3 * errors) / shared
    sure = excess > (np.sqrt(2 * np.log(1 + trials)) + SETTINGS.certainty) * errors
    if not sure.any():
        return []
    rows = np.flatnonzero(excess > joining)
    labels = patches(places[rows], spacing)
    beyond = excess[rows] > 0
    real = (np.bincount(labels, sure[rows]) >= fewest_sure) & (
        np.bincount(labels, beyond) >= SETTINGS.fewest_points
    )
    return rows_by_label(rows, np.where(beyond & real[labels], labels, -1))


def _sharpened(
    tree: KDTree, raw: np.ndarray, peak: int, depth: float, side: float, noise: float
) -> float:
    """A median blunts a pointed fault. The second worst point around its peak does less so."""
    around = side * raw[tree.query(tree.data[peak], min(SETTINGS.neighbours[0], tree.n))[1]]
    return float(side * max(side * depth, np.sort(around)[-2] - noise))


def _areas(tree: KDTree, points: np.ndarray) -> np.ndarray:
    """Of each point. Averaged over several ranks of neighbours, the rings of a grid even out."""
    stride, count = len(points) // _MEASURED + 1, min(_AREA_RANKS, tree.n)
    reaches = tree.query(points[::stride], range(count // 2 + 1, count + 1))[0]
    areas = np.pi * np.mean(reaches**2 / np.arange(count // 2, count), axis=1)
    return areas.repeat(stride)[: len(points)]

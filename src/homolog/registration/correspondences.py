"""Pair the samples that look alike. Each match also says how the source would have to turn."""

import numpy as np

from homolog.geometry.normals import frames_around
from homolog.geometry.rigid import rotation_about
from homolog.registration.consensus import Correspondences
from homolog.registration.description import SHARPNESS
from homolog.registration.graph import Prior
from homolog.registration.pair import DescribedPair
from homolog.registration.settings import SETTINGS, Effort
from homolog.shape import Both

_BLOCK = 1 << 18  # similarities held at once
_PLACE = 32  # consecutive samples, which the tree's order keeps within a few voxels


def correspond(
    pair: DescribedPair,
    effort: Effort,
    priors: tuple[Prior | None, Prior | None] = (None, None),
    rotation: np.ndarray | None = None,
) -> Correspondences:
    """The most salient samples of each cloud look for partners in the other.

    With a `rotation`, only for those that it would turn them onto.
    """
    up = pair.problem.up
    # Directions that the two clouds share, as columns.
    axes = up and (up[0][:, None], up[1][:, None]) if rotation is None else (np.eye(3), rotation)
    sizes = [len(side.saliency) for side in pair.sides]

    def ask(side: int) -> np.ndarray:
        if sizes[side] > SETTINGS.map_ratio * sizes[1 - side]:  # few of a map's have a partner
            return np.empty((0, 3), int)
        more = SETTINGS.map_partners if sizes[1 - side] > SETTINGS.map_ratio * sizes[side] else 1
        rows = np.argsort(-pair.sides[side].saliency, kind="stable")[: effort.queries]
        return best_partners(pair, side, rows, effort.partners * more, priors[side], axes)

    forward, backward = pair.problem.workers.both(ask)
    found = with_rotations(pair, np.vstack([forward, backward[:, [1, 0, 2]]]))
    if axes is None or found.rotations is None:
        return found
    cosines = (found.rotations @ axes[0] * axes[1]).sum(axis=1).min(axis=1)
    kept = cosines >= min(np.cos(np.radians(SETTINGS.consensus.degrees)), cosines.max())
    return Correspondences(*(np.asarray(column)[kept] for column in found))


def best_partners(
    pair: DescribedPair,
    side: int,
    rows: np.ndarray,
    count: int,
    prior: Prior | None = None,
    axes: Both | None = None,
) -> np.ndarray:
    """(count * rows, 3): a row of `side`, a partner, and 1 if their normals oppose. Best first."""
    asking, asked = pair.sides[side], pair.sides[1 - side]
    size, signs = len(asked.saliency), np.array([1, -1])[:, None, None]
    # The next column marks down the samples that resemble everything.
    queries = [asking.descriptors[:, rows], np.ones((len(rows), 1))]
    keys = [asked.descriptors, pair.background[1 - side][:, None] / (-2 * SHARPNESS)]
    if axes is not None:  # subtracts the squared difference of the normals along those axes
        along = asked.cloud.normals @ axes[1 - side]
        queries.append(signs[: len(queries[0])] * (asking.cloud.normals[rows] @ axes[side]))
        keys[1:] = keys[1] - np.vecdot(along, along)[:, None] / 2, signs[: len(keys[0])] * along
    query = _side_by_side(queries).swapaxes(0, 1).copy()
    # In a map, a sample's best partners are mostly neighbours. One for each place is worth more.
    members = _PLACE if size > SETTINGS.map_ratio * len(asking.saliency) else 1
    columns = np.resize(np.arange(size), (-(-size // members), members)).T.ravel()
    key = _side_by_side(keys)
    key = (key if members == 1 else key[:, columns]).reshape(-1, query.shape[2]).T

    def block(start: int) -> np.ndarray:
        scores = query[start : start + step].reshape(-1, len(key)) @ key
        scores = scores.reshape(-1, 2, members, len(columns) // members)
        if prior is not None:
            odds = prior.odds[prior.asking[rows[start : start + step]]][:, prior.asked[columns]]
            scores += odds.reshape(scores[:, :1].shape) * (SETTINGS.graph_weight / SHARPNESS)
        flips, best = _best_of_places(scores, count)
        return np.dstack([columns[best], flips])

    step = max(_BLOCK // size, 16)
    partners = np.hstack(pair.problem.workers.map(block, range(0, len(rows), step)))
    return np.column_stack([np.tile(rows, count), partners.reshape(-1, 2)])


def _best_of_places(scores: np.ndarray, count: int) -> Both:
    """(count, rows) flips, and columns of the last two axes of (rows, 2, members, places)."""
    rows, places = np.arange(len(scores)), scores.shape[3]
    tops = (scores.max(axis=2) if scores.shape[2] > 1 else scores).reshape(len(rows), -1)
    best = np.empty((count, len(rows)), np.int64)
    for rank in range(count):
        best[rank] = tops.argmax(axis=1)
        tops[rows, best[rank]] = -np.inf
    flips, chosen = np.divmod(best, places)
    return flips, scores[rows, flips, :, chosen].argmax(axis=2) * places + chosen


def _side_by_side(parts: list[np.ndarray]) -> np.ndarray:
    whole = [np.broadcast_to(each, (*parts[0].shape[:2], each.shape[-1])) for each in parts]
    return np.concatenate(whole, axis=2, dtype=np.float32)


def with_rotations(pair: DescribedPair, matches: np.ndarray) -> Correspondences:
    """`matches` as `best_partners` gives them for the source; repeats are dropped."""
    source, target = pair.sides
    keys = matches @ (2 * len(target.saliency), 2, 1)
    rows, columns, flips = matches[np.unique(keys, return_index=True)[1]].T
    cosines = np.vecdot(source.descriptors[0, rows], target.descriptors[flips, columns])
    evidence = SHARPNESS * cosines - (pair.background[0][rows] + pair.background[1][columns]) / 2

    x, y = np.split(source.arrows[0, rows], 2, axis=1)
    u, v = np.split(target.arrows[flips, columns], 2, axis=1)
    cosine, sine = (u * x + v * y).sum(axis=1), (v * x - u * y).sum(axis=1)
    angle = np.arctan2(sine, cosine, dtype=np.float64)[:, None]
    start = frames_around(source.cloud.normals[rows])
    end = frames_around(target.cloud.normals[columns])
    end[:, 1:] *= (1 - 2 * flips)[:, None, None]
    turns = rotation_about(angle * (0, 0, 1))
    weights = (evidence.clip(0.5, 6) * np.hypot(cosine, sine).clip(0.1)).astype(np.float64)
    places = source.cloud.points[rows], target.cloud.points[columns]
    return Correspondences(*places, end.mT @ turns @ start, weights)

"""Pair the samples that look alike. Each match also says how the source would have to turn."""

from typing import NamedTuple

import numpy as np

from homolog.geometry.normals import frames_around
from homolog.registration.describe import SHARPNESS, token_inputs
from homolog.registration.pair import DescribedPair
from homolog.registration.settings import SETTINGS, Effort

_BLOCK = 1 << 18  # similarities held at once


class Correspondences(NamedTuple):
    source: np.ndarray  # (m, 3) in voxels
    target: np.ndarray  # (m, 3)
    rotations: np.ndarray  # (m, 3, 3), typically within 20 degrees if the match is true
    weights: np.ndarray  # (m,)


def correspond(pair: DescribedPair, effort: Effort, graph: bool = False) -> Correspondences:
    """The most salient samples of each cloud look for partners in the other."""
    priors = _graph_priors(pair) if graph else (None, None)

    def ask(side: int) -> np.ndarray:
        rows = np.argsort(-pair.sides[side].saliency, kind="stable")[: effort.queries]
        return best_partners(pair, side, rows, effort.partners, priors[side])

    forward, backward = pair.problem.workers.both(ask)
    found = with_rotations(pair, np.vstack([forward, backward[:, [1, 0, 2]]]))
    if pair.problem.up is None:
        return found
    upright = found.rotations @ pair.problem.up[0] @ pair.problem.up[1]
    kept = upright >= min(np.cos(np.radians(SETTINGS.turn_slack)), upright.max())
    return Correspondences(*(column[kept] for column in found))


def best_partners(
    pair: DescribedPair, side: int, rows: np.ndarray, count: int, prior: tuple | None = None
) -> np.ndarray:
    """(count * rows, 3): a row of `side`, a partner, and 1 if their normals oppose. Best first.

    `prior` holds log odds between tokens, and the token of each asking and each asked sample.
    """
    asking, asked, up = pair.sides[side], pair.sides[1 - side], pair.problem.up
    size = len(asked.saliency)
    # The last column marks down the samples that resemble everything.
    queries = [asking.descriptors[0, rows], np.ones(len(rows))]
    keys = [np.concatenate(asked.descriptors), np.tile(pair.background[1 - side], 2) / -2]
    keys[1] /= SHARPNESS
    if up is not None:  # partners' normals rise alike: this subtracts their squared difference
        rises = np.outer((1, -1), asked.cloud.normals @ up[1 - side]).ravel()
        queries.append(asking.cloud.normals[rows] @ up[side])
        keys[1:] = keys[1] - rises**2 / 2, rises
    query, key = (np.column_stack(each).astype(np.float32) for each in (queries, keys))

    def block(start: int) -> np.ndarray:
        scores = query[start : start + step] @ key.T
        if prior is not None:
            odds, own, theirs = prior
            view = scores.reshape(len(scores), 2, size)
            view += odds[own[rows[start : start + step]]].take(theirs, axis=1)[:, None]
        best = np.empty((count, len(scores)), np.int64)
        for rank in range(count):
            best[rank] = scores.argmax(axis=1)
            scores[np.arange(len(scores)), best[rank]] = -np.inf
        return best

    step = max(_BLOCK // size, 16)
    partners = np.hstack(pair.problem.workers.map(block, range(0, len(rows), step)))
    return np.column_stack([np.tile(rows, count), *np.divmod(partners.ravel(), size)[::-1]])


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
    end[:, 0], end[:, 1] = (
        np.cos(angle) * end[:, 0] + np.sin(angle) * end[:, 1],
        np.cos(angle) * end[:, 1] - np.sin(angle) * end[:, 0],
    )
    weights = (evidence.clip(0.5, 6) * np.hypot(cosine, sine).clip(0.1)).astype(np.float64)
    places = source.cloud.points[rows], target.cloud.points[columns]
    return Correspondences(*places, end.mT @ start, weights)


def _graph_priors(pair: DescribedPair) -> tuple[tuple | None, tuple | None]:
    """RGM's soft matching of the two clouds' tokens (Fu et al., 2021), from each side."""
    if (model := pair.problem.model) is None:
        return None, None
    _, (own, theirs), inputs = token_inputs(pair.clouds, model.settings["tokens"])
    matching = model.run(moments=inputs["token_moments"][0, :2], **inputs)[3][0, :-1, :-1]
    odds = np.log(matching + np.float32(1e-3)) * np.float32(SETTINGS.graph_weight / SHARPNESS)
    return (odds, own, theirs), (odds.T.copy(), theirs, own)

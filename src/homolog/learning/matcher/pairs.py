"""Training pairs: two views as tokens, with the truth at queried points."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from homolog.learning.matcher.subjects import Subject
from homolog.learning.matcher.views import TIPS, View, limb_of, view_of
from homolog.matching.tokens import Tokens, tokenise

_SHARED_WITHIN = 0.045  # a point this near the other view, at rest, is on both
# This share of the cut pairs shows two limbs, as when `match` zooms in on a small part. Some are
# of different limbs, so that the network learns to say so.
_LIMB_PAIRS, _OTHER_LIMB, _OPPOSITE_LIMB = 0.3, 0.15, 0.25
_CUT_CAPTURES = 0.3


class Truth(NamedTuple):
    token_keys: np.ndarray  # (t, 6) as `Subject.keys`
    query_keys: np.ndarray  # (q, 6)
    shared: np.ndarray  # (q,) 1 where the other view has the point too
    body: np.ndarray  # (t, 3) the place on an upright body; NaN if the subject has no front


def draw_pair(
    subjects: tuple[Subject, Subject],
    rng: np.random.Generator,
    tokens: int,
    queries: int,
    clouds: float,
    parts: float,
) -> list[tuple[Tokens, Truth]]:
    """Views of two subjects that share their keys, or of one subject twice.

    `clouds` is the chance that a view has no faces, and `parts` that one of the two is cut.
    """
    views = _views(subjects, rng, clouds, parts)
    keys = [subject.keys[view.nodes] for subject, view in views]
    trees = [cKDTree(each, balanced_tree=False) for each in keys]
    # Half the sites come from each view, so that a small part is queried as densely as the whole.
    sites = np.concatenate([rng.choice(each, queries // 2) for each in keys])
    mirrored = rng.random() < 0.5
    sides = []
    for i, (subject, view) in enumerate(views):
        gaps, nearest = trees[i].query(sites, distance_upper_bound=_SHARED_WITHIN)
        asked = np.where(np.isfinite(gaps), nearest, rng.integers(len(view.nodes), size=len(sites)))
        sides.append(_side(subject, view, asked, trees[1 - i], tokens, mirrored, rng))
    return sides


def _views(
    subjects: tuple[Subject, Subject], rng: np.random.Generator, clouds: float, parts: float
) -> list[tuple[Subject, View]]:
    cut = rng.random() < parts
    bare = rng.random(2) < (clouds / 2 if cut else clouds)  # a part is hard enough with its faces
    if subjects[0].rig.extents is not None:  # its captures are cut already, and it has no limbs
        cut = cut and rng.random() < _CUT_CAPTURES
    if not cut or subjects[0].rig.extents is not None or rng.random() > _LIMB_PAIRS:
        partial = (cut, cut and rng.random() < 0.12)
        return [(subjects[i], view_of(subjects[i], rng, bare[i], partial[i])) for i in range(2)]
    tips = subjects[0].keys[rng.integers(TIPS, size=2), :3]
    if (draw := rng.random()) > _OTHER_LIMB + _OPPOSITE_LIMB:
        tips[1] = tips[0]
    elif draw > _OTHER_LIMB and subjects[0].rig.bilateral:
        tips[1] = tips[0] * (-1, 1, 1)
    shares = np.exp(rng.uniform(np.log(0.045), np.log(0.2)) + rng.normal(0, 0.25, 2)).clip(max=1)
    close = [subject.close or subject for subject in subjects]
    return [(close[i], limb_of(close[i], rng, bare[i], tips[i], shares[i])) for i in range(2)]


def _side(
    subject: Subject,
    view: View,
    asked: np.ndarray,
    other: cKDTree,
    count: int,
    mirrored: bool,
    rng: np.random.Generator,
) -> tuple[Tokens, Truth]:
    tokens, seeds, _ = tokenise(
        view.points, view.graph, count, int(rng.integers(len(view.nodes))), asked
    )
    token_keys, query_keys = subject.keys[view.nodes[seeds]], subject.keys[view.nodes[asked]]
    shared = other.query(query_keys, distance_upper_bound=1.4 * _SHARED_WITHIN)[0] < np.inf
    body = token_keys[:, :3] / subject.keys[: subject.coarse.shape[0], :3].std(0)
    body[:, 0] = np.tanh(2.5 * body[:, 0]) * (-1.5 if mirrored else 1.5)
    if not subject.rig.bilateral:
        body[:] = np.nan
    truth = Truth(token_keys, query_keys, shared.astype(np.float32), body)
    return tokens.mirrored() if mirrored else tokens, truth

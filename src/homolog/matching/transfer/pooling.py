"""One set of landmarks from the estimates that several templates give."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from homolog.geometry.scatter import diagonal
from homolog.geometry.surface import Surface
from homolog.io.validate import validate
from homolog.matching.transfer.depth import is_deep
from homolog.matching.transfer.settings import SETTINGS
from homolog.shape import InputError, Landmarks, Shape, Verdict

Key = tuple[str, int]  # a name, and how often its set has used it before


def paired(sets: Sequence[Landmarks], origins: Sequence[str]) -> list[Landmarks]:
    """The sets with the same landmarks in the same order, unplaced where a set lacks one.

    Names always win. Only sets that share no name with the first, even through others, go by
    order, and the notes then say so.
    """
    keys, notes = _keys(sets, origins), []
    (members, order), *others = _linked(keys)
    rows = {n: [order.index(key) for key in keys[n]] for n in members}
    for members, own in others:
        origin = origins[members[0]]
        if len(own) != len(order):
            raise InputError(
                f"{origin}: these {len(own)} share no name with the {len(order)} of {origins[0]}, "
                "so they cannot be paired; give them the same names"
            )
        rows |= {n: [own.index(key) for key in keys[n]] for n in members}
        notes.append(f"{origin}: paired with {origins[0]} by order, since they share no name")
    names, descriptions = np.empty((2, len(order)), object)
    for n in reversed(rows):  # the first set has the last word
        names[rows[n]], descriptions[rows[n]] = sets[n].names, sets[n].descriptions or ""
    if alone := [
        names[r]
        for r, votes in enumerate(np.bincount(np.concatenate([*rows.values()])))
        if votes == 1 < len(sets)
    ]:
        notes.append(f"only one of the sets has these landmarks: {', '.join(alone)[:400]}")
    described = list(descriptions) if any(each.descriptions for each in sets) else None
    result = []
    for n, marks in enumerate(sets):
        points = np.full((len(order), 3), np.nan)
        points[rows[n]] = marks.points
        facts = marks.space, described, None, sets[0].unit, sets[0].markup
        result.append(Landmarks(list(names), points, *facts, notes=tuple(notes)))
    return result


def _keys(sets: Sequence[Landmarks], origins: Sequence[str]) -> list[list[Key]]:
    """Case and blanks count only if a set tells two landmarks apart by them."""
    names = [["".join(name.split()).casefold() for name in each.names] for each in sets]
    if any(len({*own}) < len({*each.names}) for own, each in zip(names, sets, strict=True)):
        names = [each.names for each in sets]
    keys, counts = [], dict[str, int]()
    for own, origin in zip(names, origins, strict=True):
        seen = defaultdict[str, Iterator[int]](count)
        keys.append([(name, next(seen[name])) for name in own])
        for name, times in Counter(own).items():
            if counts.setdefault(name, times) != times:
                raise InputError(
                    f"{origin}: {times} are called {name[:60]!r}, and {counts[name]} in another "
                    "set, so they cannot be paired; give each its own name"
                )
    return keys


def _linked(keys: list[list[Key]]) -> Iterator[tuple[list[int], list[Key]]]:
    """The sets that shared names connect, and all their names, each after its forerunner."""
    left = list(range(len(keys)))
    while left:
        members = [left.pop(0)]
        order = list(keys[members[0]])
        while joining := [n for n in left if {*order} & {*keys[n]}]:
            place = 0
            for key in keys[joining[0]]:
                if key not in order:
                    order.insert(place, key)
                place = order.index(key) + 1
            members.append(joining[0])
            left.remove(joining[0])
        yield members, order


def robust_means(estimates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From (k, l, 3) with NaN for gaps: l points, and the estimates' rms distance from each.

    Cauchy weights from the median on, so that one slip does not move a point.
    """
    known = np.isfinite(estimates).all(axis=2).any(axis=0)
    means, spread = np.full(estimates.shape[1:], np.nan), np.full(len(known), np.nan)
    if not known.any():
        return means, spread
    estimates = estimates[:, known]
    points = np.nanmedian(estimates, axis=0)
    distances = np.linalg.norm(estimates - np.nanmean(estimates, axis=0), axis=2)
    width = SETTINGS.outlier_spreads * np.nanmedian(distances) + 1e-30
    for _ in range(10):
        distances = np.linalg.norm(estimates - points, axis=2)
        weights = np.nan_to_num(1 / (1 + (distances / width).clip(max=1e9) ** 2))[..., None]
        points = (weights * np.nan_to_num(estimates)).sum(axis=0) / weights.sum(axis=0)
    means[known], spread[known] = points, np.sqrt(np.nanmean(distances**2, axis=0))
    return means, spread


def trusted(verdicts: Sequence[Verdict]) -> list[int]:
    """The places of those with the best verdict. The others have no say."""
    best = min(verdicts, key=("good", "ambiguous", "failed").index)
    return [place for place, verdict in enumerate(verdicts) if verdict == best]


def pooled_landmarks(estimates: Sequence[Landmarks], target: Shape) -> Landmarks:
    """For estimates of the same landmarks, in the same order, on `target`."""
    if len(estimates) == 1:
        return estimates[0]
    points, spread = robust_means(np.array([marks.points for marks in estimates]))
    votes = np.sum([marks.placed for marks in estimates], axis=0)
    deep = is_deep(np.vstack([marks.points for marks in estimates]), target)
    on = 2 * deep.reshape(len(estimates), -1).sum(0) < votes
    target = validate(target, "the target")[0]
    points[on] = Surface(target.vertices, target.faces).project(points[on]).points
    confidence = np.sum([np.asarray(marks.confidence) for marks in estimates], axis=0)
    spread[votes < 2] = np.nan
    notes = dict.fromkeys(note for marks in estimates for note in marks.notes)
    if names := disputed(estimates[0].names, spread, target):
        notes[f"the templates put these landmarks in quite different places: {names}"] = None
    found = {"points": points, "confidence": confidence / votes.clip(1), "spread": spread}
    return replace(estimates[0], **found, notes=tuple(notes))


def disputed(names: Sequence[str], spread: np.ndarray, shape: Shape) -> str:
    """Those whose estimates lie too far apart to be of one landmark."""
    far = spread > SETTINGS.far * diagonal(shape.vertices)
    return ", ".join(name for name, flag in zip(names, far, strict=True) if flag)[:400]

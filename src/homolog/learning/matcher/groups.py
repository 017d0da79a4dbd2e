"""Several views of one kind of body, any two of which make a pair."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from homolog.learning.matcher.subjects import Subject
from homolog.learning.matcher.views import TIPS, Form, View, cut, limb, posed, view_of

# What the even and the odd views of a group are. "part" is a cut one against a whole one.
Style = Literal["whole", "fused", "part", "depth", "overlap", "limbs"]

_CUT_STYLES: dict[Style, float] = {"part": 0.19, "depth": 0.13, "overlap": 0.6, "limbs": 0.08}
_CUT_CAPTURES = 0.3  # heads come as masks and busts already, so fewer of them are cut
# Some views show another limb, so that the network learns to say so.
_OTHER_LIMB, _OPPOSITE_LIMB = 0.08, 0.17
_ANCHORED = 0.2  # of the groups of parts spare one place; the rest overlap by chance
_CAPPED = 0.06  # of the cut meshes are closed again


@dataclass(frozen=True)
class Chances:
    clouds: float  # that a whole view has no faces
    parts: float  # that a group has partial views
    fused: float  # that a group of whole views has fused ones


def draw_style(subject: Subject, rng: np.random.Generator, chances: Chances) -> Style:
    captured = subject.rig.extents is not None
    if rng.random() >= chances.parts * (_CUT_CAPTURES if captured else 1):
        return "fused" if rng.random() < chances.fused else "whole"
    style = list(_CUT_STYLES)[rng.choice(len(_CUT_STYLES), p=list(_CUT_STYLES.values()))]
    return "part" if captured and style == "limbs" else style


def draw_views(
    subjects: list[Subject], rng: np.random.Generator, style: Style, clouds: float
) -> list[View]:
    """One view of each subject. They share their keys, or are one subject several times."""
    keys, views = subjects[0].keys[:, :3], []
    is_anchored = style == "overlap" and rng.random() < _ANCHORED
    anchor, tip = keys[rng.choice(subjects[0].even)], keys[rng.integers(TIPS)]
    share = np.exp(rng.uniform(np.log(0.045), np.log(0.2)))
    for number, subject in enumerate(subjects):
        body = posed(subject.close or subject if style == "limbs" else subject, rng)
        marked = number % 2 == 0
        is_cut = style in ("overlap", "limbs") or (style == "part" and marked)
        if style == "limbs":
            place, draw = tip, rng.random()
            if draw < _OTHER_LIMB:
                place = keys[rng.integers(TIPS)]
            elif draw < _OTHER_LIMB + _OPPOSITE_LIMB and subject.rig.bilateral:
                place = tip * (-1, 1, 1)
            body = limb(body, rng, place, min(share * rng.lognormal(0, 0.25), 1))
        elif is_cut:
            spared = int(np.linalg.norm(subject.keys[:, :3] - anchor, axis=1).argmin())
            body = cut(body, rng, spared if is_anchored else None)
        form: Form = "mesh"
        if style == "depth" and marked:
            form = "depth"
        elif (style == "fused" and marked) or (is_cut and rng.random() < _CAPPED):
            form = "fused"
        # A part or a fused shape is hard enough against a mesh.
        elif rng.random() < (clouds if style == "whole" else clouds / 4):
            form = "cloud"
        views.append(view_of(body, rng, form))
    return views

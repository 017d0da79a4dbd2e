"""Procedural bones, tools, furniture, vessels and soft toys, as skeletons of varied proportions."""

import numpy as np

from homolog.geometry.mesh import unit
from homolog.learning.synthesis.relatives import Measures, Plan
from homolog.learning.synthesis.skeleton import Skeleton, X, Y, Z


def long_bone(rng: np.random.Generator, u: Measures) -> Skeleton:
    """A bowed shaft, with a head, condyles and processes at its ends."""
    body = Skeleton(0.12, bilateral=False, handed=True)
    shaft = u(0.03, 0.07)
    steps = 0.25 * (Y + np.outer([-1, -0.3, 0.3, 1], rng.normal(0, 0.07, 3)))
    radii = shaft * np.array([u(1.3, 2), 1.05, 1, 1.05, u(1.1, 1.8)])
    top = body.limb(-1, 0 * Y, steps, radii, 0.03, u(0, 0.4) * Z)
    for bone, end, outward in ((0, 0 * Y, -Y), (top, body.tip(top), Y)):
        for _ in range(rng.integers(2, 5)):
            step = unit(rng.normal(size=3) + 0.5 * outward) * shaft * u(1, 3)
            start = end - outward * u(0, 0.12) * rng.random()
            body.limb(bone, start, [step], [shaft * u(0.7, 1.1), shaft * u(0.4, 1.6)], 0.1)
    return body


def vertebra(rng: np.random.Generator, u: Measures) -> Skeleton:
    body = Skeleton(0.15)
    width, thin = u(0.2, 0.35), u(0.05, 0.09)
    body.limb(-1, 0 * Z, [0.1 * Z], [width, width * u(0.8, 1)], 0, u(0.2, 0.5) * Y)
    start, out = 0.6 * width * (X - Z), u(0.03, 0.12)
    arch = body.limb(0, start, [out * X - 0.2 * Z], [thin, thin], 0.05, paired=True)
    corner = body.tip(arch)
    back = body.limb(arch, corner, [-corner[0] * X - 0.15 * Z], [thin, thin], 0, paired=True)
    spine = [u(0.15, 0.5) * (-Z - u(0, 1) * Y)]
    body.limb(back, body.tip(back), spine, [thin * 1.4, thin * u(0.7, 1.6)], 0.15, 0.5 * X)
    for step in (u(0.1, 0.35) * (X - u(0, 0.7) * Z), u(0.1, 0.2) * Y, -u(0.1, 0.2) * (Y + Z)):
        body.limb(0, corner, [step], [thin, thin * u(0.6, 1.1)], 0.05, paired=True)
    return body


def pliers(rng: np.random.Generator, u: Measures) -> Skeleton:
    body = Skeleton(0.25, bilateral=False)
    width, flat = u(0.03, 0.06), u(0, 0.5) * Y
    body.limb(-1, -0.04 * Z, [0.08 * Z], [1.7 * width] * 2, 0, flat)
    bow = np.outer([u(0.4, 0.9), u(0, 0.3), u(-0.25, 0.1)], X)
    body.limb(0, 0 * Z, u(0.2, 0.3) * (bow - Z), [width] * 4, 0.12 * Y, flat, paired=True)
    jaw = u(0.08, 0.2) * (Z + np.outer([u(0.3, 0.7), u(-0.3, 0.2)], X))
    body.limb(0, 0 * Z, jaw, width * np.array([1.3, 1.1, 0.4]), 0.12 * Y, flat, paired=True)
    return body


def spectacles(rng: np.random.Generator, u: Measures) -> Skeleton:
    body = Skeleton(0.2)
    lens = u(0.1, 0.18)
    body.limb(-1, -0.08 * X, [0.16 * X], [0.025, 0.025], 0)
    start = (lens + 0.04) * X - u(0.3, 0.7) * lens * Y
    body.limb(0, start, [u(0.04, 0.15) * X], [lens, lens * u(0.8, 1.1)], 0.03, 0.85 * Z, True)
    hinge = body.tip(len(body.bones) - 1) * X + 0.7 * lens * X
    arm = [-u(0.25, 0.4) * Z, -u(0.25, 0.4) * Z, u(0.05, 0.15) * (-Z - u(0, 1.5) * Y)]
    body.limb(0, hinge, arm, [0.035, 0.025, 0.022, 0.022], 0.12 * Y, 0.3 * X, paired=True)
    return body


def seat(rng: np.random.Generator, u: Measures) -> Skeleton:
    """A chair, a bench or a table."""
    body = Skeleton(0.25, bilateral=False)
    half, depth, leg = u(0.22, 0.45), u(0.2, 0.28), u(0.02, 0.045)
    body.limb(-1, -(half - 0.15) * X, [2 * (half - 0.15) * X], [1.3 * depth] * 2, 0, 0.88 * Y)
    corner, height = (half - 0.05) * X, u(0.3, 0.6)
    for end in (0.75, -0.75):
        step = 0.5 * height * (u(0, 0.15) * (X + end * Z) - Y)
        body.limb(0, corner + end * depth * Z, [step] * 2, [leg, leg, 0.8 * leg], 0.05, paired=True)
    if rng.random() < 0.75:
        rise = u(0.35, 0.7) * (Y - u(0, 0.25) * Z)
        body.limb(0, corner - 0.75 * depth * Z, [rise], [leg, leg], 0.02, paired=True)
        post = len(body.bones) - 1
        for share in np.linspace(0.95, 0.4, rng.integers(1, 4)):
            start = corner - 0.75 * depth * Z + share * rise
            body.limb(post, start, [-2 * corner], [u(0.04, 0.12)] * 2, 0, 0.7 * Z)
    return body


def vessel(rng: np.random.Generator, u: Measures) -> Skeleton:
    """A jug, a vase or a teapot."""
    body = Skeleton(0.25, bilateral=False)
    radii = u(0.2, 0.35) * np.array([u(0.5, 1), 1, u(0.4, 1), u(0.3, 0.9)])
    top = body.limb(-1, 0 * Y, [u(0.12, 0.25) * Y] * 3, radii, 0.02, 0.5 * Y)
    height, reach = body.tip(top)[1], u(0.12, 0.25)
    handle = [reach * X + 0.1 * height * Y, -0.45 * height * Y, -1.3 * reach * X - 0.3 * height * Y]
    start = 0.75 * height * Y + 0.8 * radii[2] * X
    body.limb(1, start, handle, [u(0.025, 0.05)] * 4, 0.02, paired=rng.random() < 0.3)
    start, spout = body.tip(0) - 0.8 * radii[1] * X, np.array([0.3 * Y - X, Y - 0.6 * X])
    body.limb(1, start, u(0.1, 0.2) * spout, [0.07, 0.045, 0.03], 0.15, present=u.chance(0.4))
    return body


def soft_toy(rng: np.random.Generator, u: Measures) -> Skeleton:
    body = Skeleton(0.2)
    belly, skull, limb = u(0.22, 0.32), u(0.17, 0.28), u(0.07, 0.12)
    body.limb(-1, 0 * Y, [u(0.1, 0.3) * Y], [belly, belly * u(0.7, 1)], 0, u(0, 0.3) * Z)
    neck = body.tip(0) + 0.6 * belly * Y
    top = body.limb(0, neck, [0.9 * skull * Y], [0.5 * skull, skull], 0.25)
    body.limb(top, body.tip(top), [skull * (0.8 * Z - 0.25 * Y)], [0.5 * skull, 0.35 * skull], 0)
    ear = [skull * u(0.2, 0.7) * (0.7 * X + Y)]
    body.limb(top, body.tip(top) + 0.6 * skull * (X + Y), ear, [0.08] * 2, 0.2, 0.5 * Z, True)
    for start, way in (
        (body.tip(0) + 0.7 * belly * X, X),
        (belly * (0.5 * X - 0.6 * Y), X / 2 - Y),
    ):
        steps = [u(0.1, 0.2) * unit(way + u(0, 0.7) * Z)] * 2
        body.limb(0, start, steps, limb * np.array([1, 1, u(0.8, 1.3)]), 0.4, paired=True)
    return body


def octopus(rng: np.random.Generator, u: Measures) -> Skeleton:
    body = Skeleton(0.2)
    mantle = [0.2 * Y, u(0.05, 0.3) * (Y - u(0.3, 1.5) * Z)]
    body.limb(-1, 0 * Y, mantle, [0.17, 0.14, u(0.15, 0.25)], 0.15)
    arms, length, droop = rng.integers(3, 5), u(0.12, 0.22), u(0, 1)
    for angle in (np.arange(arms) + 0.5) * np.pi / arms:
        out = np.sin(angle) * X + np.cos(angle) * Z
        steps = [length * unit(out - droop * Y)] * 4
        body.limb(0, 0.12 * out - 0.05 * Y, steps, np.linspace(0.055, 0.02, 5), 0.3, paired=True)
    return body


PLANS: tuple[Plan, ...] = (
    long_bone,
    vertebra,
    pliers,
    spectacles,
    seat,
    vessel,
    soft_toy,
    octopus,
)

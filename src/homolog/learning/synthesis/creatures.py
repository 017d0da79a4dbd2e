"""Procedural creatures: random skeletons on a few body plans."""

from collections.abc import Callable

import numpy as np

from homolog.geometry.mesh import unit
from homolog.learning.synthesis.rig import Rig
from homolog.learning.synthesis.skeleton import Skeleton

X, Y, Z = np.eye(3)


def uniform_of(rng: np.random.Generator) -> Callable[[float, float], float]:
    return lambda low, high: float(rng.uniform(low, high))


def _ahead(pitch: float) -> np.ndarray:
    return np.sin(pitch) * Y + np.cos(pitch) * Z


def _head(body: Skeleton, neck: int, size: float, pitch: float, rng: np.random.Generator) -> None:
    """A skull with a snout, and perhaps ears, horns and an open jaw."""
    u, forward = uniform_of(rng), _ahead(pitch)
    snout = size * u(0.4, 0.8)
    steps = [forward * size * 0.7, forward * size * u(0.6, 2.2)]
    radii = [size * 0.9, size, snout]
    skull = body.limb(neck, body.tip(neck), steps[:1], radii[:2], 0.25)
    body.limb(skull, body.tip(skull), steps[1:], [size * 0.8, snout], 0.02)
    crown = body.tip(neck) + size * (0.55 * X + 0.6 * Y)
    if rng.random() < 0.9:
        ear = unit(u(0.2, 1.5) * X + u(0, 1) * Y + u(-0.4, 0.2) * Z) * size * u(0.4, 1.2)
        width = size * u(0.25, 0.45)
        body.limb(skull, crown, [ear], [width, width * u(0.4, 1)], 0.3, 0.55 * Z, paired=True)
    if rng.random() < 0.12:
        horn = size * u(0.4, 1.2) * np.array([X + 0.6 * Y, Y + u(-1, 1) * Z])
        radii = [size * 0.2, size * 0.15, size * 0.1]
        body.limb(skull, crown + 0.5 * size * Z, horn, radii, 0.05, paired=True)
    if rng.random() < 0.3:
        jaw = [_ahead(pitch - u(0.2, 0.6)) * float(np.linalg.norm(steps[1]))]
        body.limb(skull, body.tip(skull) - 0.5 * size * Y, jaw, [size * 0.5, snout * 0.5], 0.1 * X)


def _tail(body: Skeleton, start: np.ndarray, width: float, rng: np.random.Generator) -> None:
    u = uniform_of(rng)
    length, pitch, curl = u(0.04, 0.25), u(-0.6, 0.7), u(-0.1, 0.15)
    steps = [-_ahead(pitch + curl * index) * length for index in range(4)]
    radii = width * np.array([1, 0.8, 0.7, 0.6, 0.4]) * (1 + u(0, 1) ** 3 * np.r_[0, 1, 2, 2, 1])
    body.limb(0, start, steps, radii, 0.35)


def quadruped(rng: np.random.Generator) -> Rig:
    u, body = uniform_of(rng), Skeleton()
    girth = u(0.14, 0.33)
    trunk = girth * np.array([u(0.85, 1), u(0.75, 1.1), u(0.95, 1.15), u(0.85, 1.05)])
    chest = body.limb(-1, 0 * Z, [Z * 0.28] * 3, trunk, (0.1, 0.16, 0.1), u(0, 0.3) * X)
    size, pitch = girth * u(0.35, 0.55) + 0.025, u(0, 1.1)
    step = _ahead(pitch) * (0.6 * girth + u(0.02, 0.2) + 0.3 * u(0, 1) ** 8)
    radii = [girth * u(0.6, 0.85), size * u(0.9, 1.2), size * u(0.7, 0.95)]
    neck = body.limb(chest, body.tip(chest), [step, step * 0.7], radii, 0.25, u(0, 0.3) * X)
    _head(body, neck, size, -pitch * u(0.2, 0.9), rng)
    _tail(body, girth * (0.45 * Y - 0.75 * Z), u(0.02, 0.05), rng)
    height, ankle = girth * 0.6 + u(0.18, 0.7), girth * u(0.13, 0.3) + 0.008
    toe = u(0.02, 0.09)
    for parent, place, knee, thigh in ((chest, 0.8, -0.15, 0.45), (0, 0.0, 0.3, 0.62)):
        hock = -1.6 * knee if knee > 0 else 0.05
        steps = height * np.array(
            [0.36 * (knee * Z - Y + 0.12 * X), 0.34 * (hock * Z - Y), 0.3 * (0.08 * Z - Y)]
        )
        radii = [girth * thigh, ankle + girth * thigh * 0.35, ankle * 1.1, ankle * 0.9, ankle * 1.2]
        start = place * Z + girth * (0.45 * X - 0.25 * Y) + 0.02 * X
        foot = toe * Z - 0.025 * Y
        body.limb(parent, start, [*steps, foot], radii, (0.42, 0.08, 0.1), 0.2 * X, paired=True)
    return body.rig(0.2)


def humanoid(rng: np.random.Generator, oddness: float) -> tuple[Rig, list[str]]:
    """A two-legged figure and its bones' names: a person at `oddness` 0, a toy or ogre at 1."""
    body = Skeleton()
    fat, legs, arms, skull, limbs = np.exp(rng.normal(0, 0.06 + 0.25 * oddness, 5))
    fat, legs, skull = fat * (1 + 0.4 * oddness), legs / (1 + 0.6 * oddness), skull * (1 + oddness)
    limbs *= fat**0.7
    trunk = fat * np.array([0.16, 0.14, 0.15, 0.155])
    spine = ["root", "spine03", "spine01"]
    chest = body.limb(-1, 0 * Y, [0.13 * Y] * 3, trunk, 0.1, 0.3 * Z, names=spine)
    steps = [Y * (0.1 * fat + 0.07 * skull) + 0.02 * Z, 0.08 * skull * Y]
    radii = [0.06 * fat, 0.055 * skull, 0.09 * skull]
    head = body.limb(chest, body.tip(chest), steps, radii, 0.2, names=["neck01", "head"])
    face = [skull * (0.06 * Z - 0.06 * Y)]
    body.limb(head, body.tip(head), face, [0.07 * skull, 0.045 * skull], 0, names=["head"])
    if rng.random() < oddness:
        start, ear = body.tip(head) + 0.06 * skull * (X + Y), [rng.uniform(0.02, 0.1) * (X + Y)]
        body.limb(head, start, ear, [0.05, 0.04], 0.2, 0.5 * Z, True, ["head"])
    if rng.random() < 0.4 * oddness:
        tail = [rng.uniform(0.08, 0.2) * (-Z - 0.4 * Y)] * 3
        body.limb(0, -0.08 * Z, tail, [0.08, 0.06, 0.04, 0.02], 0.2, names=["root"] * 3)
    steps = arms * np.outer([0.28, 0.25, 0.15], unit(X - 0.5 * Y)) + np.outer([0, 0.05, 0.04], Z)
    radii = limbs * np.array([0.06, 0.042, 0.028, 0.035])
    names = ["upperarm01", "lowerarm01", "wrist"]
    body.limb(chest, 0.16 * fat * X + 0.44 * Y, steps, radii, 0.5, paired=True, names=names)
    steps = [0.43 * legs * (0.15 * X - Y), 0.41 * legs * (0.12 * X - Y), 0.16 * Z - 0.04 * Y]
    radii = limbs * np.array([0.088, 0.056, 0.036, 0.034])
    names = ["upperleg01", "lowerleg01", "foot"]
    body.limb(0, 0.09 * fat * X - 0.06 * Y, steps, radii, 0.3, paired=True, names=names)
    return body.rig(0.05 + 0.15 * oddness), [bone.name for bone in body.bones]


def flyer(rng: np.random.Generator) -> Rig:
    """A bird, a bat or an aircraft."""
    u, body = uniform_of(rng), Skeleton()
    rigid = rng.random() < 0.45
    girth = u(0.05, 0.1) if rigid else u(0.08, 0.2)
    radii = girth * np.array([u(0.3, 0.6), u(0.7, 1), 1, u(0.6, 1)])
    chest = body.limb(-1, 0 * Z, [Z * u(0.15, 0.35) + 0.1 * rigid * Z] * 3, radii, 0.05)
    step = _ahead(0 if rigid else u(-0.2, 0.7)) * u(0.06, 0.22)
    radii = radii[-1] * np.array([1, u(0.6, 0.95), 0.6, 0.15])
    nose = [step, step * 0.6, _ahead(u(-0.5, 0)) * u(0.04, 0.15)]
    body.limb(chest, body.tip(chest), nose, radii, 0.02 if rigid else 0.2)
    chord, sweep, span = u(0.1, 0.25), u(-0.1, 0.7), u(0.18, 0.42)
    wing = span * (
        X + u(-0.05, 0.2) * Y - np.outer([0.4, 1, 1.2] if not rigid else [1] * 3, Z) * sweep
    )
    radii = chord * np.linspace(1, u(0.25, 0.9), 4) * np.r_[1, 1 + u(0, 0.3) * (not rigid), 1, 1]
    root = body.tip(chest) * u(0.5, 0.85) + girth * u(-0.5, 0.7) * Y + 0.3 * girth * X
    freedom = (0.02, 0.1, 0.05) if rigid else (0.08, 0.15, 0.35)
    body.limb(chest - 1, root, wing, radii, freedom, 0.88 * Y, paired=True)
    if rigid:
        fin = u(0.05, 0.1)
        steps = [u(0.12, 0.3) * (X - sweep * Z)]
        body.limb(0, 0.05 * Z, steps, [fin, fin * 0.6], 0.1, 0.85 * Y, paired=True)
        body.limb(
            0, 0.08 * Z, [u(0.12, 0.3) * (Y - 0.5 * Z)], [fin * 1.2, fin * 0.6], 0.1, 0.85 * X
        )
    elif rng.random() < 0.3:
        fork = [u(0.1, 0.3) * (0.5 * X - Z)]
        body.limb(0, 0 * Z, fork, [0.07, 0.03], 0.15, 0.8 * Y, paired=True)
    else:
        body.limb(0, 0 * Z, [-u(0.1, 0.4) * Z], [girth * 0.6, u(0.05, 0.18)], 0.2, 0.85 * Y)
    if not rigid and rng.random() < 0.3:
        leg = [u(0.08, 0.25) * (-Y - 0.5 * Z), 0.08 * Z]
        body.limb(1, body.tip(0) + girth * 0.6 * (X - Y), leg, [0.03, 0.02, 0.02], 0.3, paired=True)
    return body.rig(0.25)


def swimmer(rng: np.random.Generator) -> Rig:
    u, body = uniform_of(rng), Skeleton()
    depth = u(0.1, 0.28)
    radii = depth * np.array([0.2, 0.55, 0.95, 1, 0.8, u(0.15, 0.5)])
    body.limb(-1, 0 * Z, [0.22 * Z] * 5, radii, (0.08, 0.18, 0.03), u(0, 0.65) * X)
    if rng.random() < 0.6:
        for lobe in (u(0.5, 1.2), -u(0.4, 1)):
            body.limb(0, 0 * Z, [u(0.1, 0.2) * (lobe * Y - Z)], [0.06, u(0.02, 0.08)], 0.1, 0.8 * X)
    else:
        body.limb(0, 0 * Z, [u(0.1, 0.2) * (X - 0.6 * Z)], [0.07, 0.02], 0.1, 0.8 * Y, paired=True)
    dorsal = [u(0.06, 0.2) * (Y - 0.7 * Z)]
    body.limb(2, u(0.45, 0.65) * Z + 0.8 * depth * Y, dorsal, [u(0.06, 0.15), 0.03], 0.1, 0.85 * X)
    for parent, place in ((3, 0.8), (1, 0.35))[: rng.integers(1, 3)]:
        fin = [(u(0.08, 0.25) + 0.5 * depth) * place * (X - 0.5 * Y - 0.5 * Z)]
        body.limb(parent, place * Z - 0.4 * depth * Y, fin, [0.07, 0.03], 0.25, 0.75 * Y, True)
    return body.rig(0.25)


def crawler(rng: np.random.Generator) -> Rig:
    """An insect, a spider, a crab or a lizard."""
    u, body = uniform_of(rng), Skeleton()
    waist, flat = u(0.05, 0.14), u(0, 0.45) * Y
    thorax = body.limb(-1, 0 * Z, [0.35 * Z], [waist, waist * u(1, 1.4)], 0, flat)
    belly = [-Z * u(0.1, 0.3)] * 3
    body.limb(thorax, 0 * Z, belly, [waist * 0.7, u(0.06, 0.2), u(0.06, 0.2), 0.04], 0.15, flat)
    head = body.limb(thorax, 0.35 * Z, [u(0.12, 0.25) * Z], [waist * 0.6, u(0.06, 0.13)], 0.2)
    if rng.random() < 0.7:
        feeler = u(0.08, 0.2) * np.array([X + Y + Z, 0.6 * X + Z])
        body.limb(head, body.tip(head), feeler, [0.025, 0.02, u(0.015, 0.05)], 0.3, paired=True)
    reach, width = u(0.15, 0.32), u(0.02, 0.04)
    for place in np.linspace(0, 1, rng.integers(2, 5)):
        out = unit(X + (1.6 * place - 0.9) * Z)
        steps = reach * u(0.85, 1.2) * np.array([out + 0.3 * Y, out - 0.5 * Y, 0.4 * out - Y])
        radii = width * np.array([1.2, 1, 0.9, 0.6])
        body.limb(thorax, 0.35 * place * Z + 0.6 * waist * X, steps, radii, 0.22, paired=True)
    return body.rig(0.18)


def branching(rng: np.random.Generator) -> Rig:
    """No plan at all: limbs sprout anywhere, as on tools, roots, teeth and polyps."""
    u, body = uniform_of(rng), Skeleton()
    bilateral, freedom = rng.random() < 0.4, u(0.05, 0.35)
    squash = X if bilateral else unit(rng.normal(size=3))
    body.limb(-1, 0 * Z, [Z * u(0.1, 0.4)] * 2, rng.uniform(0.06, 0.3, 3), 0.1, u(0, 0.7) * squash)
    hosts = [0, 1]
    for _ in range(rng.integers(2, 5 if bilateral else 8)):
        host = int(rng.choice(hosts))
        bone, direction = body.bones[host], unit(rng.normal(size=3))
        if bilateral:
            direction[0] = abs(direction[0]) + 0.3
        count = rng.integers(1, 4)
        steps = unit(direction + rng.normal(0, 0.25, (count, 3))) * u(0.12, 0.35)
        radii = u(0.03, 0.12) * np.linspace(1, u(0.3, 1.3), count + 1)
        start = bone.head + u(0, 1) * (bone.tail - bone.head) + 0.5 * min(bone.radii) * direction
        squash = unit(np.cross(direction, rng.normal(size=3))) * 0.8 * u(0, 1) ** 2
        last = body.limb(host, start, steps, radii, freedom, squash, paired=bilateral)
        if not bilateral:
            hosts.append(last)
    # A plan with no head has no front either, so it is not marked as a bilateral body.
    return body.rig(0.15, bilateral=False)

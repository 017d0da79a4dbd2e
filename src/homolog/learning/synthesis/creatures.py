"""Procedural creatures: random skeletons on a few body plans."""

import numpy as np

from homolog.geometry.mesh import unit
from homolog.learning.synthesis.relatives import Measures
from homolog.learning.synthesis.skeleton import Skeleton, X, Y, Z


def _ahead(pitch: float) -> np.ndarray:
    return np.sin(pitch) * Y + np.cos(pitch) * Z


def _head(body: Skeleton, neck: int, size: float, pitch: float, u: Measures) -> None:
    """A skull with a snout, and perhaps ears, horns and an open jaw."""
    forward = _ahead(pitch)
    snout = size * u(0.4, 0.8)
    steps = [forward * size * 0.7, forward * size * u(0.6, 2.2)]
    radii = np.array([size * 0.9, size, snout])
    skull = body.limb(neck, body.tip(neck), steps[:1], radii[:2], 0.25)
    body.limb(skull, body.tip(skull), steps[1:], [size * 0.8, snout], 0.02)
    crown = body.tip(neck) + size * (0.55 * X + 0.6 * Y)
    ear = unit(u(0.2, 1.5) * X + u(0, 1) * Y + u(-0.4, 0.2) * Z) * size * u(0.4, 1.2)
    radii = size * u(0.25, 0.45) * np.array([1, u(0.4, 1)])
    body.limb(skull, crown, [ear], radii, 0.3, 0.55 * Z, paired=True, present=u.chance(0.9))
    horn = size * u(0.4, 1.2) * np.array([X + 0.6 * Y, Y + u(-1, 1) * Z])
    radii = size * np.array([0.2, 0.15, 0.1])
    body.limb(skull, crown + 0.5 * size * Z, horn, radii, 0.05, paired=True, present=u.chance(0.12))
    jaw = [_ahead(pitch - u(0.2, 0.6)) * float(np.linalg.norm(steps[1]))]
    start, radii = body.tip(skull) - 0.5 * size * Y, np.array([size, snout]) / 2
    body.limb(skull, start, jaw, radii, 0.1 * X, present=u.chance(0.3))


def _tail(body: Skeleton, start: np.ndarray, width: float, u: Measures) -> None:
    length, pitch, curl = u(0.03, 0.27), u(-0.6, 0.7), u(-0.1, 0.15)
    steps = [-_ahead(pitch + curl * index) * length for index in range(4)]
    radii = width * np.array([1, 0.8, 0.7, 0.6, 0.4]) * (1 + u(0, 1) ** 3 * np.r_[0, 1, 2, 2, 1])
    body.limb(0, start, steps, radii, 0.35)


def quadruped(rng: np.random.Generator, u: Measures) -> Skeleton:
    body = Skeleton(0.2)
    girth = u(0.14, 0.33)
    trunk = girth * np.array([u(0.85, 1), u(0.75, 1.1), u(0.95, 1.15), u(0.85, 1.05)])
    chest = body.limb(-1, 0 * Z, [Z * 0.28] * 3, trunk, (0.1, 0.16, 0.1), u(0, 0.3) * X)
    size, pitch = girth * u(0.35, 0.55) + 0.025, u(0, 1.1)
    step = _ahead(pitch) * (0.6 * girth + u(0.02, 0.2) + 0.3 * u(0, 1) ** 8)
    radii = [girth * u(0.6, 0.85), size * u(0.9, 1.2), size * u(0.7, 0.95)]
    neck = body.limb(chest, body.tip(chest), [step, step * 0.7], radii, 0.25, u(0, 0.3) * X)
    size *= 1 + 1.2 * u(0, 1) ** 6  # as a cartoon's
    _head(body, neck, size, -pitch * u(0.2, 0.9), u)
    _tail(body, girth * (0.45 * Y - 0.75 * Z), u(0.02, 0.05), u)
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
    return body


def aircraft(rng: np.random.Generator, u: Measures) -> Skeleton:
    """Its fin may be all that tells its back from its belly."""
    body = Skeleton(0.1)
    girth, rear, rise = u(0.045, 0.11), u(0.18, 0.4), u(0, 0.2)
    radii = girth * np.array([u(0.25, 0.6), u(0.6, 1), 1])
    middle = body.limb(-1, 0 * Z, [rear * (Z - rise * Y), rear * Z], radii, 0.01)
    radii = girth * np.array([1, u(0.75, 1.05), u(0.15, 0.75)])
    nose = [u(0.1, 0.5) * Z, u(0.06, 0.25) * _ahead(u(-0.2, 0.02))]
    body.limb(middle, body.tip(middle), nose, radii, 0.01)
    chord, sweep = u(0.08, 0.21), u(-0.1, 0.8)
    wing = [u(0.2, 0.46) * (X + u(-0.06, 0.14) * Y - sweep * Z)] * 2
    root = body.tip(middle) + girth * (u(-0.65, 0.55) * Y + 0.3 * X)
    radii = chord * np.linspace(1, u(0.25, 1), 3)
    outer = body.limb(middle, root, wing, radii, 0.02, 0.88 * Y, paired=True)
    pod, start = u(0.022, 0.04), root + u(0.5, 1) * wing[0] - 0.02 * Y
    engine = [(chord + u(0, 0.06)) * Z]
    body.limb(outer - 1, start, engine, [pod, pod], 0, paired=True, present=u.chance(0.3))
    start, pod = 0.4 * body.tip(0) + girth * (X + u(0, 0.6) * Y), girth * u(0.35, 0.6)
    body.limb(0, start, [u(0.07, 0.15) * Z], [pod, pod], 0, paired=True, present=u.chance(0.25))
    chord, fin = u(0.045, 0.11), u(0.06, 0.24) * (Y - u(0.1, 1.2) * Z)
    body.limb(0, 0.06 * Z, [fin], [chord, chord * u(0.4, 0.9)], 0.02, 0.85 * X)
    chord, plane = u(0.04, 0.1), [u(0.08, 0.3) * (X - sweep * u(0.4, 1) * Z)]
    start = 0.03 * Z + fin * np.clip(u(-3, 2), 0, 1)  # on the body, or up the fin as in a T-tail
    body.limb(0, start, plane, [chord, chord * u(0.4, 1)], 0.02, 0.85 * Y, paired=True)
    start, width = body.tip(middle) + 0.75 * girth * Y, 0.55 * girth
    body.limb(middle, start, [u(0.08, 0.16) * Z], [width, width], 0, present=u.chance(0.3))
    return body


def bird(rng: np.random.Generator, u: Measures) -> Skeleton:
    """From a swift to a goose. Its wings are spread, at any point of their beat."""
    body = Skeleton(0.15)
    girth = u(0.07, 0.18)
    fowl = u(0, 1) ** 3  # a full rump, a long thin neck and a short tail go together
    radii = girth * np.array([u(0.35, 0.65) + 0.3 * fowl, u(0.8, 1) + 0.15 * fowl, 1])
    chest = body.limb(-1, 0 * Z, [u(0.06, 0.26) * Z] * 2, radii, 0.05, u(0, 0.3) * Y)
    pitch, skull = u(-0.25, 0.7), girth * u(0.4, 0.75) * (1 - 0.4 * fowl)
    neck = 0.5 * girth + 0.02 + 0.25 * fowl
    steps = [neck * _ahead(pitch), 0.7 * neck * _ahead(pitch + fowl * u(-1, 0.8))]
    steps.append((skull + u(0.01, 0.12)) * _ahead(u(-0.7, 0.05)))
    radii = np.array([girth * u(0.7, 0.9), skull * u(0.7, 1.1) * (1 - 0.3 * fowl), skull, 0.015])
    body.limb(chest, body.tip(chest), steps, radii, 0.15)
    chord, span, lift, droop = u(0.09, 0.26), u(0.16, 0.42), np.tan(u(-0.55, 0.85)), u(0, 0.3)
    sweeps = [u(-0.45, 0.2), u(-0.15, 0.5), u(-0.1, 1)]
    wing = span * unit(X + np.outer(lift - droop * np.arange(3), Y) - np.outer(sweeps, Z))
    radii = chord * np.array([u(0.7, 1), 1, u(0.6, 1), u(0.12, 0.7)])
    radii[0] = min(radii[0], 1.3 * girth)  # or the root would stand out on the other side
    root = body.tip(chest) + girth * (u(-0.15, 0.8) * Y + 0.4 * X) - u(0, 0.4) * chord * Z
    ahead, tip = _ahead(u(0, 0.25)), chest
    for number, step in enumerate(wing):  # each is flat in its own plane
        thin, ends = 0.88 * unit(np.cross(ahead, step)), radii[number : number + 2]
        tip = body.limb(tip, root, [step], ends, (0.08, 0.12, 0.25), thin, paired=True)
        root = root + step
    way = -Z - u(0, 0.5) * Y
    thin = 0.88 * unit(np.cross(way, wing[1]))
    start, vane = body.tip(tip - 4) + 0.3 * chord * way, [u(0.05, 0.7) * chord * way]
    radii = np.full(2, 0.8 * min(span, chord))
    body.limb(tip - 2, start, vane, radii, 0, thin, paired=True)
    tail = -u(0.06, 0.5) * (1 - 0.7 * fowl) * _ahead(u(-0.4, 0.4))
    fan = u(0.04, 0.2) * (1 - 0.5 * fowl)
    body.limb(0, 0 * Z, [tail], [girth * 0.6, fan], 0.15, 0.85 * Y)
    fork = [u(0.1, 0.3) * (0.5 * X - Z)]
    body.limb(0, tail / 2, fork, [0.06, 0.025], 0.1, 0.8 * Y, True, present=u.chance(0.15))
    leg, start = [u(0.08, 0.25) * (-Y - u(0, 1.2) * Z), 0.08 * Z], girth * 0.6 * (X - Y)
    has_legs = u.chance(0.25)
    body.limb(0, body.tip(0) + start, leg, [0.03, 0.02, 0.02], 0.3, paired=True, present=has_legs)
    # Legs that are drawn up in flight make one lump under the tail, much like a second head.
    tucked = [girth * u(0.7, 1.7) * unit(-Y - u(0.4, 1.6) * Z)]
    lump = u.chance(0.4) and not has_legs
    body.limb(0, 0.7 * body.tip(0), tucked, [0.8 * girth, 0.35 * girth], 0.1, present=lump)
    return body


def swimmer(rng: np.random.Generator, u: Measures) -> Skeleton:
    body = Skeleton(0.25)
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
    return body


def crawler(rng: np.random.Generator, u: Measures) -> Skeleton:
    """An insect, a spider, a crab or a lizard."""
    body = Skeleton(0.18)
    waist, flat = u(0.05, 0.14), u(0, 0.45) * Y
    thorax = body.limb(-1, 0 * Z, [0.35 * Z], [waist, waist * u(1, 1.4)], 0, flat)
    belly = [-Z * u(0.1, 0.3)] * 3
    body.limb(thorax, 0 * Z, belly, [waist * 0.7, u(0.06, 0.2), u(0.06, 0.2), 0.04], 0.15, flat)
    head = body.limb(thorax, 0.35 * Z, [u(0.12, 0.25) * Z], [waist * 0.6, u(0.06, 0.13)], 0.2)
    feeler, radii = u(0.08, 0.2) * np.array([X + Y + Z, 0.6 * X + Z]), [0.025, 0.02, u(0.015, 0.05)]
    body.limb(head, body.tip(head), feeler, radii, 0.3, paired=True, present=u.chance(0.7))
    reach, width = u(0.15, 0.32), u(0.02, 0.04)
    for place in np.linspace(0, 1, rng.integers(2, 5)):
        out = unit(X + (1.6 * place - 0.9) * Z)
        steps = reach * u(0.85, 1.2) * np.array([out + 0.3 * Y, out - 0.5 * Y, 0.4 * out - Y])
        radii = width * np.array([1.2, 1, 0.9, 0.6])
        body.limb(thorax, 0.35 * place * Z + 0.6 * waist * X, steps, radii, 0.22, paired=True)
    return body


def branching(rng: np.random.Generator, u: Measures) -> Skeleton:
    """No plan at all: limbs sprout anywhere, as on tools, roots, teeth and polyps."""
    bilateral, freedom = rng.random() < 0.5, u(0.05, 0.35)
    # A plan with no head has no front either, so it is not marked as a bilateral body.
    body = Skeleton(0.15, bilateral=False, handed=not bilateral)
    # On a flat one, a small limb or a slight bend is all that tells one face from the other.
    depth = np.array([1, 1 if rng.random() < 0.6 else 0.15, 1])
    squash = X if bilateral else unit(rng.normal(size=3))
    radii = np.array([u(0.06, 0.3) for _ in range(3)])
    body.limb(-1, 0 * Z, [Z * u(0.1, 0.4)] * 2, radii, 0.1, u(0, 0.7) * squash)
    hosts = [0, 1]
    for _ in range(rng.integers(2, 5 if bilateral else 8)):
        host = int(rng.choice(hosts))
        bone, direction = body.bones[host], unit(depth * rng.normal(size=3))
        if bilateral:
            direction[0] = abs(direction[0]) + 0.3
        count = rng.integers(1, 4)
        bends = rng.normal(0, 0.25, (count, 3)) + np.array([u(-0.4, 0.4) for _ in range(3)])
        steps = unit(direction + depth * bends) * u(0.12, 0.35)
        radii = u(0.03, 0.12) * np.linspace(1, u(0.3, 1.3), count + 1)
        start = (
            bone.head + rng.random() * (bone.tail - bone.head) + 0.5 * min(bone.radii) * direction
        )
        squash = unit(np.cross(direction, rng.normal(size=3))) * 0.8 * u(0, 1) ** 2
        last = body.limb(host, start, steps, radii, freedom, squash, paired=bilateral)
        if not bilateral:
            hosts.append(last)
    return body

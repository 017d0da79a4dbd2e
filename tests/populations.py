"""Atlases whose wraps are known, so that none has to be made."""

import numpy as np
from pebbles import form, sphere

import homolog
from homolog.geometry.rigid import random_rotation
from homolog.matching.atlas import Specimen
from homolog.matching.atlas.marks import evenly_spread
from homolog.matching.atlas.model import aligned_members, modes_of

WAYS, FACES = sphere(600)


def bump(way):
    """A displacement of height 1 around a direction."""
    return np.exp(15 * (WAYS @ way - 1))[:, None] * way


def noisy(count, seed):
    """Pebbles that differ in smooth random ways."""
    rng = np.random.default_rng(seed)
    waves = np.cos(WAYS @ rng.normal(0, 3, (3, 40)) + rng.uniform(0, 7, 40))
    return form(WAYS) + waves @ rng.normal(0, 0.04, (count, 40, 3))


def symmetric_form():
    """About x = 0 alone."""
    x, y, z = WAYS.T
    return 20 * np.c_[x * (1 + 0.4 * y), 1.3 * y + 0.3 * x * x + 0.3 * z, 0.7 * z + 0.4 * y * y]


def atlas_of(forms, faces=FACES, sizes=None, pose=None):
    """Each in a random pose, unless one is given. Every third is mirrored."""
    rng, specimens = np.random.default_rng(0), []
    for n, points in enumerate(forms):
        linear = random_rotation(rng) if pose is None else pose
        linear = linear * (1 if sizes is None else sizes[n]) * (-1 if n % 3 == 2 else 1)
        vertices, supported = points @ linear + rng.normal(0, 50, 3), np.ones(len(points), bool)
        specimens.append(
            Specimen(f"s{n}", "good", "", vertices, supported, n % 3 == 2, 0.1, None, True)
        )
    aligned, size = aligned_members(specimens, False)
    vertices, components, variances = modes_of(aligned)
    mean = homolog.Shape(vertices, faces)
    model = homolog.ShapeModel(mean, components, variances, size, *evenly_spread(mean, 20))
    rows = [
        Specimen(
            **vars(each)
            | {
                "scores": model.project(each.unmirrored()),
                "landmarks": each.vertices[:20],
                "spread": np.zeros(20),
            }
        )
        for each in specimens
    ]
    return homolog.Atlas(**vars(model), specimens=tuple(rows))

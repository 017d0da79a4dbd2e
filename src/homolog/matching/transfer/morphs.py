"""Morph targets for another shape: what a morph brings together on the source meets there too."""

import numpy as np

from homolog.geometry.graphs import mesh_graph, smoothed
from homolog.geometry.mesh import to_corners
from homolog.geometry.sampling import face_areas
from homolog.geometry.warps import SpaceWarp, local_similarities
from homolog.matching.transfer.settings import SETTINGS
from homolog.matching.wrap import Wrapping
from homolog.matching.wrap.mapping import OUTER


def carried_deltas(skin: Wrapping, deltas: np.ndarray) -> np.ndarray:
    """(k, n, 3) offsets of the template's vertices, as offsets of the target's.

    An offset turns and grows with the surface. On the outer surface its end is then carried as the
    space around it is, so a lid that reaches the other one still does when the eye is wider.
    """
    before, after, faces = skin.template.vertices, skin.vertices, np.asarray(skin.template.faces)
    turns = local_similarities(before, after, faces, skin.mirrored)
    areas, links = (
        to_corners(faces, face_areas(before, faces), len(before)),
        mesh_graph(before, faces),
    )
    outer, hand = (skin.layers[0] == OUTER) & (areas > 0), -1 if skin.mirrored else 1
    warp, size = SpaceWarp(hand * before[outer], after[outer], areas[outer]), areas.sum() ** 0.5
    scale = face_areas(after, faces).sum() ** 0.5 / size
    starts = warp(hand * before)[0].positions
    result = []
    for delta in deltas:
        turned, lengths = np.einsum("nij,nj->ni", turns, delta), np.linalg.norm(delta, axis=1)
        rows = np.flatnonzero(outer & (lengths > SETTINGS.least_morph * size))
        changes = np.zeros_like(turned)
        changes[rows] = warp(hand * (before + delta)[rows])[0].positions - (starts + turned)[rows]
        # An end that comes near a limb in another pose would be thrown far off.
        limits = SETTINGS.morph_change * scale * lengths
        changes /= (
            1 + (np.linalg.norm(changes, axis=1) / (limits + 1e-300)).clip(max=99)[:, None] ** 6
        )
        changes = smoothed(links, changes) * (lengths > 0)[:, None]
        result.append(skin.correspondence.transfer(turned + changes, nearest=True))
    return np.array(result, np.float32)

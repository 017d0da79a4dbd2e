"""Inside and outside of a model: its outer surface where solids touch, and which way is out."""

from typing import NamedTuple

import numpy as np

from homolog.geometry.compiled import helper, kernel
from homolog.geometry.facets import components, hinges
from homolog.geometry.mesh import face_vectors, unit, wound_outward
from homolog.geometry.rays import winding_numbers
from homolog.geometry.sampling import face_areas
from homolog.geometry.surface import Surface

_JOINT = 2e-6  # of the model's size: a narrower gap is rounding to float32
_FINEST = 1e-3  # of the model's size: a joint's outline is followed to this
_PROBES = 20_000  # over the whole model, to find a small joint on a large face
_MOST_PIECES = 200_000
_MOST_EDGES = 5000  # at a vertex, since the time to pair them grows with their square
_SPREAD = np.array([[1, 1, 1], [98, 1, 1], [1, 98, 1], [1, 1, 98]]) / np.c_[[3, 100, 100, 100]]
_QUARTERS = np.array([[0, 3, 5], [3, 1, 4], [5, 4, 2], [3, 4, 5]])  # of corners, then middles


class Skin(NamedTuple):
    vertices: np.ndarray  # the model's own, then those that cut faces brought
    faces: np.ndarray
    origins: np.ndarray  # the model's face that each lies in
    inward: np.ndarray  # which of the model's faces look into the material
    whole: Surface  # all of the model's faces, which alone enclose it


class Shells(NamedTuple):
    closed: bool  # every edge is run through equally often in both directions
    single: bool  # and they form one piece, with two faces at each edge


def outer_skin(vertices: np.ndarray, faces: np.ndarray) -> Skin | None:
    """Without what has material on both sides; None if nothing has. Each shell must be closed."""
    surface, size = Surface(vertices, faces), float(np.ptp(vertices, axis=0).max())
    steps = _JOINT * size * unit(face_vectors(vertices, faces))
    areas, rng = face_areas(vertices, faces), np.random.default_rng(0)
    density = _PROBES / areas.sum()

    def buried(places: np.ndarray, rows: np.ndarray) -> np.ndarray:
        found = winding_numbers(surface, places + steps[rows]) != 0
        found[found] = winding_numbers(surface, (places - steps[rows])[found]) != 0
        return found

    def probed(pieces: np.ndarray, origins: np.ndarray, owners: np.ndarray) -> np.ndarray:
        weights = rng.dirichlet(np.ones(3), len(owners))
        return buried(np.einsum("ni,nij->nj", weights, pieces[owners]), origins[owners])

    def buried_shares(pieces: np.ndarray, origins: np.ndarray, areas: np.ndarray) -> np.ndarray:
        fixed = buried((_SPREAD @ pieces).reshape(-1, 3), origins.repeat(len(_SPREAD)))
        counts = (density * areas).astype(int)
        owners = np.arange(len(pieces)).repeat(counts)
        more = np.bincount(owners, probed(pieces, origins, owners), len(pieces))
        return (fixed.reshape(-1, len(_SPREAD)).sum(axis=1) + more) / (len(_SPREAD) + counts)

    pieces, origins = vertices[faces], np.arange(len(faces))
    if not probed(pieces, origins, rng.choice(len(faces), _PROBES, p=areas / areas.sum())).any():
        return None
    shares = buried_shares(pieces, origins, areas)
    whole = np.flatnonzero(shares == 0)
    kept, kept_origins = [pieces[:0]], [whole]
    while (mixed := (shares > 0) & (shares < 1)).any():
        split = mixed & (np.ptp(pieces, axis=1).max(axis=1) > _FINEST * size)
        split &= 4 * split.sum() < _MOST_PIECES
        kept.append(pieces[mixed & ~split])
        kept_origins.append(origins[mixed & ~split])
        pieces = np.hstack([pieces[split], (pieces[split] + pieces[split][:, [1, 2, 0]]) / 2])
        pieces = pieces[:, _QUARTERS].reshape(-1, 3, 3)
        origins, areas = origins[split].repeat(4), areas[split].repeat(4) / 4
        shares = buried_shares(pieces, origins, areas)
        kept.append(pieces[shares == 0])
        kept_origins.append(origins[shares == 0])
    corners, origins = np.concatenate(kept).reshape(-1, 3), np.concatenate(kept_origins)
    added = len(vertices) + np.arange(len(corners)).reshape(-1, 3)
    all_vertices, all_faces = np.vstack([vertices, corners]), np.vstack([faces[whole], added])
    ahead = all_vertices[all_faces].mean(axis=1) + steps[origins]
    filled = np.bincount(origins, winding_numbers(surface, ahead) != 0, len(faces))
    behind = winding_numbers(surface, ahead - 2 * steps[origins]) != 0
    return Skin(
        all_vertices, all_faces, origins, filled > np.bincount(origins, behind, len(faces)), surface
    )


def facing_out(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """The faces of a solid wound outward, although its patches are loose and wound anyhow."""
    faces = wound_outward(vertices, faces)[0]
    patches = components(hinges(vertices, faces).faces, len(faces))
    vectors, size = face_vectors(vertices, faces), float(np.ptp(vertices, axis=0).max())
    ahead = vertices[faces].mean(axis=1) + 10 * _JOINT * size * unit(vectors)
    # Both rays cross an odd number of faces from inside, and an even number from outside.
    surface = Surface(vertices, faces)
    odd = sum(winding_numbers(surface, ahead, side) % 2 for side in (1, -1))
    areas = np.linalg.norm(vectors, axis=1)
    inward = np.bincount(patches, areas * (odd == 2)) > np.bincount(patches, areas) / 2
    return np.where(inward[patches, None], faces[:, ::-1], faces)


def shells_of(faces: np.ndarray, count: int) -> Shells:
    """How the faces over `count` vertices hang together by their indices alone."""
    starts, ends = np.zeros(count + 2, np.int32), np.empty(faces.size, np.int32)
    roots = np.arange(count, dtype=np.int32)
    return Shells(*_survey(np.ascontiguousarray(faces, np.int32), starts, ends, roots))


@kernel
def _survey(
    faces: np.ndarray, starts: np.ndarray, ends: np.ndarray, roots: np.ndarray
) -> tuple[bool, bool]:
    """Lists the edges that leave each vertex, then looks for each one's way back."""
    for vertex in faces.flat:
        starts[vertex + 2] += 1
    pieces = 0
    for vertex in range(len(roots)):
        if starts[vertex + 2] > _MOST_EDGES:
            return False, False
        pieces += starts[vertex + 2] > 0
        starts[vertex + 2] += starts[vertex + 1]
    for face in range(len(faces)):
        for corner in range(3):
            a, b = faces[face, corner], faces[face, (corner + 1) % 3]
            ends[starts[a + 1]] = b
            starts[a + 1] += 1
    single = True
    for a in range(len(roots)):
        for b in ends[starts[a] : starts[a + 1]]:
            forth = back = 0
            for other in ends[starts[a] : starts[a + 1]]:
                forth += other == b
            for other in ends[starts[b] : starts[b + 1]]:
                back += other == a
            if forth != back:
                return False, False
            single &= forth == 1
            if a < b:
                first, second = _root(roots, np.int64(a)), _root(roots, np.int64(b))
                roots[max(first, second)] = min(first, second)
                pieces -= first != second
    return True, single and pieces == 1


@helper
def _root(roots: np.ndarray, node: int) -> int:
    while roots[node] != node:
        roots[node] = roots[roots[node]]
        node = roots[node]
    return node

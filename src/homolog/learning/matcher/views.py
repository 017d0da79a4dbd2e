"""One body as a user might bring it: a mesh, a cloud or a scan, whole or cut, clean or dirty."""

from typing import Literal, NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from homolog.geometry.geodesics import distances_within
from homolog.geometry.graphs import measured
from homolog.geometry.mesh import unit, used_part
from homolog.learning.matcher.subjects import Subject
from homolog.learning.synthesis.fusing import fused
from homolog.learning.synthesis.objects import Mesh
from homolog.learning.synthesis.rig import smooth_field
from homolog.learning.synthesis.scanner import Camera, Sensor, depth_scan
from homolog.shape import Shape

Form = Literal["mesh", "cloud", "depth", "fused"]

TIPS = 6  # the first nodes in farthest-point order are the tips of the limbs

_FEWEST = 200  # of the subject's nodes, in a view
_OFF_THE_BODY = 0.035  # a point this far from every node is new surface, as the cap on a cut is


class Body(NamedTuple):
    """A subject in one build and pose. Lengths are over the root of its area."""

    subject: Subject
    points: np.ndarray
    present: np.ndarray  # which nodes are left of it


class View(NamedTuple):
    subject: Subject
    shape: Shape
    present: np.ndarray  # which of the subject's nodes it shows
    sites: KDTree  # where some of those are,
    nodes: np.ndarray  # and which they are

    def nodes_at(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The subject's node at each of these points, and whether it is truly there."""
        gaps, sites = self.sites.query(points)
        return self.nodes[sites], gaps < _OFF_THE_BODY


def posed(subject: Subject, rng: np.random.Generator) -> Body:
    points = (subject.rig.draw(rng) / subject.size).astype(np.float32)
    if rng.random() < 0.5:  # swellings that no bone explains: fat, clothes, another species
        frequency, rest = rng.uniform(5, 20), subject.keys[:, :3]
        waves = np.stack([smooth_field(rest, rng, frequency) for _ in range(3)], 1)
        points += 0.012 * rng.random() * waves
    body = Body(subject, points, np.ones(len(points), bool))
    extents = subject.rig.extents
    return body if extents is None else _keeping(body, extents[rng.integers(len(extents))])


def cut(body: Body, rng: np.random.Generator, anchor: int | None = None) -> Body:
    """What is left after straight cuts, lost limbs or holes. A cut spares the node `anchor`."""
    subject, rest, kind = body.subject, body.subject.keys[:, :3], rng.random()
    if kind < 0.68:
        kept = body.present
        for least in (0.2,) if rng.random() < 0.8 else (0.4, 0.4):
            height = body.points @ rng.normal(size=3).astype(np.float32)
            if anchor is not None and (height[kept] < height[anchor]).mean() > 0.5:
                height = -height
            level = np.quantile(height[kept], rng.uniform(least, 0.85))
            kept = kept & (height <= (level if anchor is None else max(level, height[anchor])))
    elif kind < 0.87:
        centre = int(rng.integers(TIPS if rng.random() < 0.65 else 60))
        centre = centre if anchor is None or rng.random() < 0.4 else anchor
        kept = _around(subject, centre, np.exp(rng.uniform(np.log(0.065), np.log(0.65))), rng)
    else:
        limbs = rng.random() < 0.6
        count = rng.integers(1, 4) if limbs else rng.integers(4, 14)
        centres = rest[rng.integers(1, 8 if limbs else len(rest), count)]
        radii = rng.uniform(0.08, 0.35, count) if limbs else rng.uniform(0.03, 0.12, count)
        kept = (np.linalg.norm(rest[:, None] - centres, axis=2) > radii).all(1)
    if rng.random() < 0.85:
        nodes = np.flatnonzero(kept)
        piece = connected_components(subject.links[nodes][:, nodes], directed=False)[1]
        kept[nodes] = piece == np.bincount(piece, minlength=1).argmax()
    return _keeping(body, kept)


def limb(body: Body, rng: np.random.Generator, tip: np.ndarray, share: float) -> Body:
    """The `share` of the body that is nearest to `tip`, a place at rest."""
    centre = int(np.linalg.norm(body.subject.keys[:, :3] - tip, axis=1).argmin())
    share = max(share, min(1.3 * _FEWEST / len(body.points), 1))
    return _keeping(body, _around(body.subject, centre, share, rng))


def view_of(body: Body, rng: np.random.Generator, form: Form) -> View:
    """A body that cannot be scanned or fused, as a flat one cannot, is given as it is."""
    subject, points, present = body
    if form == "cloud" or not subject.has_faces:
        return _cloud(body, rng)
    mesh = Mesh(points, subject.faces[present[subject.faces].all(1)])
    if form == "depth" and (scan := _scanned(body, mesh, rng)):
        return scan
    if form == "fused" and subject.closed and (skin := _fused(body, mesh, rng)):
        return skin
    nodes, faces = used_part(mesh.faces, len(points))
    return View(subject, Shape(points[nodes], faces), present, _tree(points[nodes]), nodes)


def _keeping(body: Body, kept: np.ndarray) -> Body:
    kept = kept & body.present
    return body._replace(present=kept) if kept.sum() >= _FEWEST else body


def _around(subject: Subject, centre: int, share: float, rng: np.random.Generator) -> np.ndarray:
    rest = subject.keys[:, :3]
    # Along the surface, a part is one limb; through space, it takes in its neighbours too.
    gaps = distances_within(measured(rest, subject.links), np.array([centre]), 1e6)[0]
    gaps += rng.uniform(0, 3) * np.linalg.norm(rest - rest[centre], axis=1)
    return gaps <= np.quantile(gaps[subject.even], share)


def _cloud(body: Body, rng: np.random.Generator) -> View:
    subject, count = body.subject, len(body.points)
    # Early nodes are evenly spread; noise on their rank leads from there to a random sample.
    rank = np.log(np.arange(count) + 100) + rng.normal(0, 2 * rng.random() ** 2, count)
    rank -= rng.uniform(0, 1) * subject.crowding
    rank += 0.6 * rng.random() * smooth_field(subject.keys[:, :3], rng, 8.0)
    candidates = np.flatnonzero(body.present)
    nodes = candidates[np.argsort(rank[candidates])[: int(np.exp(rng.uniform(6.5, 7.9)))]]
    points, dirt = body.points[nodes], rng.random()
    if dirt < 0.35:
        points += rng.normal(0, rng.uniform(0.002, 0.014), points.shape)
    if 0.25 < dirt < 0.55:
        stray = rng.random(len(points)) < rng.uniform(0.03, 0.35)
        points[stray] += rng.normal(0, rng.uniform(0.02, 0.055), (stray.sum(), 3))
    return View(subject, Shape(points), body.present, _tree(points), nodes)


def _scanned(body: Body, mesh: Mesh, rng: np.random.Generator) -> View | None:
    """What one depth camera sees."""
    shown = body.points[body.present]
    radius = np.linalg.norm(shown - shown.mean(0), axis=1).max()
    forward, distance = unit(rng.normal(size=3)), radius * np.exp(rng.uniform(1, 3))
    pixel = body.present.mean() ** 0.5 / rng.uniform(95, 150)
    side = int(2.2 * radius / pixel)
    camera = Camera(
        shown.mean(0) - distance * forward, forward, 1.1 * radius / distance, (side,) * 2
    )
    if rng.random() < 0.5:
        points = depth_scan(mesh, camera, rng, Sensor.drawn(rng, 0.5))
    else:
        noise = rng.normal(0, rng.uniform(0, 0.7) * pixel, camera.pixels)
        points = camera.points(camera.depths(mesh) + noise)
    return _remade(body, Shape(points), 1.5 * pixel) if len(points) >= _FEWEST else None


def _fused(body: Body, mesh: Mesh, rng: np.random.Generator) -> View | None:
    voxel = rng.uniform(0.013, 0.018)
    skin = fused(mesh, voxel, rng.uniform(0.2, 0.5))
    return skin and _remade(body, Shape(*skin), 1.5 * voxel)


def _remade(body: Body, shape: Shape, reach: float) -> View | None:
    """A view with vertices of its own, which shows the nodes within `reach` of them."""
    gaps = _tree(shape.vertices).query(body.points, distance_upper_bound=reach)[0]
    present = body.present & np.isfinite(gaps)
    nodes = np.flatnonzero(present)
    if len(nodes) < max(_FEWEST, 0.15 * body.present.sum()):
        return None
    return View(body.subject, shape, present, _tree(body.points[nodes]), nodes)


def _tree(points: np.ndarray) -> KDTree:
    return KDTree(points, balanced_tree=False, compact_nodes=False)

"""One body as a user might bring it: a mesh or a cloud, whole or in part, clean or dirty."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from homolog.geometry.geodesics import distances_within
from homolog.geometry.graphs import connected, edge_ends, keep_edges, measured, nearest_graph
from homolog.geometry.mesh import used_part
from homolog.learning.matcher.subjects import Subject
from homolog.learning.synthesis.rig import smooth_field
from homolog.matching.cleaning import CLOUD_NEIGHBOURS
from homolog.shape import Shape

TIPS = 6  # the first nodes in farthest-point order are the tips of the limbs

_FEWEST = 280


class View(NamedTuple):
    nodes: np.ndarray  # of the subject
    points: np.ndarray  # in units of the root of the area
    graph: sparse.csr_array


def view_of(subject: Subject, rng: np.random.Generator, cloud: bool, partial: bool) -> View:
    return (_cloud if cloud else _mesh)(subject, *_body(subject, rng, partial), rng)


def limb_of(
    subject: Subject, rng: np.random.Generator, cloud: bool, tip: np.ndarray, share: float
) -> View:
    """The `share` of the body that is nearest to `tip`, a place at rest."""
    centre = int(np.linalg.norm(subject.keys[:, :3] - tip, axis=1).argmin())
    body = _body(subject, rng, partial=False)[0]
    present = _around(subject, centre, max(share, min(1.3 * _FEWEST / len(body), 1)), rng)
    return (_cloud if cloud else _mesh)(subject, body, present, rng)


def shape_of(
    subject: Subject, rng: np.random.Generator, cloud: bool, partial: bool
) -> tuple[Shape, np.ndarray]:
    """Such a view as a user would hand it to `match`, and the subject's node at each vertex."""
    body, present = _body(subject, rng, partial)
    if cloud:
        nodes, points, _ = _cloud(subject, body, present, rng)
        return Shape(points), nodes
    nodes, faces = used_part(subject.faces[present[subject.faces].all(1)], len(body))
    return Shape(body[nodes], faces), nodes


def _body(
    subject: Subject, rng: np.random.Generator, partial: bool
) -> tuple[np.ndarray, np.ndarray]:
    body = (subject.rig.draw(rng) / subject.size).astype(np.float32)
    if rng.random() < 0.5:  # swellings that no bone explains: fat, clothes, another species
        body += 0.012 * rng.random() * _waves(subject.keys[:, :3], rng)
    present = _part(subject, body, rng) if partial else np.ones(len(body), bool)
    if subject.rig.extents is not None:
        captured = subject.rig.extents[rng.integers(len(subject.rig.extents))]
        present = captured & present if (captured & present).sum() >= _FEWEST else captured
    if present.sum() < _FEWEST:
        present[:] = True
    return body, present


def _waves(places: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    frequency = rng.uniform(5, 20)
    return np.stack([smooth_field(places, rng, frequency) for _ in range(3)], 1)


def _part(subject: Subject, body: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Which nodes are left after a cut, a lost limb, holes, or a scan from one side."""
    rest, kind = subject.keys[:, :3], rng.random()
    if kind < 0.27:
        height = body @ rng.normal(size=3)
        return height < np.quantile(height, rng.uniform(0.15, 0.85))
    if kind < 0.7:
        centre = int(rng.integers(TIPS if rng.random() < 0.65 else 60))
        return _around(subject, centre, np.exp(rng.uniform(np.log(0.065), np.log(0.65))), rng)
    if kind < 0.9:
        limbs = rng.random() < 0.6
        count = rng.integers(1, 4) if limbs else rng.integers(4, 14)
        centres = rest[rng.integers(1, 8 if limbs else len(rest), count)]
        radii = rng.uniform(0.08, 0.35, count) if limbs else rng.uniform(0.03, 0.12, count)
        return (np.linalg.norm(rest[:, None] - centres, axis=2) > radii).all(1)
    frame = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    across, depth = body @ frame[:, :2], body @ frame[:, 2]
    pixels = np.unique((across // 0.022).astype(int) @ [1, 4096], return_inverse=True)[1]
    nearest = np.full(pixels.max() + 1, np.inf)
    np.minimum.at(nearest, pixels, depth)
    return depth < nearest[pixels] + 0.025


def _around(subject: Subject, centre: int, share: float, rng: np.random.Generator) -> np.ndarray:
    rest = subject.keys[:, :3]
    # Along the surface, a part is one limb; through space, it takes in its neighbours too.
    gaps = distances_within(measured(rest, subject.fine), np.array([centre]), 1e6)[0]
    gaps += rng.uniform(0, 3) * np.linalg.norm(rest - rest[centre], axis=1)
    return gaps <= np.quantile(gaps[: subject.coarse.shape[0]], share)


def _mesh(
    subject: Subject, body: np.ndarray, present: np.ndarray, rng: np.random.Generator
) -> View:
    links = subject.coarse if present.mean() > 0.55 else subject.fine
    nodes = np.flatnonzero(present[: links.shape[0]])
    if len(nodes) < links.shape[0]:
        links = links[nodes][:, nodes]
        piece = connected_components(links, directed=False)[1]
        main = np.flatnonzero(piece == np.bincount(piece).argmax())
        if len(main) >= _FEWEST and rng.random() < 0.8:
            nodes, links = nodes[main], links[main][:, main]
    points = body[nodes]
    if rng.random() < 0.15:  # a scan's mesh fuses the parts that touch
        links = links + nearest_graph(points, 4).astype(bool)
    graph = measured(points, links)
    return View(nodes, points, graph if present.all() else connected(points, graph))


def _cloud(
    subject: Subject, body: np.ndarray, present: np.ndarray, rng: np.random.Generator
) -> View:
    # Early nodes are evenly spread; noise on their rank leads from there to a random sample.
    rank = np.log(np.arange(len(body)) + 100) + rng.normal(0, 2 * rng.random() ** 2, len(body))
    rank -= rng.uniform(0, 1) * subject.crowding
    rank += 0.6 * rng.random() * smooth_field(subject.keys[:, :3], rng, 8.0)
    candidates = np.flatnonzero(present)
    nodes = candidates[np.argsort(rank[candidates])[: int(np.exp(rng.uniform(6.5, 7.4)))]]
    points, dirt = body[nodes], rng.random()
    if dirt < 0.35:
        points += rng.normal(0, rng.uniform(0.002, 0.014), points.shape)
    if 0.25 < dirt < 0.55:
        stray = rng.random(len(points)) < rng.uniform(0.03, 0.35)
        points[stray] += rng.normal(0, rng.uniform(0.02, 0.055), (stray.sum(), 3))
    graph = nearest_graph(points, CLOUD_NEIGHBOURS)
    if rng.random() < 0.2:  # as after a first match has exposed most of the shortcuts
        starts, ends = edge_ends(graph)
        apart = np.linalg.norm(subject.keys[nodes[starts]] - subject.keys[nodes[ends]], axis=1)
        graph = keep_edges(graph, apart < graph.data + rng.uniform(0.05, 0.25))
    return View(nodes, points, connected(points, graph))

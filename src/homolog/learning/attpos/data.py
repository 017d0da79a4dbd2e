"""The batches that AttPos trains on."""

from dataclasses import asdict

import numpy as np
from scipy.spatial.transform import Rotation

from homolog.geometry.rigid import rotation_about
from homolog.geometry.sampling import spread_sample
from homolog.learning.attpos.families import Family
from homolog.learning.attpos.network import AttPosSettings
from homolog.learning.attpos.settings import DataSettings
from homolog.matching.paper.sampling import inliers, network_frame

TURNS = ("", "x", "y", "z", "xyz")  # the five published treatments, equally likely
UPRIGHT_TURNS = ("", "y")
# Front and back are the hardest to tell apart, and an animal's back from its belly.
_SEARCHED_TURNS = ("y", "y", "y", "x", "z", "xyz", "xyz")
_UPRIGHT_ANGLE = np.radians(45)  # a shape turned by this much is half upright
_HEADING_SWAY = np.array([1, 1.8, 1])  # a heading is less sure than an up axis
# Over the radius of a shape, in which a standing person's is 0.4.
_MOST_NOISE, _OUTLIER_SHIFT, _MOST_OUTLIERS = 0.035, (0.05, 0.16), 0.35


def random_turn(
    network: AttPosSettings, data: DataSettings, rng: np.random.Generator
) -> np.ndarray:
    """A rotation that multiplies rows from the right."""
    treatments: tuple[str, ...] = _SEARCHED_TURNS if network.finds_upright else TURNS
    treatments = UPRIGHT_TURNS if data.upright else treatments
    axes = treatments[rng.integers(len(treatments))]
    turn = rotation_about(rng.normal(0, data.sway, 3) * _HEADING_SWAY)
    if not axes or rng.random() >= data.turned:
        return turn
    angles = rng.uniform(0, 2 * np.pi, (1, len(axes)))
    return Rotation.from_euler(axes, angles).as_matrix()[0].T @ turn


def draw_batch(
    families: list[Family], network: AttPosSettings, data: DataSettings, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Each entry has a row for each pair. A goal is where the points lie on the other shape."""
    orders = rng.permutation(network.points), rng.permutation(network.points)
    sizes = np.array([len(family.points) for family in families])
    chosen = rng.choice(len(families), data.pairs, p=sizes / sizes.sum())
    rows = [_draw_pair(families[index], orders, network, data, rng) for index in chosen]
    return {name: np.array([row[name] for row in rows], np.float32) for name in rows[0]}


def _draw_pair(
    family: Family,
    orders: tuple[np.ndarray, np.ndarray],
    network: AttPosSettings,
    data: DataSettings,
    rng: np.random.Generator,
) -> dict[str, np.ndarray]:
    if family.listed is None:
        members = rng.choice(len(family.points), 2, replace=False)
    else:
        members = rng.permutation(rng.choice(family.listed))
    mirror = np.array([-1 if network.mirror and rng.random() < 0.5 else 1, 1, 1])
    surfaces, seen, samples, angles = [], [], [], []
    for member, order in zip(members, orders, strict=True):
        turn = random_turn(network, data, rng)
        surface = family.points[member] * (mirror * np.exp(rng.normal(0, data.stretch, 3))) @ turn
        points, usable = surface, np.arange(len(surface))
        if rng.random() < data.noisy:
            points = _disturbed(surface, rng)
            usable = inliers(points, network.points)
        sample = order
        if data.resample:
            sample = usable[spread_sample(points[usable], network.points, rng)[order]]
        frame = network_frame(points[sample], asdict(network))
        surfaces.append(frame.local(surface))
        seen.append(frame.local(points[sample]))
        samples.append(sample)
        angles.append(np.arccos(np.clip((np.trace(turn) - 1) / 2, -1, 1)))
    return {
        "source": seen[0],
        "target": seen[1],
        "source_goal": surfaces[1][samples[0]],
        "target_goal": surfaces[0][samples[1]],
        "places": family.places[np.concatenate(samples)] * mirror,
        "upright": 0.5 ** ((np.array(angles) / _UPRIGHT_ANGLE) ** 2),
    }


def _disturbed(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With noise on every point, or with some points thrown off the surface."""
    shifts = rng.normal(0, points.var(0).sum() ** 0.5, points.shape)
    if rng.random() < 0.4:
        return points + shifts * rng.uniform(0, _MOST_NOISE)
    thrown = rng.random((len(points), 1)) < rng.uniform(0, _MOST_OUTLIERS)
    return points + shifts * thrown * rng.uniform(*_OUTLIER_SHIFT)

"""Say what the surface looks like around each sample, by the network or by fixed formulas."""

from dataclasses import dataclass

import numpy as np

from homolog.models import Model
from homolog.parallel.threads import SERIAL, Workers
from homolog.registration.moments import FLIP, PARITIES, SHELLS, WIDTH, moments
from homolog.registration.reduction import Cloud

SHARPNESS = 20.0  # turns the cosine of two descriptors into a log-likelihood, as in training
_BLOCK = 1200  # the most rows in one pass of the network, so that its tensors stay in the cache
_NO_TOKENS = {
    "token_moments": np.zeros((2, 2, WIDTH), np.float32),
    "tokens": np.zeros((2, 2, 6), np.float32),
}


@dataclass(frozen=True, eq=False)
class Described:
    """A normal's sign is unknown, so a target's samples are described as they are, then flipped.

    A source needs only the first of the two.
    """

    cloud: Cloud
    descriptors: np.ndarray  # (flips, n, d) unit vectors
    arrows: np.ndarray  # (flips, n, 2a) tangent vectors in the sample's frame: all x, then all y
    saliency: np.ndarray  # (n,) how well the sample can be told from others, as log odds


def describe(
    cloud: Cloud, model: Model | None, workers: Workers = SERIAL, flips: int = 2
) -> Described:
    """With no model, the classical description."""

    def block(rows: np.ndarray) -> list[np.ndarray]:
        values = moments(cloud, rows)
        outputs = encode(np.concatenate([values, values * FLIP]) if flips == 2 else values, model)
        return [output.reshape(flips, len(rows), -1) for output in outputs]

    count = len(cloud.points)
    shares = np.array_split(np.arange(count), min(2 * (count * flips // _BLOCK // 2 + 1), count))
    blocks = zip(*workers.map(block, shares), strict=True)
    descriptors, arrows, saliency = (np.concatenate(parts, axis=1) for parts in blocks)
    return Described(cloud, descriptors, arrows, saliency.mean(axis=(0, 2)))


def encode(values: np.ndarray, model: Model | None) -> list[np.ndarray]:
    """Rows of moments to their descriptors, arrows and saliency."""
    return _classical(values) if model is None else model.run(moments=values, **_NO_TOKENS)[:3]


_ENDS = np.cumsum([len(PARITIES[0]), *(2 * len(parities) for parities in PARITIES[1:])])
_SHELL_WEIGHTS = np.array([1.0, 1.2, 1.2, 1.0, 0.8, 0.5], np.float32)
_SCALAR_WEIGHTS = np.array([0.5, 2, 2, 1.5, 1, 1.5, 1.5, 1.5, 1.5, 0.5, 1, 0.5, 1, 1.5], np.float32)


def _classical(values: np.ndarray) -> list[np.ndarray]:
    """A spherical-harmonic power spectrum, by shell: the scalars, and the lengths of the rest."""
    weighted = values.reshape(len(values), -1, SHELLS) * _SHELL_WEIGHTS
    scalars, *orders = np.split(weighted, _ENDS[:-1], axis=1)
    parts = [scalars * _SCALAR_WEIGHTS[:, None]]
    for order in orders[:2]:
        x, y = np.split(order, 2, axis=1)
        parts.append(np.sqrt(x * x + y * y))
    spectrum = np.concatenate(parts, axis=1)
    spectrum = (spectrum[..., 0::2] + spectrum[..., 1::2]).reshape(len(values), -1)
    # On a sphere, cosines rank pairs as their distances do.
    descriptors = np.column_stack([spectrum, np.full(len(values), 2, np.float32)])
    arrows = orders[0][..., 0::2] + orders[0][..., 1::2]
    relief = weighted[:, 5, :4].sum(axis=1) * (weighted[:, 11, :2].mean(axis=1) + 0.9)
    return [
        _unit(descriptors),
        _unit(arrows.reshape(len(values), -1)),
        np.log(relief.clip(0.02, 1)) - 1,
    ]


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.sqrt(np.einsum("ij,ij->i", rows, rows) + np.float32(1e-12))[:, None]

"""Guess which scans overlap, from one short signature of each: VLAD (Jégou et al., 2010)."""

import numpy as np
from scipy.sparse import csr_array

from homolog.registration.align.settings import SETTINGS
from homolog.registration.description import Described

_TRAINING_SAMPLES = 8000
_ITERATIONS = 3


def similarities(scans: list[Described], seed: int) -> np.ndarray:
    """(k, k) cosines. The vocabulary is learned from these scans, so it suits any subject."""
    rng = np.random.default_rng(seed)
    share = _TRAINING_SAMPLES // len(scans) + 1
    words = _vocabulary(np.concatenate([rng.choice(_salient(s), share) for s in scans]), rng)
    signatures = np.array([_signature(_salient(scan), words) for scan in scans])
    return signatures @ signatures.T


def _salient(scan: Described) -> np.ndarray:
    """The descriptors of a third of the samples, for both signs of the normal."""
    rows = np.argsort(-scan.saliency, kind="stable")[: len(scan.saliency) // 3 + 1]
    return np.concatenate(scan.descriptors[:, rows])


def _vocabulary(descriptors: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Lloyd's k-means."""
    words = rng.choice(descriptors, SETTINGS.words, replace=False)
    for _ in range(_ITERATIONS):
        sums, counts = _by_word(descriptors, words)
        words = np.where(counts > 0, sums / counts.clip(1), words)
    return words


def _signature(descriptors: np.ndarray, words: np.ndarray) -> np.ndarray:
    sums, counts = _by_word(descriptors, words)
    # Each word counts once, however often it occurs (Arandjelović and Zisserman, 2013).
    residuals = sums - counts * words
    residuals /= np.linalg.norm(residuals, axis=1, keepdims=True) + 1e-9
    return residuals.ravel() / (np.linalg.norm(residuals) + 1e-9)


def _by_word(descriptors: np.ndarray, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sum and the number of the descriptors that are closest to each word."""
    scores = descriptors @ words.T
    scores -= np.vecdot(words, words) / 2
    closest, count = scores.argmax(axis=1), len(descriptors)
    members = csr_array(
        (np.ones(count, np.float32), (closest, np.arange(count))), (len(words), count)
    )
    return members @ descriptors, members.sum(axis=1)[:, None]

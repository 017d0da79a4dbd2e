"""What the two papers' tasks share: networks whose inputs are a source and a target."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from homolog.learning.task import Signature


def pair_signature(output: str, fewest: int) -> Signature:
    """One pair at a time, of any two sizes from `fewest`."""
    rng = np.random.default_rng(0)
    source, target = (as_batch(rng.normal(size=(fewest + extra, 3))) for extra in (11, 17))
    free_axes = {"source": {1: "n"}, "target": {1: "m"}}
    return Signature({"source": source, "target": target}, (output,), free_axes)


def as_batch(*arrays: np.ndarray) -> Tensor:
    return torch.from_numpy(np.stack(arrays).astype(np.float32))


def on_arrays(network: nn.Module) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """A torch network in the form of `Model.run_pair`, for the published procedures."""

    @torch.no_grad()
    def run(source: np.ndarray, target: np.ndarray) -> np.ndarray:
        return network(as_batch(source), as_batch(target))[0].numpy()

    return run

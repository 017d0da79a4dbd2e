"""How RGM is trained and validated."""

from dataclasses import asdict

import numpy as np
import torch
from torch import Tensor, nn

from homolog.evaluation.rigid_metrics import pose_figures
from homolog.evaluation.rigid_pairs import random_pair
from homolog.learning.paired import as_batch, on_arrays, pair_signature
from homolog.learning.rgm.data import DataSettings, draw_pairs, load_clouds
from homolog.learning.rgm.network import Rgm, RgmSettings
from homolog.learning.task import Signature, Sources, Task
from homolog.registration.paper import estimate

_NEARLY_ONE = 1 - 1e-7  # keeps the logarithm of a sure match's complement finite


def matching_loss(matching: Tensor, matches: Tensor) -> Tensor:
    """Cross-entropy against the 0/1 truth, per source point. `matches` holds partners, or -1."""
    # Every entry counts as false, and the few true ones are then put right.
    matching = matching.clamp(max=_NEARLY_ONE)
    true = matching.gather(2, matches.clamp(min=0)[..., None])[..., 0]
    total = (1 - matching).log().sum() + true.where(matches >= 0, 0.5).logit().sum()
    return -total / matches.numel()


class RgmTask(Task):
    architecture, job = "rgm", "register"
    network_settings, data_settings = RgmSettings, DataSettings

    def __init__(self, network: RgmSettings, data: DataSettings, sources: Sources) -> None:
        super().__init__(network, data, sources)
        self.clouds, self.held = load_clouds(data, sources)

    @staticmethod
    def build(settings: RgmSettings) -> nn.Module:
        return Rgm(settings)

    @staticmethod
    def signature(settings: RgmSettings) -> Signature:
        return pair_signature("matching", settings.neighbours)

    def batch(self, rng: np.random.Generator) -> dict[str, Tensor]:
        pairs = draw_pairs(self.clouds, self.network, self.data, rng)
        return {
            "source": as_batch(*(pair.source for pair in pairs)),
            "target": as_batch(*(pair.target for pair in pairs)),
            "matches": torch.from_numpy(np.stack([pair.true_matches() for pair in pairs])),
        }

    def loss(self, network: nn.Module, batch: dict[str, Tensor]) -> Tensor:
        return matching_loss(network(batch["source"], batch["target"]), batch["matches"])

    def validate(self, network: nn.Module) -> dict[str, float]:
        rng, rows = np.random.default_rng(0), []
        for index in np.resize(rng.permutation(len(self.held)), self.data.validation_pairs):
            pair = random_pair(self.held[index], self.data.protocol, rng, self.data.shared_points)
            run, settings = on_arrays(network), asdict(self.network)
            rows.append(
                pose_figures(pair, estimate(run, settings, pair.source, pair.target, rng)[0])
            )
        return {
            key: float(np.mean([row[key] for row in rows])) for key in ("mie_r", "mie_t", "recall")
        }

"""How AttPos is trained and validated."""

from dataclasses import asdict
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

from homolog.evaluation.map_metrics import Ruler, chamfer_figures
from homolog.learning.attpos import losses
from homolog.learning.attpos.data import draw_batch, random_turn
from homolog.learning.attpos.families import Held, load_families
from homolog.learning.attpos.network import AttPos, AttPosSettings, Trace
from homolog.learning.attpos.settings import DataSettings
from homolog.learning.paired import on_arrays, pair_signature
from homolog.learning.task import Signature, Sources, Task
from homolog.matching.paper.procedure import predict

SCORED_POINTS = 100  # of a validation pair


class AttPosTask(Task):
    architecture, job = "attpos", "match"
    network_settings, data_settings = AttPosSettings, DataSettings

    def __init__(self, network: AttPosSettings, data: DataSettings, sources: Sources) -> None:
        super().__init__(network, data, sources)
        self.families = load_families(network, data, sources)
        self.corresponds = self.families[0].corresponds
        self.ruler = cache(lambda held: Ruler(held.surface))

    @staticmethod
    def build(settings: AttPosSettings) -> nn.Module:
        return AttPos(settings)

    @staticmethod
    def signature(settings: AttPosSettings) -> Signature:
        return pair_signature("moved", 2)

    def batch(self, rng: np.random.Generator) -> dict[str, Tensor]:
        arrays = draw_batch(self.families, self.network, self.data, rng)
        return {name: torch.from_numpy(array) for name, array in arrays.items()}

    def loss(self, network: nn.Module, batch: dict[str, Tensor]) -> Tensor:
        settings, trace = self.network, Trace()
        paired = self.corresponds and self.data.loss != "chamfer"
        rows = network(batch["source"], batch["target"], trace).float()
        loss = losses.separator_loss(rows, batch, settings.finds_upright)
        with torch.autocast(rows.device.type, enabled=False):
            if paired and self.data.guidance:
                guided = losses.guidance_loss(trace, batch, settings.layers)
                loss = loss + self.data.guidance * guided
            if paired and self.data.loss == "distance":
                return loss + losses.distance_loss(rows, batch, settings.bidirectional)
            return loss + losses.published_loss(rows, batch, paired, settings.bidirectional)

    def validate(self, network: nn.Module) -> dict[str, float]:
        rng = np.random.default_rng(0)
        pairs = [pair for family in self.families for pair in family.held]
        pairs = [pairs[index] for index in rng.permutation(len(pairs))]
        rows = [self._score(network, *pair, rng) for pair in pairs[: self.data.validation_pairs]]
        return {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}

    def _score(
        self, network: nn.Module, source: Held, target: Held, rng: np.random.Generator
    ) -> dict[str, float]:
        count = len(source.pool) if self.data.resample else self.network.points
        # Shuffled apart, so that a point's place in the sequence says nothing of its partner.
        orders = rng.permutation(count), rng.permutation(count)
        x, y = (
            h.surface.vertices[h.pool[o]] for h, o in zip((source, target), orders, strict=True)
        )
        x, y = (each @ random_turn(self.network, self.data, rng) for each in (x, y))
        prediction = predict(on_arrays(network), asdict(self.network), x, y, rng)
        chamfer = chamfer_figures(prediction.moved_source, prediction.target)["chamfer"]
        if not self.corresponds:
            return {"chamfer": chamfer}
        found = target.pool[orders[1][prediction.maps()[0]]]
        ruler = self.ruler(target)
        errors = ruler.between(target.pool[orders[0][:SCORED_POINTS]], found[:SCORED_POINTS])
        return {"age": errors.mean() / ruler.diameter, "chamfer": chamfer}

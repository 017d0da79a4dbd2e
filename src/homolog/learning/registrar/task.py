"""How the registrar is trained and validated."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from homolog.learning.registrar.network import Registrar, RegistrarSettings
from homolog.learning.registrar.pairs import example
from homolog.learning.registrar.scenes import KINDS, make_scene
from homolog.learning.registrar.user_scenes import any_of, fingerprint, user_makers
from homolog.learning.registrar.views import Sampled, cached_scenes
from homolog.learning.settings import require, require_positive
from homolog.learning.synthesis.objects import Stock
from homolog.learning.task import Signature, Sources, Task
from homolog.registration.description import SHARPNESS
from homolog.registration.moments import WIDTH
from homolog.shape import InputError

Batch = dict[str, Tensor]
Pools = dict[str, list[Sampled]]

_SCENES_OF_A_SHAPE = 10


@dataclass(frozen=True)
class DataSettings:
    # Scenes to synthesise of each kind, and each kind's share of the training pairs.
    rooms: int = 400
    streets: int = 30
    scans: int = 150
    clouds: int = 1500
    shares: tuple[float, float, float, float] = (0.53, 0.05, 0.1, 0.32)
    own: int = 300  # the most scenes made from a user's folder, which replace all of those
    views: int = 4  # of a scene
    pairs: int = 4  # in a step
    graph_pairs: int = 4  # the most of those that also train the graph matching, which costs more
    anchors: int = 256  # true matches in a pair
    validation_scenes: int = 10  # of each kind

    def __post_init__(self) -> None:
        require_positive(
            self, "data", "own", "pairs", "graph_pairs", "anchors", "validation_scenes"
        )
        require(self.views >= 2, "data.views must be 2 or more")
        used = [
            min(getattr(self, kind), share) for kind, share in zip(KINDS, self.shares, strict=True)
        ]
        require(min(used) >= 0 < max(used), "data needs a kind of scene with a count and a share")


class RegistrarTask(Task):
    architecture, job = "registrar", "register"
    network_settings, data_settings = RegistrarSettings, DataSettings

    def __init__(self, network: RegistrarSettings, data: DataSettings, sources: Sources) -> None:
        super().__init__(network, data, sources)
        if sources.shapes is not None:
            self.shares: dict[str, float] = {"own": 1.0}
            self.pools, self.held = self._from_folder(sources.shapes)
            return
        self.shares = {
            kind: share
            for kind, share in zip(KINDS, data.shares, strict=True)
            if share and getattr(data, kind)
        }
        self.pools, self.held = self._synthesise(False), self._synthesise(True)

    def _from_folder(self, folder: Path) -> tuple[Pools, Pools]:
        makers, pools = user_makers(folder, self.data.views), []
        for held_out, count in enumerate((self.data.own, self.data.validation_scenes)):
            count = min(count, _SCENES_OF_A_SHAPE * len(makers[held_out]))
            self.sources.progress(f"{folder}: {count} scenes")
            name = f"{fingerprint(folder)} {self.sources.seed} {held_out} {self.data.views}"
            make = partial(any_of, makers[held_out])
            pools.append({"own": cached_scenes(self.sources.cache, name, count, make)})
        return pools[0], pools[1]

    def _synthesise(self, held_out: bool) -> Pools:
        pools: Pools = {}
        sources = self.sources
        stock = Stock(sources.material, held_out)
        for kind in KINDS:
            if kind not in self.shares:
                continue
            count = self.data.validation_scenes if held_out else getattr(self.data, kind)
            sources.progress(
                f"{kind}: {count} scenes for {'validation' if held_out else 'training'}"
            )
            name = f"{kind} {sources.seed} {held_out} {self.data.views} {len(stock.objects)}"
            make = partial(make_scene, kind, stock, views=self.data.views)
            pools[kind] = cached_scenes(sources.cache, name, count, make)
        return pools

    @staticmethod
    def build(settings: RegistrarSettings) -> nn.Module:
        return Registrar(settings)

    @staticmethod
    def signature(settings: RegistrarSettings) -> Signature:
        generator = torch.Generator().manual_seed(0)
        shapes = {"moments": (11, WIDTH), "token_moments": (2, 7, WIDTH), "tokens": (2, 7, 6)}
        return Signature(
            {name: torch.randn(shape, generator=generator) for name, shape in shapes.items()},
            ("descriptors", "arrows", "odds", "matching"),
            {"moments": {0: "samples"}, "token_moments": {1: "count"}, "tokens": {1: "count"}},
        )

    def batch(self, rng: np.random.Generator) -> Batch:
        # Evenly spaced draws, so that every step has about the same mix of kinds.
        edges = np.cumsum(list(self.shares.values()))
        draws = (np.arange(self.data.pairs) + rng.random()) / self.data.pairs * edges[-1]
        kinds = [list(self.shares)[place] for place in np.searchsorted(edges, draws)]
        pools = [self.pools[kind] for kind in rng.permutation(kinds)]
        return self._stack(pools, self.data.graph_pairs, rng)

    def _stack(self, pools: list[list[Sampled]], graphs: int, rng: np.random.Generator) -> Batch:
        examples = [self._example(pool, k < graphs, rng) for k, pool in enumerate(pools)]
        return {
            key: torch.from_numpy(np.stack([each[key] for each in examples if key in each], 1))
            .flatten(0, 1)
            .float()
            for key in examples[0]
        }

    def _example(
        self, pool: list[Sampled], graph: bool, rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        for _ in range(200):
            scene = pool[rng.integers(len(pool))]
            if found := example(scene, rng, self.data.anchors, graph * self.network.tokens):
                return found
        raise InputError("the views of the training scenes do not overlap; are their poses right?")

    def loss(self, network: nn.Module, batch: Batch) -> Tensor:
        parts = figures(network, batch)
        return parts["local"] + 2 * parts["turn"] + 0.5 * parts["odds"] + 0.5 * parts["graph"]

    def validate(self, network: nn.Module) -> dict[str, float]:
        rng, rows = np.random.default_rng(0), {}
        for kind, pool in self.held.items():
            rows[kind] = figures(network, self._stack([pool] * 2 * len(pool), len(pool), rng))
        means = {
            key: float(np.mean([row[key] for row in rows.values()]))
            for key in ("local", "turn", "graph")
        }
        return means | {f"{kind}_hits": float(row["hits"]) for kind, row in rows.items()}


def figures(network: nn.Module, batch: Batch) -> dict[str, Tensor]:
    """The parts of the loss, and the share of anchors whose best match is the true one."""
    moments = batch["moments"]
    outputs = network(moments.flatten(0, 1), batch["token_moments"], batch["tokens"])
    descriptors, arrows, odds = (out.float().unflatten(0, moments.shape[:2]) for out in outputs[:3])

    source, target = descriptors.chunk(2)
    apart = _distances(batch["places"]) > batch["too_close"][:, None, None]
    apart.diagonal(0, 1, 2).fill_(True)
    scores = (SHARPNESS * source @ target.mT).masked_fill(~apart, -30)
    truths = scores.diagonal(0, 1, 2)
    surprise = torch.cat([scores.logsumexp(2) - truths, scores.logsumexp(1) - truths])
    chances = (-surprise.detach()).exp()

    (x, y), (u, v) = (side.chunk(2, -1) for side in arrows.chunk(2))
    turned = torch.stack([(u * x + v * y).sum(-1), (v * x - u * y).sum(-1)], -1)
    weights = chances.chunk(2)[0] + 0.05  # only the arrows of matches that will be found matter
    misses = 1 - (turned * batch["turn"]).sum(-1)
    return {
        "local": surprise.mean(),
        "turn": (weights * misses).sum() / weights.sum(),
        "odds": functional.binary_cross_entropy_with_logits(odds, chances),
        "graph": _graph_loss(outputs[3].float(), batch),
        "hits": (truths >= scores.amax(2)).float().mean(),
    }


def _distances(places: Tensor) -> Tensor:
    source, target = places.chunk(2)
    return torch.cdist(source, target)


def _graph_loss(matching: Tensor, batch: Batch) -> Tensor:
    """A token that the other view sees should match the tokens near it; any other, the slack."""
    squares = _distances(batch["token_places"]).square()
    logs = (matching + 1e-9).log()
    squares, logs = torch.cat([squares, squares.mT]), torch.cat([logs, logs.mT])[:, :-1]
    wanted = (-squares / (squares.amin(2, keepdim=True).clamp(1, 4))).softmax(2)
    seen = batch["token_seen"]
    return -(seen * (wanted * logs[..., :-1]).sum(2) + 0.5 * (1 - seen) * logs[..., -1]).mean()

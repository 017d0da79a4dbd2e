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
from homolog.learning.registrar.scenes import KINDS, Maker, make_scene
from homolog.learning.registrar.user_scenes import any_of, user_makers
from homolog.learning.registrar.views import Pool
from homolog.learning.settings import require, require_positive
from homolog.learning.synthesis.objects import Stock
from homolog.learning.task import Signature, Sources, Task
from homolog.registration.description import SHARPNESS
from homolog.registration.moments import WIDTH
from homolog.shape import InputError

Batch = dict[str, Tensor]
Pools = dict[str, Pool]

_SCENES_OF_A_SHAPE = 10
# Pairs that are drawn from a scene before another takes its place: each sample then serves a few
# times, and making the scenes takes about a fifth of the run.
_USES = {"rooms": 40, "streets": 100, "scans": 24, "clouds": 8, "own": 40}
_UNMATCHED_ODDS = 0.5  # the weight of an unmatched sample beside an anchor, in the loss of the odds


@dataclass(frozen=True)
class DataSettings:
    # Scenes of each kind that are held at a time, and each kind's share of the training pairs.
    rooms: int = 400
    streets: int = 30
    scans: int = 150
    clouds: int = 1500
    shares: tuple[float, float, float, float] = (0.53, 0.05, 0.1, 0.32)
    own: int = 300  # the most scenes held from a user's folder, which replace all of those
    views: int = 4  # of a scene
    pairs: int = 4  # in a step
    graph_pairs: int = 4  # the most of those that also train the graph matching, which costs more
    anchors: int = 256  # true matches in a pair
    unmatched: int = 96  # samples of each view that have no partner, and must not find one
    validation_scenes: int = 10  # of each kind

    def __post_init__(self) -> None:
        require_positive(
            self, "data", "own", "pairs", "graph_pairs", "anchors", "unmatched", "validation_scenes"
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
        makers, pools = user_makers(folder, self.data.views, self.sources.progress), []
        for held_out, count in enumerate((self.data.own, self.data.validation_scenes)):
            count = min(count, _SCENES_OF_A_SHAPE * len(makers[held_out]))
            pools.append({"own": self._pool(partial(any_of, makers[held_out]), count, held_out)})
        return pools[0], pools[1]

    def _synthesise(self, held_out: bool) -> Pools:
        pools: Pools = {}
        stock = Stock(self.sources.material, held_out)
        for number, kind in enumerate(KINDS):
            if kind in self.shares:
                count = self.data.validation_scenes if held_out else getattr(self.data, kind)
                make = partial(make_scene, kind, stock, views=self.data.views)
                pools[kind] = self._pool(make, count, held_out, number)
        return pools

    def _pool(self, make: Maker, count: int, *key: int) -> Pool:
        return Pool(make, count, (self.sources.seed, *key), self.sources.preparation)

    def advance(self, number: int) -> None:
        pairs = number * self.data.pairs / sum(self.shares.values())
        for kind, pool in self.pools.items():
            pool.move_to(int(pairs * self.shares[kind] / _USES[kind]))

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

    def _stack(self, pools: list[Pool], graphs: int, rng: np.random.Generator) -> Batch:
        examples = [self._example(pool, k < graphs, rng) for k, pool in enumerate(pools)]
        return {
            key: torch.from_numpy(np.stack([each[key] for each in examples if key in each], 1))
            .flatten(0, 1)
            .float()
            for key in examples[0]
        }

    def _example(self, pool: Pool, graph: bool, rng: np.random.Generator) -> dict[str, np.ndarray]:
        counts = self.data.anchors, self.data.unmatched, graph * self.network.tokens
        for _ in range(200):
            if found := example(pool.draw(rng), rng, *counts):
                return found
        raise InputError("the views of the training scenes do not overlap; are their poses right?")

    def loss(self, network: nn.Module, batch: Batch) -> Tensor:
        parts = figures(network, batch)
        return parts["local"] + 2 * parts["turn"] + 0.5 * parts["odds"] + 0.5 * parts["graph"]

    def validate(self, network: nn.Module) -> dict[str, float]:
        rng, rows = np.random.default_rng(0), {}
        for kind, pool in self.held.items():
            rows[kind] = figures(network, self._stack([pool] * 3 * pool.size, pool.size, rng))
        means = {
            key: float(np.mean([row[key] for row in rows.values()]))
            for key in ("local", "turn", "graph")
        }
        return means | {f"{kind}_hits": float(row["hits"]) for kind, row in rows.items()}


def figures(network: nn.Module, batch: Batch) -> dict[str, Tensor]:
    """The parts of the loss, and the share of anchors whose best match is the true one."""
    moments = batch["moments"]
    outputs = network(moments.flatten(0, 1), batch["token_moments"], batch["tokens"])
    with torch.autocast(moments.device.type, enabled=False):
        described = (out.float().unflatten(0, moments.shape[:2]) for out in outputs[:3])
        return _local_figures(batch, *described) | {"graph": _graph_loss(outputs[3].float(), batch)}


def _local_figures(
    batch: Batch, descriptors: Tensor, arrows: Tensor, odds: Tensor
) -> dict[str, Tensor]:
    """Each view's rows are its anchors, then its unmatched samples. An anchor must refuse those."""
    count, unmatched = batch["places"].shape[1], batch["unmatched"]
    apart = _distances(batch["places"]) > batch["too_close"][:, None, None]
    apart.diagonal(0, 1, 2).fill_(True)
    offered = _swapped(unmatched > 0)[:, None].expand(-1, count, -1)
    allowed = torch.cat([torch.cat([apart, apart.mT]), offered], 2)
    scores = SHARPNESS * descriptors[:, :count] @ _swapped(descriptors).mT
    scores = scores.masked_fill(~allowed, -30)
    truths = scores.diagonal(0, 1, 2)
    surprise = scores.logsumexp(2) - truths
    chances = (-surprise.detach()).exp()
    wanted = torch.cat([chances, torch.zeros_like(unmatched)], 1)
    counted = torch.cat([torch.ones_like(chances), _UNMATCHED_ODDS * unmatched], 1)

    (x, y), (u, v) = (side.chunk(2, -1) for side in arrows[:, :count].chunk(2))
    turned = torch.stack([(u * x + v * y).sum(-1), (v * x - u * y).sum(-1)], -1)
    weights = chances.chunk(2)[0] + 0.05  # only the arrows of matches that will be found matter
    misses = 1 - (turned * batch["turn"]).sum(-1)
    return {
        "local": surprise.mean(),
        "turn": (weights * misses).sum() / weights.sum(),
        "odds": functional.binary_cross_entropy_with_logits(odds, wanted, counted),
        "hits": (truths >= scores.amax(2)).float().mean(),
    }


def _swapped(views: Tensor) -> Tensor:
    return torch.cat(views.chunk(2)[::-1])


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

"""Local features, then two rounds of: learn a graph, convolve over it, match the graphs."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn

from homolog.learning.layers import sinkhorn
from homolog.learning.rgm.edges import EdgeGenerator
from homolog.learning.settings import require, require_positive

Trace = dict[str, Tensor]


@dataclass(frozen=True)
class RgmSettings:
    """The defaults are the published network for noisy and partial clouds."""

    points: int = 1024  # larger clouds are sampled down to this
    neighbours: int = 20
    local: tuple[int, ...] = (64, 64, 128, 256)
    width: int = 512
    heads: int = 4
    feed_forward: int = 1024
    sinkhorn_rounds: int = 20
    slack: bool = True
    ais: bool = True
    graph: Literal["learned", "full", "radius"] = "learned"
    graph_radius: float = 0.2
    normalise: bool = False  # centre both clouds in the unit sphere, so that it takes any unit
    # Two ways to start nearer the goal, for short runs. Neither changes what the network computes.
    sharpness: float = 1.0  # the starting gain of the instance normalisation
    offset_gain: float = 0.0  # the first map starts out this much keener on neighbours' offsets

    def __post_init__(self) -> None:
        sizes = ("neighbours", "width", "heads", "feed_forward", "sinkhorn_rounds", "graph_radius")
        require_positive(self, "network", *sizes)
        require(min(self.local, default=0) > 0, "network.local must hold widths above 0")
        require(self.points > self.neighbours, "network.points must exceed network.neighbours")
        require(
            self.width % self.heads == 0 == (sum(self.local) + self.width) % self.heads,
            "network.width and the sum of network.local must be multiples of network.heads",
        )


def squared_distances(first: Tensor, second: Tensor) -> Tensor:
    lengths = first.square().sum(-1)[:, :, None] + second.square().sum(-1)[:, None]
    return lengths - 2 * first @ second.transpose(-2, -1)


class Unit(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.linear, self.norm = nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs)

    def forward(self, rows: Tensor) -> Tensor:
        return self.norm(self.linear(rows)).relu()


class LocalFeatures(nn.Module):
    def __init__(self, settings: RgmSettings) -> None:
        super().__init__()
        self.neighbours = settings.neighbours
        self.units = nn.ModuleList(Unit(*pair) for pair in pairwise((6, *settings.local)))
        self.mix = Unit(sum(settings.local), settings.width)
        with torch.no_grad():
            first = self.units[0].get_parameter("linear.weight")
            first.add_(settings.offset_gain * torch.cat([first[:, :3], -first[:, :3]], 1))

    def forward(self, points: Tensor) -> Tensor:
        with torch.autocast(points.device.type, enabled=False):
            centred = points - points.mean(1, keepdim=True)
            nearest = squared_distances(centred, centred).topk(self.neighbours, largest=False)[1]
        around = points.gather(1, nearest.flatten(1)[..., None].expand(-1, -1, 3))
        around = around.reshape(*nearest.shape, 3)
        rows = torch.cat([around, points[:, :, None].expand_as(around)], -1).flatten(0, 2)
        maxima = []
        for unit in self.units:
            rows = unit(rows)
            maxima.append(rows.reshape(-1, self.neighbours, rows.shape[1]).max(1)[0])
        joined = torch.cat(maxima, -1)
        return torch.cat([joined, self.mix(joined)], -1).reshape(*points.shape[:2], -1)


class Stage(nn.Module):
    def __init__(self, settings: RgmSettings, inputs: int) -> None:
        super().__init__()
        self.settings, width = settings, settings.width
        if settings.graph == "learned":
            self.edge_generator = EdgeGenerator(inputs, settings.heads, settings.feed_forward)
        self.message, self.own = nn.Linear(inputs, width), nn.Linear(inputs, width)
        if settings.ais:
            jitter = torch.empty(width, width).uniform_(-(width**-0.5), width**-0.5)
            self.affinity = nn.Parameter(torch.eye(width) + jitter)
            self.gain = nn.Parameter(torch.full((1,), settings.sharpness))
            self.offset = nn.Parameter(torch.zeros(1))

    def convolve_both(
        self, source: Tensor, target: Tensor, first: Tensor, second: Tensor
    ) -> tuple[Trace, Trace]:
        """`first` and `second` hold the two clouds' features."""
        if not self.training or source.shape != target.shape:
            return self.convolve(source, first, second), self.convolve(target, second, first)
        # One batch of both clouds halves the number of calls, which is what a small network pays.
        pairs = (source, target), (first, second), (second, first)
        both, count = self.convolve(*map(torch.cat, pairs)), len(source)
        return {"g": both["g"][:count]}, {"g": both["g"][count:]}

    def convolve(self, points: Tensor, features: Tensor, other: Tensor) -> Trace:
        """One cloud's graph and node features; `other` holds the other cloud's features."""
        computed = {"f": features}
        if self.settings.graph == "learned":
            computed["t"] = embedded = self.edge_generator(features, other)
            edges = (embedded * embedded.shape[-1] ** -0.5 @ embedded.transpose(-2, -1)).softmax(-1)
        else:
            order = torch.arange(points.shape[1], device=points.device)
            joined = (order[:, None] != order)[None]
            if self.settings.graph == "radius":
                offsets = points[:, :, None] - points[:, None]
                joined = joined & (offsets.square().sum(-1) < self.settings.graph_radius**2)
            edges = joined.to(points.dtype)
        # The supplement has a softmax over columns; the authors' program, over rows and then this.
        edges = edges / edges.sum(1, keepdim=True).clamp(min=1e-12)
        # Graph convolution: G = E relu(message(F)) + relu(own(F)).
        nodes = edges @ self.message(features).relu() + self.own(features).relu()
        return computed | {"edges": edges, "g": nodes}

    def scores(self, source: Tensor, target: Tensor) -> Tensor:
        """Z: the affinity A = G_X (W + W^T) / 2 G_Y^T, normalised over all of its entries."""
        if not self.settings.ais:
            return 0.5 - squared_distances(source, target)
        affinity = source @ ((self.affinity + self.affinity.T) / 2) @ target.transpose(-2, -1)
        centred = affinity - affinity.mean((1, 2), keepdim=True)
        variance = centred.square().mean((1, 2), keepdim=True)
        return centred * (self.gain * (variance + 1e-5).rsqrt()) + self.offset


class Rgm(nn.Module):
    def __init__(self, settings: RgmSettings) -> None:
        super().__init__()
        self.settings = settings
        self.local = LocalFeatures(settings)
        widths = (sum(settings.local) + settings.width, settings.width)
        self.stages = nn.ModuleList(Stage(settings, width) for width in widths)
        self.exchange = nn.Linear(2 * settings.width, settings.width)

    def forward(self, source: Tensor, target: Tensor, trace: Trace | None = None) -> Tensor:
        """Clouds (batch, n, 3) and (batch, m, 3) give the soft matching (batch, n, m).

        A `trace` is filled with what each stage computed, under the paper's letters.
        """
        features = self.local(source), self.local(target)
        for number, stage in enumerate(self.stages):
            assert isinstance(stage, Stage)
            x, y = stage.convolve_both(source, target, *features)
            with torch.autocast(source.device.type, enabled=False):
                scores = stage.scores(x["g"].float(), y["g"].float())
                matching = sinkhorn(scores, self.settings.sinkhorn_rounds, self.settings.slack)
            if trace is not None:
                trace |= {f"z{number}": scores, f"s{number}": matching}
                for side, computed in (("x", x), ("y", y)):
                    trace |= {f"{name}{number}_{side}": value for name, value in computed.items()}
            if number == 0:
                features = (
                    self.exchange(torch.cat([x["g"], matching @ y["g"]], -1)),
                    self.exchange(torch.cat([y["g"], matching.transpose(-2, -1) @ x["g"]], -1)),
                )
        return matching

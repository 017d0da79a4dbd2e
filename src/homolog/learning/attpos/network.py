"""One transformer encoder over both shapes, which moves each shape onto the other."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from homolog.learning.settings import require, require_positive

SEPARATOR = -1.0
Trace = dict[str, Tensor]
Turns = tuple[Tensor, Tensor]  # cosines and signed sines, (L, 1, channels)


@dataclass(frozen=True)
class AttPosSettings:
    """The defaults are the published network."""

    points: int = 1000  # per shape in training; larger shapes are sampled down to this
    width: int = 512
    layers: int = 6
    heads: int = 8
    feed_forward: int = 2048
    lift: tuple[int, ...] = (16, 32, 64, 128, 256)  # hidden widths; the head runs them backwards
    rotary: bool = True
    rotary_base: float = 10000.0
    residual_attention: bool = True
    bidirectional: bool = True
    attention: Literal["softmax", "surface", "entmax"] = "softmax"
    area_radius: float = 0.05
    passes: int = 4  # the most samplings of a larger shape whose answers are averaged
    normalise: bool = False  # bring each shape to one size, so that the model takes any unit
    # The separator's row says whether each shape stands upright, and is asked until both do.
    finds_upright: bool = False
    mirror: bool = False  # half of the pairs are mirrored in x, in training and in use
    # For short runs: the first map starts this much steeper, so the lift tells near points apart.
    lift_gain: float = 1.0

    def __post_init__(self) -> None:
        sizes = ("points", "width", "layers", "heads", "feed_forward", "rotary_base", "area_radius")
        require_positive(self, "network", *sizes, "lift_gain", "passes")
        require(all(width > 0 for width in self.lift), "network.lift must hold widths above 0")
        require(
            self.width % (2 * self.heads) == 0,
            "network.width must be an even multiple of network.heads",
        )


def perceptron(*widths: int) -> nn.Sequential:
    steps = [step for pair in pairwise(widths) for step in (nn.Linear(*pair), nn.Tanh())]
    return nn.Sequential(*steps[:-1])


def rotary_frequencies(settings: AttPosSettings) -> Tensor:
    half = settings.width // settings.heads // 2
    return settings.rotary_base ** -(torch.arange(half) / half)


def _keep_own_frequencies(network: "AttPos", _keys: object) -> None:
    """Checkpoints store them, but they follow from the settings, which a new run may change."""
    network.frequencies.copy_(rotary_frequencies(network.settings))


def rotary_tables(count: int, frequencies: Tensor) -> Turns:
    angles = torch.arange(count, device=frequencies.device)[:, None, None] * frequencies
    return torch.cat([angles.cos()] * 2, -1), torch.cat([-angles.sin(), angles.sin()], -1)


def rotate(values: Tensor, turns: Turns) -> Tensor:
    """Of (batch, L, heads, channels), channel c turns with c + half, not with its neighbour."""
    first, second = values.chunk(2, -1)
    cosines, sines = (table.to(values.dtype) for table in turns)
    return torch.addcmul(values * cosines, torch.cat([second, first], -1), sines)


def area_weights(points: Tensor, radius: float) -> Tensor:
    squares = (points[:, :, None] - points[:, None]).square().sum(-1)
    return 1 / (squares < radius**2).to(points.dtype).sum(-1)


def entmax(scores: Tensor) -> Tensor:
    """1.5-entmax along the last axis: max(scores / 2 - threshold, 0)², summing to 1."""
    halves = scores.float() / 2
    # Newton's method on the norm of the excess climbs to the threshold without a sort.
    fixed = halves.detach()
    threshold = fixed.amax(-1, keepdim=True) - 1
    for _ in range(7):
        excess = (fixed - threshold).relu()
        norm = torch.linalg.vector_norm(excess, dim=-1, keepdim=True)
        threshold = threshold + (norm - 1) * norm / excess.sum(-1, keepdim=True)
    # One more step, this time differentiated, carries the threshold's exact gradient.
    excess = (halves - threshold).relu()
    slope = 2 * excess.detach().sum(-1, keepdim=True)
    return (excess - (excess.square().sum(-1, keepdim=True) - 1) / slope).relu().square()


class Layer(nn.Module):
    def __init__(self, settings: AttPosSettings, last: bool) -> None:
        super().__init__()
        width, self.settings = settings.width, settings
        self.query, self.key, self.value, self.output = (
            nn.Linear(width, width, bias=False) for _ in range(4)
        )
        self.attention_norm = nn.LayerNorm(width)
        self.expand = nn.Linear(width, settings.feed_forward)
        self.contract = nn.Linear(settings.feed_forward, width)
        self.closing_norm = nn.Identity() if last else nn.LayerNorm(width)

    def forward(
        self, tokens: Tensor, turns: Turns, earlier: Tensor | None, log_areas: Tensor | None
    ) -> Trace:
        """Tokens (batch, L, width); `earlier` holds the summed scores of the layers before."""
        query, key, value = (
            project(tokens).reshape(*tokens.shape[:2], self.settings.heads, -1)
            for project in (self.query, self.key, self.value)
        )
        if self.settings.rotary:
            query, key, value = (rotate(part, turns) for part in (query, key, value))
        query, key, value = (part.transpose(1, 2) for part in (query, key, value))
        scores = (query * query.shape[-1] ** -0.5) @ key.transpose(-2, -1)
        if earlier is not None:  # residual attention: E_l = Q K^T / sqrt(d) + E_(l-1)
            scores = scores + earlier
        if self.settings.attention == "entmax":
            attention = entmax(scores)
        else:  # surface attention multiplies column j by its area a_j, and rescales the rows
            attention = (scores if log_areas is None else scores + log_areas).softmax(-1)
        mixed = self.output((attention @ value).transpose(1, 2).flatten(2))
        middle = self.attention_norm(tokens + mixed)
        out = self.closing_norm(middle + self.contract(functional.gelu(self.expand(middle))))
        return {"scores": scores, "attention": attention, "mid": middle, "out": out}


class AttPos(nn.Module):
    frequencies: Tensor

    def __init__(self, settings: AttPosSettings) -> None:
        super().__init__()
        self.settings = settings
        self.lift = perceptron(3, *settings.lift, settings.width)
        with torch.no_grad():
            self.lift.get_parameter("0.weight").mul_(settings.lift_gain)
            self.lift.get_parameter("0.bias").mul_(settings.lift_gain**0.5)
        self.layers = nn.ModuleList(
            Layer(settings, last=index == settings.layers - 1) for index in range(settings.layers)
        )
        self.head = perceptron(settings.width, *reversed(settings.lift), 3)
        self.register_buffer("frequencies", rotary_frequencies(settings))
        self.register_load_state_dict_post_hook(_keep_own_frequencies)

    def forward(self, source: Tensor, target: Tensor, trace: Trace | None = None) -> Tensor:
        """Centred shapes (batch, n, 3) and (batch, m, 3) give (batch, n + 1 + m, 3).

        The rows are the source moved onto the target, the separator, and the target moved onto
        the source. A `trace` is filled with what each layer computed.
        """
        separator = torch.full_like(source[:, :1], SEPARATOR)
        tokens = self.lift(torch.cat([source, separator, target], 1))
        turns = rotary_tables(tokens.shape[1], self.frequencies)
        log_areas = scores = None
        if self.settings.attention == "surface":
            first, second = (area_weights(p, self.settings.area_radius) for p in (source, target))
            areas = torch.cat([first, torch.ones_like(first[:, :1]), second], 1)
            log_areas = areas.log()[:, None, None]
        if trace is not None:
            trace["embedding"] = tokens
        for number, layer in enumerate(self.layers, 1):
            computed = layer(tokens, turns, scores, log_areas)
            tokens = computed["out"]
            scores = computed["scores"] if self.settings.residual_attention else None
            if trace is not None:
                trace |= {f"layer{number}_{name}": value for name, value in computed.items()}
        return self.head(tokens)

"""A compact attention network with distance along the surface as its positional encoding.

Each token carries numbers and 3D vectors. The vectors turn with the shape and reach the numbers
only as lengths, dot products and triple products: no rotation changes a descriptor, yet a mirror
does. Shapes come in pairs, and the last layers attend across them with AttPos's residual scores.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from homolog.learning.layers import attend
from homolog.learning.matcher.exchange import Exchange, Reading
from homolog.learning.settings import require, require_positive
from homolog.matching.tokens import INPUTS_VERSION, SCALARS, VECTORS

HEADS = 4

_HEAD_WIDTH = 32
_HEAD_VECTORS = 3
_HEAD_SCALARS = _HEAD_WIDTH - 3 * (_HEAD_VECTORS + 1)  # the rest carries vectors and a position
_TRIPLES = 8
# How fast each head's attention falls with distance, in alternate layers. The last head of the
# second set goes by straight lines, which touching limbs and holes do not disturb.
_SLOPES = ((16.0, 6.0, 2.5, 0.5), (10.0, 4.0, 1.2, 5.0))


@dataclass(frozen=True)
class MatcherSettings:
    tokens: int = 256
    width: int = 96
    vectors: int = 16
    layers: int = 5  # on each shape alone
    joint_layers: int = 2  # each after a look at the other shape
    descriptor: int = 48
    slack: bool = False  # a token may refuse every partner
    distortion: bool = False  # it sees whether its neighbours' partners are neighbours
    inputs: int = 1  # the version of `Tokens` that it reads

    def __post_init__(self) -> None:
        require_positive(self, "network", "width", "vectors", "layers", "descriptor")
        require(self.tokens >= 16, "network.tokens must be at least 16")
        require(self.joint_layers >= 0, "network.joint_layers must not be negative")
        require(0 < self.inputs <= INPUTS_VERSION, "network.inputs needs a newer homolog")


class Trace(NamedTuple):
    """What a pass shows besides its outputs, for extra losses and for inspection."""

    body: Tensor  # (shapes, t, 3) each token's place on an upright body, guessed from one shape
    readings: list[Reading]  # per joint layer
    attention: list[Tensor]  # per layer, (shapes, heads, t, t); only if asked for


class Layer(nn.Module):
    """Numbers are (shapes, t, width); vectors are (3, shapes, t, channels)."""

    def __init__(self, width: int, channels: int) -> None:
        super().__init__()
        self.attention_norm, self.feed_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.project = nn.Linear(width, HEADS * (2 * _HEAD_WIDTH + _HEAD_SCALARS))
        self.project_vectors = nn.Linear(channels, HEADS * _HEAD_VECTORS, bias=False)
        self.gather = nn.Linear(HEADS * _HEAD_SCALARS, width)
        self.gather_vectors = nn.Linear(HEADS * (_HEAD_VECTORS + 1), channels, bias=False)
        self.mix = nn.Linear(channels, 3 * _TRIPLES, bias=False)
        self.expand = nn.Linear(width + 6 * _TRIPLES, 2 * width)
        self.contract = nn.Linear(2 * width, width + 4 * _TRIPLES)
        self.contract_vectors = nn.Linear(4 * _TRIPLES, channels, bias=False)

    def forward(
        self,
        numbers: Tensor,
        vectors: Tensor,
        positions: Tensor,
        bias: Tensor,
        gains: Tensor,
        shown: list[Tensor] | None,
    ) -> tuple[Tensor, Tensor]:
        heads = self.project(self.attention_norm(numbers)).unflatten(-1, (HEADS, -1))
        query, key, value = heads.split([_HEAD_WIDTH, _HEAD_WIDTH, _HEAD_SCALARS], -1)
        places = positions[..., None, None] * gains[:, None]
        carried = torch.cat([self.project_vectors(vectors).unflatten(-1, (HEADS, -1)), places], -1)
        value = torch.cat([value, *carried.unbind(0)], -1)
        query, key, value = query.transpose(1, 2), key.transpose(1, 2), value.transpose(1, 2)
        if shown is not None:
            shown.append((query @ key.mT / _HEAD_WIDTH**0.5 + bias).softmax(-1))
        seen = attend(query, key, value, bias).transpose(1, 2)
        seen_numbers, *axes = seen.split([_HEAD_SCALARS, *[_HEAD_VECTORS + 1] * 3], -1)
        # Less the token's own position, a head's mean position is an offset.
        seen_vectors = torch.stack(axes) - functional.pad(places, (_HEAD_VECTORS, 0))
        numbers = numbers + self.gather(seen_numbers.flatten(2))
        vectors = vectors + self.gather_vectors(seen_vectors.flatten(3))

        mixed = self.mix(vectors)
        scale = (_dot(mixed, mixed) + 0.02).rsqrt()
        directions = mixed * scale
        first, second, third = directions.chunk(3, -1)
        crossed = _cross(first, second)
        products = _dot(
            torch.cat([first, second, crossed], -1), torch.cat([second, third, third], -1)
        )
        invariants = torch.cat([self.feed_norm(numbers), 2 * products, scale.log() - 0.7], -1)
        update, gates = self.contract(functional.gelu(self.expand(invariants))).split(
            [numbers.shape[-1], 4 * _TRIPLES], -1
        )
        gated = torch.cat([directions, crossed], -1) * gates
        return numbers + update, vectors + self.contract_vectors(gated)


def _dot(first: Tensor, second: Tensor) -> Tensor:
    return (first * second).sum(0)


def _cross(first: Tensor, second: Tensor) -> Tensor:
    (a, b, c), (x, y, z) = first.unbind(0), second.unbind(0)
    return torch.stack([b * z - c * y, c * x - a * z, a * y - b * x])


class Readout(nn.Module):
    """A descriptor at any point, from where the point lies in its nearest tokens' own frames."""

    def __init__(self, width: int, channels: int, descriptor: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.token = nn.Linear(width, width + 1)
        self.frame = nn.Linear(channels, 15, bias=False)
        self.place = nn.Linear(16, width + 1, bias=False)
        self.hidden = nn.Linear(width, width)
        self.describe = nn.Linear(width, descriptor + 1)

    def forward(
        self, numbers: Tensor, vectors: Tensor, anchors: Tensor, offsets: Tensor
    ) -> tuple[Tensor, Tensor]:
        shapes, count = numbers.shape[:2]
        rows = anchors + count * torch.arange(shapes, device=anchors.device)[:, None, None]

        def picked(table: Tensor) -> Tensor:
            return table.flatten(0, 1).index_select(0, rows.flatten()).view(*rows.shape, -1)

        # Tables are split before they are picked from, when they are 25 times smaller.
        features, vote = self.token(self.norm(numbers)).split([numbers.shape[-1], 1], -1)
        place, place_vote = self.place.weight.split([numbers.shape[-1], 1])
        along_x, along_y, along_z = map(picked, self.frame(vectors).unbind(0))
        x, y, z, path = (10 * offsets).split(1, -1)
        coordinates = torch.cat([along_x * x + along_y * y + along_z * z, path], -1)
        votes = (picked(vote) + coordinates @ place_vote.T - 1.5 * path**2).mT.softmax(-1)
        blend = (votes @ functional.gelu(picked(features) + coordinates @ place.T))[:, :, 0]
        described = self.describe(blend + functional.gelu(self.hidden(blend)))
        return functional.normalize(described[..., 1:], dim=-1), described[..., 0]


class Matcher(nn.Module):
    def __init__(self, settings: MatcherSettings) -> None:
        super().__init__()
        width, channels = settings.width, settings.vectors
        self.embed = nn.Sequential(nn.Linear(SCALARS, width), nn.GELU(), nn.Linear(width, width))
        self.embed_vectors = nn.Linear(VECTORS, channels, bias=False)
        depth = settings.layers + settings.joint_layers
        self.layers = nn.ModuleList(Layer(width, channels) for _ in range(depth))
        self.exchanges = nn.ModuleList(
            Exchange(k, width, settings.descriptor, HEADS, settings.slack, settings.distortion)
            for k in range(settings.joint_layers)
        )
        self.body = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3))
        self.readout = Readout(width, channels, settings.descriptor)
        self.alone = settings.layers
        self.register_load_state_dict_pre_hook(_add_missing_parts)

    def forward(
        self,
        scalars: Tensor,
        vectors: Tensor,
        positions: Tensor,
        geodesics: Tensor,
        anchors: Tensor,
        offsets: Tensor,
        members: Tensor | None = None,
        traced: bool = False,
        show_attention: bool = False,
    ) -> tuple[Tensor, Tensor] | tuple[Tensor, Tensor, Trace]:
        """The fields of `Tokens`, stacked so that sides 2i and 2i + 1 are a pair.

        `members` names each side's shape, if pairs share their shapes; `anchors` and `offsets` go
        by side. Returns unit descriptors (sides, q, descriptor), the log-odds (sides, q) that each
        point is on the other shape too, and the pass's `Trace` if it is `traced`.
        """
        positions = positions.permute(2, 0, 1)
        numbers, vectors = self.embed(scalars), self.embed_vectors(vectors.permute(2, 0, 1, 3))
        gaps = positions[..., None] - positions[:, :, None]
        geodesics, chords = geodesics.to(numbers.dtype), _dot(gaps, gaps).sqrt().to(numbers.dtype)
        slopes = geodesics.new_tensor(_SLOPES)
        paths = geodesics[:, None]
        # Scores much lower than this only make denormal numbers, which are slow.
        biases = [
            (-slopes[0, :, None, None] * paths).clamp(min=-30),
            (-slopes[1, :, None, None] * torch.cat([*[paths] * 3, chords[:, None]], 1)).clamp(-30),
        ]
        gains = (1 + positions.new_tensor(_SLOPES) / 2).unbind(0)
        shown: list[Tensor] | None = [] if show_attention else None
        for depth in range(self.alone):
            numbers, vectors = self.layers[depth](
                numbers, vectors, positions, biases[depth % 2], gains[depth % 2], shown
            )
        single = numbers
        if members is not None:
            numbers, geodesics, *biases = (each[members] for each in (numbers, geodesics, *biases))
            vectors, positions = vectors[:, members], positions[:, members]
        readings: list[Reading] = []
        for depth, exchange in enumerate(self.exchanges, self.alone):
            earlier = readings[-1].scores if readings else None
            numbers, bias, reading = exchange(numbers, geodesics, biases[depth % 2], earlier)
            numbers, vectors = self.layers[depth](
                numbers, vectors, positions, bias, gains[depth % 2], shown
            )
            readings.append(reading)
        descriptors, odds = self.readout(numbers, vectors, anchors, offsets)
        if traced:
            return descriptors, odds, Trace(self.body(single), readings, shown or [])
        return descriptors, odds


def _add_missing_parts(
    network: Matcher, stored: dict[str, Tensor], prefix: str, *_: object
) -> None:
    """Lets a network start from one with fewer joint parts. What is added does nothing yet."""

    def count(blocks: str) -> int:
        return sum(
            f"{prefix}{blocks}.{k}.expand.bias" in stored for k in range(len(network.layers))
        )

    joint = count("exchanges")
    if not joint or count("layers") - joint != network.alone:
        return
    for name, fresh in network.state_dict(prefix=prefix).items():
        blocks, number, part = [*name.removeprefix(prefix).split(".", 2), ""][:3]
        if name in stored or blocks not in ("layers", "exchanges"):
            continue
        # An added block is a copy of the last one like it, with its outputs at zero.
        last = f"{prefix}{blocks}.{int(number) - (2 if blocks == 'layers' else 1)}.{part}"
        silent = part.startswith(("gather", "contract."))
        stored[name] = stored.get(last, fresh) * (not silent)

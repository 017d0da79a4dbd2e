"""A compact RGM (Fu et al., 2021) whose every input is invariant to rotation."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from homolog.learning.layers import attend, sinkhorn
from homolog.learning.registrar.descriptor import Descriptor
from homolog.learning.settings import require, require_positive
from homolog.registration.graph import REACH
from homolog.registration.moments import FLIP

_RELATIONS = 4
_SLACK_SHARPNESS = 30.0
_NEARNESS = 6.0  # the log odds that a first pose adds to a pair of tokens which it lays together


@dataclass(frozen=True)
class RegistrarSettings:
    local_width: int = 192
    descriptor: int = 32
    tokens: int = 160  # of each cloud
    width: int = 64
    heads: int = 2
    sinkhorn_rounds: int = 4

    def __post_init__(self) -> None:
        require_positive(self, "network", *vars(self))
        require(self.width % self.heads == 0, "network.width must be a multiple of network.heads")


def relations(tokens: Tensor) -> Tensor:
    """Positions and normals (batch, n, 6) to what no motion changes: (batch, relations, n, n)."""
    points, normals = tokens[..., :3] / 10, tokens[..., 3:]
    # No matrix product, which autocast would round to several voxels.
    offsets = points[:, None] - points[:, :, None]
    distances = _lengths(offsets)
    heights = (normals[:, :, None] * offsets).sum(-1).abs() / distances
    return torch.stack([distances, (normals @ normals.mT).abs(), heights, heights.mT], 1)


def nearness(tokens: Tensor) -> Tensor:
    """(batch, n, n) log odds from the gaps between the two clouds; 0 where they lie apart."""
    source, target = (tokens[..., :3] / REACH).chunk(2)
    gaps = _lengths(target[:, None] - source[:, :, None]).clamp(max=1.0)
    return _NEARNESS * (1 - gaps) ** 2


def _lengths(offsets: Tensor) -> Tensor:
    return (offsets * offsets).sum(-1).clamp(min=1e-3).sqrt()


class Layer(nn.Module):
    """Attention within a cloud, steered by its geometry, or else across to the other cloud."""

    def __init__(self, width: int, heads: int, across: bool) -> None:
        super().__init__()
        self.heads = heads
        self.norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.query, self.key, self.value, self.output = (nn.Linear(width, width) for _ in range(4))
        self.expand, self.contract = nn.Linear(width, 2 * width), nn.Linear(2 * width, width)
        if not across:
            slopes = torch.zeros(heads, _RELATIONS)
            slopes[:, 0] = -torch.logspace(0.5, -0.2, heads)
            self.slopes = nn.Parameter(slopes)

    def weights(
        self, nodes: Tensor, other: Tensor, related: Tensor | None, near: Tensor | None = None
    ) -> Tensor:
        """The attention that `forward` applies, for a look at it."""
        query, key = self._by_head(self.query(nodes)), self._by_head(self.key(other))
        scores, bias = query * query.shape[-1] ** -0.5 @ key.mT, self._bias(related, near)
        return (scores if bias is None else scores + bias).softmax(-1)

    def _bias(self, related: Tensor | None, near: Tensor | None) -> Tensor | None:
        if related is not None:
            return (self.slopes @ related.flatten(2)).unflatten(2, related.shape[2:])
        return None if near is None else torch.cat([near, near.mT])[:, None]

    def forward(self, nodes: Tensor, related: Tensor | None, near: Tensor | None = None) -> Tensor:
        """`nodes` (2 * batch, n, width) holds the sources, then the targets."""
        normed = self.norm(nodes)
        other = torch.cat(normed.chunk(2)[::-1]) if related is None else normed
        query, key, value = map(
            self._by_head, (self.query(normed), self.key(other), self.value(other))
        )
        mixed = attend(query, key, value, self._bias(related, near))
        nodes = nodes + self.output(torch.cat(mixed.unbind(1), -1))
        return nodes + self.contract(self.expand(self.second_norm(nodes)).relu())

    def _by_head(self, values: Tensor) -> Tensor:
        return values.unflatten(-1, (self.heads, -1)).transpose(1, 2)


def soft_matching(scores: Tensor, slack: Tensor, rounds: int) -> Tensor:
    """(batch, n + 1, m + 1): rows and columns sum to 1; the last of each is for "no partner".

    `slack` (2 * batch, n, 1) holds the score of having no partner, sources first.
    """
    row_slack, column_slack = slack.float().chunk(2)
    matching = sinkhorn(scores - row_slack - column_slack.mT, rounds)
    # The columns are scaled last, so a row can exceed 1. Its slack must still have a gradient.
    rows_left = functional.softplus(1 - matching.sum(2, keepdim=True), beta=_SLACK_SHARPNESS)
    above = torch.cat([matching, rows_left], 2)
    columns_left = (1 - matching.sum(1, keepdim=True)).clamp(min=0)
    return torch.cat([above, functional.pad(columns_left, (0, 1))], 1)


class Registrar(nn.Module):
    flip: Tensor

    def __init__(self, settings: RegistrarSettings) -> None:
        super().__init__()
        self.settings, width = settings, settings.width
        self.register_buffer("flip", torch.from_numpy(FLIP.copy()))
        self.local = Descriptor(settings.local_width, settings.descriptor)
        self.embed = nn.Linear(2 * settings.local_width, width)
        self.edge_generator = nn.ModuleList(
            Layer(width, settings.heads, across) for across in (False, True, False)
        )
        self.norm, self.edge = nn.LayerNorm(width), nn.Linear(width, width // 2)
        self.message, self.own = nn.Linear(width, width), nn.Linear(width, width)
        self.affinity = nn.Parameter(torch.eye(width))
        self.gain = nn.Parameter(torch.tensor([0.5]))
        self.slack = nn.Linear(width, 1)

    def forward(
        self, moments: Tensor, token_moments: Tensor, tokens: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Two jobs that share the local network; either may be given a dummy.

        `moments` (n, channels) give descriptors (n, d), arrows (n, 2a) and log odds (n,).
        `token_moments` (2 * batch, t, channels) and `tokens` (2 * batch, t, 6), sources first,
        give the soft matching (batch, t + 1, t + 1). In a first pass the two clouds lie apart;
        in a second, a pose has laid them together.
        """
        descriptors, arrows, odds = self.local(moments)
        near = nearness(tokens)
        return descriptors, arrows, odds, self.match(self.nodes(token_moments, tokens, near), near)

    def node_inputs(self, moments: Tensor) -> Tensor:
        with torch.no_grad():  # the local network learns from its own, denser loss
            up, down = self.local.features(torch.stack([moments, moments * self.flip])).unbind()
        return self.embed(torch.cat([up + down, (up - down).abs()], -1))

    def nodes(self, moments: Tensor, tokens: Tensor, near: Tensor | None = None) -> Tensor:
        """Learn each cloud's graph in the light of the other, and convolve over it."""
        nodes, related = self.node_inputs(moments), relations(tokens)
        for number, layer in enumerate(self.edge_generator):
            nodes = layer(nodes, None if number % 2 else related, near=near)
        nodes = self.norm(nodes)
        return self.edges(nodes, related) @ self.message(nodes).relu() + self.own(nodes)

    def edges(self, nodes: Tensor, related: Tensor) -> Tensor:
        ends = self.edge(nodes)
        return (ends * ends.shape[-1] ** -0.5 @ ends.mT - 2 * related[:, 0]).softmax(-1)

    def match(self, nodes: Tensor, near: Tensor) -> Tensor:
        source, target = nodes.chunk(2)
        affinity = source @ (self.affinity + self.affinity.T) @ target.mT
        centred = affinity - affinity.mean((1, 2), keepdim=True)
        spread = ((centred * centred).mean((1, 2), keepdim=True) + 1e-5).sqrt()
        scores = centred * (4.0 * self.gain / spread) + near  # torch 2.11 cannot export an int here
        return soft_matching(scores, self.slack(nodes) + 4, self.settings.sinkhorn_rounds)

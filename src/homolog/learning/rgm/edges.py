"""RGM's edge generator: a transformer layer that reads one cloud in the light of the other."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from homolog.learning.layers import attend


class Norm(nn.Module):
    """Not layer normalisation: the deviation is the sample's, and epsilon is outside the root."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.ones(width))
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, values: Tensor) -> Tensor:
        width = values.shape[-1]
        if self.training:  # one fused call, which differs by the epsilon alone
            gain = self.gain * ((width - 1) / width) ** 0.5
            return functional.layer_norm(values, (width,), gain, self.bias, 1e-12)
        centred = values - values.mean(-1, keepdim=True)
        length = torch.linalg.vector_norm(centred, dim=-1, keepdim=True)
        scale = 1 / (length / (width - 1) ** 0.5 + 1e-6)
        return torch.addcmul(self.bias, centred * scale, self.gain)


class Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.output = (nn.Linear(width, width) for _ in range(4))

    def _by_head(self, values: Tensor) -> Tensor:
        return values.reshape(*values.shape[:2], self.heads, -1).transpose(1, 2)

    def forward(self, asking: Tensor, asked: Tensor) -> Tensor:
        parts = self.query(asking), self.key(asked), self.value(asked)
        query, key, value = map(self._by_head, parts)
        mixed = attend(query, key, value)
        return self.output(mixed.transpose(1, 2).flatten(2))

    def weights(self, asking: Tensor, asked: Tensor) -> Tensor:
        """(batch, heads, asking, asked), which `forward` never holds in memory."""
        query, key = self._by_head(self.query(asking)), self._by_head(self.key(asked))
        return (query @ key.transpose(-2, -1) * query.shape[-1] ** -0.5).softmax(-1)


class Block(nn.Module):
    """The encoder, or with attention to the other cloud the decoder."""

    def __init__(self, width: int, heads: int, hidden: int, decodes: bool) -> None:
        super().__init__()
        self.own = Attention(width, heads)
        self.across = Attention(width, heads) if decodes else None
        self.expand, self.contract = nn.Linear(width, hidden), nn.Linear(hidden, width)
        self.norms = nn.ModuleList(Norm(width) for _ in range(3 if decodes else 2))
        self.closing_norm = Norm(width)

    def forward(self, tokens: Tensor, other: Tensor | None = None) -> Tensor:
        normed = self.norms[0](tokens)
        tokens = tokens + self.own(normed, normed)
        if self.across is not None:
            tokens = tokens + self.across(self.norms[1](tokens), other)
        tokens = tokens + self.contract(self.expand(self.norms[-1](tokens)).relu())
        return self.closing_norm(tokens)


class EdgeGenerator(nn.Module):
    def __init__(self, width: int, heads: int, hidden: int) -> None:
        super().__init__()
        self.encoder = Block(width, heads, hidden, decodes=False)
        self.decoder = Block(width, heads, hidden, decodes=True)
        # As published, every attention map starts as one matrix, and both feed-forwards alike.
        start = self.encoder.own.query.state_dict()
        for attention in self.modules():
            if isinstance(attention, Attention):
                for linear in attention.children():
                    linear.load_state_dict(start)
        self.decoder.expand.load_state_dict(self.encoder.expand.state_dict())
        self.decoder.contract.load_state_dict(self.encoder.contract.state_dict())

    def forward(self, own: Tensor, other: Tensor) -> Tensor:
        """T_X = Dec(F_X, Enc(F_Y)), (batch, n, width), whose products T T^T give the edges."""
        return self.decoder(own, self.encoder(other))

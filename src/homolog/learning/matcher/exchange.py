"""Attention across two shapes: AttPos's residual scores, with RGM's slack for refusing a partner.

A part's tokens are many to one of the whole's, so only a token's own row is normalised.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from homolog.matching.tokens import SHARPNESS

_SPACING = 0.1  # of the tokens, in their unit
_FALLS = (7.0, 1.5)  # how fast two neighbourhoods fall off with distance
_DISTORTION_NUMBERS = 3 + 2 * len(_FALLS)
_REFUSAL_NUMBERS = 4
_START_SLACK = 0.9  # of the highest score
_BIAS_RATE = 8.0  # lets four lone numbers learn as fast as a matrix does


class Reading(NamedTuple):
    scores: Tensor  # (pairs, t, t)
    odds: Tensor | None  # (sides, t) the logarithm of each row's sum over its slack


class Exchange(nn.Module):
    """Each token reads its likely partners in the other shape, and how well they suit it."""

    def __init__(
        self, number: int, width: int, descriptor: int, heads: int, slack: bool, distortion: bool
    ) -> None:
        super().__init__()
        self.highest = SHARPNESS * (1 - 0.5 ** (number + 1))  # with the earlier ones' share
        self.norm = nn.LayerNorm(width)
        self.describe = nn.Linear(width, descriptor)
        self.expand = nn.Linear(2 * width + 2, width)
        self.contract = nn.Linear(width, width)
        self.slack = _at_zero(width, 1) if slack else None
        self.expand_refusal = _at_zero(width + _REFUSAL_NUMBERS, width) if slack else None
        self.expand_distortion = _at_zero(_DISTORTION_NUMBERS, width) if distortion else None
        self.distortion_bias = nn.Parameter(torch.zeros(heads)) if distortion else None

    def forward(
        self, numbers: Tensor, geodesics: Tensor, bias: Tensor, earlier: Tensor | None
    ) -> tuple[Tensor, Tensor, Reading]:
        """The new numbers, and the attention `bias` of the layer that follows."""
        normed = self.norm(numbers)
        described = functional.normalize(self.describe(normed), dim=-1)
        first, second = described.unflatten(0, (-1, 2)).unbind(1)
        scores = (first * SHARPNESS / 2) @ second.mT
        if earlier is not None:
            scores = scores + earlier / 2
        both = torch.stack([scores, scores.mT], 1).flatten(0, 1)
        weights = both.softmax(-1)
        differences = weights @ _other(normed) - normed
        with torch.no_grad():
            best = both.amax(-1, keepdim=True)
            claimed = (_other(weights.sum(-2))[..., None] + 0.1).log()
        hidden = self.expand(torch.cat([normed, differences, best / 5 - 2, claimed], -1))

        odds, kept = None, torch.ones_like(best)
        if self.slack is not None and self.expand_refusal is not None:
            slack = _START_SLACK * self.highest + 4 * self.slack(normed).float()
            odds = both.logsumexp(-1, keepdim=True) - slack
            kept, odds = odds.sigmoid().to(weights.dtype), odds[..., 0]
            share = kept.mean(1, keepdim=True).expand_as(kept)
            news = [kept, weights @ _other(kept), share, _other(share)]
            refused = (1 - kept) * differences
            hidden = hidden + self.expand_refusal(
                torch.cat([refused, 4 * torch.cat(news, -1) - 3], -1)
            )
        if self.expand_distortion is not None and self.distortion_bias is not None:
            with torch.no_grad():
                summary, strain = _distortion(weights, geodesics, kept)
            hidden = hidden + self.expand_distortion(summary)
            # Tokens whose partners do not lie as they do, as across a short cut, can look away.
            slopes = (_BIAS_RATE * self.distortion_bias).to(strain.dtype)
            bias = bias - slopes[:, None, None] * strain[:, None]
        return numbers + self.contract(functional.gelu(hidden)), bias, Reading(scores, odds)


def _distortion(weights: Tensor, geodesics: Tensor, kept: Tensor) -> tuple[Tensor, Tensor]:
    """How the paths between tokens compare with those between their partners.

    Returns a summary for each token, and (sides, t, t) the size of the logarithm of each ratio.
    Both allow for the ratio of the shapes' sizes, which is measured here.
    """
    onward = weights @ _other(geodesics)
    there = onward @ weights.mT
    spread = (onward * weights).sum(-1, keepdim=True)  # of a token's own partners
    trust = kept / (1 + (spread / (2 * _SPACING)) ** 2) + 1e-3
    near, wide = ((-fall * geodesics).exp() for fall in _FALLS)
    lengths = [trust.mT @ ((wide * each) @ trust) + 1e-6 for each in (there, geodesics)]
    ratio = (lengths[0] / lengths[1]).clamp(0.1, 10.0)
    stretch = ((there / ratio + _SPACING) / (geodesics + _SPACING)).log()
    strain = stretch.abs()
    drift = ((geodesics @ _other(weights).mT) * weights).sum(-1, keepdim=True)  # there and back
    summary = [2 * ratio.log().expand_as(spread)]
    summary += [(each + _SPACING / 2).log() + 1.5 for each in (spread, drift)]
    for bell in (near, wide):
        total = bell @ trust / 4
        summary += [(bell * stretch) @ trust / total, (bell * strain) @ trust / total - 1]
    return torch.cat(summary, -1), strain


def _other(values: Tensor) -> Tensor:
    """For each side, the values of the other side of its pair."""
    return values.unflatten(0, (-1, 2)).flip(1).flatten(0, 1)


def _at_zero(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer

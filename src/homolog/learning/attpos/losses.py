"""The published loss of AttPos, and the terms that let a CPU train it."""

import torch
from torch import Tensor
from torch.nn import functional

from homolog.learning.attpos.network import SEPARATOR, Trace
from homolog.matching.paper.upright import LOG_ODDS

Batch = dict[str, Tensor]

# Beside a mean distance of 1. They were chosen by short runs on synthetic bodies.
_UPRIGHT_WEIGHT = 0.08
_SIDE_WEIGHT, _PLACE_WEIGHT, _ATTENTION_WEIGHT = 0.05, 0.3, 0.02


def published_loss(rows: Tensor, batch: Batch, paired: bool, bidirectional: bool) -> Tensor:
    """A sum of squares over pairs and points, not a mean."""
    measure = _paired if paired else _chamfer
    goals = ("source_goal", "target_goal") if paired else ("target", "source")
    moved = _halves(rows)[: 1 + bidirectional]
    return torch.stack([measure(m, batch[g]) for m, g in zip(moved, goals, strict=False)]).sum()


def distance_loss(rows: Tensor, batch: Batch, bidirectional: bool) -> Tensor:
    """The mean of plain distances, in which a few mistaken limbs do not drown the rest."""
    moved, goals = _halves(rows)[: 1 + bidirectional], ("source_goal", "target_goal")
    misses = torch.cat([m - batch[g] for m, g in zip(moved, goals, strict=False)])
    return torch.linalg.vector_norm(misses, dim=-1).mean()


def separator_loss(rows: Tensor, batch: Batch, finds_upright: bool) -> Tensor:
    """As published it stays where it is. Otherwise it says whether each shape stands upright."""
    separator = rows[:, rows.shape[1] // 2]
    if not finds_upright:
        return (separator - SEPARATOR).square().mean()
    odds = LOG_ODDS * separator[:, :2]
    return _UPRIGHT_WEIGHT * functional.binary_cross_entropy_with_logits(odds, batch["upright"])


def guidance_loss(trace: Trace, batch: Batch, layers: int) -> Tensor:
    """Asks inner layers for the steps to the answer, which they take long to find by themselves.

    One channel of the first layer tells the shapes apart, three of the middle layers give the
    place on the body, and one head of the last but one attends to the true partner.
    """
    source, target = _halves(trace["layer1_out"][..., 3])
    loss = _SIDE_WEIGHT * ((source - 1).abs().mean() + (target + 1).abs().mean()) / 2
    for layer in {max(layers - 3, 1), max(layers - 2, 1)}:
        places = torch.cat(_halves(trace[f"layer{layer}_out"][..., :3]), 1)
        misses = torch.linalg.vector_norm(places - batch["places"], dim=-1)
        loss = loss + _PLACE_WEIGHT * misses.mean()
    count = source.shape[1]
    logs = trace[f"layer{max(layers - 1, 1)}_scores"][:, 0].float().log_softmax(-1)
    across = logs[:, :count, count + 1 :], logs[:, count + 1 :, :count]
    for found, goal, other in zip(
        across, ("source_goal", "target_goal"), ("target", "source"), strict=True
    ):
        # A bell of about half the samples' spacing, on a shape of area 1.
        wanted = (-2 * count * torch.cdist(batch[goal], batch[other]).square()).softmax(-1)
        loss = loss - _ATTENTION_WEIGHT * (wanted * found).sum(-1).mean() / 2
    return loss


def _halves(rows: Tensor) -> tuple[Tensor, Tensor]:
    """The source's rows and the target's, which in training are as many."""
    count = rows.shape[1] // 2
    return rows[:, :count].float(), rows[:, count + 1 :].float()


def _paired(moved: Tensor, goal: Tensor) -> Tensor:
    return (moved - goal).square().sum()


def _chamfer(moved: Tensor, other: Tensor) -> Tensor:
    """The supplement's form, a sum of squares, so that it weighs as the paired loss does."""
    squares = torch.cdist(moved, other).square()
    return squares.amin(1).sum() + squares.amin(2).sum()

"""Muon (Jordan et al., 2024): momentum whose matrices are made orthogonal before each step.

torch's own version always works in bfloat16, which many CPUs only emulate.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_SMALLEST_SIDE = 32  # narrower matrices, and vectors, take AdamW's step
_MOMENTUM = 0.9


class Muon(torch.optim.AdamW):
    """Steps are scaled to the size of AdamW's, so one rate serves every parameter."""

    def __init__(
        self,
        groups: Iterable[dict[str, Any]],
        rate: float,
        betas: tuple[float, float],
        bfloat16: bool = False,
    ):
        super().__init__(groups, rate, betas, foreach=True)
        self.precision = torch.bfloat16 if bfloat16 else torch.float32

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            alike = defaultdict(list)
            for weight in group["params"]:
                wide = weight.ndim == 2 and min(weight.shape) >= _SMALLEST_SIDE
                if wide and weight.grad is not None:
                    alike[weight.shape].append(weight)
            for shape, weights in alike.items():
                momenta = torch.stack([self._momentum(weight) for weight in weights])
                steps = _orthogonal(momenta.to(self.precision))
                for weight, step in zip(weights, steps, strict=True):
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.add_(step, alpha=-0.2 * group["lr"] * max(shape) ** 0.5)
                    weight.grad = None  # so that AdamW passes over it
        super().step()

    def _momentum(self, weight: Tensor) -> Tensor:
        assert weight.grad is not None
        state = self.state[weight]
        if not state:
            # AdamW expects a step count in every state that it loads.
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
        return weight.grad.lerp(state["momentum"].lerp_(weight.grad, 1 - _MOMENTUM), _MOMENTUM)


def _orthogonal(matrices: Tensor) -> Tensor:
    """Each matrix with its singular values brought near 1, by Newton and Schulz's iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonal(matrices.mT).mT
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=3.4445)
    return matrices

"""Operations that several networks share, written for speed on a CPU."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


def attend(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None = None) -> Tensor:
    """Scaled dot-product attention over (..., tokens, channels)."""
    if not torch.is_autocast_enabled("cpu"):
        if query.is_cuda:  # its kernels refuse slices whose rows are not aligned in memory
            query, key, value = query.contiguous(), key.contiguous(), value.contiguous()
            bias = None if bias is None else bias.contiguous()
        return functional.scaled_dot_product_attention(query, key, value, bias)
    # The fused kernel is slow in bfloat16 on a CPU.
    scores = (query * query.shape[-1] ** -0.5) @ key.mT
    return (scores if bias is None else scores + bias.to(scores.dtype)).softmax(-1) @ value


def sinkhorn(scores: Tensor, rounds: int, slack: bool = True) -> Tensor:
    """Alternately scale the rows and columns of exp(scores), each with a slack entry, to sum 1.

    The slack's score is 0: subtract another from `scores`. Only the two vectors of factors are
    updated, which costs far less than rewriting a matrix of logarithms. Double precision gives
    them the range; in training the slack bounds them well enough for single.
    """
    single = slack and scores.requires_grad
    scores = scores.float() if single else scores.double()
    shift = scores.detach().amax(-1, keepdim=True)
    shift = shift.clamp(min=0) if slack else shift
    kernel = (scores - shift).clamp(min=-60 if single else -500).exp()
    row_slack = (-shift).exp() * slack
    scale = _Scaling.apply if scores.requires_grad else _scaled
    # The floor keeps denormal numbers, which are very slow, out of what follows.
    return scale(kernel, row_slack, float(slack), rounds).clamp(min=1e-20).float()


def _factors(
    kernel: Tensor, row_slack: Tensor, column_slack: float, rounds: int
) -> tuple[list[Tensor], list[Tensor]]:
    """The row factors (batch, 1, n) after each round, and the column factors, from the start."""
    rows, columns = [], [torch.ones_like(kernel[:, :1])]
    for _ in range(rounds):
        rows.append(1 / (columns[-1] @ kernel.transpose(-2, -1) + row_slack.transpose(-2, -1)))
        columns.append(1 / (rows[-1] @ kernel + column_slack))
    return rows, columns


def _scaled(kernel: Tensor, row_slack: Tensor, column_slack: float, rounds: int) -> Tensor:
    rows, columns = _factors(kernel, row_slack, column_slack, rounds)
    return kernel * rows[-1].transpose(-2, -1) * columns[-1]


class _Scaling(torch.autograd.Function):
    """`_scaled`, with the rounds' outer products summed in one matrix product on the way back."""

    @staticmethod
    def forward(
        context: Any, kernel: Tensor, row_slack: Tensor, column_slack: float, rounds: int
    ) -> Tensor:
        with torch.autocast(kernel.device.type, enabled=False):
            rows, columns = context.factors = _factors(kernel, row_slack, column_slack, rounds)
        context.save_for_backward(kernel)
        return (kernel * rows[-1].mT).mul_(columns[-1])

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        (kernel,), (rows, columns) = context.saved_tensors, context.factors
        weighted = gradient * kernel
        to_rows, to_columns = columns[-1] @ weighted.mT, rows[-1] @ weighted
        left, right = [], []
        for number in reversed(range(len(rows))):
            to_column_sums = -to_columns * columns[number + 1].square()
            to_row_sums = -(to_rows + to_column_sums @ kernel.mT) * rows[number] * rows[number]
            left += [rows[number], to_row_sums]
            right += [to_column_sums, columns[number]]
            to_rows, to_columns = torch.zeros_like(to_rows), to_row_sums @ kernel
        direct = (gradient * rows[-1].mT).mul_(columns[-1])
        return direct.baddbmm_(torch.cat(left, 1).mT, torch.cat(right, 1)), None, None, None

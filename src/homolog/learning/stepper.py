"""One optimisation step: rate, precision, clipping and the moving average of the weights."""

import copy
import math

import torch
from torch import Tensor, nn

from homolog.learning.checkpoint import Checkpoint
from homolog.learning.muon import Muon
from homolog.learning.processes import Processes
from homolog.learning.recipe import OptimizerSettings, Recipe
from homolog.learning.task import Task


class Stepper:
    def __init__(self, network: nn.Module, recipe: Recipe, processes: Processes) -> None:
        self.settings, self.device = recipe.optimizer, processes.device
        self.network = network.to(self.device).train()
        if recipe.run.compile:
            _compile_blocks(self.network)
        self.processes = processes
        self.average = copy.deepcopy(self.network) if self.settings.average else None
        self.precision = half_precision(self.device) if recipe.run.mixed_precision else None
        self.optimizer = _optimizer(self.network, self.settings, self.precision)
        self.scaler = torch.amp.GradScaler(
            self.device.type, enabled=self.precision == torch.float16
        )

    def step(self, task: Task, batch: dict[str, Tensor], number: int, spent: float) -> float:
        """The loss, or NaN if the gradient was not finite and the weights were left alone."""
        for group in self.optimizer.param_groups:
            group["lr"] = self.settings.rate_at(spent)
        with torch.autocast(self.device.type, self.precision, enabled=self.precision is not None):
            loss = task.loss(self.network, batch)
        self.optimizer.zero_grad()
        self.scaler.scale(loss).backward()
        self.processes.average_gradients(self.network)
        self.scaler.unscale_(self.optimizer)
        limit = self.settings.clip or math.inf
        finite = nn.utils.clip_grad_norm_(self.network.parameters(), limit, foreach=True).isfinite()
        if finite:
            self.scaler.step(self.optimizer)
            self._update_average(number)
        self.scaler.update()
        return loss.item() if finite else math.nan

    def snapshot(self) -> nn.Module:
        """A copy, on the CPU, of the weights that would be exported."""
        network = self.network if self.average is None else self.average
        return copy.deepcopy(network).cpu().eval()

    def store(self, state: Checkpoint) -> None:
        state.weights, state.device = self.network.state_dict(), self.device.type
        state.average = None if self.average is None else self.average.state_dict()
        state.optimizer, state.scaler = self.optimizer.state_dict(), self.scaler.state_dict()

    def restore(self, state: Checkpoint) -> None:
        self.network.load_state_dict(state.weights)
        self.optimizer.load_state_dict(state.optimizer)
        if self.average is not None and state.average is not None:
            self.average.load_state_dict(state.average)
        if state.scaler:
            self.scaler.load_state_dict(state.scaler)

    @torch.no_grad()
    def _update_average(self, number: int) -> None:
        if self.average is None:
            return
        # A short memory at first, so that the random start is soon forgotten.
        decay = min(self.settings.average, (1 + number) / (10 + number))
        for mean, now in zip(self.average.parameters(), self.network.parameters(), strict=True):
            mean.lerp_(now, 1 - decay)
        for kept, buffer in zip(self.average.buffers(), self.network.buffers(), strict=True):
            kept.copy_(buffer)


def half_precision(device: torch.device) -> torch.dtype | None:
    """The 16-bit type that the device multiplies in hardware; an emulated one is slower."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    features = torch.cpu.get_capabilities()
    return torch.bfloat16 if features.get("avx512_bf16") or features.get("bf16") else None


def _compile_blocks(network: nn.Module) -> None:
    # Blocks of one class share their compiled code, so this takes a fraction of the whole's time.
    for child in network.children():
        if isinstance(child, nn.ModuleList):
            for block in child:
                block.compile()


def _optimizer(
    network: nn.Module, settings: OptimizerSettings, precision: torch.dtype | None
) -> torch.optim.Optimizer:
    parameters = list(network.parameters())
    # Gains, biases and other vectors are not decayed.
    groups = [
        {"params": [p for p in parameters if p.ndim > 1], "weight_decay": settings.weight_decay},
        {"params": [p for p in parameters if p.ndim <= 1], "weight_decay": 0.0},
    ]
    if settings.kind == "sgd":
        momentum = settings.momentum
        return torch.optim.SGD(groups, settings.rate, momentum, nesterov=momentum > 0)
    if settings.kind == "muon":
        return Muon(groups, settings.rate, settings.betas, precision == torch.bfloat16)
    kind = torch.optim.AdamW if settings.kind == "adamw" else torch.optim.Adam
    return kind(groups, settings.rate, settings.betas, fused=True)

"""The processes that share a run: one, or as many as `torchrun` started."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from importlib import import_module

import torch
from torch import distributed, nn

from homolog.shape import InputError

_PATIENCE = timedelta(hours=3)  # the others wait while the first synthesises data or validates


@dataclass(frozen=True)
class Processes:
    device: torch.device
    rank: int = 0
    count: int = 1

    @property
    def leads(self) -> bool:
        """Only the first process validates and writes."""
        return self.rank == 0

    def average_gradients(self, network: nn.Module) -> None:
        """Done by hand, since DistributedDataParallel must find every output of `forward`."""
        if self.count == 1:
            return
        parameters = list(network.parameters())
        used = [float(parameter.grad is not None) for parameter in parameters]
        parts = [torch.zeros_like(p) if p.grad is None else p.grad for p in parameters]
        joined = torch.cat([*map(torch.flatten, parts), torch.tensor(used, device=self.device)])
        distributed.all_reduce(joined)
        *means, shares = (joined / self.count).split([*map(torch.numel, parts), len(used)])
        for parameter, mean, share in zip(parameters, means, shares.tolist(), strict=True):
            parameter.grad = mean.view_as(parameter) if share else None

    def total(self, value: float) -> float:
        if self.count == 1:
            return value
        tensor = torch.tensor(value, dtype=torch.float64, device=self.device)
        distributed.all_reduce(tensor)
        return tensor.item()

    @contextmanager
    def leader_first(self) -> Iterator[None]:
        """The others wait, and so find the caches that the leader has filled."""
        if not self.leads:
            self.total(0.0)
        yield
        if self.leads:
            self.total(0.0)


@contextmanager
def join_processes(wanted_device: str) -> Iterator[Processes]:
    cuda = wanted_device != "cpu" and torch.cuda.is_available()
    if wanted_device == "cuda" and not cuda:
        raise InputError("run.device is cuda, but torch finds no CUDA device")
    device = torch.device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if cuda else "cpu")
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Processes(device)
        return
    if cuda:
        torch.cuda.set_device(device)
    # Optimisers import this, which would hold the group for good; its threads then abort the exit.
    import_module("torch.distributed.nn")
    distributed.init_process_group("nccl" if cuda else "gloo", timeout=_PATIENCE)
    try:
        yield Processes(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()

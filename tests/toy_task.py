"""A task small enough to test the trainer with: fit a fixed linear map.

Run as a script, it is the `homolog` command with this task added.
"""

import os
import sys
from dataclasses import dataclass

import torch
from torch import nn

from homolog.cli import main
from homolog.learning.task import Signature, Task
from homolog.learning.tasks import TASKS

RECIPE = """
architecture = "toy"
[optimizer]
rate = 0.05
average = 0.9
[run]
steps = 40
validations = 4
"""


@dataclass(frozen=True)
class Network:
    width: int = 8


@dataclass(frozen=True)
class Data:
    points: int = 16
    noise: float = 0.0


class Toy(nn.Module):
    def __init__(self, width):
        super().__init__()
        # The norm would cancel a bias. Its gradient is then rounding noise, which Adam turns into
        # full steps that differ with the number of threads.
        first = nn.Linear(3, width, bias=False)
        self.layers = nn.Sequential(
            first, nn.BatchNorm1d(width), nn.Dropout(0.01), nn.Linear(width, 3)
        )
        # Equal and foldable, which tempts an ONNX optimiser to merge and rename them.
        self.gain, self.offset = nn.Parameter(torch.zeros(3)), nn.Parameter(torch.zeros(3))

    def forward(self, points):
        return self.layers(points) * self.gain.exp() + self.offset


class ToyTask(Task):
    architecture, job = "toy", "match"
    network_settings, data_settings = Network, Data

    @staticmethod
    def build(settings):
        return Toy(settings.width)

    @staticmethod
    def signature(settings):
        return Signature({"points": torch.zeros(5, 3)}, ("moved",), {"points": {0: "n"}})

    def batch(self, rng):
        return {"points": torch.from_numpy(rng.normal(size=(self.data.points, 3))).float()}

    def loss(self, network, batch):
        points = batch["points"]
        return (network(points) - points.flip(1) - self.data.noise).square().mean()

    def validate(self, network):
        return {"error": self.loss(network, {"points": torch.eye(3)}).item()}


class WatchedTask(ToyTask):
    """Dies without warning at step $DIE_AT, and leaves what it saw last in the folder $SEEN."""

    steps = 0

    def loss(self, network, batch):
        self.steps += 1
        if str(self.steps) == os.environ.get("DIE_AT"):
            os.kill(os.getpid(), 9)
        if "SEEN" in os.environ and network.training:
            weights = torch.cat([weight.detach().flatten() for weight in network.parameters()])
            seen = {"weights": weights, "points": batch["points"]}
            torch.save(seen, f"{os.environ['SEEN']}/{os.environ['RANK']}.pt")
        return super().loss(network, batch)


if __name__ == "__main__":
    TASKS["toy"] = "__main__:WatchedTask"
    main(sys.argv[1:])

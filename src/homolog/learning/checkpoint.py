"""The state of a run on disk, from which it resumes or is exported."""

import io
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import torch

from homolog.io.atomic import atomic_write
from homolog.io.stored import StoredFormat
from homolog.learning.export import export
from homolog.learning.recipe import Recipe, recipe_from
from homolog.learning.settings import fill
from homolog.learning.tasks import task_for
from homolog.learning.weights import read_tensors
from homolog.shape import InputError

STORED = StoredFormat("checkpoint", 3)
FILE_NAME = "checkpoint.pt"


class Input(NamedTuple):
    """The material, shapes or starting model of a run, if it is given."""

    key: str | None = None
    path: str | None = None


@dataclass
class Checkpoint:
    recipe: dict[str, Any]
    sources: dict[str, str | None]  # content keys of the inputs; format 1 held their paths
    started_from: dict[str, Any] | None = None  # the training record of the starting model
    step: int = 0
    skipped_steps: int = 0  # whose gradient was not finite
    training_seconds: float = 0.0  # CPU time in steps, which the budget counts
    clock_seconds: float = 0.0  # the same steps by the clock
    device: str = "cpu"  # where the last of them ran
    cpu_seconds: float = 0.0  # with data synthesis and validation
    history: list[dict[str, float]] = field(default_factory=list)  # a row for each validation
    weights: dict[str, Any] = field(default_factory=dict)
    average: dict[str, Any] | None = None
    optimizer: dict[str, Any] = field(default_factory=dict)
    scaler: dict[str, Any] = field(default_factory=dict)
    kept_weights: dict[str, Any] | None = None  # the best so far, or the last validated
    kept_step: int = 0
    kept_figures: dict[str, float] = field(default_factory=dict)

    def save(self, folder: Path) -> None:
        content = io.BytesIO()  # torch would hide a full disk behind an error of its own
        torch.save(STORED.header(**vars(self)), content)
        with atomic_write(folder / FILE_NAME) as stream:
            stream.write(content.getbuffer())

    @classmethod
    def load(cls, folder: Path) -> "Checkpoint":
        file = folder / FILE_NAME
        content = read_tensors(file)
        try:
            STORED.check(content, file)
            return cls(**{key: content[key] for key in content.keys() - STORED.header().keys()})
        except (KeyError, TypeError) as error:
            raise InputError(f"{file}: not a checkpoint of `homolog train`") from error

    def check_same_run(self, recipe: Recipe, inputs: dict[str, Input], folder: Path) -> None:
        """Only [run] may change on a resume, so that a budget can be extended."""
        advice = "delete the folder or choose another with --run-dir"
        before = _flat(recipe_from(self.recipe).to_dict())
        for key, value in _flat(recipe.to_dict()).items():
            if not key.startswith("run.") and before.get(key) != value:
                raise InputError(
                    f"{folder}: holds a run with {key} = {before.get(key)!r}, not {value!r}; "
                    + advice
                )
        for name, given in inputs.items():
            if (stored := self.sources[name]) not in given:
                how = "with other content in" if stored and given.key else "with"
                raise InputError(
                    f"{folder}: holds a run {how if stored else 'without'} --{name}; {advice}"
                )

    def record(self, latest: bool = False) -> dict[str, Any]:
        """How the kept weights, or the latest, were made."""
        kept = self.kept_weights is not None and not latest
        record = {
            "recipe": self.recipe,
            "steps": self.step,
            "weights_from_step": self.kept_step if kept else self.step,
            "training_cpu_seconds": round(self.training_seconds, 1),
            "training_clock_seconds": round(self.clock_seconds, 1),
            "device": self.device,
            "cpu_seconds": round(self.cpu_seconds, 1),
            "validation": self.kept_figures if kept else {},
            "material": self.sources["material"] is not None,
            "own_shapes": self.sources["shapes"] is not None,
            "started_from": self.started_from,
        }
        return json.loads(json.dumps(record))

    def export(self, path: str | os.PathLike[str], latest: bool = False) -> dict[str, Any]:
        """Write the kept weights, or the latest, as a model file. Returns its training record."""
        task, record = task_for(self.recipe["architecture"]), self.record(latest)
        settings = fill(task.network_settings, self.recipe["network"], "network")
        with torch.random.fork_rng(devices=[]):
            network = task.build(settings)
        kept = None if latest else self.kept_weights
        network.load_state_dict(kept or self.average or self.weights)
        export(network, task.architecture, settings, path, record)
        return record


def _flat(content: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in content.items():
        flat |= (
            _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat

"""A TOML file that says what to train, on which data and for how long."""

import os
import tomllib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from homolog.learning.settings import fill, require, require_positive
from homolog.learning.tasks import task_for
from homolog.shape import InputError

SHIPPED = Path(__file__).with_name("recipes")
TABLES = ("network", "data", "optimizer", "run")


@dataclass(frozen=True)
class OptimizerSettings:
    kind: Literal["adamw", "adam", "sgd", "muon"] = "adamw"
    rate: float = 1e-3
    betas: tuple[float, float] = (0.9, 0.999)
    momentum: float = 0.9  # Nesterov's, for SGD
    weight_decay: float = 0.0
    schedule: Literal["linear", "constant", "milestones"] = "linear"
    warmup: float = 0.03  # a share of the budget, as the milestones are
    milestones: tuple[float, ...] = ()
    factor: float = 0.1  # what each milestone multiplies the rate by
    clip: float = 1.0  # the gradient's greatest norm; 0 for none
    average: float = 0.0  # the decay of a moving average of the weights; 0 for none
    reuse: int = 1  # the steps that each batch serves, for a GPU that outruns the drawing of data

    def __post_init__(self) -> None:
        require_positive(self, "optimizer", "rate", "factor", "reuse")
        require(min(self.clip, self.weight_decay) >= 0, "optimizer.clip and weight_decay are >= 0")
        for key in ("betas", "momentum", "warmup", "milestones", "average"):
            value = getattr(self, key)
            shares = value if isinstance(value, tuple) else (value,)
            require(all(0 <= share < 1 for share in shares), f"optimizer.{key} must be in [0, 1)")

    def rate_at(self, spent: float) -> float:
        """The learning rate when the share `spent` of the budget is used."""
        if spent < self.warmup:
            return self.rate * max(spent / self.warmup, 0.01)
        if self.schedule == "linear":
            return self.rate * (1 - spent) / (1 - self.warmup)
        if self.schedule == "milestones":
            return self.rate * self.factor ** sum(spent >= mark for mark in self.milestones)
        return self.rate


@dataclass(frozen=True)
class RunSettings:
    steps: int = 0  # of several budgets, the first that is spent ends the run
    cpu_minutes: float = 0.0  # of training steps, summed over threads and processes
    minutes: float = 0.0  # of training steps, by the clock
    validations: int = 10  # evenly spaced, the last at the end
    keep: Literal["best", "last"] = "best"
    checkpoint_seconds: float = 60.0
    device: Literal["auto", "cpu", "cuda"] = "auto"
    mixed_precision: bool = True
    workers: int = 0  # processes that draw batches ahead
    compile: bool = False  # fuse the blocks in the network's ModuleLists; needs a C++ compiler

    def __post_init__(self) -> None:
        budget = (self.steps, self.cpu_minutes, self.minutes)
        require(min(budget) >= 0 < max(budget), "set run.steps, cpu_minutes or minutes above 0")
        require(self.workers >= 0, "run.workers must be 0 or more")
        require_positive(self, "run", "validations")

    def spent(self, steps: int, cpu_seconds: float, seconds: float) -> float:
        used = (
            (steps, self.steps),
            (cpu_seconds / 60, self.cpu_minutes),
            (seconds / 60, self.minutes),
        )
        return min(max(part / whole for part, whole in used if whole), 1.0)


@dataclass(frozen=True)
class Recipe:
    architecture: str
    seed: int
    network: Any
    data: Any
    optimizer: OptimizerSettings
    run: RunSettings

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def shipped_recipes() -> list[str]:
    return sorted(file.stem for file in SHIPPED.glob("*.toml"))


def load_recipe(source: str | os.PathLike[str], overrides: Sequence[str] = ()) -> Recipe:
    """A shipped recipe by name, or a file. Each override reads `table.key=value`."""
    content = _read(str(source), Path(), ())
    try:
        for override in overrides:
            content = _merged(content, _parse_override(override))
        return recipe_from(content)
    except InputError as error:
        raise InputError(f"{source}: {error}") from error


def recipe_from(content: dict[str, Any]) -> Recipe:
    for key in content:
        known = ("architecture", "seed", *TABLES)
        require(key in known, f"unknown key {key}; a recipe takes base, {', '.join(known)}")
    require("architecture" in content, "architecture is missing")
    seed = content.get("seed", 0)
    require(type(seed) is int and 0 <= seed < 2**32, "seed must be a whole number from 0")
    task = task_for(content["architecture"])
    kinds = (task.network_settings, task.data_settings, OptimizerSettings, RunSettings)
    tables = [
        fill(kind, content.get(name, {}), name) for kind, name in zip(kinds, TABLES, strict=True)
    ]
    return Recipe(content["architecture"], seed, *tables)


def _read(source: str, folder: Path, chain: tuple[Path, ...]) -> dict[str, Any]:
    """A recipe's content, laid over that of its `base`."""
    file = SHIPPED / f"{source}.toml" if source in shipped_recipes() else folder / source
    if not file.is_file():
        raise InputError(
            f"{source}: no such recipe file; the shipped ones are {', '.join(shipped_recipes())}"
        )
    require(file.resolve() not in chain, f"{source}: the recipe is its own base")
    try:
        content = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"{source}: not a readable TOML file: {error}") from error
    if "base" not in content:
        return content
    base = _read(str(content.pop("base")), file.parent, (*chain, file.resolve()))
    return _merged(base, content)


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merged(base[key], value) if both_tables else value
    return merged


def _parse_override(override: str) -> dict[str, Any]:
    path, equals, text = override.partition("=")
    require(bool(equals), f"the override {override!r} must read table.key=value")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text.strip()  # a shell has eaten the quotes of a string
    for key in reversed(path.strip().split(".")):
        value = {key: value}
    return value

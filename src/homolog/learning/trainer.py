"""The one training loop behind every model."""

import json
import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from homolog.learning.batches import Drawn, batches
from homolog.learning.cache import content_key
from homolog.learning.checkpoint import FILE_NAME, Checkpoint, Input
from homolog.learning.export import check_model_output, load_network
from homolog.learning.processes import Processes, join_processes
from homolog.learning.recipe import Recipe
from homolog.learning.stepper import Stepper
from homolog.learning.task import Sources, Task
from homolog.learning.tasks import task_for
from homolog.models import load_model
from homolog.shape import InputError

REPORTS = 100  # progress lines in a run
MOST_BAD_STEPS = 25  # in a row; half precision needs some to find its scale


@dataclass(frozen=True)
class Places:
    """What a run reads and writes."""

    output: Path
    run_dir: Path | None = None  # checkpoint and logs; beside the output if None
    cache: Path | None = None  # synthesised data; inside the run's folder if None
    material: Path | None = None
    shapes: Path | None = None
    init: Path | None = None  # a model file to start from

    @property
    def folder(self) -> Path:
        return self.run_dir or self.output.with_name(f"{self.output.stem}.run")

    def inputs(self) -> dict[str, Input]:
        paths = {"material": self.material, "shapes": self.shapes, "init": self.init}
        written = [self.folder, self.cache or self.folder]
        return {
            name: Input(content_key(path, written), str(path.resolve())) if path else Input()
            for name, path in paths.items()
        }


def train(
    recipe: Recipe, places: Places, progress: Callable[[str], None] = lambda message: None
) -> dict[str, Any] | None:
    """Train, or resume, and write the model file. Returns its training record.

    Under `torchrun` every process calls this; all but the first get None.
    """
    _check(places)
    with (
        join_processes(recipe.run.device) as processes,
        torch.random.fork_rng(devices=[]),
        _without_denormals(),
    ):
        run = _Run(recipe, places, processes, progress if processes.leads else lambda _: None)
        run.spend_budget()
    if not processes.leads:
        return None
    with suppress(InputError):
        # The model of a finished run may have been calibrated since.
        written = load_model(places.output, None, 1).training
        if json.dumps(written) == json.dumps(run.state.record()):
            progress(f"{places.output} already holds this run's model")
            return written
    return run.state.export(places.output)


@contextmanager
def _without_denormals() -> Iterator[None]:
    """Sharp attention fills tensors with denormal numbers, on which a CPU is many times slower."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def _check(places: Places) -> None:
    if places.material is not None and not places.material.is_dir():
        raise InputError(f"{places.material}: no such folder")
    if places.shapes is not None and not places.shapes.exists():
        raise InputError(f"{places.shapes}: no such folder or file")
    if places.init is not None and not places.init.is_file():
        raise InputError(f"{places.init}: no such model file")
    check_model_output(places.output, [places.init] if places.init else [])


class _Run:
    def __init__(
        self, recipe: Recipe, places: Places, processes: Processes, progress: Callable[[str], None]
    ) -> None:
        self.recipe, self.places, self.processes = recipe, places, processes
        self.progress, self.clock = progress, time.process_time()
        kind = task_for(recipe.architecture)
        torch.default_generator.manual_seed(recipe.seed)
        network = kind.build(recipe.network)
        self.state = self._starting_state(network)
        self.stepper = Stepper(network, recipe, processes)
        if self.state.step:
            self.stepper.restore(self.state)
        size = sum(parameter.numel() for parameter in network.parameters())
        progress(f"{recipe.architecture}: {size:,} parameters on {processes.device}")
        cache = places.cache or places.folder / "cache"
        try:
            for folder in (places.folder, cache):
                folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{error.filename}: cannot make it: {error.strerror}") from error
        sources = Sources(recipe.seed, cache, places.material, places.shapes, progress)
        self.first_step = self.state.step
        with processes.leader_first():
            self.task: Task = kind(recipe.network, recipe.data, sources)

    def _starting_state(self, network: nn.Module) -> Checkpoint:
        folder, inputs = self.places.folder, self.places.inputs()
        keys = {name: given.key for name, given in inputs.items()}
        resumes = (folder / FILE_NAME).exists()
        if self.processes.total(resumes) not in (0, self.processes.count):
            raise InputError(f"{folder}: every process must see this folder to resume from it")
        if resumes:
            state = Checkpoint.load(folder)
            state.check_same_run(self.recipe, inputs, folder)
            state.recipe, state.sources = self.recipe.to_dict(), keys
            self.progress(f"resuming at step {state.step:,} from {folder}")
            return state
        record = None if self.places.init is None else self._start_from(self.places.init, network)
        return Checkpoint(self.recipe.to_dict(), keys, record)

    def _start_from(self, file: Path, network: nn.Module) -> dict[str, Any]:
        loaded, wanted = load_network(file), self.recipe.architecture
        if loaded.task.architecture != wanted:
            raise InputError(
                f"{file}: its architecture is {loaded.task.architecture}, not {wanted}"
            )
        try:
            network.load_state_dict(loaded.network.state_dict())
        except RuntimeError as error:
            ours = asdict(self.recipe.network)
            theirs = asdict(loaded.settings).items()
            changed = ", ".join(f"network.{k} = {v!r}" for k, v in theirs if v != ours[k])
            raise InputError(f"{file}: does not fit the recipe; it has {changed}") from error
        return loaded.training

    @property
    def spent(self) -> float:
        state = self.state
        return self.recipe.run.spent(state.step, state.training_seconds, state.clock_seconds)

    def spend_budget(self) -> None:
        state, leads = self.state, self.processes.leads
        with ExitStack() as stack:
            self.log = stack.enter_context(self._open_log()) if leads else None
            if leads and not state.step and self.places.init and self.recipe.run.keep == "best":
                self._validate()  # tuning may only do harm
            with closing(batches(self.task, self.recipe, self.processes, state.step)) as drawn:
                self._take_steps(drawn)
            if state.skipped_steps == state.step:
                raise InputError(f"the gradient was not finite in any of {state.step:,} steps")
            if state.skipped_steps:
                self.progress(f"{state.skipped_steps:,} steps were skipped as not finite")
            if leads and state.step not in (row["step"] for row in state.history):
                self._save()  # so that a kill while it validates loses no step
                self._validate()
                self._save()

    def _take_steps(self, drawn: Iterator[Drawn]) -> None:
        run, saved_at = self.recipe.run, time.monotonic()
        losses: list[float] = []
        bad_steps = 0
        while (before := self.spent) < 1:
            loss = self._step(drawn)
            bad_steps = bad_steps + 1 if math.isnan(loss) else 0
            if bad_steps == MOST_BAD_STEPS:
                raise InputError(
                    f"the gradient is not finite at step {self.state.step}; lower optimizer.rate"
                )
            if not self.processes.leads:
                continue
            losses += [] if bad_steps else [loss]
            if losses and int(self.spent * REPORTS) > int(before * REPORTS):
                rate = self.recipe.optimizer.rate_at(before)
                self._report("train", {"loss": sum(losses) / len(losses), "rate": rate})
                losses = []
            if self.spent == 1:
                break  # `spend_budget` validates and saves
            validates = int(self.spent * run.validations) > int(before * run.validations)
            if validates:
                self._validate()
            if validates or time.monotonic() - saved_at >= run.checkpoint_seconds:
                self._save()
                saved_at = time.monotonic()

    def _step(self, drawn: Iterator[Drawn]) -> float:
        state, processes = self.state, self.processes
        state.cpu_seconds += self._lap()
        start = time.monotonic()
        batch, worker_seconds, preparation = next(drawn)
        rng = np.random.default_rng([self.recipe.seed, state.step, processes.rank, 1])
        torch.default_generator.manual_seed(int(rng.integers(2**62)))
        loss = self.stepper.step(self.task, batch, state.step, self.spent)
        seconds = self._lap() + worker_seconds
        state.cpu_seconds += processes.total(seconds)
        if state.step > self.first_step:  # the first one loads and compiles code
            state.training_seconds += processes.total(seconds - preparation)
            state.clock_seconds += processes.total(time.monotonic() - start) / processes.count
        state.step += 1
        state.skipped_steps += math.isnan(loss)
        return loss

    def _validate(self) -> None:
        state, network = self.state, self.stepper.snapshot()
        with torch.no_grad():
            figures = {name: float(value) for name, value in self.task.validate(network).items()}
        self._report("validation", figures)
        state.history.append({"step": state.step, **figures})
        score = next(iter(figures.values()))
        best = next(iter(state.kept_figures.values()), math.inf)
        if self.recipe.run.keep == "last" or score <= best or math.isnan(best):
            state.kept_weights, state.kept_step = network.state_dict(), state.step
            state.kept_figures = figures

    def _save(self) -> None:
        self.state.cpu_seconds += self._lap()
        self.stepper.store(self.state)
        self.state.save(self.places.folder)

    def _report(self, group: str, figures: dict[str, float]) -> None:
        state = self.state
        text = "  ".join(f"{name} {value:.4g}" for name, value in figures.items())
        minutes = (state.clock_seconds if self.recipe.run.minutes else state.training_seconds) / 60
        self.progress(f"{self.spent:4.0%}  step {state.step:,}  {minutes:.1f} min  {group}: {text}")
        if self.log is not None:
            for name, value in figures.items():
                self.log.add_scalar(f"{group}/{name}", value, state.step)

    def _open_log(self) -> Any:
        from torch.utils.tensorboard import SummaryWriter

        return SummaryWriter(self.places.folder / "logs", purge_step=self.state.step + 1)

    def _lap(self) -> float:
        before, self.clock = self.clock, time.process_time()
        return self.clock - before

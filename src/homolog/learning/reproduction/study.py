"""What reproducing either supplement needs: scoring, training variants, and a page of results."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import quote

import numpy as np

from homolog.evaluation import Evaluation, Selection, evaluate, methods_for
from homolog.evaluation.protocols import protocol_named
from homolog.evaluation.results import markdown_table
from homolog.io.atomic import write_text
from homolog.learning.inspection.running import inspect
from homolog.learning.recipe import load_recipe
from homolog.learning.trainer import Places, train
from homolog.shape import InputError, PathLike

Rows = Mapping[str, Mapping[str, float]]


@dataclass
class Study:
    data: Path  # holds the sets under their usual names
    output: Path
    pairs: int | None = None  # of each protocol; all if None
    steps: int = 0  # to train each variant for; 0 leaves the ablations out
    material: Path | None = None
    model: PathLike | None = None  # in place of the shipped one
    progress: Callable[[str], None] = lambda message: None
    blocks: list[str] = field(default_factory=list)  # of the page

    def has(self, protocol: str) -> bool:
        """Whether the protocol's sets are there. The page names those that are not."""
        rules = protocol_named(protocol)
        if rules.locate([self.data]) != [self.data]:
            return True
        missing = f"Left out: {protocol}, which needs the folder {' and '.join(rules.folders)}."
        if missing not in self.blocks:
            self.progress(missing)
            self.blocks.append(missing)
        return False

    def require(self, protocol: str) -> None:
        if not self.has(protocol):
            raise InputError(f"{self.data}: has no folder {protocol_named(protocol).folders[0]}")

    def shipped(self, protocol: str) -> list[PathLike]:
        return [self.model or protocol_named(protocol).paper_model]

    def score(
        self,
        protocol: str,
        models: Sequence[PathLike],
        folder: str = "scores",
        selection: Selection = Selection(),  # noqa: B008  (it is frozen)
    ) -> Evaluation:
        self.progress(f"scoring {protocol} for {folder}")
        methods = methods_for(protocol, models=models)
        found = evaluate(protocol, self.data, methods, replace(selection, pairs=self.pairs))
        for note in found.notes:
            self.progress(note)
        found.write(self.output / folder)
        return found

    def trained(
        self, name: str, recipe: str, changes: Sequence[str], init: Path | None = None
    ) -> Path:
        """A finished variant is not trained again, and a stopped one resumes."""
        budget = ["run.cpu_minutes=0", f"run.steps={self.steps}", "run.validations=1"]
        folder = self.output / f"variants-{self.steps}"
        places = Places(folder / f"{name}.onnx", None, folder / "cache", self.material, None, init)
        settings = load_recipe(recipe, [*budget, *changes])
        train(settings, places, lambda message: self.progress(f"{name}: {message}"))
        return places.output

    def table(self, title: str, corner: str, headings: Mapping[str, str], rows: Rows) -> None:
        self.blocks += [f"## {title}", markdown_table(corner, headings, rows)]

    def pictures(self, title: str, files: Iterable[Path]) -> None:
        links = (quote(file.relative_to(self.output).as_posix()) for file in files)
        self.blocks += [f"## {title}", *(f"![{link}]({link})" for link in links)]

    def inspect(self, title: str, protocol: str, models: Sequence[PathLike], folder: str) -> None:
        self.progress(f"drawing {folder}")
        selection = Selection(1, points=5000)
        self.pictures(
            title, inspect(protocol, [self.data], models, self.output / folder, 0, selection)
        )

    def write(self, title: str) -> Path:
        write_text(
            page := self.output / "results.md", "\n\n".join([f"# {title}", *self.blocks]) + "\n"
        )
        return page


def with_intervals(evaluation: Evaluation, key: str, name: str) -> dict[str, dict[str, float]]:
    """For each method the mean of a figure under `name`, and half of its 95% interval."""
    rows = {}
    for method, scores in evaluation.scores.items():
        values = np.array([score.figures[key] for score in scores])
        rows[method] = {name: values.mean(), f"{name}±": 1.96 * values.std() / len(values) ** 0.5}
    return rows


def joined(*tables: Rows) -> dict[str, dict[str, float]]:
    """Tables side by side."""
    rows: dict[str, dict[str, float]] = {}
    for table in tables:
        for name, row in table.items():
            rows.setdefault(name, {}).update(row)
    return rows

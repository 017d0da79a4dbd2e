"""The specimens as they were given. Each is read only while a task works on it."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from homolog.inputs.prepared import Prepared, prepare
from homolog.io import read
from homolog.io.objects import as_shape
from homolog.parallel import Arrays, Task, fingerprint
from homolog.shape import InputError, Shape, ShapeLike


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    given: Path | Shape
    key: str  # of its content; empty if nothing is journalled
    allow_outside: bool = False

    def load(self) -> Prepared:
        if isinstance(self.given, Path):
            return prepare(read(self.given, allow_outside=self.allow_outside), self.given.name)
        return prepare(self.given, self.name)

    def task(self, work: Callable[..., Arrays], *arguments: object, key: str) -> Task[Arrays]:
        """`work(the prepared shape, *arguments)`; `key` stands for the arguments.

        A specimen that cannot be used gives only an "error".
        """
        return Task(
            self.name,
            partial(_attempt, self, work, arguments),
            self.key and fingerprint(self.key, work.__name__, key),
            (self.given,) if isinstance(self.given, Path) else (),
            _error,
        )


def sources_of(shapes: Iterable[ShapeLike], journalled: bool, allow_outside: bool) -> list[Source]:
    if isinstance(shapes, str | os.PathLike) or not isinstance(shapes, Iterable):
        raise InputError(
            "shapes: expected a list of shapes or paths, such as sorted(folder.glob('*.ply'))"
        )
    sources, names = [], set()
    for index, shape in enumerate(shapes):
        given: Path | Shape
        content: list[object]
        if isinstance(shape, str | os.PathLike):
            given = Path(shape).absolute()
            name, content = given.stem, [given]
        else:
            given = as_shape(
                shape.shape if isinstance(shape, Prepared) else shape, f"shape {index}"
            )
            name = Path(given.files[0]).stem if given.files else f"specimen {index}"
            content = [
                np.asarray(given.vertices),
                np.asarray(() if given.faces is None else given.faces),
            ]
        while name.casefold() in names:
            name += f" ({index})"
        names.add(name.casefold())
        sources.append(
            Source(name, given, fingerprint(name, *content) if journalled else "", allow_outside)
        )
    return sources


def _attempt(source: Source, work: Callable[..., Arrays], arguments: tuple[object, ...]) -> Arrays:
    try:
        return work(source.load(), *arguments)
    except InputError as error:
        return _error(str(error).removeprefix(f"{source.given}: "))
    except MemoryError:
        return _error("it does not fit in the available memory")
    except Exception as error:  # one odd specimen must not cost the others their results
        return _error(f"a fault in homolog: {type(error).__name__}: {error}")


def _error(message: str) -> Arrays:
    return {"error": np.array(" ".join(message.splitlines()))}

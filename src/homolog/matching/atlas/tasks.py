"""The specimens as they were given. Each is read only while a task works on it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from homolog.inputs.sources import Source, sources_of
from homolog.io.outputs import without_folders
from homolog.parallel import Arrays, Runner, Task, fingerprint
from homolog.shape import InputError, PathLike, ShapeLike


@dataclass(frozen=True, eq=False)
class SpecimenSource(Source):
    key: str = ""  # of its content; empty if nothing is journalled

    def task(self, work: Callable[..., Arrays], *arguments: object, key: str) -> Task[Arrays]:
        """`work(the prepared shape, *arguments)`; `key` stands for the arguments.

        A specimen that cannot be used gives only an "error".
        """
        return Task(
            self.name,
            partial(_on_loaded, self, work, arguments),
            self.key and fingerprint(self.key, work.__name__, key),
            self.files,
            self._error,
        )

    def _error(self, message: str) -> Arrays:
        for name in (*self.files, self.name):
            message = message.removeprefix(f"{name}: ")
        return {"error": np.array(without_folders(message, self.files))}


def specimen_sources(
    shapes: PathLike | Iterable[ShapeLike | Source], runner: Runner, reading: Mapping[str, Any]
) -> list[SpecimenSource]:
    """Each is called by its file's stem, made distinct."""
    sources, names = [], set()
    for index, source in enumerate(sources_of(shapes, "specimen", reading)):
        name = source.stem
        while name.casefold() in names:
            name += f" ({index})"
        names.add(name.casefold())
        key = _content_key(source) if runner.journal is not None else ""
        sources.append(replace(SpecimenSource(**vars(source)), name=name, key=key))
    return sources


def _content_key(source: Source) -> str:
    """Of the shape, not of its file: buffers beside it and options for reading count too."""
    try:
        shape = source.load().shape
    except InputError:  # its tasks will say why
        return ""
    return fingerprint(shape.vertices, shape.faces, shape.space)


def _on_loaded(
    source: Source, work: Callable[..., Arrays], arguments: tuple[object, ...]
) -> Arrays:
    return work(source.load(), *arguments)

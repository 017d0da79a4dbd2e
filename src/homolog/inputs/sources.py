"""Where each of many shapes comes from, so that it can be read when needed and let go again."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from homolog.inputs.prepared import Prepared, checked_shape, owned
from homolog.io import read
from homolog.io.formats import stem_of
from homolog.io.listing import list_shapes
from homolog.io.objects import as_shape
from homolog.io.scans import read_scan, scan_count
from homolog.shape import InputError, PathLike, Shape, ShapeLike


@dataclass(frozen=True, eq=False)
class Source:
    """A shape that is checked only when it is loaded."""

    name: str  # a file's name, with only those folders that tell it from the others
    stem: str  # for the names of its outputs
    given: Path | Shape | Prepared = field(repr=False)  # a path is absolute
    index: int | None = None  # among the scans of its file; None takes the file as one shape
    reading: Mapping[str, Any] = field(default_factory=dict)  # the options of `read`
    revision: tuple[int, int] | None = None  # of the file, when it was listed

    @property
    def files(self) -> tuple[Path, ...]:
        return (self.given,) if isinstance(self.given, Path) else ()

    @property
    def location(self) -> str:
        """Its name with all its folders."""
        return str(self.files[0].with_name(Path(self.name).name)) if self.files else self.name

    def is_called(self, name: str) -> bool:
        same_path = Path(name).resolve() == Path(self.location).resolve()
        return same_path or name in (self.name, Path(self.name).name, self.stem)

    def load(self) -> Prepared:
        return self.load_posed()[0]

    def load_posed(self) -> tuple[Prepared, np.ndarray | None]:
        """The shape in its own frame, and the pose that its file stores for it."""
        if isinstance(self.given, Prepared):
            return self.given, None
        if isinstance(self.given, Shape):
            return checked_shape(self.given, self.name), None
        if _revision(self.given) not in (self.revision, None):
            raise InputError(f"{self.given}: it has changed since the job began; run the job again")
        if self.index is None:
            return checked_shape(read(self.given, **self.reading), self.name), None
        scan = read_scan(self.given, self.index, **self.reading)
        return checked_shape(scan.shape, self.name), scan.pose


def sources_of(
    shapes: PathLike | Iterable[ShapeLike | Source],
    role: str,
    reading: Mapping[str, Any] | None = None,
    *,
    split: bool = False,
    most: int | None = None,
) -> list[Source]:
    """A path may be a folder. With `split`, each scan of an E57 or PTX file is a shape of its own.

    `role` is the job's word for one shape, such as "scan".
    """
    if isinstance(shapes, str | os.PathLike):
        shapes = [shapes]
    if not isinstance(shapes, Iterable) or (isinstance(shapes, np.ndarray) and shapes.ndim != 3):
        raise InputError(f"{role}s: expected a list of shapes or paths, or a folder")
    sources: list[Source] = []
    for shape in shapes:
        if isinstance(shape, Source):
            sources.append(shape)
        elif isinstance(shape, str | os.PathLike):
            sources += _in_path(Path(shape), reading or {}, split)
        else:
            sources.append(_in_memory(shape, f"{role} {len(sources)}"))
        if most is not None and len(sources) > most:
            raise InputError(f"{role}s: there are more than the limit of {most:,}")
    return _with_telling_folders(sources)


def _in_memory(shape: ShapeLike, name: str) -> Source:
    given = shape if isinstance(shape, Prepared) else owned(as_shape(shape, name))
    if files := (given.shape if isinstance(given, Prepared) else given).files:
        return Source(Path(files[0]).name, stem_of(Path(files[0])), given)
    return Source(name, name, given)


def _in_path(path: Path, reading: Mapping[str, Any], split: bool) -> Iterator[Source]:
    for file in list_shapes(path, None, [])[0] if path.is_dir() else [path]:
        absolute = file.parent.resolve() / file.name  # its companions lie beside a link
        whole = Source(file.name, stem_of(file), absolute, None, reading, _revision(file))
        if not split:
            yield whole
        elif (count := scan_count(file)) == 1:
            yield replace(whole, index=0)
        else:
            for index in range(count):
                name, stem = f"{file.name}#{index}", f"{file.stem}_{index}"
                yield replace(whole, name=name, stem=stem, index=index)


def _with_telling_folders(sources: list[Source]) -> list[Source]:
    """Results are sent on, so they name none of the folders above the files."""
    folders = [file.parent.parts for source in sources for file in source.files]
    shared = shared_start(folders)
    return [
        replace(source, name=Path(*Path(source.location).parts[shared:]).as_posix())
        if source.files
        else source
        for source in sources
    ]


def shared_start(paths: Iterable[tuple[str, ...]]) -> int:
    """How many of their first names all the paths share."""
    return len(list(takewhile(lambda names: len(set(names)) == 1, zip(*paths, strict=False))))


def _revision(file: Path) -> tuple[int, int] | None:
    try:
        status = file.stat()
    except OSError:  # reading it will say why
        return None
    return status.st_size, status.st_mtime_ns

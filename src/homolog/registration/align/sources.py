"""Where each scan comes from, so that it can be read when needed and let go again."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from homolog.inputs.prepared import Prepared, prepare
from homolog.io.listing import list_shapes
from homolog.io.scans import read_scan, scan_count
from homolog.parallel import digest, fingerprint
from homolog.shape import InputError, PathLike, ShapeLike

MOST_SCANS = 2000  # their descriptions take about 4 MB each


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    path: Path | None = None  # absolute
    index: int = 0  # among the file's scans
    given: Prepared | None = field(default=None, repr=False)  # if it is in memory
    allow_outside: bool = False

    @property
    def files(self) -> tuple[Path, ...]:
        return (self.path,) if self.path else ()

    @property
    def stem(self) -> str:
        """For the names of its outputs."""
        if self.path is None:
            return Path(self.name).stem
        return self.path.stem if self.is_whole_file else f"{self.path.stem}_{self.index}"

    @property
    def is_whole_file(self) -> bool:
        return self.path is not None and Path(self.name).name == self.path.name

    def is_called(self, name: str) -> bool:
        same_path = Path(name).resolve() == Path(self.name).resolve()
        return same_path or name in (Path(self.name).name, self.stem)

    def load(self) -> tuple[Prepared, np.ndarray | None]:
        """The scan in its own frame, and the pose that its file stores."""
        if self.given is not None:
            return self.given, None
        assert self.path is not None
        scan = read_scan(self.path, self.index, allow_outside=self.allow_outside)
        return prepare(scan.shape, self.name), scan.pose


def sources_of(scans: PathLike | Iterable[ShapeLike], allow_outside: bool = False) -> list[Source]:
    """A path may be a folder, or a file with several scans."""
    if isinstance(scans, str | os.PathLike):
        scans = [scans]
    if not isinstance(scans, Iterable) or (isinstance(scans, np.ndarray) and scans.ndim != 3):
        raise InputError("scans: expected a list of shapes, a folder, or a file of several scans")
    sources: list[Source] = []
    for scan in scans:
        if isinstance(scan, Source):
            sources.append(scan)
        elif isinstance(scan, str | os.PathLike):
            sources += _in_path(Path(scan), allow_outside)
        else:
            prepared = prepare(scan, f"scan {len(sources)}")
            name = prepared.name if prepared.shape.files else f"scan {len(sources)}"
            sources.append(Source(name, given=prepared))
        if len(sources) > MOST_SCANS:
            raise InputError(f"scans: there are more than the limit of {MOST_SCANS:,}")
    if len(sources) < 2:
        given = f"{sources[0].name}: it is one scan" if sources else "scans: there are none"
        raise InputError(f"{given}, and aligning needs at least two")
    return sources


def _in_path(path: Path, allow_outside: bool) -> Iterator[Source]:
    for file in list_shapes(path, None, [])[0] if path.is_dir() else [path]:
        count = scan_count(file)
        for index in range(count):
            name = f"{file}#{index}" if count > 1 else str(file)
            yield Source(name, file.absolute(), index, allow_outside=allow_outside)


def content_keys(sources: list[Source]) -> list[str]:
    """They change whenever a scan does. A file of many scans is read once."""
    digests = {path: digest(path) for path in {source.path for source in sources} if path}
    return [
        fingerprint(digests[source.path], source.index)
        if source.path
        else fingerprint((shape := source.load()[0].shape).vertices, shape.faces)
        for source in sources
    ]

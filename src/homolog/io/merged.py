"""Write the points of many shapes as one cloud, with only one of them in memory at a time."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np

from homolog.io import pcd, text, write
from homolog.io.atomic import atomic_write
from homolog.io.columns import (
    Columns,
    columns_of,
    header_columns,
)
from homolog.io.formats import format_of, left_out
from homolog.io.joining import Contents, concatenated, declarations
from homolog.io.las import writing as las
from homolog.io.parsing import FormatError, blaming, float32_will_do
from homolog.io.ply import encoding as ply
from homolog.io.ply.elements import Element
from homolog.io.ply.writing import space_remarks
from homolog.io.radiometry import HAS_COLOR
from homolog.io.stations import SCAN, RawScan, Station, StationsDocument
from homolog.io.table import format_columns, separator_for
from homolog.io.validate import validate
from homolog.shape import PathLike, Shape


class _Spool:
    """The shapes' arrays in a temporary file, since a header depends on all of them."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.count = 0
        self.boxes: list[Shape] = []  # each shape's lowest and highest corner, and declarations
        self.contents: list[Contents] = []

    def add(self, shape: Shape) -> None:
        for array in (shape.vertices, shape.colors, shape.normals, *shape.properties.values()):
            if array is not None:
                np.save(self.file, array, allow_pickle=False)
        self.count += len(shape.vertices)
        self.contents.append(Contents.of(shape))
        box = np.array([(column.min(), column.max()) for column in shape.vertices.T]).T
        self.boxes.append(replace(declarations(shape), vertices=box))

    @property
    def layout(self) -> Shape:
        """A shape without points that has all the columns."""
        return Contents.union(self.contents).completed(declarations(self.boxes[0]))

    def originals(self) -> Iterator[Shape]:
        self.file.seek(0)
        load = partial(np.lib.format.read_array, self.file)
        for box, contents in zip(self.boxes, self.contents, strict=True):
            yield replace(
                box,
                vertices=load(),
                colors=load() if contents.colors else None,
                normals=load() if contents.normals else None,
                properties={name: load() for name in contents.types},
            )

    def __iter__(self) -> Iterator[Shape]:
        return map(Contents.union(self.contents).completed, self.originals())


def write_merged(
    path: PathLike, shapes: Iterable[Shape] | Callable[[], Iterable[Shape]]
) -> list[str]:
    """Write whole or not at all, and return the names of what the format cannot hold.

    The shapes are passed once. A property that one lacks is NaN there, and a colour grey, with
    `has_color` 0. PLY, PCD, LAS, LAZ, E57, PTX and tables are written as a
    stream, E57 and PTX with a scan for each shape; any other format needs all points in memory.
    """
    path = Path(path)
    with blaming(path):
        kind = format_of(path)
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    with blaming(path, "write"), tempfile.TemporaryFile(dir=folder) as file:
        spool = _Spool(file)
        for shape in shapes() if callable(shapes) else shapes:
            if len(shape.vertices):
                spool.add(validate(shape, path)[0])
        if not spool.count:
            raise FormatError("there are no points to write")
        lost = left_out(path, spool.layout)
        if path.suffix.lower() in StationsDocument.suffixes:
            kind.module.write_scans(path, (RawScan(Station(), s) for s in spool.originals()))
            return [name for name in lost if name not in (SCAN, HAS_COLOR)]
        if kind.module_name == "las":
            return lost + las.write_parts(path, spool, spool.boxes)
        _WRITERS.get(kind.module_name, _write_whole)(path, spool)
        return lost


def _write_ply(path: Path, spool: _Spool) -> None:
    def element(columns: Columns) -> Element:
        # PLY has no 64-bit integers, and every part must have the header's types.
        wide = [n for n, c in columns.items() if c.dtype.kind in "iu" and c.itemsize == 8]
        columns |= {name: columns[name].astype(np.int32 if fits[name] else float) for name in wide}
        return ply.declared(Element("vertex", len(columns["x"]), scalars=columns))

    def parts() -> Iterator[Columns]:
        return (header_columns(columns_of(part)) for part in spool)

    layout = header_columns(columns_of(spool.layout))
    fits = dict.fromkeys(layout, True)
    if any(c.dtype.kind in "iu" and c.itemsize == 8 for c in layout.values()):
        for columns in parts():
            fits = {n: ok and not (np.abs(columns[n]) >= 2**31).any() for n, ok in fits.items()}
    with atomic_write(path) as stream:
        for number, part in enumerate(map(element, parts())):
            if not number:
                whole = replace(part, count=spool.count)
                stream.write(ply.header("<", space_remarks(spool.boxes[0]), [whole]))
            stream.writelines(ply.body(part, "<"))


def _write_pcd(path: Path, spool: _Spool) -> None:
    # The corners of the box may happen to fit float32, so points near them are tried too.
    corners = np.vstack([box.vertices for box in spool.boxes])
    probes = corners * (1 + 3e-8 * np.arange(4))[:, None, None]
    layout = pcd.Layout([], (spool.count, 1), far=not float32_will_do(probes.reshape(-1, 3)))
    with atomic_write(path) as stream:
        stream.write(layout.header(pcd.as_fields(columns_of(spool.layout))))
        for part in spool:
            stream.writelines(layout.body(pcd.as_fields(columns_of(part))))


def _write_text(path: Path, spool: _Spool) -> None:
    with atomic_write(path) as stream:
        stream.write(text.header(path, text.arranged(path, spool.layout), spool.count).encode())
        for part in spool:
            stream.writelines(
                format_columns(text.arranged(path, part).values(), separator_for(path))
            )


def _write_whole(path: Path, spool: _Spool) -> None:
    write(path, concatenated(list(spool.originals())))


_WRITERS = {"ply": _write_ply, "pcd": _write_pcd, "text": _write_text}

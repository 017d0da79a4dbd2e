"""Write the points of many shapes as one cloud, with only one of them in memory at a time."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np

from homolog.io import las, pcd, text, write
from homolog.io.atomic import atomic_write
from homolog.io.columns import (
    Columns,
    columns_of,
    common_types,
    filled,
    header_columns,
    shape_from_columns,
)
from homolog.io.formats import format_of, left_out
from homolog.io.parsing import FormatError, blaming, float32_will_do
from homolog.io.ply import elements as ply
from homolog.io.ply.writing import space_remarks
from homolog.io.stations import SCAN, RawScan, Station, StationsDocument
from homolog.io.table import separator_for
from homolog.io.validate import validate
from homolog.shape import PathLike, Shape


class _Spool:
    """The shapes' columns in a temporary file, since a header depends on all of them."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.count = 0
        self.heads: list[Shape] = []  # each shape with two rows, at the corners of its box
        self.layouts: list[Columns] = []  # each shape's columns, without rows

    def add(self, shape: Shape) -> None:
        columns = columns_of(shape)
        for column in columns.values():
            np.save(self.file, column, allow_pickle=False)
        self.count += len(shape.vertices)
        self.layouts.append({name: column[:0].copy() for name, column in columns.items()})
        box = np.array([shape.vertices.min(axis=0), shape.vertices.max(axis=0)])
        self.heads.append(Shape(box, las_header=shape.las_header, space=shape.space))

    @property
    def corners(self) -> np.ndarray:
        return np.vstack([head.vertices for head in self.heads])

    @property
    def layout(self) -> Columns:
        return filled(self.layouts[0], common_types(self.layouts))

    def __iter__(self) -> Iterator[Columns]:
        types = common_types(self.layouts)
        self.file.seek(0)
        for layout in self.layouts:
            yield filled({name: np.lib.format.read_array(self.file) for name in layout}, types)


def write_merged(
    path: PathLike, shapes: Iterable[Shape] | Callable[[], Iterable[Shape]]
) -> list[str]:
    """Write whole or not at all, and return the names of what the format cannot hold.

    The shapes are passed once. One that lacks the others' colours is grey, and a property that it
    lacks is NaN, or 0 in whole numbers. PLY, PCD, LAS, LAZ, E57, PTX and tables are written as a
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
        lost = left_out(path, shape_from_columns(spool.layout))
        if path.suffix.lower() in StationsDocument.suffixes:
            scans = (RawScan(Station(), shape_from_columns(columns)) for columns in spool)
            kind.module.write_scans(path, scans)
            return [name for name in lost if name != SCAN]
        _WRITERS.get(kind.module_name, _write_whole)(path, spool)
        return lost


def _write_ply(path: Path, spool: _Spool) -> None:
    def element(columns: Columns) -> ply.Element:
        columns = header_columns(columns)
        # PLY has no 64-bit integers, and every part must have the header's types.
        wide = [n for n, c in columns.items() if c.dtype.kind in "iu" and c.itemsize == 8]
        columns |= {name: columns[name].astype(np.int32 if fits[name] else float) for name in wide}
        return ply.declared(ply.Element("vertex", len(columns["x"]), scalars=columns))

    fits = dict.fromkeys(header_columns(spool.layout), True)
    if any(c.dtype.kind in "iu" and c.itemsize == 8 for c in spool.layout.values()):
        for columns in map(header_columns, spool):
            fits = {n: ok and not (np.abs(columns[n]) >= 2**31).any() for n, ok in fits.items()}
    with atomic_write(path) as stream:
        for number, part in enumerate(map(element, spool)):
            if not number:
                whole = replace(part, count=spool.count)
                stream.write(ply.header("<", space_remarks(spool.heads[0]), [whole]))
            stream.writelines(ply.body(part, "<"))


def _write_pcd(path: Path, spool: _Spool) -> None:
    # The corners of the box may happen to fit float32, so points near them are tried too.
    probes = spool.corners * (1 + 3e-8 * np.arange(4))[:, None, None]
    layout = pcd.Layout([], (spool.count, 1), far=not float32_will_do(probes.reshape(-1, 3)))
    with atomic_write(path) as stream:
        stream.write(layout.header(pcd.as_fields(spool.layout)))
        for columns in spool:
            stream.writelines(layout.body(pcd.as_fields(columns)))


def _write_text(path: Path, spool: _Spool) -> None:
    with atomic_write(path) as stream:
        stream.write(text.header(path, text.arranged(path, spool.layout), spool.count).encode())
        for columns in spool:
            stream.writelines(text.body(text.arranged(path, columns), separator_for(path)))


def _write_las(path: Path, spool: _Spool) -> None:
    headers = [head.las_header for head in spool.heads]
    header = las.own_header(next((header for header in headers if header is not None), None))
    steps = None if None in headers else np.min([np.abs(h.scales) for h in headers], axis=0)
    las.set_grid(header, spool.corners, steps)
    for columns in spool:  # the header needs every dimension before the first point
        las.las_columns(header, shape_from_columns(columns))
    compressed = path.suffix.lower() == ".laz"
    with (
        atomic_write(path) as stream,
        las.require_laspy().LasWriter(stream, header, compressed, closefd=False) as writer,
    ):
        for columns in spool:
            fields = las.las_columns(header, shape_from_columns(columns))
            writer.write_points(las.as_points(header, fields))
        if header.evlrs:
            writer.write_evlrs(header.evlrs)


def _write_whole(path: Path, spool: _Spool) -> None:
    parts = list(spool)
    shape = shape_from_columns(
        {name: np.concatenate([p.pop(name) for p in parts]) for name in spool.layout}
    )
    write(path, replace(shape, space=spool.heads[0].space))


_WRITERS = {"ply": _write_ply, "pcd": _write_pcd, "text": _write_text, "las": _write_las}

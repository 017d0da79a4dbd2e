"""The Point Cloud Library's PCD: text, binary, and binary compressed with LZF."""

import re
import struct
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from homolog.geometry.rigid import moved
from homolog.io import parsing
from homolog.io.atomic import atomic_write
from homolog.io.columns import (
    AXES,
    COLORS,
    NORMALS,
    PCL_NORMALS,
    Columns,
    Schema,
    as_records,
    columns_of,
    find,
    header_columns,
    holds_exactly,
    shape_from_columns,
)
from homolog.io.directions import turned_quaternions
from homolog.io.document import Document, Revision
from homolog.io.numerals import format_table, parse_numbers
from homolog.io.parsing import FormatError, truncated
from homolog.io.textures import Companions
from homolog.io.validate import check_counts
from homolog.shape import Shape

_TYPES = {"f4", "f8", *(kind + size for kind in "iu" for size in "1248")}
_MAX_WIDTH = 4096  # numbers a point
_MAX_LZF_RATIO = 88  # three bytes stand for at most 264
_PACKED = ("rgb", "rgba")
_AT_ORIGIN = np.array([0, 0, 0, 1, 0, 0, 0.0])

_Field = tuple[str, np.dtype, int]  # name, type, numbers a point


@dataclass
class Layout:
    """What a header says. Other programs read binary coordinates and normals as float32 alone."""

    fields: list[_Field]  # those that were read
    grid: tuple[int, int]  # width, height
    viewpoint: np.ndarray = field(default_factory=_AT_ORIGIN.copy)  # x y z, and w x y z
    as_text: bool = False
    far: bool = False  # whether float32 would spoil the coordinates, which then go as text

    def write(self, path: Path, shape: Shape, fields: Columns) -> None:
        layout = replace(self, far=not parsing.float32_will_do(shape.vertices))
        with atomic_write(path) as stream:
            stream.write(layout.header(fields))
            stream.writelines(layout.body(fields))

    def header(self, fields: Columns) -> bytes:
        as_text = self.as_text or self.far
        fields = self._narrowed({name: block[:0] for name, block in fields.items()})
        fields = _colors_as_integers(fields) if as_text else fields
        lines = [
            "VERSION 0.7",
            "FIELDS " + " ".join(fields),
            "SIZE " + " ".join(str(block.itemsize) for block in fields.values()),
            "TYPE " + " ".join(block.dtype.kind.upper() for block in fields.values()),
            "COUNT " + " ".join(str(block.shape[1]) for block in fields.values()),
            f"WIDTH {self.grid[0]}\nHEIGHT {self.grid[1]}",
            "VIEWPOINT " + " ".join(f"{value:.15g}" for value in self.viewpoint + 0.0),
            f"POINTS {self.grid[0] * self.grid[1]}\nDATA {'ascii' if as_text else 'binary'}\n",
        ]
        return "\n".join(lines).encode()

    def body(self, fields: Columns) -> Iterable[bytes | memoryview]:
        if self.as_text or self.far:
            return format_table(*_colors_as_integers(fields).values())
        return [as_records(self._narrowed(fields)).view(np.uint8).data]

    def _narrowed(self, fields: Columns) -> Columns:
        names = {name for name, kind, _ in self.fields if kind == np.float32 and name in fields}
        axes = set(find(fields, AXES))
        names = (names - axes if self.far else names | axes).union(find(fields, PCL_NORMALS))
        with np.errstate(over="ignore"):
            return fields | {name: fields[name].astype(np.float32) for name in names - {*_PACKED}}


@dataclass(eq=False, kw_only=True, repr=False)
class PcdDocument(Document):
    suffixes = (".pcd",)

    layout: Layout
    schema: Schema
    alpha: np.ndarray | None  # the fourth byte of the packed colours

    def needs_all_rows(self) -> bool:
        return False

    def write(self, path: Path, shape: Shape, revision: Revision) -> None:
        old, count = self.layout, len(shape.vertices)
        position = moved(old.viewpoint[:3], revision.motion)
        doubles = any(kind.itemsize == 8 for name, kind, _ in old.fields if name in AXES)
        layout = Layout(
            old.fields,
            old.grid if old.grid[0] * old.grid[1] == count else (count, 1),
            np.r_[position, turned_quaternions(old.viewpoint[3:], revision.turn)],
            old.as_text or doubles,
        )
        alpha = self.alpha
        if alpha is not None and len(alpha) != count:
            alpha = alpha[shape.rows]
        columns = self.schema.columns(shape, "colors" in revision.changed)
        layout.write(path, shape, as_fields(columns, old.fields, alpha))

    def left_out(self, path: Path, shape: Shape, revision: Revision, lost: list[str]) -> list[str]:
        return lost + ["grid"] * bool(shape.dropped and "grid" in self.structure)


def read(path: Path, _companions: Companions) -> Shape:
    with path.open("rb") as stream:
        start = stream.read(2**16)
    raw_end = re.search(rb"(?<![^\n])DATA[ \t]+\w+[ \t\r]*\n", start)
    opening = parsing.decode(start[: raw_end.end()] if raw_end else start)
    end = re.search(r"^DATA[ \t]+(\w+).*\n?", opening, re.M)
    if end is None:
        raise FormatError("not a PCD file, or an incomplete one: its header has no DATA line")
    lines = map(str.split, opening[: end.start()].split("\n"))
    entries = {words[0]: words[1:] for words in lines if len(words) > 1}
    fields, grid, count = _parse_header(entries)
    encoding = end[1].lower()
    if encoding == "ascii":
        data = parsing.read_lines(path)
        line = re.search(rb"(?m)^DATA[ \t].*", data)
        blocks = _text_blocks(parse_numbers(data, line.end() if line else 0), fields, count)
    elif encoding in ("binary", "binary_compressed") and raw_end:
        blocks = _binary_blocks(path, raw_end.end(), fields, count, encoding != "binary")
    else:
        raise FormatError(f"its DATA line is incomplete or unknown: {end[0].strip()[:40]!r}")
    columns, alpha = Columns(), None
    for (name, _, width), block in zip(fields, blocks, strict=True):
        if name in _PACKED and width == 1 and block.itemsize == 4:
            packed = np.ascontiguousarray(block).view(np.uint8)
            columns.update(zip(COLORS, packed.T[2::-1], strict=True))
            alpha = packed[:, 3].copy()
        elif name != "_":  # padding
            columns.update(zip(_column_names(name, width), block.T, strict=True))
    shape, viewpoint = shape_from_columns(columns), _viewpoint(entries)
    shape.document = PcdDocument(
        layout=Layout(fields, grid, viewpoint, encoding == "ascii"),
        schema=Schema.of(columns),
        alpha=alpha,
        structure=["grid"] * (min(grid) > 1)
        + ["viewpoint"] * bool((viewpoint != _AT_ORIGIN).any()),
    )
    return shape


def _column_names(name: str, width: int) -> list[str]:
    return [name] if width == 1 else [f"{name}_{number}" for number in range(width)]


def _viewpoint(entries: dict[str, list[str]]) -> np.ndarray:
    try:
        numbers = parse_numbers(" ".join(entries.get("VIEWPOINT", ())))
    except FormatError:
        return _AT_ORIGIN
    return numbers if len(numbers) == 7 and np.isfinite(numbers).all() else _AT_ORIGIN


def _parse_header(entries: dict[str, list[str]]) -> tuple[list[_Field], tuple[int, int], int]:
    names = entries.get("FIELDS") or entries.get("COLUMNS") or []
    sizes = entries.get("SIZE", ["4"] * len(names))
    kinds = entries.get("TYPE", ["F"] * len(names))
    widths = [parsing.parse_count(word, "COUNT") for word in entries.get("COUNT", "1" * len(names))]
    if not names or not len(names) == len(sizes) == len(kinds) == len(widths):
        raise FormatError("FIELDS, SIZE, TYPE and COUNT in its header do not agree")
    codes = [kind.lower() + size for kind, size in zip(kinds, sizes, strict=True)]
    if not _TYPES.issuperset(codes):
        raise FormatError("its header has an unknown TYPE or SIZE")
    if not min(widths) or sum(widths) > _MAX_WIDTH:
        raise FormatError(f"its COUNT line must give from 1 to {_MAX_WIDTH:,} numbers a point")
    columns, rows, points = (
        parsing.parse_count(entries.get(key, [default])[0], key)
        for key, default in (("WIDTH", "0"), ("HEIGHT", "1"), ("POINTS", "0"))
    )
    if not (count := points or columns * rows):
        raise FormatError("it is empty: there are no points")
    types = [np.dtype("<" + code) for code in codes]
    return list(zip(names, types, widths, strict=True)), (columns, rows), count


def _text_blocks(numbers: np.ndarray, fields: list[_Field], count: int) -> list[np.ndarray]:
    ends = np.cumsum([width for _, _, width in fields])
    if len(numbers) < count * int(ends[-1]):
        raise truncated(count, "points")
    if len(numbers) > count * int(ends[-1]):
        raise FormatError("it holds more numbers than its header declares")
    blocks = np.split(numbers.reshape(count, -1), ends[:-1], axis=1)
    for number, ((name, kind, _), block) in enumerate(zip(fields, blocks, strict=True)):
        with np.errstate(all="ignore"):
            if name in _PACKED:  # written as the integer, or as the float with its bits
                whole = (np.nan_to_num(block) % 1 == 0).all() and np.nanmin(block, initial=0) >= 0
                blocks[number] = np.nan_to_num(block).astype("<u4" if whole else "<f4")
            elif kind.kind != "f" and holds_exactly(kind, block):
                blocks[number] = block.astype(kind)
    return blocks


def _binary_blocks(
    path: Path, offset: int, fields: list[_Field], count: int, compressed: bool
) -> list[np.ndarray]:
    row = np.dtype([(str(i), kind, (width,)) for i, (_, kind, width) in enumerate(fields)])
    size, room = count * row.itemsize, path.stat().st_size - offset
    if size > (room - 8) * _MAX_LZF_RATIO if compressed else size > room:
        raise truncated(count, "points")
    check_counts(path, count)
    if not compressed:
        records = np.fromfile(path, row, count, offset=offset)
        return [records[str(number)] for number in range(len(fields))]
    data = memoryview(path.read_bytes())[offset:]
    packed_size, unpacked_size = struct.unpack_from("<II", data)
    if packed_size > len(data) - 8:
        raise truncated(count, "points")
    if unpacked_size != size:
        raise FormatError("its compressed data does not have the size that its header declares")
    unpacked, blocks, start = _expand_lzf(bytes(data[8 : 8 + packed_size]), size), [], 0
    for _, kind, width in fields:  # stored field by field
        blocks.append(np.frombuffer(unpacked, kind, count * width, start).reshape(count, width))
        start += blocks[-1].nbytes
    return blocks


def _expand_lzf(data: bytes, size: int) -> bytes:
    import lzf

    with suppress(ValueError):
        if len(unpacked := lzf.decompress(data, size) or b"") == size:
            return unpacked
    raise FormatError("its compressed data is damaged")


def write(path: Path, shape: Shape) -> None:
    Layout([], (len(shape.vertices), 1)).write(path, shape, as_fields(columns_of(shape)))


def as_fields(
    columns: Columns, known: Sequence[_Field] = (), alpha: np.ndarray | None = None
) -> Columns:
    """An (n, width) block for each field: colours packed, and the `known` fields regrouped."""
    names = {name for name, _, _ in known}
    renamed = {} if NORMALS[0] in names else dict(zip(NORMALS, PCL_NORMALS, strict=True))
    columns = header_columns({renamed.get(name, name): c for name, c in columns.items()})
    channels = find(columns, COLORS)
    if channels and channels[0] not in names:
        red, green, blue = (columns.pop(name).astype(np.uint8) for name in channels)
        packed = np.column_stack([blue, green, red, 0 * red if alpha is None else alpha])
        name, kind = next(((n, k) for n, k, _ in known if n in _PACKED), ("rgb", np.dtype("<f4")))
        columns[name] = packed.view(kind if kind.itemsize == 4 else "<f4").ravel()
    fields = {}
    for name, _, width in known:
        if all(part in columns for part in _column_names(name, width)):
            fields[name] = np.column_stack([columns.pop(n) for n in _column_names(name, width)])
    return fields | {name: column[:, None] for name, column in columns.items()}


def _colors_as_integers(fields: Columns) -> Columns:
    """As PCL writes them in text, since the bits of a colour may spell NaN."""
    packed = [name for name in _PACKED if name in fields and fields[name].itemsize == 4]
    return fields | {name: fields[name].view("<u4") for name in packed}

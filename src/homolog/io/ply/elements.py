"""The PLY container: a header, and elements with columns of numbers or lists."""

import re
import struct
from array import array
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from homolog.io import parsing
from homolog.io.numerals import parse_numbers
from homolog.io.parsing import FormatError, truncated
from homolog.io.polygons import ragged_range
from homolog.io.validate import check_counts

ByteOrder = Literal["<", ">"] | None  # None for text

TYPE_NAMES = {"i1": "char", "u1": "uchar", "i2": "short", "u2": "ushort"}
TYPE_NAMES |= {"i4": "int", "u4": "uint", "f4": "float", "f8": "double"}
_TYPES = {name: code for code, name in TYPE_NAMES.items()}
_TYPES |= {np.dtype(code).name: code for code in (*TYPE_NAMES, "i8", "u8")}
BYTE_ORDERS: dict[str, ByteOrder] = {
    "ascii": None,
    "binary_little_endian": "<",
    "binary_big_endian": ">",
}
_MAX_HEADER = 2**20
_STREAK = 8  # rows alike, after which a look ahead pays


class Property(NamedTuple):
    name: str
    type: np.dtype
    length_type: np.dtype | None  # set for a list


@dataclass
class Element:
    name: str
    count: int
    properties: list[Property] = field(default_factory=list)
    scalars: dict[str, np.ndarray] = field(default_factory=dict)
    lists: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)  # sizes, values
    order: list[str] = field(default_factory=list)  # of the names in writing; others come last

    @property
    def plural(self) -> str:
        return {"vertex": "vertices", "face": "faces"}.get(self.name, f"{self.name} rows")

    def copy(self) -> "Element":
        scalars = {name: _native(column) for name, column in self.scalars.items()}
        lists = {name: (sizes, _native(values)) for name, (sizes, values) in self.lists.items()}
        return replace(self, scalars=scalars, lists=lists)


def _native(values: np.ndarray) -> np.ndarray:
    return values.astype(values.dtype.newbyteorder("="))


def read_elements(
    path: Path, decode: Callable[[bytes], str]
) -> tuple[bytes, ByteOrder, list[Element]]:
    """The header, the byte order, and the elements with their values."""
    with path.open("rb") as stream:
        start = stream.read(_MAX_HEADER)
    if not start.startswith(b"ply"):  # an editor may have added a mark or changed the encoding
        start = parsing.read_lines(path).lstrip()[:_MAX_HEADER]
    header, size = _split_header(start)
    order, elements = _parse_header(
        decode(re.sub(rb"(?m)^(comment|obj_info)[^\r\n]*", b"", header))
    )
    if order is None:
        data = parsing.read_lines(path)
        body = parse_numbers(data, data.find(b"\nend_header") + len(b"\nend_header")).view(np.uint8)
    _check_sizes(path, elements, order, path.stat().st_size - size if order else len(body))
    if order is not None:
        body = np.fromfile(path, np.uint8, offset=size)
    position = 0
    for element in elements:
        position = _read_element(element, order, body, position)
    if order is None and position < len(body):
        raise FormatError("it holds more numbers than its header declares")
    return header, order, elements


def _split_header(start: bytes) -> tuple[bytes, int]:
    if not start.startswith(b"ply"):
        raise FormatError("not a PLY file: it does not start with 'ply'")
    # A binary body may begin with a line feed, so a lone CR counts only in a header of such.
    line_end = rb"\r" if re.match(rb"ply\r(?!\n)", start) else rb"\r?\n"
    end = re.search(rb"[\r\n]end_header[ \t]*(" + line_end + rb"|\Z)", start)
    if end is None:
        raise FormatError("the file is truncated or damaged: its header has no 'end_header'")
    return start[: end.start()], end.end()


def _parse_header(header: str) -> tuple[ByteOrder, list[Element]]:
    encoding, elements = "", list[Element]()
    for line in header.split("\n"):
        match line.split():
            case ["format", encoding, *_]:
                pass
            case ["element", name, count]:
                elements.append(Element(name, parsing.parse_count(count, "element count")))
            case ["property", "list", length, kind, name] if elements:
                elements[-1].properties.append(Property(name, _type(kind), _type(length)))
            case ["property", kind, *words] if elements and words:
                elements[-1].properties.append(Property(" ".join(words), _type(kind), None))
            case ["element" | "property", *_]:
                raise FormatError(f"the header line {line[:80]!r} is malformed")
    if encoding not in BYTE_ORDERS:
        raise FormatError(f"its header names no known format: {encoding[:40]!r}")
    return BYTE_ORDERS[encoding], [element for element in elements if element.properties]


def _type(name: str) -> np.dtype:
    if name not in _TYPES:
        raise FormatError(f"its header names an unknown type: {name[:40]!r}")
    return np.dtype(_TYPES[name])


def _stored(kind: np.dtype, order: ByteOrder) -> np.dtype:
    """A text body is parsed into doubles, and then read like a binary one."""
    return np.dtype(np.float64) if order is None else kind.newbyteorder(order)


def _check_sizes(path: Path, elements: list[Element], order: ByteOrder, room: int) -> None:
    for element in elements:
        least = [p.type if p.length_type is None else p.length_type for p in element.properties]
        room -= element.count * sum(_stored(kind, order).itemsize for kind in least)
        if room < 0:
            raise truncated(element.count, element.plural)
    counts = {element.name: element.count for element in elements}
    check_counts(path, counts.get("vertex", 0), counts.get("face", 0))


def _read_element(element: Element, order: ByteOrder, body: np.ndarray, start: int) -> int:
    """Fill in the element's values, and return where it ends."""
    if not element.count:
        return start
    runs, end = _walk(element, order, body, start)
    for number, (name, kind, length_type) in enumerate(element.properties):
        stored, (counts, strides) = _stored(kind, order), runs[:, :2].T
        offsets, sizes = runs[:, 2 + 2 * number], runs[:, 3 + 2 * number]
        if len(runs) == 1:
            shape, steps = (element.count, sizes[0]), (strides[0], stored.itemsize)
            values = np.ndarray(shape, stored, body.data, offsets[0], steps)
            sizes = np.broadcast_to(sizes, element.count)
        else:
            within = ragged_range(0 * counts, counts) * np.repeat(strides, counts)
            sizes = np.repeat(sizes, counts)
            places = ragged_range(np.repeat(offsets, counts) + within, sizes, stored.itemsize)
            at_every_byte = max(len(body) - stored.itemsize + 1, 0)
            values = np.ndarray(at_every_byte, stored, body.data, 0, (1,))[places]
        if order is None and kind.kind != "f":
            with np.errstate(invalid="ignore"):
                declared = values.astype(kind)
            values = declared if (declared == values).all() else values
        if length_type is None:
            element.scalars[name] = values.reshape(-1)
        else:
            element.lists[name] = sizes, _flat(values)
    return end


def _flat(values: np.ndarray) -> np.ndarray:
    """Copying rows as lumps of bytes is several times as fast as number by number."""
    if values.ndim == 1 or not values.size:
        return values.reshape(-1)
    return np.ascontiguousarray(values.view(f"V{values[0].nbytes}")).view(values.dtype).reshape(-1)


def _walk(
    element: Element, order: ByteOrder, body: np.ndarray, position: int
) -> tuple[np.ndarray, int]:
    """Runs of rows that are laid out alike, and where the last one ends.

    A run is its count of rows, their size, and each property's first offset and list size.
    """
    steps = [
        (
            _stored(p.type, order).itemsize,
            None if p.length_type is None else _length_reader(p.length_type, order),
        )
        for p in element.properties
    ]
    runs, data, left, previous, streak = array("q"), body.data, element.count, [0], _STREAK
    try:
        while left:
            start, run, sizes = position, [1, 0], []
            for width, length in steps:
                size = 1
                if length:
                    (size,) = length.unpack_from(data, position)
                    position += length.size
                    if not size >= 0 or size % 1:
                        raise FormatError(f"one of its {element.plural} has a list of size {size}")
                    sizes.append(size)
                run += position, int(size)
                position += int(size) * width
            run[1] = position - start
            streak = streak + 1 if sizes == previous or not runs else 0
            if streak >= _STREAK and position <= len(body):
                run[0] = _rows_alike(
                    element, order, body, run, min(left, (len(body) - start) // run[1])
                )
            runs.extend(run)
            position, left, previous = start + run[0] * run[1], left - run[0], sizes
            if position > len(body):
                break
    except (struct.error, OverflowError):
        position = len(body) + 1
    if position > len(body):
        raise truncated(element.count, element.plural)
    return np.array(runs).reshape(-1, 2 + 2 * len(steps)), position


def _rows_alike(
    element: Element, order: ByteOrder, body: np.ndarray, run: list[int], most: int
) -> int:
    """How many rows have the list sizes of the run's first. It looks further and further ahead."""
    lists = [
        (_stored(p.length_type, order), offset, size)
        for p, offset, size in zip(element.properties, run[2::2], run[3::2], strict=True)
        if p.length_type is not None
    ]
    count = 1
    while count < most:
        window = min(most - count, 256 * count)
        same = np.ones(window, bool)
        for kind, offset, size in lists:
            first = offset - kind.itemsize + count * run[1]
            same &= np.ndarray(window, kind, body.data, first, (run[1],)) == size
        if not same.all():
            return count + int(same.argmin())
        count += window
    return count


def _length_reader(kind: np.dtype, order: ByteOrder) -> struct.Struct:
    if order is None:
        return struct.Struct("=d")
    return struct.Struct(order + {"l": "q", "L": "Q"}.get(kind.char, kind.char))

"""The PLY container: a header, and elements with columns of numbers or lists."""

import re
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from homolog.io import parsing
from homolog.io.atomic import atomic_write
from homolog.io.columns import as_records
from homolog.io.parsing import FormatError, truncated
from homolog.io.polygons import ragged_range
from homolog.io.validate import check_counts

ByteOrder = Literal["<", ">"] | None  # None for text

_NAMES = {"i1": "char", "u1": "uchar", "i2": "short", "u2": "ushort"}
_NAMES |= {"i4": "int", "u4": "uint", "f4": "float", "f8": "double"}
_TYPES = {name: code for code, name in _NAMES.items()}
_TYPES |= {np.dtype(code).name: code for code in (*_NAMES, "i8", "u8")}
_BYTE_ORDERS: dict[str, ByteOrder] = {
    "ascii": None,
    "binary_little_endian": "<",
    "binary_big_endian": ">",
}
_MAX_HEADER = 2**20


class _Property(NamedTuple):
    name: str
    type: np.dtype
    length_type: np.dtype | None  # set for a list


@dataclass
class Element:
    name: str
    count: int
    properties: list[_Property] = field(default_factory=list)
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


def read_elements(path: Path) -> tuple[bytes, ByteOrder, list[Element]]:
    """The header, the byte order, and the elements with their values."""
    with path.open("rb") as stream:
        start = stream.read(_MAX_HEADER)
    text = None
    if not start.startswith(b"ply"):  # an editor may have added a mark or changed the encoding
        text = parsing.read_text(path, names_matter=False).lstrip()
        start = text[:_MAX_HEADER].encode()
    header, size = _split_header(start)
    order, elements = _parse_header(parsing.decode(header, names_matter=False))
    if order is None:
        text = text or parsing.read_text(path, names_matter=False)
        body = parsing.parse_numbers(text.partition("\nend_header")[2]).view(np.uint8)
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
                elements[-1].properties.append(_Property(name, _type(kind), _type(length)))
            case ["property", kind, *words] if elements and words:
                elements[-1].properties.append(_Property(" ".join(words), _type(kind), None))
            case ["element" | "property", *_]:
                raise FormatError(f"the header line {line[:80]!r} is malformed")
    if encoding not in _BYTE_ORDERS:
        raise FormatError(f"its header names no known format: {encoding[:40]!r}")
    return _BYTE_ORDERS[encoding], [element for element in elements if element.properties]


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
    # Rows are nearly always laid out like the first, and then they need no loop.
    offsets, sizes, end = _walk(element, order, body, start, 1)
    stride = end - start
    end = start + stride * element.count

    def strided(kind: np.dtype, offset: int, size: int) -> np.ndarray:
        kind = _stored(kind, order)
        return np.ndarray((element.count, size), kind, body.data, offset, (stride, kind.itemsize))

    uniform = end <= len(body) and all(
        (strided(p.length_type, at - _stored(p.length_type, order).itemsize, 1) == size).all()
        for p, at, size in zip(element.properties, offsets[0], sizes[0], strict=True)
        if p.length_type is not None
    )
    if not uniform:
        offsets, sizes, end = _walk(element, order, body, start, element.count)
    for number, (name, kind, length_type) in enumerate(element.properties):
        if uniform:
            values = strided(kind, offsets[0, number], sizes[0, number]).reshape(-1)
        else:
            stored = _stored(kind, order)
            first_bytes = ragged_range(offsets[:, number], sizes[:, number], stored.itemsize)
            values = body[first_bytes[:, None] + np.arange(stored.itemsize)].view(stored).ravel()
        if order is None and kind.kind != "f":
            with np.errstate(invalid="ignore"):
                declared = values.astype(kind)
            values = declared if (declared == values).all() else values
        if length_type is None:
            element.scalars[name] = values
        else:
            element.lists[name] = np.broadcast_to(sizes[:, number], element.count), values
    return end


def _walk(
    element: Element, order: ByteOrder, body: np.ndarray, position: int, rows: int
) -> tuple[np.ndarray, np.ndarray, int]:
    """Each value's offset and list size in the first `rows` rows, and where those rows end."""
    steps = [
        (
            _stored(p.type, order).itemsize,
            None if p.length_type is None else _length_reader(p.length_type, order),
        )
        for p in element.properties
    ]
    offsets, sizes, data = [], [], body.data
    try:
        for _ in range(rows):
            for width, length in steps:
                size = 1
                if length:
                    (size,) = length.unpack_from(data, position)
                    position += length.size
                    if not size >= 0 or size % 1:
                        raise FormatError(f"one of its {element.plural} has a list of size {size}")
                offsets.append(position)
                sizes.append(int(size))
                position += int(size) * width
    except (struct.error, OverflowError):
        position = len(body) + 1
    if position > len(body):
        raise truncated(element.count, element.plural)
    return np.reshape(offsets, (rows, -1)), np.reshape(sizes, (rows, -1)), position


def _length_reader(kind: np.dtype, order: ByteOrder) -> struct.Struct:
    if order is None:
        return struct.Struct("=d")
    return struct.Struct(order + {"l": "q", "L": "Q"}.get(kind.char, kind.char))


def write_elements(
    path: Path, order: ByteOrder, remarks: list[str], elements: list[Element]
) -> None:
    """A value takes the type that its element's `properties` declare, or else its own."""
    elements = [declared(element) for element in elements]
    with atomic_write(path) as stream:
        stream.write(header(order, remarks, elements))
        for element in elements:
            stream.writelines(body(element, order))


def declared(element: Element) -> Element:
    """The element with a property for each of its values, in the order of writing."""
    known, properties = {p.name: p for p in element.properties}, []
    names = [*element.scalars, *element.lists] if element.count else list(known)
    for name in dict.fromkeys([*(name for name in element.order if name in names), *names]):
        sizes, values = element.lists.get(name, (None, element.scalars.get(name)))
        if values is None:
            properties.append(known[name])
            continue
        kind = known[name].type if name in known else values.dtype
        if kind.kind != "f" and not (values.astype(kind) == values).all():
            kind = values.dtype
        if kind.str[1:] not in _NAMES:  # PLY has no 64-bit integers
            kind = np.dtype(np.int32 if (values.astype(np.int32) == values).all() else np.float64)
        length = None if sizes is None else np.dtype(np.uint8 if sizes.max() < 256 else np.int32)
        properties.append(_Property(name, kind, length))
    return replace(element, properties=properties)


def header(order: ByteOrder, remarks: list[str], elements: list[Element]) -> bytes:
    encoding = next(name for name, code in _BYTE_ORDERS.items() if code == order)
    lines = ["ply", f"format {encoding} 1.0", *remarks]
    for element in elements:
        lines.append(f"element {element.name} {element.count}")
        for name, kind, length in element.properties:
            as_list = "" if length is None else f"list {_NAMES[length.str[1:]]} "
            lines.append(f"property {as_list}{_NAMES.get(kind.str[1:], 'double')} {name}")
    return parsing.as_bytes("\n".join([*lines, "end_header", ""]))


def body(element: Element, order: ByteOrder) -> Iterable[bytes | memoryview]:
    if not element.count:
        return []
    # Each part is a row's count of values, and the values of all rows.
    parts, one = [], np.broadcast_to(1, element.count)
    for name, kind, length in element.properties:
        sizes, values = element.lists.get(name) or (one, element.scalars[name])
        if length is not None:
            parts.append((one, sizes.astype(length)))
        exact = order is None and kind.kind == values.dtype.kind == "f"
        with np.errstate(over="ignore"):
            parts.append((sizes, values if exact else values.astype(kind, copy=False)))
    if not all(sizes is one or (sizes == sizes[0]).all() for sizes, _ in parts):
        return _ragged_text(parts) if order is None else [_ragged_bytes(parts, order).data]
    blocks = [values.reshape(element.count, -1) for _, values in parts if len(values)]
    if order is None:
        return parsing.format_table(*blocks)
    records = as_records({str(number): block for number, block in enumerate(blocks)}, order)
    return [records.view(np.uint8).data]


def _interleaved(parts: list[tuple[np.ndarray, np.ndarray]], kind: type) -> np.ndarray:
    """The parts' values in the order of the file: row by row."""
    sizes = np.column_stack([sizes for sizes, _ in parts])
    starts = sizes.cumsum().reshape(sizes.shape) - sizes
    merged: np.ndarray = np.empty(sizes.sum(), kind)
    for number, (_, values) in enumerate(parts):
        merged[ragged_range(starts[:, number], sizes[:, number])] = values
    return merged


def _ragged_bytes(
    parts: list[tuple[np.ndarray, np.ndarray]], order: Literal["<", ">"]
) -> np.ndarray:
    stored = [
        (n * v.itemsize, v.astype(v.dtype.newbyteorder(order)).view(np.uint8)) for n, v in parts
    ]
    return _interleaved(stored, np.uint8)


def _ragged_text(parts: list[tuple[np.ndarray, np.ndarray]]) -> Iterator[bytes]:
    words = map(repr, _interleaved([(n, v.astype(object)) for n, v in parts], object))
    for size in np.sum([sizes for sizes, _ in parts], axis=0).tolist():
        yield f"{' '.join(islice(words, size))}\n".encode()

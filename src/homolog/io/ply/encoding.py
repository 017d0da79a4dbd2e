"""PLY elements as the bytes of a file."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from homolog.io import parsing
from homolog.io.atomic import atomic_write
from homolog.io.columns import as_records, holds_exactly
from homolog.io.numerals import Ragged, format_table
from homolog.io.ply.elements import BYTE_ORDERS, TYPE_NAMES, ByteOrder, Element, Property
from homolog.io.polygons import ragged_range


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
        if kind.kind != "f" and kind != values.dtype and not holds_exactly(kind, values):
            kind = values.dtype
        if kind.str[1:] not in TYPE_NAMES:  # PLY has no 64-bit integers
            kind = np.dtype(np.int32 if holds_exactly(np.dtype(np.int32), values) else np.float64)
        length = (
            None
            if sizes is None
            else np.dtype(np.uint8 if sizes.max(initial=0) < 256 else np.int32)
        )
        properties.append(Property(name, kind, length))
    return replace(element, properties=properties)


def header(order: ByteOrder, remarks: list[str], elements: list[Element]) -> bytes:
    encoding = next(name for name, code in BYTE_ORDERS.items() if code == order)
    lines = ["ply", f"format {encoding} 1.0", *remarks]
    for element in elements:
        lines.append(f"element {element.name} {element.count}")
        for name, kind, length in element.properties:
            as_list = "" if length is None else f"list {TYPE_NAMES[length.str[1:]]} "
            lines.append(f"property {as_list}{TYPE_NAMES.get(kind.str[1:], 'double')} {name}")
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
        if order is not None:
            return [_ragged_bytes(parts, order).data]
        lines = format_table(
            *(values if sizes is one else Ragged(values, sizes) for sizes, values in parts)
        )
        return (re.sub(rb" (?= |\n)", b"", text) for text in lines)  # where a list is empty
    blocks = [values.reshape(element.count, -1) for _, values in parts if len(values)]
    if order is None:
        return format_table(*blocks)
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

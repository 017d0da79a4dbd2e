"""PolyData in XML, with its arrays as text or Base64, or appended, and compressed or not."""

import base64
import lzma
import re
import zlib
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from homolog.io import parsing
from homolog.io.atomic import atomic_write
from homolog.io.numerals import parse_numbers
from homolog.io.parsing import FormatError, parse_count, truncated, whole_numbers
from homolog.io.validate import check_counts
from homolog.io.vtk.polydata import CELL_KINDS, Array, Cells, PolyData, joined

_TYPES = {
    f"{kind}{bits}": f"{kind[0].lower()}{bits // 8}"
    for kind in ("Int", "UInt")
    for bits in (8, 16, 32, 64)
}
_TYPES |= {"Float32": "f4", "Float64": "f8"}
_NAMES = {code: name for name, code in _TYPES.items()}
_ROLES = ("Scalars", "Vectors", "Normals", "TCoords", "Tensors")
_DECOMPRESSORS = {
    "vtkZLibDataCompressor": zlib.decompressobj,
    "vtkLZMADataCompressor": lzma.LZMADecompressor,
}
_SPACE = "SPACE"  # the field in which 3D Slicer declares the axes


class _Reader:
    def __init__(self, data: bytes) -> None:
        # Appended bytes are no XML, so they are cut off first.
        found = re.search(rb"<AppendedData([^>]*)>\s*_", data)
        self.appended = data[found.end() : data.rfind(b"</AppendedData>")] if found else b""
        self.raw = found is not None and b"raw" in found[1]
        try:
            self.root = ElementTree.fromstring(
                data[: found.start()] + b"</VTKFile>" if found else data
            )
        except (ElementTree.ParseError, LookupError, ValueError) as error:
            raise FormatError(f"not a VTP file, or an incomplete one: {error}") from error
        self.order = ">" if self.root.get("byte_order") == "BigEndian" else "<"
        self.word = np.dtype(
            self.order + ("u8" if self.root.get("header_type") == "UInt64" else "u4")
        )
        self.compressor = self.root.get("compressor")
        offsets = (node.get("offset") for node in self.root.iter())
        self.offsets = sorted(parse_count(offset.strip(), "offset") for offset in offsets if offset)

    def array(self, node: Element | None, rows: int | None = None) -> np.ndarray:
        """(n, components). Bits need their `rows`, since they are stored as whole bytes."""
        if node is None:
            raise FormatError("it lacks its points, or an array of its cells")
        name, as_text = node.get("type", ""), node.get("format") == "ascii"
        if name not in (*_TYPES, "String", "Bit"):
            raise FormatError(f"it has an array of the unknown type {name[:40]!r}")
        kind = np.dtype(_TYPES.get(name, "u1"))
        if as_text:
            values = parse_numbers(_text(node))
            values = values if kind.kind == "f" else whole_numbers(values, "whole number")
        else:
            data = self._bytes(node)
            values = np.frombuffer(data, kind.newbyteorder(self.order), len(data) // kind.itemsize)  # type: ignore[arg-type]
        with np.errstate(all="ignore"):
            values = values.astype(kind)
        if name == "String":
            values = np.array(values.tobytes().decode(errors="replace").split("\0")[:-1], object)
        width = parse_count(node.get("NumberOfComponents", "1"), "number of components")
        if name == "Bit":
            count = parse_count(node.get("NumberOfTuples", str(rows or 0)), "number of tuples")
            values = (values if as_text else np.unpackbits(values)[: count * width]) != 0
        if not 0 < width < 2**20 or len(values) % width:
            raise FormatError(f"its array {node.get('Name', '')[:40]!r} is incomplete")
        return values.reshape(-1, width)

    def arrays(self, group: Element | None, rows: int | None = None) -> list[Array]:
        if group is None:
            return []
        roles = {group.get(role): role for role in _ROLES}
        return [
            Array(name := node.get("Name", ""), self.array(node, rows), roles.get(name, ""))
            for node in group
            if node.tag in ("DataArray", "Array")
        ]

    def _bytes(self, node: Element) -> bytes:
        if node.get("format") == "appended":
            start = parse_count(node.get("offset", "").strip(), "offset")
            data = self.appended[start : next((o for o in self.offsets if o > start), None)]
        else:
            data = _text(node).encode()
        try:
            if node.get("format") != "appended" or not self.raw:
                # The sizes and the values are encoded apart, each with its own padding.
                data = b"".join(map(base64.b64decode, re.findall(rb"[^=]+=*", data.strip())))
            return self._unpacked(data) if data else b""
        except FormatError:
            raise
        except (ValueError, OverflowError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise FormatError(f"its array {node.get('Name', '')[:40]!r} is damaged") from error

    def _unpacked(self, data: bytes) -> bytes:
        first, size = int(np.frombuffer(data, self.word, 1)[0]), self.word.itemsize
        if not self.compressor:
            if len(data) < size + first:
                raise truncated(first, "bytes")
            return data[size : size + first]
        if self.compressor not in _DECOMPRESSORS:
            raise FormatError(f"it is compressed with {self.compressor[:40]}; save it with zlib")
        _, full, _, *lengths = np.frombuffer(data, self.word, 3 + first).tolist()
        blocks, start = [], (3 + first) * size
        for length in lengths:
            block = data[start : start + length]
            blocks.append(_DECOMPRESSORS[self.compressor]().decompress(block, max(full, 1)))  # type: ignore[operator]
            start += length
        return b"".join(blocks)


def _text(node: Element) -> str:
    return "".join([node.text or "", *(child.tail or "" for child in node)])


def read(path: Path) -> PolyData:
    reader = _Reader(path.read_bytes())
    pieces = reader.root.findall("PolyData/Piece")
    if not pieces:
        raise FormatError("not a VTP file: it holds no PolyData")
    result = joined([_piece(reader, piece, path) for piece in pieces])
    for array in reader.arrays(reader.root.find("PolyData/FieldData")):
        if array.name == _SPACE and array.values.size:
            result.space = parsing.declared_space(f"SPACE={array.values.flat[0]}")
        else:
            result.field_data.append(array)
    return result


def _piece(reader: _Reader, piece: Element, path: Path) -> PolyData:
    count = parse_count(piece.get("NumberOfPoints", "0").strip(), "number of points")
    check_counts(path, count)
    result = PolyData(reader.array(piece.find("Points/DataArray")) if count else np.empty((0, 3)))
    if result.points.shape != (count, 3):
        raise truncated(count, "points")
    for kind in CELL_KINDS:
        if cells := parse_count(piece.get(f"NumberOf{kind}", "0").strip(), "number of cells"):
            ends, corners = (
                whole_numbers(
                    reader.array(piece.find(f"{kind}/*[@Name='{name}']")).ravel(), "index"
                )
                for name in ("offsets", "connectivity")
            )
            if len(ends) != cells:
                raise truncated(cells, "cells")
            result.cells[kind] = Cells(np.diff(ends, prepend=0), corners)
    result.point_data = reader.arrays(piece.find("PointData"), count)
    result.cell_data = reader.arrays(piece.find("CellData"), result.cell_count)
    return result


def write(path: Path, data: PolyData) -> None:
    root = Element("VTKFile", type="PolyData", version="1.0")
    root.attrib |= {"byte_order": "LittleEndian", "header_type": "UInt64"}
    holder = SubElement(root, "PolyData")
    space = [Array(_SPACE, np.array([[data.space]]))] if data.space else []
    _add_arrays(SubElement(holder, "FieldData"), data.field_data + space)
    piece = SubElement(holder, "Piece", NumberOfPoints=str(len(data.points)))
    _add_arrays(SubElement(piece, "PointData"), data.point_data)
    _add_arrays(SubElement(piece, "CellData"), data.cell_data)
    _add_arrays(SubElement(piece, "Points"), [Array("Points", data.points)])
    for kind, (sizes, corners) in data.cells.items():
        piece.set(f"NumberOf{kind}", str(len(sizes)))
        arrays = [
            Array("connectivity", corners[:, None]),
            Array("offsets", sizes.cumsum()[:, None]),
        ]
        _add_arrays(SubElement(piece, kind), arrays)
    ElementTree.indent(root)
    with atomic_write(path) as stream:
        ElementTree.ElementTree(root).write(stream, "utf-8", xml_declaration=True)


def _add_arrays(group: Element, arrays: list[Array]) -> None:
    for name, values, role in arrays:
        name = re.sub(r"[\x00-\x1f\ud800-\udfff]", "_", name)  # which XML cannot hold
        if values.dtype.kind in "OU":
            tag, kind = "Array", "String"
            data = "".join(f"{text}\0" for text in values.ravel()).encode(errors="replace")
        else:
            values = values.astype(np.uint8) if values.dtype == bool else values
            tag, kind = "DataArray", _NAMES[values.dtype.str[1:]]
            data = values.astype(values.dtype.newbyteorder("<")).tobytes()
        node = SubElement(group, tag, type=kind, Name=name, format="binary")
        node.attrib |= {
            "NumberOfComponents": str(values.shape[1]),
            "NumberOfTuples": str(len(values)),
        }
        node.text = base64.b64encode(len(data).to_bytes(8, "little") + data).decode()
        if role and role not in group.attrib:
            group.set(role, name)

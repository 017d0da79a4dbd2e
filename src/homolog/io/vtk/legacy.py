"""The legacy format: keyword lines, each followed by text or by big-endian numbers."""

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote, unquote

import numpy as np

from homolog.io import parsing
from homolog.io.atomic import atomic_write
from homolog.io.numerals import line_chunks, parse_numbers, word_starts
from homolog.io.parsing import FormatError, parse_count, truncated, whole_numbers
from homolog.io.polygons import ragged_range
from homolog.io.vtk.polydata import CELL_KINDS, Array, Cells, PolyData

_NAMES = {"i1": "char", "u1": "unsigned_char", "i2": "short", "u2": "unsigned_short", "i4": "int"}
_NAMES |= {"u4": "unsigned_int", "i8": "vtktypeint64", "u8": "vtktypeuint64"}
_NAMES |= {"f4": "float", "f8": "double", "b1": "bit"}
_TYPES = {name: code for code, name in _NAMES.items()}
_TYPES |= {"signed_char": "i1", "long": "i8", "unsigned_long": "u8", "vtkidtype": "i4"}
_TYPES |= {f"vtktype{np.dtype(code).name}": code for code in _NAMES}
_KEYWORDS = dict(zip(CELL_KINDS, ("VERTICES", "LINES", "POLYGONS", "TRIANGLE_STRIPS"), strict=True))
_KINDS = {keyword: kind for kind, keyword in _KEYWORDS.items()}
_GRID_KINDS = {"Verts": (1, 2), "Lines": (3, 4), "Polys": (5, 7, 9), "Strips": (6,)}
# The attributes whose line is "KEYWORD name type": their role and their components.
_ATTRIBUTES = {"VECTORS": ("Vectors", 3), "NORMALS": ("Normals", 3), "TENSORS": ("Tensors", 9)}
_ATTRIBUTES |= {"TENSORS6": ("Tensors", 6), "GLOBAL_IDS": ("", 1), "PEDIGREE_IDS": ("", 1)}
_LINE = re.compile(rb"\s*([^\n]*)\n?")
_METADATA_END = re.compile(rb"\n[ \t\r]*\n|\Z")


class _Reader:
    def __init__(self, data: bytes, start: int, binary: bool) -> None:
        self.data, self.position, self.binary = data, start, binary
        self.width = 0  # of the last array

    def words(self) -> list[str]:
        """The words of the next line that holds any."""
        found = _LINE.match(self.data, self.position)
        assert found is not None
        self.position = found.end()
        words = found[1][:4096].decode("latin-1").split()
        if words != ["METADATA"]:
            return words
        if self.peek(b"COMPONENT_NAMES"):  # a line for each, which is empty if it has no name
            self.words()
            for _ in range(min(self.width, len(self.data) - self.position)):
                self.position = self.data.find(b"\n", self.position) + 1 or len(self.data)
        end = _METADATA_END.search(self.data, self.position - 1)
        self.position = end.end() if end else len(self.data)
        return [] if self.peek(b"METADATA") else self.words()

    def peek(self, keyword: bytes) -> bool:
        return re.compile(rb"\s*" + keyword, re.I).match(self.data, self.position) is not None

    def values(self, rows: int, width: int, type_name: str) -> np.ndarray:
        count, self.width = rows * width, width
        if type_name.lower() == "bit":
            if not self.binary:
                return self.values(rows, width, "int") != 0
            packed = self.values(-(-count // 8), 1, "unsigned_char")
            self.width = width
            return np.unpackbits(packed, count=count).reshape(rows, width) != 0
        if count > len(self.data) - self.position:
            raise truncated(count, "values")
        if type_name.lower() == "string":
            return np.array([self._text() for _ in range(count)], object).reshape(rows, width)
        if type_name.lower() not in _TYPES:
            raise FormatError(f"it has an array of the unknown type {type_name[:40]!r}")
        kind = np.dtype(_TYPES[type_name.lower()])
        if self.binary:
            end = self.position + count * kind.itemsize
            if end > len(self.data):
                raise truncated(count, "values")
            values = np.frombuffer(self.data[self.position : end], kind.newbyteorder(">"))
        else:
            end = self._after_words(count)
            values = parse_numbers(self.data[self.position : end])
            values = values if kind.kind == "f" else whole_numbers(values, "whole number")
        self.position = end
        with np.errstate(all="ignore"):
            return values.astype(kind).reshape(rows, width)

    def _after_words(self, count: int) -> int:
        """Where the next word starts after so many."""
        end, left = self.position, count
        for chunk in line_chunks(self.data, end, 32 * count):
            starts = word_starts(chunk)
            if len(starts) > left:
                return end + starts[left]
            end, left = end + len(chunk), left - len(starts)
        if left:
            raise truncated(count, "values")
        return end

    def _text(self) -> str:
        start = self.position
        if not self.binary:
            line = self.data[start : start + 2**16].partition(b"\n")[0]
            self.position += len(line) + 1
            return unquote(line.decode("latin-1").strip())
        # The first two bits say how many bytes the length has.
        size = 8 >> (int.from_bytes(self.data[start : start + 1]) >> 6)
        length = int.from_bytes(self.data[start : start + size]) % 2 ** (8 * size - 2)
        self.position = min(start + size + length, len(self.data))
        return self.data[start + size : self.position].decode(errors="replace")


def read(path: Path) -> PolyData:
    data = path.read_bytes()
    head = re.match(
        rb"(?:\xef\xbb\xbf)?\s*# vtk DataFile[^\n]*\n([^\n]*)\n\s*(ASCII|BINARY)\s+DATASET\s+(\w+)",
        data,
        re.IGNORECASE,
    )
    if head is None:
        raise FormatError("not a VTK file: it does not start with '# vtk DataFile' and its type")
    if (dataset := head[3].decode().upper()) not in ("POLYDATA", "UNSTRUCTURED_GRID"):
        raise FormatError(f"it holds {dataset[:40]}, not a surface; save a model, as POLYDATA")
    reader = _Reader(data, head.end(), head[2].upper() == b"BINARY")
    result = PolyData(np.empty((0, 3)), space=parsing.declared_space(head[1].decode("latin-1")))
    arrays, rows, grid, grid_types = result.field_data, 0, None, None
    while words := reader.words():
        match [words[0].upper(), *words[1:]]:
            case ["POINTS", count, kind] if kind.lower() not in ("string", "bit"):
                result.points = reader.values(parse_count(count, "count"), 3, kind)
            case [keyword, count, size] if keyword in _KINDS:
                result.cells[_KINDS[keyword]] = _cells(reader, count, size)
            case ["CELLS", count, size]:
                grid = _cells(reader, count, size)
            case ["CELL_TYPES", count]:
                grid_types = reader.values(parse_count(count, "count"), 1, "int").ravel()
            case ["POINT_DATA" | "CELL_DATA" as keyword, count]:
                arrays = result.point_data if keyword == "POINT_DATA" else result.cell_data
                rows = parse_count(count, "count")
            case line:
                arrays += _arrays(reader, line, rows)
    if grid is not None:
        _sort_grid(result, grid, grid_types)
    return result


def _cells(reader: _Reader, count_word: str, size_word: str) -> Cells:
    count, size = parse_count(count_word, "count"), parse_count(size_word, "count")
    if reader.peek(b"OFFSETS"):  # since version 5
        offsets, corners = (
            whole_numbers(reader.values(n, 1, (reader.words() or [""])[-1]).ravel(), "index")
            for n in (count, size)
        )
        return Cells(np.diff(offsets), corners)
    flat = reader.values(size, 1, "int").ravel().astype(np.int64)
    # Each cell is its size and then its points. Mostly all have one size.
    step = int(flat[0]) + 1 if size else 1
    if step > 0 and count * step == size and (flat[::step] == step - 1).all():
        starts = np.arange(count) * step
    else:
        found, position, numbers = [], 0, flat.tolist()
        while 0 <= position < size and numbers[position] >= 0:
            found.append(position)
            position += numbers[position] + 1
        if position != size or len(found) != count:
            raise FormatError("its cells do not have the sizes that it declares")
        starts = np.array(found, np.int64)
    return Cells(flat[starts], flat[ragged_range(starts + 1, flat[starts])])


def _arrays(reader: _Reader, line: list[str], rows: int) -> Iterator[Array]:
    match line:
        case ["SCALARS", name, kind, *rest]:
            if reader.peek(b"LOOKUP_TABLE"):
                reader.words()
            values = reader.values(rows, parse_count(rest[0], "count") if rest else 1, kind)
            yield Array(unquote(name), values, "Scalars")
        case ["COLOR_SCALARS", name, width]:
            yield Array(
                unquote(name), _colors(reader, rows, parse_count(width, "count")), "Scalars"
            )
        case ["LOOKUP_TABLE", _, size]:
            _colors(reader, parse_count(size, "count"), 4)
        case ["TEXTURE_COORDINATES", name, width, kind]:
            yield Array(
                unquote(name), reader.values(rows, parse_count(width, "count"), kind), "TCoords"
            )
        case [keyword, name, kind] if keyword in _ATTRIBUTES:
            role, components = _ATTRIBUTES[keyword]
            yield Array(unquote(name), reader.values(rows, components, kind), role)
        case ["FIELD", _, count]:
            for _ in range(parse_count(count, "count")):
                match reader.words():
                    case [name, width, size, kind]:
                        shape = parse_count(size, "count"), parse_count(width, "count")
                        yield Array(unquote(name), reader.values(*shape, kind))
                    case ["NULL_ARRAY"]:
                        pass
                    case _:
                        raise FormatError("the file is truncated or damaged within its fields")
        case _:
            raise FormatError(f"the line {' '.join(line)[:60]!r} is malformed or unknown")


def _colors(reader: _Reader, rows: int, width: int) -> np.ndarray:
    if reader.binary:
        return reader.values(rows, width, "unsigned_char")
    shares = np.nan_to_num(reader.values(rows, width, "float")).clip(0, 1)
    return (255 * shares).round().astype(np.uint8)


def _sort_grid(result: PolyData, grid: Cells, types: np.ndarray | None) -> None:
    """Some programs save a surface as an unstructured grid, with cells of any kind in one list."""
    if types is None or len(types) != len(grid.sizes):
        raise FormatError("it does not give a type for each of its cells")
    if grid.sizes.min(initial=0) < 0 or grid.sizes.sum() != len(grid.corners):
        raise FormatError("its cells do not have the sizes that it declares")
    groups = {kind: np.flatnonzero(np.isin(types, codes)) for kind, codes in _GRID_KINDS.items()}
    order, starts = np.concatenate(list(groups.values())), grid.sizes.cumsum() - grid.sizes
    if len(order) < len(types):
        raise FormatError("it is a volume mesh; extract its surface, and save that")
    for kind, rows in groups.items():
        corners = grid.corners[ragged_range(starts[rows], grid.sizes[rows])]
        result.cells[kind] = Cells(grid.sizes[rows], corners)
    whole = [array for array in result.cell_data if len(array.values) == len(order)]
    result.cell_data = [array._replace(values=array.values[order]) for array in whole]


def write(path: Path, data: PolyData) -> None:
    """Binary, in version 4.2, which older programs read too."""
    title = f"homolog SPACE={data.space}" if data.space else "homolog"
    with atomic_write(path) as stream:
        stream.write(f"# vtk DataFile Version 4.2\n{title}\nBINARY\nDATASET POLYDATA\n".encode())
        stream.writelines(_fields(data.field_data))
        stream.writelines(_section(f"POINTS {len(data.points)} {_type(data.points)}", data.points))
        for kind in filter(data.cells.__contains__, CELL_KINDS):
            sizes, corners = data.cells[kind]
            flat = np.insert(corners, sizes.cumsum() - sizes, sizes).astype(np.int32)
            stream.writelines(_section(f"{_KEYWORDS[kind]} {len(sizes)} {len(flat)}", flat))
        for keyword, arrays in (("CELL_DATA", data.cell_data), ("POINT_DATA", data.point_data)):
            if arrays:
                stream.write(f"{keyword} {len(arrays[0].values)}\n".encode())
                stream.writelines(_attributes(arrays))


def _attributes(arrays: list[Array]) -> Iterator[bytes]:
    plain, roles = [], set()
    for array in arrays:
        name, kind, width = quote(array.name) or "_", _type(array.values), array.values.shape[1]
        line = {
            ("Normals", 3): f"NORMALS {name} {kind}",
            ("Vectors", 3): f"VECTORS {name} {kind}",
            ("Tensors", 9): f"TENSORS {name} {kind}",
            ("TCoords", 2): f"TEXTURE_COORDINATES {name} 2 {kind}",
        }.get((array.role, width))
        if array.role == "Scalars" and width <= 4:
            line = f"SCALARS {name} {kind} {width}\nLOOKUP_TABLE default"
            line = (
                f"COLOR_SCALARS {name} {width}" if kind == "unsigned_char" and width > 2 else line
            )
        # VTK's reader skips a second array of the same role.
        if line is None or kind == "string" or array.role in roles:
            plain.append(array)
        else:
            roles.add(array.role)
            yield from _section(line, array.values)
    yield from _fields(plain)


def _fields(arrays: list[Array]) -> Iterator[bytes]:
    if arrays:
        yield f"FIELD FieldData {len(arrays)}\n".encode()
    for name, values, _ in arrays:
        line = f"{quote(name) or '_'} {values.shape[1]} {len(values)} {_type(values)}"
        yield from _section(line, values)


def _section(line: str, values: np.ndarray) -> Iterator[bytes]:
    yield f"{line}\n".encode()
    if values.dtype.kind in "OU":
        texts = (text.encode(errors="replace") for text in values.ravel().tolist())
        yield from ((1 << 30 | len(text)).to_bytes(4) + text for text in texts)
    elif values.dtype == bool:
        yield np.packbits(values).tobytes()
    else:
        yield values.astype(values.dtype.newbyteorder(">")).tobytes()
    yield b"\n"


def _type(values: np.ndarray) -> str:
    return "string" if values.dtype.kind in "OU" else _NAMES[values.dtype.str[1:]]

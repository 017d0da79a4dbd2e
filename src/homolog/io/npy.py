"""NumPy's files: points in NPY, and a mesh's named arrays in NPZ."""

import math
import warnings
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np

from homolog.io.atomic import atomic_write
from homolog.io.columns import AXES, Columns, Schema, as_records, guess_names, shape_from_columns
from homolog.io.document import Document, Revision
from homolog.io.parsing import FormatError, truncated
from homolog.io.textures import Companions
from homolog.io.validate import MAX_FACES
from homolog.shape import Shape

_ARRAYS = ("vertices", "faces", "colors", "normals", "uv", "texture")
_PROPERTY = "property_"
_MAX_WIDTH = 64
_MAX_DEFLATE_RATIO = 1032


def read_array(path: Path) -> np.ndarray:
    with path.open("rb") as stream:
        return _load(stream, path.stat().st_size)


def _load(stream: IO[bytes], size: int) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):  # of headers in an old style, which are read
        return _checked_load(stream, size)


def _checked_load(stream: IO[bytes], size: int) -> np.ndarray:
    formats = np.lib.format
    try:
        first = formats.read_magic(stream) == (1, 0)
        if int.from_bytes(stream.read(2 if first else 4), "little") > size:
            raise FormatError("the file is truncated or damaged: it ends within its header")
        stream.seek(formats.MAGIC_LEN)
        read_header = formats.read_array_header_1_0 if first else formats.read_array_header_2_0
        dimensions, _, dtype = read_header(stream)
        if dtype.hasobject:
            raise FormatError("it holds pickled objects, which are never loaded")
        count = math.prod(dimensions)
        if count * max(dtype.itemsize, 1) > size - stream.tell():
            raise truncated(count, "values")
        if count > 6 * MAX_FACES:
            raise FormatError(f"{count:,} values are more than the limit of {6 * MAX_FACES:,}")
        stream.seek(0)
        return formats.read_array(stream, allow_pickle=False)
    except FormatError:
        raise
    except (ValueError, TypeError, SyntaxError, TokenError, OverflowError) as error:
        raise FormatError("not a NumPy array file, or an incomplete one") from error


@dataclass(eq=False, kw_only=True, repr=False)
class NpyDocument(Document):
    suffixes = (".npy",)

    schema: Schema
    dimensions: tuple[int, ...]
    named: bool  # a structured array
    transposed: bool

    def writes(self, path: Path, shape: Shape) -> bool:
        columns = self.schema.columns(shape, True)
        return super().writes(path, shape) and set(self.schema.types) <= set(columns)

    def write(self, path: Path, shape: Shape, revision: Revision) -> None:
        columns = self.schema.columns(shape, "colors" in revision.changed)
        columns = {name: columns[name] for name in self.schema.types}
        array = as_records(columns) if self.named else np.column_stack(list(columns.values()))
        with atomic_write(path) as stream:
            np.save(stream, (array.T if self.transposed else array).reshape(self.dimensions))

    def left_out(self, path: Path, shape: Shape, revision: Revision, lost: list[str]) -> list[str]:
        groups = {"normals": self.schema.normals, "colors": self.schema.colors}
        return [name for name in lost if name not in self.schema.types and not groups.get(name)]


def read(path: Path, _companions: Companions) -> Shape:
    if path.suffix.lower() == ".npz":
        return _read_archive(path)
    array = read_array(path)
    dimensions, names = array.shape, array.dtype.names or ()
    transposed = not names and array.ndim == 2 and len(array) == 3 and array.shape[1] > 3
    if names:
        fields = {name: array.ravel()[name] for name in names}
        columns = {k: v for k, v in fields.items() if v.ndim == 1 and v.dtype.kind in "fiubU"}
    else:
        columns = _plain_columns(array.T if transposed else array)
    shape = shape_from_columns(columns)
    if unread := [name for name in names if name not in columns]:
        shape.document = Document(unread=unread)
    else:
        shape.document = NpyDocument(
            schema=Schema.of(columns),
            dimensions=dimensions,
            named=bool(names),
            transposed=transposed,
        )
    return shape


def _plain_columns(array: np.ndarray) -> Columns:
    if array.ndim == 3 and array.shape[2] == 3:  # a depth image, or a batch of one
        array = array.reshape(-1, 3)
    if array.ndim != 2 or not 3 <= array.shape[1] <= _MAX_WIDTH or array.dtype.kind not in "fiu":
        raise FormatError(f"expected numbers of shape (n, 3), not {array.shape} of {array.dtype}")
    extras = {f"column_{number + 1}": array[:, number] for number in range(3, array.shape[1])}
    return dict(zip(AXES, array.T, strict=False)) | guess_names(extras)


def _read_archive(path: Path) -> Shape:
    arrays, properties, unread = {}, {}, []
    most = path.stat().st_size * _MAX_DEFLATE_RATIO
    try:
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                name = member.filename.removesuffix(".npy")
                if name in _ARRAYS or name.startswith(_PROPERTY):
                    with archive.open(member) as stream:
                        array = _load(stream, min(member.file_size, most))
                    if name in _ARRAYS:
                        arrays[name] = array
                    else:
                        properties[name.removeprefix(_PROPERTY)] = array
                else:
                    unread.append(name)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeError) as error:
        raise FormatError("not an NPZ archive, or an incomplete one") from error
    if "vertices" not in arrays:
        raise FormatError("the archive has no array named 'vertices'")
    document = Document(unread=unread)
    return Shape(arrays.pop("vertices"), properties=properties, document=document, **arrays)  # type: ignore[arg-type]


def write(path: Path, shape: Shape) -> None:
    with atomic_write(path) as stream:
        if path.suffix.lower() == ".npy":
            np.save(stream, shape.vertices)
            return
        arrays = {key: getattr(shape, key) for key in _ARRAYS if getattr(shape, key) is not None}
        arrays |= {_PROPERTY + name: column for name, column in shape.properties.items()}
        np.savez(stream, **arrays)

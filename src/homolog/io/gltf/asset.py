"""A glTF file's JSON tree, and the arrays and images that it points to."""

import base64
import copy
import io
import json
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from homolog.io import parsing
from homolog.io.atomic import atomic_write
from homolog.io.parsing import FormatError, truncated
from homolog.io.textures import Companions, decode_image
from homolog.shape import InputError

COMPONENTS = {5120: "<i1", 5121: "<u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
MISSING = np.finfo(np.float32).min  # in a property, since glTF forbids NaN
VERTEX_DATA, INDEX_DATA = 34962, 34963
_MEDIA_TYPES = {b"\x89PNG": "png", b"\xff\xd8": "jpeg", b"RIFF": "webp", b"\xabKTX": "ktx2"}
# What a tree with missing entries or values of the wrong type raises on being walked.
_MALFORMED = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, struct.error)

Entry = dict[str, Any]


@contextmanager
def walking() -> Iterator[None]:
    """For code that trusts a tree to be as the specification says."""
    try:
        with np.errstate(all="ignore"):
            yield
    except InputError:
        raise
    except (*_MALFORMED, RecursionError) as error:
        cause = f"{type(error).__name__}: {str(error)[:80]}"
        raise FormatError(f"not a valid glTF 2 file, or an incomplete one ({cause})") from error


@dataclass(repr=False)
class Asset:
    """Needs no other file: its buffers and the images that were found are held here."""

    tree: Entry
    buffers: list[bytes] = field(default_factory=list)

    @classmethod
    def load(cls, path: Path, companions: Companions) -> "Asset":
        data, embedded = path.read_bytes(), b""
        if data.startswith(b"glTF"):
            _, version, size, json_size = struct.unpack_from("<4sIII", data)
            if version != 2:
                raise FormatError(f"this is glTF {version}; only version 2 is read")
            if size > len(data):
                raise truncated(size, "bytes")
            data, embedded = data[20 : 20 + json_size], data[28 + json_size : size]
        asset = cls(json.loads(parsing.decode(data)))
        for number, buffer in enumerate(asset.tree.pop("buffers", ())):
            try:  # a later buffer without an address stands for data that is yet to be unpacked
                asset.buffers.append(
                    _fetch(buffer["uri"], companions)
                    if "uri" in buffer
                    else embedded * (not number)
                )
            except FormatError as error:
                raise FormatError(f"its buffer {error}") from None
        for image in filter(lambda entry: "uri" in entry, asset.tree.get("images", ())):
            try:
                asset._embed(image, _fetch(image["uri"], companions))
            except FormatError as error:
                companions.notes.append(f"the texture {error}")
        return asset

    def copy(self) -> "Asset":
        return Asset(copy.deepcopy(self.tree), list(self.buffers))

    def item(self, kind: str, number: int) -> Entry:
        if not 0 <= number < len(self.tree.get(kind, ())):
            raise FormatError(f"it refers to entry {number} of {kind}, which does not exist")
        return self.tree[kind][number]

    def add(self, kind: str, entry: Entry) -> int:
        self.tree.setdefault(kind, []).append(entry)
        return len(self.tree[kind]) - 1

    def array(self, number: int, rows: int | None = None) -> np.ndarray:
        """An accessor's (count, width) values. `rows` is the count that it must have."""
        values = self.stored(number, rows)
        if self.item("accessors", number).get("normalized") and values.dtype.kind != "f":
            return np.maximum(values / np.iinfo(values.dtype).max, -1)
        return values

    def stored(self, number: int, rows: int | None = None) -> np.ndarray:
        """The same in the accessor's own type, with normalised integers left as they are."""
        accessor = self.item("accessors", number)
        count, width = accessor["count"], WIDTHS[accessor["type"]]
        dtype = np.dtype(COMPONENTS[accessor["componentType"]])
        if rows is not None and count != rows:
            raise FormatError("the attributes of a primitive differ in length")
        if "bufferView" in accessor:
            values = self._strided(accessor, dtype, count, width)
        elif rows is not None:
            values = np.zeros((count, width), dtype)
        else:
            raise FormatError("a primitive's positions or indices have no data")
        if sparse := accessor.get("sparse"):
            index_type = np.dtype(COMPONENTS[sparse["indices"]["componentType"]])
            changed = self._strided(sparse["indices"], index_type, sparse["count"], 1).ravel()
            values = values.copy()
            values[changed] = self._strided(sparse["values"], dtype, sparse["count"], width)
        return values

    def view(self, number: int) -> memoryview:
        view = self.item("bufferViews", number)
        start = view.get("byteOffset", 0)
        return memoryview(self.buffers[view["buffer"]])[start : start + view["byteLength"]]

    def image(self, number: int, notes: list[str]) -> np.ndarray | None:
        entry = self.item("images", number)
        if "bufferView" not in entry:  # which `load` has said
            return None
        try:
            data = io.BytesIO(self.view(entry["bufferView"]))
            return decode_image(data, entry.get("name", f"image {number}"))
        except FormatError as error:
            notes.append(f"the texture {error}")
            return None

    def add_view(self, data: bytes, **extra: int) -> int:
        self.buffers.append(data)
        return self.add(
            "bufferViews", {"buffer": len(self.buffers) - 1, "byteLength": len(data)} | extra
        )

    def add_array(
        self,
        values: np.ndarray,
        dtype: str = "<f4",
        target: int | None = VERTEX_DATA,
        *,
        bounds: bool = False,
        normalized: bool = False,
    ) -> int:
        """A new accessor. Positions and times need their `bounds`."""
        with np.errstate(over="ignore", invalid="ignore"):
            values = values.reshape(len(values), -1).astype(dtype)
        if values.dtype.kind == "f" and not np.isfinite(values).all():  # which glTF forbids
            values = np.nan_to_num(values)
        entry = _accessor(values, bounds) | ({"normalized": True} if normalized else {})
        extra = {} if target is None else {"target": target}
        rows = np.ascontiguousarray(values).view(np.uint8)
        if target == VERTEX_DATA and rows.shape[1] % 4:  # each vertex must start at a whole word
            rows = np.pad(rows, ((0, 0), (0, -rows.shape[1] % 4)))
            extra["byteStride"] = rows.shape[1]
        return self.add("accessors", entry | {"bufferView": self.add_view(rows.tobytes(), **extra)})

    def add_sparse(self, values: np.ndarray) -> int:
        """A new accessor for float vectors that are mostly zero, as a morph target's are."""
        values = np.nan_to_num(values.astype("<f4"))
        rows = np.union1d(np.flatnonzero(values.any(axis=1)), [0]).astype("<u4")
        if 2 * len(rows) > len(values):
            return self.add_array(values, bounds=True)
        sparse = {
            "count": len(rows),
            "indices": {"bufferView": self.add_view(rows.tobytes()), "componentType": 5125},
            "values": {"bufferView": self.add_view(values[rows].tobytes())},
        }
        return self.add("accessors", _accessor(values, bounds=True) | {"sparse": sparse})

    def add_copy(self, source: "Asset", number: int, rows: np.ndarray) -> int:
        """A new accessor with those rows of a vertex attribute, in the type that it has."""
        old = source.item("accessors", number)
        values = source.stored(number, old["count"])[rows]
        if "bufferView" not in old and values.dtype.kind == "f":
            return self.add_sparse(values)
        options = {"bounds": "min" in old, "normalized": old.get("normalized", False)}
        return self.add_array(values, COMPONENTS[old["componentType"]], VERTEX_DATA, **options)

    def add_image(self, data: bytes) -> int:
        """A new texture that shows an image file's content."""
        image: Entry = {}
        self._embed(image, data)
        return self.add("textures", {"source": self.add("images", image)})

    def save(self, path: Path) -> None:
        tree, pieces, length = dict(self.tree), list[Any](), 0
        tree["bufferViews"] = []
        for number, view in enumerate(self.tree["bufferViews"]):
            tree["bufferViews"].append(view | {"buffer": 0, "byteOffset": length})
            data = self.view(number)
            pieces += data, bytes(-len(data) % 4)
            length += len(data) + len(pieces[-1])
        buffer: Entry = {"byteLength": length}
        binary = path.suffix.lower() == ".glb"
        if not binary:
            buffer["uri"] = (
                f"data:application/octet-stream;base64,{base64.b64encode(b''.join(pieces)).decode()}"
            )
        text = json.dumps(
            {k: v for k, v in tree.items() if v != []} | {"buffers": [buffer]}
        ).encode()
        text += b" " * (-len(text) % 4)
        size = 28 + len(text) + length
        if binary and size >= 2**32:
            raise FormatError("it would pass the 4 GiB that a GLB file can hold")
        with atomic_write(path) as stream:
            if binary:
                stream.write(struct.pack("<4sIII4s", b"glTF", 2, size, len(text), b"JSON") + text)
                stream.writelines([struct.pack("<I4s", length, b"BIN\0"), *pieces])
            else:
                stream.write(text)

    def _embed(self, image: Entry, data: bytes) -> None:
        kind = next((name for mark, name in _MEDIA_TYPES.items() if data.startswith(mark)), "png")
        if not (uri := image.pop("uri", "data:")).startswith("data:"):
            image.setdefault("name", Path(unquote(uri)).name)
        image |= {"bufferView": self.add_view(data), "mimeType": f"image/{kind}"}

    def _strided(self, place: Entry, dtype: np.dtype, count: int, width: int) -> np.ndarray:
        data, offset = self.view(place["bufferView"]), place.get("byteOffset", 0)
        size = width * dtype.itemsize
        stride = max(self.item("bufferViews", place["bufferView"]).get("byteStride", 0), size)
        if offset < 0 or offset + (count - 1) * stride + size > len(data):
            raise truncated(count, "values")
        return np.ndarray((count, width), dtype, data, offset, (stride, dtype.itemsize))


def _accessor(values: np.ndarray, bounds: bool) -> Entry:
    entry = {
        "componentType": next(
            c for c, kind in COMPONENTS.items() if np.dtype(kind) == values.dtype
        ),
        "type": next(name for name, width in WIDTHS.items() if width == values.shape[1]),
        "count": len(values),
    }
    if bounds:
        entry |= {
            "min": [c.min().item() for c in values.T],
            "max": [c.max().item() for c in values.T],
        }
    return entry


def _fetch(uri: str, companions: Companions) -> bytes:
    if uri.startswith("data:"):
        return base64.b64decode(uri.partition(",")[2])
    return companions.locate(unquote(uri)).read_bytes()

"""Unpack Draco and meshopt data, so that the rest sees a plain asset."""

import numpy as np

from homolog.io.extras import require
from homolog.io.gltf.asset import COMPONENTS, INDEX_DATA, Asset, Entry
from homolog.io.gltf.extensions import forget, taken
from homolog.io.gltf.pruning import prune
from homolog.io.parsing import FormatError, truncated

_MESHOPT = ("EXT_meshopt_compression", "KHR_meshopt_compression")
_MAX_MESHOPT_RATIO = 1024  # of a block of rows that are all the same
_DRACO = "KHR_draco_mesh_compression"


def decompress(asset: Asset) -> bool:
    """Whether there was anything to unpack."""
    tree, compressions = asset.tree, {*_MESHOPT, _DRACO}
    required = compressions.intersection(tree.get("extensionsRequired", ()))
    if not compressions.intersection(tree.get("extensionsUsed", ())) and not required:
        return False
    # An extension that is not required has the plain data beside its own.
    for view in tree.get("bufferViews", ()):
        for name in _MESHOPT:
            if (packed := taken(view, name)) and (
                name in required or not asset.buffers[view["buffer"]]
            ):
                _unpack_view(asset, view, packed)
    for mesh in tree.get("meshes", ()):
        for primitive in mesh["primitives"]:
            if (packed := taken(primitive, _DRACO)) and _DRACO in required:
                _unpack_primitive(asset, primitive, packed)
    forget(asset, *compressions)
    prune(asset)
    return True


def _unpack_view(asset: Asset, view: Entry, packed: Entry) -> None:
    meshopt = require("meshopt", "gltf", "meshopt compression")
    start, count, stride = packed.get("byteOffset", 0), packed["count"], packed["byteStride"]
    data = asset.buffers[packed["buffer"]][start : start + packed["byteLength"]]
    if not 0 < count * stride <= _MAX_MESHOPT_RATIO * len(data):
        raise truncated(count, "values")
    try:
        rows = meshopt.decode_gltf_buffer(data, count, stride, packed["mode"], packed.get("filter"))
    except (ValueError, RuntimeError) as error:
        raise FormatError(f"its meshopt data is damaged: {error}") from error
    asset.buffers.append(rows.tobytes())
    view |= {"buffer": len(asset.buffers) - 1, "byteOffset": 0, "byteLength": rows.nbytes}


def _unpack_primitive(asset: Asset, primitive: Entry, packed: Entry) -> None:
    draco = require("DracoPy", "gltf", "Draco compression")
    try:
        mesh = draco.decode(bytes(asset.view(packed["bufferView"])))
    except (draco.FileTypeException, draco.EncodingFailedException, ValueError) as error:
        raise FormatError(f"its Draco data is damaged: {error}") from error
    arrays = {
        name: np.asarray(mesh.get_attribute_by_unique_id(number)["data"])
        for name, number in packed["attributes"].items()
    }
    # Draco rounds each weight alone, and glTF wants them to sum to 1.
    weights = [n for n, a in arrays.items() if n.startswith("WEIGHTS_") and a.dtype.kind == "f"]
    total = sum(arrays[name].sum(axis=1, keepdims=True) for name in weights)
    arrays |= {name: arrays[name] / np.where(total, total, 1) for name in weights}
    for name, values in arrays.items():
        declared = asset.item("accessors", primitive["attributes"][name])
        primitive["attributes"][name] = asset.add_array(
            values,
            COMPONENTS[declared["componentType"]],
            bounds="min" in declared,
            normalized=declared.get("normalized", False),
        )
    if hasattr(mesh, "faces"):
        primitive["indices"] = asset.add_array(np.ravel(mesh.faces), "<u4", INDEX_DATA)
        primitive["mode"] = 4

"""Unpack Draco data, so that the rest sees a plain asset."""

import numpy as np

from homolog.io.extras import require
from homolog.io.gltf.asset import COMPONENTS, INDEX_DATA, Asset, Entry
from homolog.io.gltf.pruning import prune
from homolog.io.parsing import FormatError

_MESHOPT = ("EXT_meshopt_compression", "KHR_meshopt_compression")
_DRACO = "KHR_draco_mesh_compression"


def decompress(asset: Asset) -> bool:
    """Whether there was anything to unpack."""
    tree, compressions = asset.tree, {*_MESHOPT, _DRACO}
    required = compressions.intersection(tree.get("extensionsRequired", ()))
    if not compressions.intersection(tree.get("extensionsUsed", ())) and not required:
        return False
    if required.intersection(_MESHOPT):
        raise FormatError(
            "it is compressed with meshopt; export it without compression, or unpack it with "
            "`npx gltfpack -noq -kn -km -kv -i IN.glb -o OUT.glb`"
        )
    # An extension that is not required has the plain data beside its own.
    for view in tree.get("bufferViews", ()):
        for name in _MESHOPT:
            _taken(view, name)
    for mesh in tree.get("meshes", ()):
        for primitive in mesh["primitives"]:
            if (packed := _taken(primitive, _DRACO)) and required:
                _unpack_primitive(asset, primitive, packed)
    for key in ("extensionsUsed", "extensionsRequired"):
        tree[key] = [name for name in tree.get(key, ()) if name not in compressions]
    prune(asset)
    return True


def _taken(holder: Entry, extension: str) -> Entry | None:
    found = holder.get("extensions", {}).pop(extension, None)
    if not holder.get("extensions", True):
        del holder["extensions"]
    return found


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

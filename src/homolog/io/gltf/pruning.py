"""Drop what an edit has left unused, and renumber the rest."""

import re
from collections.abc import Iterator
from typing import Any

from homolog.io.gltf.asset import Asset, Entry

# Any other extension may refer to entries in ways that are not known here.
_UNDERSTOOD = re.compile(
    r"KHR_(materials_(?!variants)|texture_|lights_|mesh_quantization|xmp)|EXT_texture_"
)

_Reference = tuple[Any, Any]  # a dict or list, and the key under which it holds a number


def prune(asset: Asset) -> None:
    tree = asset.tree
    if not all(map(_UNDERSTOOD.match, tree.get("extensionsUsed", ()))):
        return
    # In this order, each kind is referred to only by those before it.
    for kind in ("meshes", "materials", "textures", "images", "accessors", "bufferViews"):
        references = list(_references(tree, kind))
        used = sorted({holder[key] for holder, key in references})
        places = {number: place for place, number in enumerate(used)}
        numbers = [places[holder[key]] for holder, key in references]
        for (holder, key), number in zip(references, numbers, strict=True):
            holder[key] = number
        tree[kind] = [tree[kind][number] for number in used]


def texture_uses(material: Entry) -> Iterator[tuple[Entry, str]]:
    """Each map of a material, as the dict that holds it and its name there."""
    return (
        (holder, key) for holder in _dicts(material) for key in holder if key.endswith("Texture")
    )


def _references(tree: Entry, kind: str) -> Iterator[_Reference]:
    primitives = [p for mesh in tree.get("meshes", ()) for p in mesh["primitives"]]
    if kind == "meshes":
        yield from _keyed(tree.get("nodes", ()), "mesh")
    elif kind == "materials":
        yield from _keyed(primitives, "material")
    elif kind == "textures":
        for material in tree.get("materials", ()):
            yield from ((holder[key], "index") for holder, key in texture_uses(material))
    elif kind == "images":
        yield from _keyed(_dicts(tree.get("textures", [])), "source")
    elif kind == "accessors":
        yield from _keyed(primitives, "indices")
        for primitive in primitives:
            for group in (primitive["attributes"], *primitive.get("targets", ())):
                yield from ((group, name) for name in group)
        yield from _keyed(tree.get("skins", ()), "inverseBindMatrices")
        for animation in tree.get("animations", ()):
            yield from ((s, key) for s in animation["samplers"] for key in ("input", "output"))
    else:
        yield from _keyed(_dicts([tree.get("accessors"), tree.get("images")]), "bufferView")


def _keyed(holders: Any, key: str) -> Iterator[_Reference]:
    return ((holder, key) for holder in holders if key in holder)


def _dicts(value: Any) -> Iterator[Entry]:
    """All dicts within a part of the tree, but for what applications keep in `extras`."""
    if isinstance(value, dict):
        yield value
        value = [inner for key, inner in value.items() if key != "extras"]
    if isinstance(value, list):
        for inner in value:
            yield from _dicts(inner)

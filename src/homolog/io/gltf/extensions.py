"""Refuse unknown extensions that are required, and turn those that place meshes into nodes."""

import re

import numpy as np

from homolog.geometry.rigid import as_matrix
from homolog.io.gltf.asset import Asset, Entry
from homolog.io.gltf.scene import move_scene
from homolog.io.parsing import FormatError

MAX_INSTANCES = 100_000
_INSTANCING, _CENTRE = "EXT_mesh_gpu_instancing", "CESIUM_RTC"
# Those that are applied, and those that bear only on lighting, clips or an image's file format.
_UNDERSTOOD = re.compile(
    r"KHR_(materials_\w+|texture_(transform|basisu)|mesh_quantization|lights_punctual|xmp\w*"
    r"|animation_pointer|draco_mesh_compression)|(KHR|EXT)_meshopt_compression"
    rf"|EXT_texture_(webp|avif)|EXT_lights_\w+|MSFT_texture_dds|{_INSTANCING}|{_CENTRE}"
)
_EARTH_RADII = 6.34e6, 6.39e6  # in metres, from the lowest sea floor to the highest peak


def check_required(asset: Asset) -> None:
    about = asset.tree.get("asset", {})
    if not str(about.get("version", 2)).startswith("2"):
        raise FormatError(f"this is glTF {str(about['version'])[:20]}; only version 2 is read")
    required = asset.tree.get("extensionsRequired", ())
    if unknown := [name for name in required if not _UNDERSTOOD.fullmatch(name)]:
        raise FormatError(
            f"it cannot be read without the extension {', '.join(unknown)[:200]}, which homolog "
            "does not know; export it without"
        )


def taken(holder: Entry, extension: str) -> Entry | None:
    """Remove and return an extension's entry."""
    found = holder.get("extensions", {}).pop(extension, None)
    if not holder.get("extensions", True):
        del holder["extensions"]
    return found


def forget(asset: Asset, *extensions: str) -> None:
    for key in ("extensionsUsed", "extensionsRequired"):
        asset.tree[key] = [name for name in asset.tree.get(key, ()) if name not in extensions]


def place_instances(asset: Asset) -> None:
    """Each instance becomes a child of its node."""
    total = 0
    for node in list(asset.tree.get("nodes", ())):
        instancing = taken(node, _INSTANCING)
        if not instancing or "mesh" not in node:
            continue
        attributes = instancing["attributes"]
        count = asset.item("accessors", next(iter(attributes.values())))["count"]
        if (total := total + count) > MAX_INSTANCES:
            raise FormatError(f"it has more than the limit of {MAX_INSTANCES:,} instances")
        keys = [key for key in ("TRANSLATION", "ROTATION", "SCALE") if key in attributes]
        columns = {key.lower(): asset.array(attributes[key], count).astype(float) for key in keys}
        if "rotation" in columns:  # which may have been rounded to bytes
            columns["rotation"] /= np.linalg.norm(columns["rotation"], axis=1, keepdims=True)
        shared = {key: node.pop(key) for key in ("mesh", "weights", "skin") if key in node}
        shared |= {"name": node["name"]} if "name" in node else {}
        for row in range(count):
            child = shared | {key: column[row].tolist() for key, column in columns.items()}
            node.setdefault("children", []).append(asset.add("nodes", child))
    forget(asset, _INSTANCING)


def apply_centre(asset: Asset) -> None:
    """A survey's centre becomes the translation of the scene's roots."""
    if extension := taken(asset.tree, _CENTRE):
        x, y, z = centre = np.array(extension["center"], float)
        # A map's centre has the model's own axes. A globe's has z to the pole, where glTF has y.
        on_globe = abs(z) > 1e4 and _EARTH_RADII[0] < np.linalg.norm(centre) < _EARTH_RADII[1]
        move_scene(asset, as_matrix(np.eye(3), np.array([x, z, -y]) if on_globe else centre))
    forget(asset, _CENTRE)

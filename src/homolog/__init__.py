"""Which point is which: rigid registration and dense matching of 3D shapes."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from homolog.errors import InputError
from homolog.shape import Shape

if TYPE_CHECKING:
    from homolog.alignment import Alignment, ScanPair, align
    from homolog.comparison import Comparison, Region, compare
    from homolog.distances import deviation
    from homolog.io import read, write
    from homolog.io.landmarks import read_landmarks, write_landmarks
    from homolog.landmarks import Landmarks
    from homolog.matching import Correspondence, match
    from homolog.morphometry import Atlas, ShapeModel, atlas, load_atlas
    from homolog.prepared import Prepared, prepare
    from homolog.registration import Registration, register
    from homolog.tasks import Runner
    from homolog.transfer import (
        bake_texture,
        load_map,
        transfer_colors,
        transfer_landmarks,
        transfer_properties,
        transfer_rig,
        transfer_texture,
        warp,
    )
    from homolog.typing import ShapeLike
    from homolog.wrapping import Wrapping, wrap

# onnxruntime's builds report their use to a third party, unless this is set when they load.
# Child processes inherit it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__version__ = "0.1.0"
__all__ = [
    "Alignment",
    "Atlas",
    "Comparison",
    "Correspondence",
    "InputError",
    "Landmarks",
    "Prepared",
    "Region",
    "Registration",
    "Runner",
    "ScanPair",
    "Shape",
    "ShapeLike",
    "ShapeModel",
    "Wrapping",
    "align",
    "atlas",
    "bake_texture",
    "compare",
    "deviation",
    "load_atlas",
    "load_map",
    "match",
    "prepare",
    "read",
    "read_landmarks",
    "register",
    "transfer_colors",
    "transfer_landmarks",
    "transfer_properties",
    "transfer_rig",
    "transfer_texture",
    "warp",
    "wrap",
    "write",
    "write_landmarks",
]

# Loaded on first use, so that one job does not pay for the others' imports.
_EXPORTS = {
    "alignment": ["Alignment", "ScanPair", "align"],
    "comparison": ["Comparison", "Region", "compare"],
    "distances": ["deviation"],
    "io": ["read", "write"],
    "io.landmarks": ["read_landmarks", "write_landmarks"],
    "landmarks": ["Landmarks"],
    "matching": ["Correspondence", "match"],
    "morphometry": ["Atlas", "ShapeModel", "atlas", "load_atlas"],
    "prepared": ["Prepared", "prepare"],
    "registration": ["Registration", "register"],
    "tasks": ["Runner"],
    "transfer": [
        "bake_texture",
        "load_map",
        "transfer_colors",
        "transfer_landmarks",
        "transfer_properties",
        "transfer_rig",
        "transfer_texture",
        "warp",
    ],
    "typing": ["ShapeLike"],
    "wrapping": ["Wrapping", "wrap"],
}
_HOMES = {name: home for home, names in _EXPORTS.items() for name in names}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'homolog' has no attribute {name!r}")
    return getattr(import_module(f"homolog.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

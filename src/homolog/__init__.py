"""Which point is which: rigid registration and dense matching of 3D shapes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from homolog.errors import InputError
from homolog.shape import Shape

if TYPE_CHECKING:
    from homolog.distances import deviation
    from homolog.io import read, write
    from homolog.io.landmarks import read_landmarks, write_landmarks
    from homolog.landmarks import Landmarks
    from homolog.matching import Correspondence, match
    from homolog.prepared import Prepared, prepare
    from homolog.registration import Registration, register
    from homolog.transfer import (
        load_map,
        transfer_colors,
        transfer_landmarks,
        transfer_properties,
        transfer_texture,
        warp,
    )

__version__ = "0.1.0"
__all__ = [
    "Correspondence",
    "InputError",
    "Landmarks",
    "Prepared",
    "Registration",
    "Shape",
    "deviation",
    "load_map",
    "match",
    "prepare",
    "read",
    "read_landmarks",
    "register",
    "transfer_colors",
    "transfer_landmarks",
    "transfer_properties",
    "transfer_texture",
    "warp",
    "write",
    "write_landmarks",
]

# Loaded on first use, so that one job does not pay for the other's imports.
_HOMES = {
    "Correspondence": "matching",
    "Prepared": "prepared",
    "Registration": "registration",
    "load_map": "transfer",
    "match": "matching",
    "prepare": "prepared",
    "read": "io",
    "register": "registration",
    "write": "io",
    "Landmarks": "landmarks",
    "deviation": "distances",
    "read_landmarks": "io.landmarks",
    "write_landmarks": "io.landmarks",
    "transfer_colors": "transfer",
    "transfer_landmarks": "transfer",
    "transfer_properties": "transfer",
    "transfer_texture": "transfer",
    "warp": "transfer",
    "compare": "comparison",
    "Comparison": "comparison",
    "align": "alignment",
    "Alignment": "alignment",
    "wrap": "wrapping",
    "Wrapping": "wrapping",
    "atlas": "morphometry",
    "Atlas": "morphometry",
    "load_atlas": "morphometry",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'homolog' has no attribute {name!r}")
    return getattr(import_module(f"homolog.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

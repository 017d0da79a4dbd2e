"""Carry what the source has over a map, onto the target."""

from homolog.matching.transfer.points import transfer_landmarks
from homolog.matching.transfer.rig import transfer_rig
from homolog.matching.transfer.stored import load_map
from homolog.matching.transfer.texture import bake_texture, transfer_texture
from homolog.matching.transfer.vertex_data import transfer_colors, transfer_properties, warp

__all__ = [
    "bake_texture",
    "load_map",
    "transfer_colors",
    "transfer_landmarks",
    "transfer_properties",
    "transfer_rig",
    "transfer_texture",
    "warp",
]

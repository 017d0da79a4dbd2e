"""Carry what the source has over a map, onto the target."""

from homolog.transfer.points import transfer_landmarks
from homolog.transfer.rig import transfer_rig
from homolog.transfer.stored import load_map
from homolog.transfer.texture import bake_texture, transfer_texture
from homolog.transfer.vertex_data import transfer_colors, transfer_properties, warp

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

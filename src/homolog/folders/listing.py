"""Moved to `homolog.io.listing`."""

from homolog.io.listing import list_shapes

__all__ = ["list_shapes"]

"""LAS and LAZ, through laspy."""

from homolog.io.las.header import in_frame_of, require_laspy
from homolog.io.las.reading import read
from homolog.io.las.writing import write

__all__ = ["in_frame_of", "read", "require_laspy", "write"]

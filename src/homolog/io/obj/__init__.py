"""Wavefront OBJ and its material files."""

from homolog.io.obj.reading import read
from homolog.io.obj.writing import write

__all__ = ["read", "write"]

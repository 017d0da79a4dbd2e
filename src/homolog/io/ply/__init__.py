"""PLY, as text or binary of either byte order."""

from homolog.io.ply.reading import read
from homolog.io.ply.writing import write

__all__ = ["read", "write"]

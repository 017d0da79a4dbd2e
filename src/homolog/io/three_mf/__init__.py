"""3MF: a zip archive of XML models, whose build places objects and their components."""

from homolog.io.three_mf.reading import read
from homolog.io.three_mf.writing import write

__all__ = ["read", "write"]

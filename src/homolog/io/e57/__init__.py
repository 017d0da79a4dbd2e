"""ASTM E57, through pye57's binding of libE57Format."""

from homolog.io.e57.reading import read, read_scan, scan_count
from homolog.io.e57.writing import write, write_scans

__all__ = ["read", "read_scan", "scan_count", "write", "write_scans"]

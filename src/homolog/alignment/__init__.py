"""Many scans into one frame. `pipeline` is the outline; each stage has a module."""

from homolog.alignment.pipeline import align
from homolog.alignment.result import Alignment, ScanPair

__all__ = ["Alignment", "ScanPair", "align"]

"""Many scans into one frame. `pipeline` is the outline; each stage has a module."""

from homolog.registration.align.pipeline import align
from homolog.registration.align.result import Alignment, ScanPair

__all__ = ["Alignment", "ScanPair", "align"]

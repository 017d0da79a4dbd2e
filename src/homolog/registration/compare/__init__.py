"""Inspection of a scan against a reference. `pipeline` is the outline; each stage has a module."""

from homolog.registration.compare.pipeline import compare
from homolog.registration.compare.result import Comparison, Region

__all__ = ["Comparison", "Region", "compare"]

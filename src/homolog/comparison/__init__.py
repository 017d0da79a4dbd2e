"""Inspection of a scan against a reference. `pipeline` is the outline; each stage has a module."""

from homolog.comparison.pipeline import compare
from homolog.comparison.result import Comparison, Region

__all__ = ["Comparison", "Region", "compare"]

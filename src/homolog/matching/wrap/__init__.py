"""A template laid exactly onto a scan."""

from homolog.matching.wrap.pipeline import wrap
from homolog.matching.wrap.result import Wrapping

__all__ = ["Wrapping", "wrap"]

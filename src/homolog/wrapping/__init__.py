"""A template laid exactly onto a scan."""

from homolog.wrapping.pipeline import wrap
from homolog.wrapping.result import Wrapping

__all__ = ["Wrapping", "wrap"]

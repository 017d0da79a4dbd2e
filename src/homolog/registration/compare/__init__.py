"""Inspection of a scan against a reference. `pipeline` is the outline; each stage has a module."""

from homolog.registration.compare.features import Feature
from homolog.registration.compare.pipeline import compare
from homolog.registration.compare.regions import Region
from homolog.registration.compare.result import Comparison
from homolog.registration.compare.states import State
from homolog.registration.compare.volumes import Volume

__all__ = ["Comparison", "Feature", "Region", "State", "Volume", "compare"]

"""From a population of specimens to its mean, its landmarks and its modes of variation."""

from homolog.morphometry.model import ShapeModel
from homolog.morphometry.pipeline import atlas
from homolog.morphometry.result import Atlas, load_atlas
from homolog.morphometry.specimen import Specimen

__all__ = ["Atlas", "ShapeModel", "Specimen", "atlas", "load_atlas"]

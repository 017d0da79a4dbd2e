"""From a population of specimens to its mean, its landmarks and its modes of variation."""

from homolog.matching.atlas.model import ShapeModel
from homolog.matching.atlas.pipeline import atlas
from homolog.matching.atlas.result import Atlas, load_atlas
from homolog.matching.atlas.specimen import Specimen
from homolog.matching.atlas.statistics import Asymmetry, Contrast, Regression

__all__ = [
    "Asymmetry",
    "Atlas",
    "Contrast",
    "Regression",
    "ShapeModel",
    "Specimen",
    "atlas",
    "load_atlas",
]

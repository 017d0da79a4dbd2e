"""A study's questions to an atlas: do groups differ, does form follow a number, is it symmetric."""

from homolog.matching.atlas.statistics.asymmetry import Asymmetry, asymmetry
from homolog.matching.atlas.statistics.design import Covariates, Variable
from homolog.matching.atlas.statistics.effects import (
    Contrast,
    Effect,
    Options,
    Regression,
    contrast,
    regression,
)
from homolog.matching.atlas.statistics.sample import Sample

__all__ = [
    "Asymmetry",
    "Contrast",
    "Covariates",
    "Effect",
    "Options",
    "Regression",
    "Sample",
    "Variable",
    "asymmetry",
    "contrast",
    "regression",
]

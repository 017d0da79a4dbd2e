"""A dense map between two deformed shapes. `match` calls the other functions here in order."""

from homolog.matching.coarse_map import CoarseMap
from homolog.matching.description import describe
from homolog.matching.hypotheses import refine, refine_best
from homolog.matching.lifting import lift
from homolog.matching.pipeline import load_matcher, match
from homolog.matching.problem import reduce
from homolog.matching.proposers import PROPOSERS
from homolog.matching.result import Correspondence
from homolog.matching.settings import Settings
from homolog.matching.steering import map_from_pairs
from homolog.matching.verdict import judge

__all__ = [
    "PROPOSERS",
    "CoarseMap",
    "Correspondence",
    "Settings",
    "describe",
    "judge",
    "lift",
    "load_matcher",
    "map_from_pairs",
    "match",
    "reduce",
    "refine",
    "refine_best",
]

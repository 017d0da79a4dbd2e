"""Rigid registration. `method.solve` is the outline; each stage has a module."""

from homolog.registration.method import solve
from homolog.registration.pair import describe_pair, reduce_pair
from homolog.registration.pipeline import register
from homolog.registration.problem import Problem
from homolog.registration.proposers import PROPOSERS, Proposals, paired_poses
from homolog.registration.result import Registration

__all__ = [
    "PROPOSERS",
    "Problem",
    "Proposals",
    "Registration",
    "describe_pair",
    "paired_poses",
    "reduce_pair",
    "register",
    "solve",
]

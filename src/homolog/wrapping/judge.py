"""How well a wrap fits, and the verdict."""

from typing import NamedTuple

import numpy as np

from homolog.matching import Correspondence
from homolog.shape import Verdict
from homolog.wrapping.fitting import Fit, Problem
from homolog.wrapping.settings import SETTINGS


class Evidence(NamedTuple):
    """Of a coarse fit, which is too stiff to hide a wrong place by following every bump."""

    supported: float  # the share of the template that lies on the target
    covered: float  # the share of the target that it lies on
    strain: float  # the root mean square where it does

    @property
    def misfit(self) -> float:
        return self.strain + 1 - max(self.supported, self.covered)


def evidence_of(problem: Problem, fit: Fit) -> Evidence:
    agreement, covered = fit.agreement(SETTINGS.middle.facing)
    areas = fit.level.areas * problem.guides.at(fit.level, fit.frame).fitted + 1e-12
    return Evidence(
        float(np.average(agreement, weights=areas)),
        float(np.average(covered, weights=fit.other.areas)),
        float(np.average(fit.strain**2, weights=areas * (agreement + 1e-6))) ** 0.5,
    )


def verdict_of(evidence: Evidence, mapped: Correspondence) -> tuple[Verdict, str]:
    return mapped.verdict, mapped.reason

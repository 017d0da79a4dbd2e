"""Free a slight overlap from a near miss.

ICP lays the front of a thin wall on its back, which a wide overlap outweighs and a slight one does
not. The residuals then exceed the noise, and a narrow ICP from a nearby start finds the true fit.
"""

import numpy as np

from homolog.geometry.icp import Icp, step
from homolog.registration.pair import DescribedPair
from homolog.registration.proposers import variants
from homolog.registration.refinement import RealPoints, motions_of
from homolog.registration.residuals import Residuals, measure
from homolog.registration.settings import SETTINGS


def restarted(
    pair: DescribedPair, source: RealPoints, target: RealPoints, best: Residuals
) -> Residuals:
    moves = [SETTINGS.restart_move, -SETTINGS.restart_move]
    while best.excess > SETTINGS.restart_excess:
        poses = variants(pair, best.pose, moves, moves)
        forward = Icp(source.probes, target.tree, len(poses))
        backward = Icp(target.probes, source.tree, len(poses), True)
        for _ in range(SETTINGS.fine_steps):
            equations = forward.equations(poses, SETTINGS.narrow)
            equations += backward.equations(poses, SETTINGS.narrow)
            poses = step(poses, equations, motions_of(pair))
        support = np.einsum("pii->p", equations[:, 3:6, 3:6])
        found = measure(pair, source, target, poses[support.argmax()])
        if not 0 < found.excess < SETTINGS.restart_gain * best.excess:
            break
        best = found
    return best

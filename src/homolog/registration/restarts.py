"""Free a slight overlap from a near miss.

ICP lays the front of a thin wall on its back, which a wide overlap outweighs and a slight one does
not. The residuals then exceed the noise, and a narrow ICP from a nearby start finds the true fit.
"""

from homolog.geometry.icp import Icp, Side, TwoWay, support
from homolog.registration.pair import DescribedPair
from homolog.registration.proposers import variants
from homolog.registration.refinement import twists_of
from homolog.registration.residuals import Residuals, measure
from homolog.registration.settings import SETTINGS


def restarted(pair: DescribedPair, source: Side, target: Side, best: Residuals) -> Residuals:
    moves = [SETTINGS.restart_move, -SETTINGS.restart_move]
    while best.excess > SETTINGS.restart_excess:
        poses = variants(pair, best.pose, moves, moves)
        icp = Icp(TwoWay(source, target), poses, twists_of(pair))
        poses = icp.run([SETTINGS.narrow] * SETTINGS.fine_steps)
        found = measure(pair, source, target, poses[support(icp.equations).argmax()])
        if not 0 < found.excess < SETTINGS.restart_gain * best.excess:
            break
        best = found
    return best

"""The papers' test protocols and measures, for any method."""

from homolog.evaluation.methods import methods_for
from homolog.evaluation.results import Evaluation
from homolog.evaluation.running import evaluate
from homolog.evaluation.saved import Saved
from homolog.evaluation.selection import Selection

__all__ = ["Evaluation", "Saved", "Selection", "evaluate", "methods_for"]

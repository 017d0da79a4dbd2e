"""`match`: reduce, describe, propose and refine, judge, lift."""

from dataclasses import replace

from homolog.inputs.checks import checked_method, checked_seed
from homolog.matching.description import describe
from homolog.matching.hypotheses import Hypothesis, refine, refine_best
from homolog.matching.lifting import lift
from homolog.matching.problem import checked_inputs, reduce
from homolog.matching.proposers import PROPOSERS
from homolog.matching.published import published_map
from homolog.matching.result import Correspondence
from homolog.matching.tokens import INPUTS_VERSION
from homolog.matching.verdict import judge
from homolog.models import Model, load_model
from homolog.parallel.threads import workers
from homolog.shape import InputError, LandmarkPairs, Method, PathLike, ShapeLike
from homolog.stages import StageLog, escalate


def match(
    source: ShapeLike,
    target: ShapeLike,
    *,
    method: Method = "auto",
    model: PathLike | None = None,
    landmarks: LandmarkPairs | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Correspondence:
    """A dense map from `source` to `target`, two meshes or clouds in any pose and unit.

    `method` "auto" weighs the network's maps against the classical ones; "learned" and
    "classical" use one kind; "paper" runs AttPos as published.
    `landmarks` is a pair of (k, 3) positions, on the source and on the target, that steer the map.
    """
    method, seed, log = checked_method(method, model), checked_seed(seed), StageLog("match")
    if method == "paper":
        if landmarks is not None:
            raise InputError("landmarks: method 'paper' takes none")
        return published_map(checked_inputs(source, target), model, seed, threads)
    network = None if method == "classical" else load_matcher(model)
    with workers(threads) as team:
        with log.stage("reduce"):
            problem = reduce(
                source, target, landmarks=landmarks, model=network, seed=seed, team=team
            )
        with log.stage("describe"):
            problem = describe(problem)
        found = escalate(PROPOSERS[method], problem, list[Hypothesis](), refine, log)
        with log.stage("refine"):
            found, fit = refine_best(problem, found)
        with log.stage("judge"):
            judgement = judge(problem, found, fit)
        with log.stage("lift"):
            result = lift(problem, fit, judgement)
    return replace(result, stages=tuple(log.stages))


def load_matcher(path: PathLike | None = None) -> Model:
    """The network for `reduce`, by default the shipped one."""
    model = load_model(path, "match", 1).checked("matcher")  # its passes run side by side
    if (version := model.settings.get("inputs", 1)) not in range(1, INPUTS_VERSION + 1):
        raise InputError(f"{model.path}: it reads inputs of version {version}; update homolog")
    return model

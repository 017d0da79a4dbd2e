"""Fit the small networks of `matching/ranking.py` to trials."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor, nn
from torch.nn import functional

from homolog.learning.matcher.trials import Trial
from homolog.matching.evidence import FROM_THE_NETWORK
from homolog.matching.ranking import WITH_NETWORK, WITHOUT_NETWORK, answer

# Misses along the surface, over the root of the area. A map is right if its mean miss is small,
# and so is the share of it that is far off.
NEAR, FAR = 0.05, 0.2
MOST_MEAN_MISS, MOST_FAR_SHARE = 0.12, 0.1

# For a map's score. Any other evidence can only lower it, which holds on unseen kinds too.
_HELPS = {"relief", "roughness", "mirror_gain", "unasked_mirror"}
_EITHER_WAY = {"least_overlap", "most_overlap", "guided", "sizes", "cloud"}
_MEMBERS, _HIDDEN = 3, 8  # a judge is the mean of several networks
_STEPS, _RATE = 300, 0.04
_DECAY, _NODE_DECAY = 2.0, 1e-3  # the first is against the loss of one trial
_NODE_BATCH = 1000
_ALWAYS_RUN = 1  # the last round of the search that every pair has


class Judge(nn.Module):
    """Several networks side by side. Weights with a sign keep it."""

    def __init__(self, names: list[str], examples: np.ndarray, signed: bool) -> None:
        super().__init__()
        self.names, self.range = names, np.quantile(examples, [0.0005, 0.9995], axis=0)
        self.mean, self.deviation = examples.mean(0), examples.std(0) + 1e-3
        signs = [(name in _HELPS) * 2 - 1 if name not in _EITHER_WAY else 0 for name in names]
        self.signs = torch.tensor(signs)[:, None] * signed
        self.signed = signed
        self.weights = nn.Parameter(0.15 * torch.randn(_MEMBERS, len(names), 1 + _HIDDEN))
        self.biases = nn.Parameter(0.7 * torch.randn(_MEMBERS, 1, 1 + _HIDDEN))
        self.outputs = nn.Parameter(torch.full((_MEMBERS, _HIDDEN, 1), 0.3))

    def inputs(self, examples: np.ndarray) -> Tensor:
        return torch.tensor((examples.clip(*self.range) - self.mean) / self.deviation).float()

    def forward(self, inputs: Tensor) -> Tensor:
        """(members, n) log-odds."""
        terms = inputs @ self.weights + self.biases
        return terms[..., 0] + (terms[..., 1:].tanh() @ self.outputs)[..., 0]

    def fit(self, loss: Callable[[], Tensor], decay: float) -> dict[str, Any]:
        """As `matching.ranking.answer` reads it."""
        optimizer = torch.optim.Adam(self.parameters(), _RATE)
        for step in range(_STEPS):
            optimizer.param_groups[0]["lr"] = _RATE * (1 - step / _STEPS)
            optimizer.zero_grad()
            # The linear term is held back least, so that few trials give a nearly linear judge.
            size = self.weights[..., 1:].square().sum() + self.outputs.square().sum()
            size = size + 0.15 * self.weights[..., 0].square().sum()
            (loss() + decay * size / _MEMBERS).backward()
            optimizer.step()
            with torch.no_grad():
                self.weights.mul_(self.weights * self.signs >= 0)
                self.outputs.clamp_(min=0 if self.signed else -np.inf)
        weights = self.weights.detach().numpy() / self.deviation[:, None]
        biases = self.biases.detach().numpy() - self.mean[None] @ weights
        weights, biases = (
            np.hstack([each[..., :1].mean(0), *each[..., 1:]]) for each in (weights, biases)
        )
        outputs = self.outputs.detach().double().numpy().ravel() / _MEMBERS
        arrays = {"range": self.range, "weights": weights, "biases": biases[0], "outputs": outputs}
        return {"inputs": self.names} | {
            name: each.round(4).tolist() for name, each in arrays.items()
        }


def rightness(trial: Trial) -> np.ndarray:
    """From 0 to 1 for each map. The step is soft, as a few probes decide it."""
    if not trial.misses.size:
        return np.zeros(len(trial.misses))
    mean, far = trial.misses.mean(1), (trial.misses > FAR).mean(1)
    return expit(10 * (1 - mean / MOST_MEAN_MISS)) * expit(6 * (1 - far / MOST_FAR_SHARE))


def fit_judges(trials: list[Trial], seed: int = 0) -> dict[str, Any]:
    """A model's calibration. Each judge learns from all the trials that have its evidence."""
    judges: dict[str, Any] = {question: {} for question in ("ranking", "shared", "near", "far")}
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        for kind, left_out in ((WITH_NETWORK, ()), (WITHOUT_NETWORK, FROM_THE_NETWORK)):
            own = [each for each in trials if left_out or each.has_network]
            names = [name for name in own[0].evidence[0] if name not in left_out]
            judges["ranking"][kind] = ranking = _fit_ranking(own, names)
            for question, judge in _fit_nodes(own, ranking, left_out).items():
                judges[question][kind] = judge
    return judges


def _fit_ranking(trials: list[Trial], names: list[str]) -> dict[str, Any]:
    """The chances of `matching.ranking.chances` must be right after every round of every search."""
    examples = np.array([[each[name] for name in names] for t in trials for each in t.evidence])
    judge = Judge(names, examples, signed=True)
    inputs, longest = judge.inputs(examples), max(len(each.rounds) for each in trials)
    rows, right, alike, weights, pairs, first = [], [], [], [], [], 0
    for trial in trials:
        rounds, truth = np.unique(trial.rounds.clip(_ALWAYS_RUN)), rightness(trial)
        for last in rounds:
            maps = np.flatnonzero(trial.rounds <= last)
            room = (0, longest - len(maps))
            rows.append(np.pad(first + maps, room, constant_values=-1))
            right.append(np.pad(truth[maps], room))
            alike.append(np.pad(trial.alike[maps][:, maps], room))
            weights.append(0.5 / len(rounds) + 0.5 * (last == rounds[-1]))
        if trial.misses.size:  # among maps that are all right, or all wrong, the closer is better
            errors = np.log(trial.misses.mean(1) + 0.01)
            better, worse = np.nonzero(errors[:, None] < errors)
            margins = (errors[worse] - errors[better]).clip(max=0.7) / len(errors)
            pairs.append(np.c_[first + better, first + worse, margins])
        first += len(trial.rounds)
    lists, same = torch.tensor(np.array(rows)), torch.tensor(np.array(alike))
    truths, shares = torch.tensor(np.array(right)).float(), torch.tensor(weights).float()
    *order, margins = torch.tensor(np.concatenate(pairs)).float().T
    better, worse = (each.long() for each in order)
    none_right = 1 - truths.amax(-1)
    # If the best of a right map's kind is not quite right, it still gets some credit.
    credit = torch.maximum(truths, 0.3 * (same * truths[:, None]).amax(-1))
    credit /= credit.amax(-1, keepdim=True).clamp(min=1e-6)

    def loss() -> Tensor:
        scores = judge(inputs).clamp(-25, 25)
        listed = scores[:, lists]
        beaten = (same & (listed[..., None] < listed[..., None, :])).any(-1)
        odds = listed.exp() * ((lists >= 0) & ~beaten)
        total = 1 + odds.sum(-1)
        found = ((odds * credit).sum(-1) + 1e-9) / total
        listwise = none_right * total.log() - (1 - none_right) * found.log()
        pairwise = functional.softplus(scores[:, worse] - scores[:, better]) @ margins
        return (listwise @ shares + 0.5 * pairwise).mean() / len(trials)

    return judge.fit(loss, _DECAY / len(trials))


def _fit_nodes(
    trials: list[Trial], ranking: Mapping[str, Any], left_out: tuple[str, ...]
) -> dict[str, dict[str, Any]]:
    """Which nodes are shared is learned from right maps alone: a doubt must not blank a map."""
    names = [name for name in trials[0].nodes.evidence if name not in left_out]
    examples, in_right_maps = [], []
    for trial in trials:
        count, columns = len(trial.nodes.shared), [trial.nodes.evidence[name] for name in names]
        examples.append(np.c_[*columns, np.full(count, answer(ranking, trial.evidence[0]))])
        in_right_maps.append(np.full(count, rightness(trial)[0] > 0.2))
    inputs, right = np.concatenate(examples), np.concatenate(in_right_maps)
    shared = np.concatenate([each.nodes.shared for each in trials])
    misses = np.concatenate([each.nodes.misses for each in trials])
    probed = ~np.isnan(misses)
    return {
        "shared": _fit_labels(names, inputs[right, :-1], shared[right]),
        "near": _fit_labels([*names, "score"], inputs[probed], misses[probed] < NEAR),
        "far": _fit_labels([*names, "score"], inputs[probed], misses[probed] > FAR),
    }


def _fit_labels(names: list[str], examples: np.ndarray, labels: np.ndarray) -> dict[str, Any]:
    judge = Judge(names, examples, signed=False)
    inputs, truths = judge.inputs(examples), torch.tensor(labels).float()

    def loss() -> Tensor:
        rows = torch.randint(len(inputs), (_NODE_BATCH,))
        odds = judge(inputs[rows])
        return functional.binary_cross_entropy_with_logits(odds, truths[rows].expand_as(odds))

    return judge.fit(loss, _NODE_DECAY)

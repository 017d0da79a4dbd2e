"""How the compact matching network is trained, validated and inspected."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from homolog.learning.matcher.groups import Chances, Style, draw_style, draw_views
from homolog.learning.matcher.network import Matcher, MatcherSettings
from homolog.learning.matcher.pairs import Sample, Side, paired, sample_of
from homolog.learning.matcher.population import KINDS, OwnPopulation, Population
from homolog.learning.settings import require, require_positive
from homolog.learning.task import Signature, Sources, Task
from homolog.learning.user_shapes import Known, read_user_groups
from homolog.matching.tokens import ANCHORS, SCALARS, SHARPNESS, SLACK, VECTORS, Tokens

# How far a match may be off and still count as right, over the root of the larger view's area.
_QUERY_WIDTH = 0.022
_TOKEN_WIDTH = 0.045
# A group's views share their tokens and first layers. Of its six pairs, the poorest is left out.
_GROUP_VIEWS, _GROUP_PAIRS = 4, 5
_OTHER_HAND = 0.4  # of the groups of a handed kind have one view that is mirrored against the rest
# Batches take turns at the families, so that up to this many workers each make only their own.
_LANES = 8
_HELD_STYLES: tuple[Style, ...] = ("whole", "overlap", "fused", "part", "overlap", "depth", "whole")


@dataclass(frozen=True)
class DataSettings:
    pairs: int = 4  # in a step
    queries: int = 320  # the points of a shape at which descriptors are compared
    clouds: float = 0.35  # the chance that a whole shape has no faces; people have twice the odds
    parts: float = 0.36  # the chance that a pair has a partial shape
    fused: float = 0.3  # and that whole shapes are fused where they touch; people likewise
    shares: dict[str, float] = field(default_factory=dict)  # of kinds, in place of their own
    known: Known = "auto"  # how a user's own shapes correspond
    validation_pairs: int = 96

    def __post_init__(self) -> None:
        require_positive(self, "data", "pairs", "validation_pairs")
        require(self.queries >= 16, "data.queries must be at least 16")
        trained = [name for name, (own, _) in KINDS.items() if own]
        for kind, share in self.shares.items():
            require(kind in trained, f"data.shares.{kind}: the kinds are {', '.join(trained)}")
            require(share > 0, f"data.shares.{kind} must be above 0")
        for key in ("clouds", "parts", "fused"):
            require(0 <= getattr(self, key) <= 1, f"data.{key} must be in [0, 1]")


class MatcherTask(Task):
    architecture, job = "matcher", "match"
    network_settings, data_settings = MatcherSettings, DataSettings

    def __init__(self, network: MatcherSettings, data: DataSettings, sources: Sources) -> None:
        super().__init__(network, data, sources)
        self.populations: list[Population] | list[OwnPopulation]
        if sources.shapes is None:
            self.populations = [Population(sources, held_out) for held_out in (False, True)]
            for kind, need in self.populations[0].lacking.items():
                if KINDS[kind][0]:
                    sources.progress(f"training without {kind}: they need {need}")
        else:
            own = read_user_groups(sources.shapes, data.known, sources.progress)
            self.populations = [OwnPopulation(own, sources, held) for held in (False, True)]

    @staticmethod
    def build(settings: MatcherSettings) -> nn.Module:
        return Matcher(settings)

    @staticmethod
    def signature(settings: MatcherSettings) -> Signature:
        count, queries = settings.tokens, 7
        example = Tokens(
            np.zeros((2, count, SCALARS), np.float32),
            np.zeros((2, count, 3, VECTORS), np.float32),
            np.zeros((2, count, 3), np.float32),
            np.zeros((2, count, count), np.float32),
            np.zeros((2, queries, ANCHORS), np.int64),
            np.zeros((2, queries, ANCHORS, 4), np.float32),
        )
        inputs = {name: torch.from_numpy(array) for name, array in example._asdict().items()}
        free = {"anchors": {1: "queries"}, "offsets": {1: "queries"}}
        return Signature(inputs, ("descriptors", "overlap"), free)

    def advance(self, number: int) -> None:
        if isinstance(population := self.populations[0], Population):
            population.lane = slice(number % _LANES, None, _LANES)

    def batch(self, rng: np.random.Generator) -> dict[str, Tensor]:
        population, data = self.populations[0], self.data
        shares = np.array([data.shares.get(kind, KINDS[kind][0]) for kind in population.kinds])
        samples: list[Sample] = []
        sides: list[Side] = []
        while (pairs := min(data.pairs - len(sides) // 2, _GROUP_PAIRS)) > 0:
            kind = str(rng.choice(population.kinds, p=shares / shares.sum()))
            subjects = population.draw(rng, kind, min(pairs + 1, _GROUP_VIEWS))
            chances, mirrored = self._chances(kind), np.full(len(subjects), rng.random() < 0.5)
            mirrored[0] ^= subjects[0].rig.handed and rng.random() < _OTHER_HAND
            views = draw_views(subjects, rng, draw_style(subjects[0], rng, chances), chances.clouds)
            group = [
                sample_of(view, rng, self.network.tokens, each)
                for view, each in zip(views, mirrored, strict=True)
            ]
            sides += paired(group, len(samples), rng, pairs, data.queries)
            samples += group
        return _stacked(samples, sides)

    def loss(self, network: nn.Module, batch: dict[str, Tensor]) -> Tensor:
        inputs = (batch[name] for name in (*Tokens._fields, "members"))
        descriptors, overlap, trace = network(*inputs, traced=True)
        sizes = torch.maximum(batch["size"][::2], batch["size"][1::2])[:, None, None]
        scores = SHARPNESS * descriptors[::2] @ descriptors[1::2].mT
        shared, by_area = batch["query_shared"], batch["by_area"]
        bells = _bells(batch["query_keys"], shared, _QUERY_WIDTH * sizes)
        loss, totals = _matching_loss(scores, bells)
        loss = loss + 2 * _refusal_loss(overlap, shared, by_area)
        if self.network.slack:  # descriptors alone must also tell that a point has no partner
            loss = loss + 0.3 * _refusal_loss(totals - SHARPNESS * SLACK, shared, by_area)
        shared = batch["token_shared"]
        bells = _bells(batch["token_keys"], shared, _TOKEN_WIDTH * sizes)
        for scores, odds in trace.readings:
            loss = loss + 0.2 * _matching_loss(scores, bells)[0]
            if odds is not None:
                loss = loss + 0.3 * _refusal_loss(odds, shared, torch.ones_like(shared))
        misplaced = (trace.body - batch["body"].nan_to_num()) * batch["body"].isfinite()
        return loss + 0.4 * functional.smooth_l1_loss(misplaced, torch.zeros_like(misplaced))

    def validate(self, network: nn.Module) -> dict[str, float]:
        """The miss of the nearest descriptor, times 100 over the root of the target's area.

        `iou` is that of the points called shared and those that are, where both shapes are cut.
        """
        errors: dict[str, list[float]] = {}
        unions = []
        for style, batch in self._held_pairs:
            descriptors, overlap = network(*(batch[name] for name in Tokens._fields))
            found = (descriptors[0] @ descriptors[1].T).argmax(1)
            misses = (batch["query_keys"][0] - batch["query_keys"][1, found]).norm(dim=1)
            shared, by_area = batch["query_shared"] > 0, batch["by_area"] > 0
            if shared[0].any():
                miss = misses[shared[0]].mean() / batch["size"][1]
                errors.setdefault(style, []).append(100 * float(miss))
            if style == "overlap":
                called, true = overlap[by_area] > 0, shared[by_area]
                unions.append(100 * float((called & true).sum() / (called | true).sum().clamp(1)))
        figures = {"error": [error for each in errors.values() for error in each]}
        if self.sources.shapes is None:
            figures |= errors | {"iou": unions}
        return {name: float(np.mean(each)) for name, each in figures.items() if each}

    def _chances(self, kind: str) -> Chances:
        clouds, fused = self.data.clouds, self.data.fused
        if kind == "people":
            clouds, fused = 2 * clouds / (1 + clouds), 2 * fused / (1 + fused)
        return Chances(clouds, self.data.parts, fused)

    @cached_property
    def _held_pairs(self) -> list[tuple[Style, dict[str, Tensor]]]:
        rng, population, pairs = np.random.default_rng(0), self.populations[1], []
        bodies = [kind for kind in ("people", "animals") if kind in population.kinds]
        kinds = np.resize([*bodies, *population.kinds], self.data.validation_pairs).tolist()
        for number, kind in enumerate(kinds):
            style = _HELD_STYLES[number % len(_HELD_STYLES)]
            views = draw_views(population.draw(rng, kind, 2), rng, style, self.data.clouds)
            group = [sample_of(view, rng, self.network.tokens, False, True) for view in views]
            pairs.append((style, _stacked(group, paired(group, 0, rng, 1, self.data.queries))))
        return pairs


def _stacked(samples: list[Sample], sides: list[Side]) -> dict[str, Tensor]:
    rows = {name: [getattr(each.tokens, name) for each in samples] for name in Tokens._fields}
    rows["body"] = [each.body for each in samples]
    rows |= {name: [getattr(each, name) for each in sides] for name in Side._fields}
    return {name: torch.from_numpy(np.stack(each)) for name, each in rows.items()}


def _bells(keys: Tensor, shared: Tensor, widths: Tensor) -> list[Tensor]:
    """For rows and for columns, a bell that sums to 1 around each true partner, or else zeros."""
    closeness = (torch.cdist(keys[::2], keys[1::2]) / widths).square_().mul_(-0.5)
    closeness = closeness.clamp_(min=-30).exp_()
    bells = []
    for axis, own in ((2, shared[::2, :, None]), (1, shared[1::2, None])):
        mass = closeness.sum(axis, keepdim=True)
        bells.append(closeness * (own * (mass > 0.05) / mass))
    return bells


def _matching_loss(scores: Tensor, bells: list[Tensor]) -> tuple[Tensor, Tensor]:
    """Cross-entropy both ways, and each point's log-sum of scores (sides, points)."""
    scores = scores.float()
    weights = scores.exp()  # scores are cosines times at most SHARPNESS, so this is in range
    totals = torch.stack([weights.sum(2), weights.sum(1)], 1).log()
    present = torch.stack([bells[0].sum(2), bells[1].sum(1)], 1)
    loss = (present * totals).sum() - ((bells[0] + bells[1]) * scores).sum()
    return loss / present.sum().clamp(min=1), totals.flatten(0, 1)


def _refusal_loss(odds: Tensor, shared: Tensor, weights: Tensor) -> Tensor:
    """With `_matching_loss`, this is the cross-entropy of a row that has a slack entry."""
    losses = functional.binary_cross_entropy_with_logits(odds.float(), shared, reduction="none")
    return (losses * weights).sum() / weights.sum()

"""Run any of the four architectures on a pair of shapes, and keep what it computed on the way."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from homolog.inputs.prepared import Prepared
from homolog.learning.export import LoadedNetwork
from homolog.learning.paired import as_batch, on_arrays
from homolog.learning.registrar.network import relations
from homolog.learning.rgm.edges import Attention
from homolog.matching.paper.sampling import Sampler
from homolog.matching.paper.upright import upright_rotations
from homolog.matching.reduction import reduce_shape
from homolog.matching.tokens import tokenise
from homolog.registration.graph import token_inputs
from homolog.registration.pair import reduce_pair
from homolog.registration.paper import network_inputs, network_sample
from homolog.registration.problem import Problem

Shapes = tuple[Prepared, Prepared]


@dataclass(frozen=True, eq=False)
class Insight:
    """Each table is keyed by layer. Rows are the source's n tokens, then the target's m."""

    tokens: list[np.ndarray]  # where each shape's tokens are, in its own frame
    attention: dict[str, np.ndarray]  # (heads, n + m, n + m)
    embeddings: dict[str, np.ndarray]  # (n + m, width)
    edges: dict[str, np.ndarray] = field(default_factory=dict)  # (n + m, n + m), RGM's graphs
    in_sequence: bool = False  # whether the network sees the order of the tokens

    @property
    def sides(self) -> tuple[slice, slice]:
        return slice(len(self.tokens[0])), slice(len(self.tokens[0]), None)

    def drawing_order(self) -> np.ndarray:
        """Neighbours next to each other, so that local attention shows as a diagonal."""
        first, second = (
            np.arange(len(points)) if self.in_sequence else KDTree(points, 1).indices
            for points in self.tokens
        )
        return np.concatenate([first, len(first) + second])


@torch.no_grad()
def probe(loaded: LoadedNetwork, shapes: Shapes, seed: int = 0) -> Insight:
    return _PROBES[loaded.task.architecture](loaded.network, asdict(loaded.settings), shapes, seed)


def _within(first: Tensor, second: Tensor) -> np.ndarray:
    """Each shape's (..., k, k) weights, as the diagonal blocks of one matrix."""
    n, m = first.shape[-1], second.shape[-1]
    whole = np.zeros((*first.shape[:-2], n + m, n + m), np.float32)
    whole[..., :n, :n], whole[..., n:, n:] = first, second
    return whole


def _across(first: Tensor, second: Tensor) -> np.ndarray:
    n, m = first.shape[-2:]
    whole = np.zeros((*first.shape[:-2], n + m, n + m), np.float32)
    whole[..., :n, n:], whole[..., n:, :n] = first, second
    return whole


def _attpos(network: Any, settings: dict[str, Any], shapes: Shapes, seed: int) -> Insight:
    rng, inputs, tokens = np.random.default_rng(seed), [], []
    samplers = [Sampler(each.shape.vertices, settings) for each in shapes]
    turns = upright_rotations(on_arrays(network), samplers, rng)
    for sampler, turn in zip(samplers, turns, strict=True):
        sample, frame = sampler.draw(rng)
        inputs.append(as_batch(frame.local(sampler.points[sample]) @ turn))
        tokens.append(sampler.points[sample])
    trace: dict[str, Tensor] = {}
    network(*inputs, trace)
    rows = np.delete(np.arange(len(tokens[0]) + 1 + len(tokens[1])), len(tokens[0]))  # no separator
    layers = range(1, settings["layers"] + 1)
    attention = {
        f"layer {k}": trace.pop(f"layer{k}_attention")[0].numpy()[:, rows[:, None], rows]
        for k in layers
    }
    embeddings = {"lift": trace["embedding"][0, rows].numpy()}
    embeddings |= {f"layer {k}": trace[f"layer{k}_out"][0, rows].numpy() for k in layers}
    return Insight(tokens, attention, embeddings, in_sequence=True)


def _rgm(network: Any, settings: dict[str, Any], shapes: Shapes, seed: int) -> Insight:
    rng, clouds = np.random.default_rng(seed), [each.shape.vertices for each in shapes]
    tokens = [cloud[network_sample(cloud, settings, rng)] for cloud in clouds]
    trace: dict[str, Tensor] = {}
    modules = [module for module in network.modules() if isinstance(module, Attention)]
    inputs = network_inputs(tokens[0], tokens[1], settings)
    calls = _recorded(modules, lambda: network(*map(as_batch, inputs), trace))
    insight = Insight(tokens, {}, {})
    for number, stage in enumerate(network.stages):
        for letter, name in (("f", "features"), ("t", "edge embedding"), ("g", "nodes")):
            if f"{letter}{number}_x" in trace:
                both = [trace[f"{letter}{number}_{side}"][0] for side in "xy"]
                insight.embeddings[f"stage {number} {name}"] = torch.cat(both).numpy()
        insight.edges[f"stage {number}"] = _within(*(trace[f"edges{number}_{s}"][0] for s in "xy"))
        if settings["graph"] == "learned":
            encoder, decoder = stage.edge_generator.children()
            encoded, own, across = (
                [module.weights(*inputs)[0] for inputs, _ in calls[module]]
                for module in (encoder.own, decoder.own, decoder.across)
            )
            # The source's edges are made first, and for them the encoder reads the target.
            insight.attention[f"stage {number} encoder"] = _within(*encoded[::-1])
            insight.attention[f"stage {number} decoder"] = _within(*own)
            insight.attention[f"stage {number} across"] = _across(*across)
    return insight


def _matcher(network: Any, settings: dict[str, Any], shapes: Shapes, seed: int) -> Insight:
    count, inputs, tokens = settings["tokens"], [], []
    for each in shapes:
        reduced = reduce_shape(each, seed)
        sampling = tokenise(reduced.fine.points, reduced.path_graph, count, 0, np.arange(2))
        inputs.append(sampling.tokens)
        tokens.append(reduced.frame.world(reduced.fine.points[np.resize(sampling.seeds, count)]))
    batch = [torch.from_numpy(np.stack(arrays)) for arrays in zip(*inputs, strict=True)]
    passes: list[Any] = []
    shown = {"traced": True, "show_attention": True}
    calls = _recorded(network.layers, lambda: passes.append(network(*batch, **shown)))
    trace = passes[0][2]
    insight = Insight(tokens, {}, {})
    for depth, layer in enumerate(network.layers):
        if depth >= settings["layers"]:
            scores = trace.readings[depth - settings["layers"]].scores
            insight.attention[f"exchange {depth + 1}"] = _across(
                scores.softmax(-1), scores.mT.softmax(-1)
            )
        insight.attention[f"layer {depth + 1}"] = _within(*trace.attention[depth])
        insight.embeddings[f"layer {depth + 1}"] = calls[layer][0][1][0].flatten(0, 1).numpy()
    return insight


def _registrar(network: Any, settings: dict[str, Any], shapes: Shapes, seed: int) -> Insight:
    clouds = reduce_pair(Problem(shapes=shapes, seed=seed))
    picks, inputs = token_inputs(clouds, settings["tokens"])
    tokens = [c.frame.world(c.points[rows]) for c, rows in zip(clouds, picks, strict=True)]
    described, placed = (torch.from_numpy(inputs[key]) for key in ("token_moments", "tokens"))
    watched = [*network.edge_generator, network.norm]
    nodes: list[Tensor] = []
    calls = _recorded(watched, lambda: nodes.append(network.nodes(described, placed)))
    insight = Insight(
        tokens, {}, {"features": network.node_inputs(described).flatten(0, 1).numpy()}
    )
    for number, layer in enumerate(network.edge_generator, 1):
        (before, related), after = calls[layer][0]
        normed = layer.norm(before)
        weights = layer.weights(normed, normed.flip(0) if related is None else normed, related)
        insight.attention[f"layer {number}"] = (_across if related is None else _within)(*weights)
        insight.embeddings[f"layer {number}"] = after.flatten(0, 1).numpy()
    insight.embeddings["nodes"] = nodes[0].flatten(0, 1).numpy()
    insight.edges["graph"] = _within(*network.edges(calls[network.norm][0][1], relations(placed)))
    return insight


def _recorded(modules: Any, run: Callable[[], Any]) -> dict[Any, list[tuple[Any, Any]]]:
    """The inputs and output of each call that `run` makes of each module."""
    calls: dict[Any, list[tuple[Any, Any]]] = {module: [] for module in modules}
    hooks = [
        module.register_forward_hook(lambda called, *given: calls[called].append(given))
        for module in modules
    ]
    try:
        run()
    finally:
        for hook in hooks:
            hook.remove()
    return calls


_PROBES = {"attpos": _attpos, "rgm": _rgm, "matcher": _matcher, "registrar": _registrar}

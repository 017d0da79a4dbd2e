"""Between a torch network and a model file: one ONNX graph, its weights by name, its settings."""

import contextlib
import copy
import json
import logging
import os
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import nn

from homolog.io.atomic import atomic_write
from homolog.io.outputs import check_outputs, check_suffix
from homolog.learning.settings import fill
from homolog.learning.task import Signature, Task
from homolog.learning.tasks import task_for
from homolog.learning.weights import check_tensors
from homolog.models import METADATA_KEY, load_model
from homolog.models.loader import STORED, start_session
from homolog.shape import InputError

_TOLERANCE = 1e-2  # of an exported output; sharp attention magnifies rounding


@dataclass(frozen=True)
class LoadedNetwork:
    task: type[Task]
    settings: Any
    network: nn.Module
    training: dict[str, Any]


def check_model_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Better to learn now than after hours that the model cannot be written."""
    check_outputs([path], inputs)
    check_suffix(path, [".onnx"], "a model file")


def export(
    network: nn.Module,
    architecture: str,
    settings: Any,
    path: str | os.PathLike[str],
    training: dict[str, Any] | None = None,
) -> None:
    """Write a model file. `training` says where the weights came from."""
    task = task_for(architecture)
    network = copy.deepcopy(network).cpu().eval()
    signature = task.signature(settings)
    with _quiet():
        model = _graph(network, signature)
    _check_against_torch(model, network, signature)
    # The graph drops tensors that inference does not read; torch needs them back.
    stored = {tensor.name for tensor in model.graph.initializer}
    for name, tensor in network.state_dict().items():
        if name not in stored:
            model.graph.initializer.append(numpy_helper.from_array(tensor.numpy(), name))
    header = STORED.header(
        job=task.job, architecture=architecture, settings=asdict(settings), training=training or {}
    )
    onnx.helper.set_model_props(model, {METADATA_KEY: json.dumps(header)})
    with atomic_write(path) as stream:
        stream.write(model.SerializeToString())


def load_network(path: str | os.PathLike[str]) -> LoadedNetwork:
    """A model file, or the shipped model of that name, back in torch, in evaluation mode."""
    model = load_model(path, None)
    try:
        task = task_for(model.architecture)
        settings = fill(task.network_settings, model.settings, "network")
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    with torch.random.fork_rng(devices=[]):
        network = task.build(settings)
    wanted = network.state_dict()
    found = {
        tensor.name: torch.from_numpy(numpy_helper.to_array(tensor).copy())
        for tensor in onnx.load_model_from_string(model.path.read_bytes()).graph.initializer
        if tensor.name in wanted
    }
    check_tensors(found, wanted, model.path)
    network.load_state_dict(found)
    return LoadedNetwork(task, settings, network.eval(), model.training)


@torch.no_grad()
def _check_against_torch(model: onnx.ModelProto, network: nn.Module, signature: Signature) -> None:
    """At other sizes than the example's, since an exporter can freeze one without a word."""
    inputs = dict(signature.inputs)
    for name, axes in signature.free_axes.items():
        for axis in axes:
            inputs[name] = inputs[name].narrow(axis, 0, inputs[name].shape[axis] - 1)
    session = start_session(model.SerializeToString(), threads=1)
    arrays = {each.name: inputs[each.name].numpy() for each in session.get_inputs()}
    found = session.run(None, arrays)
    wanted = network(*inputs.values())
    wanted = wanted if isinstance(wanted, tuple) else [wanted]
    for name, ours, theirs in zip(signature.outputs, found, wanted, strict=False):
        if not np.allclose(ours, theirs, _TOLERANCE, _TOLERANCE, equal_nan=True):
            raise RuntimeError(f"the exported graph and torch disagree on the output {name!r}")


def _graph(network: nn.Module, signature: Signature) -> onnx.ModelProto:
    from onnxscript import optimizer

    program = torch.onnx.export(
        network,
        tuple(signature.inputs.values()),
        input_names=list(signature.inputs),
        output_names=list(signature.outputs),
        dynamic_shapes=tuple(signature.free_axes.get(name) for name in signature.inputs),
        dynamo=True,
        optimize=False,
        verbose=False,
    )
    assert program is not None
    graph = program.model.graph
    # While the weights pose as inputs, the optimiser cannot fold, merge or rename them.
    names = network.state_dict().keys()
    weights = [value for name, value in graph.initializers.items() if name in names]
    graph.inputs.extend(weights)
    optimizer.optimize_ir(program.model)
    for value in weights:
        if value in graph.inputs:
            graph.inputs.remove(value)
    model = program.model_proto
    # These hold stack traces, with paths of the exporting machine, and double a small file's size.
    body = model.graph
    for part in (body, *body.node, *body.input, *body.output, *body.initializer, *body.value_info):
        del part.metadata_props[:]
    return model


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    loggers = [logging.getLogger(name) for name in ("torch.onnx", "onnxscript", "onnx_ir")]
    levels = [logger.level for logger in loggers]
    try:
        for logger in loggers:
            logger.setLevel(logging.ERROR)
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)

"""Between a torch network and a model file: one ONNX graph, its weights by name, its settings."""

import contextlib
import copy
import io
import json
import logging
import os
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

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
from homolog.models import FORMAT_VERSION, METADATA_KEY, load_model
from homolog.models.loader import start_session
from homolog.shape import InputError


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
    with _quiet():
        model = _graph(network, task.signature(settings))
    # The graph drops tensors that inference does not read; torch needs them back.
    stored = {tensor.name for tensor in model.graph.initializer}
    for name, tensor in network.state_dict().items():
        if name not in stored:
            model.graph.initializer.append(numpy_helper.from_array(tensor.numpy(), name))
    header = {
        "format_version": FORMAT_VERSION,
        "job": task.job,
        "architecture": architecture,
        "settings": asdict(settings),
        "training": training or {},
    }
    onnx.helper.set_model_props(model, {METADATA_KEY: json.dumps(header)})
    with atomic_write(path) as stream:
        stream.write(model.SerializeToString())


def load_network(path: str | os.PathLike[str]) -> LoadedNetwork:
    """A model file back in torch, in evaluation mode."""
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
    check_tensors(found, wanted, Path(path))
    network.load_state_dict(found)
    return LoadedNetwork(task, settings, network.eval(), model.training)


def _graph(network: nn.Module, signature: Signature) -> onnx.ModelProto:
    if signature.recordable:
        # torch means to retire the recording exporter, and it can freeze a size without a word.
        with contextlib.suppress(Exception):
            model = _recorded(network, signature)
            if _holds_at_other_sizes(model, network, signature):
                return model
    return _compiled(network, signature)


def _recorded(network: nn.Module, signature: Signature) -> onnx.ModelProto:
    stream: Any = io.BytesIO()
    torch.onnx.export(
        network,
        tuple(signature.inputs.values()),
        stream,
        input_names=list(signature.inputs),
        output_names=list(signature.outputs),
        dynamic_axes=signature.free_axes,
        opset_version=18,
        dynamo=False,
        # These two keep every weight whole, and under its name.
        do_constant_folding=False,
        keep_initializers_as_inputs=True,
    )
    model = onnx.load_model_from_string(stream.getvalue())
    del model.graph.input[len(signature.inputs) :]
    for output in model.graph.output:
        for axis in output.type.tensor_type.shape.dim:
            axis.Clear()  # it may hold the example's size
    return model


@torch.no_grad()
def _holds_at_other_sizes(model: onnx.ModelProto, network: nn.Module, signature: Signature) -> bool:
    inputs = dict(signature.inputs)
    for name, axes in signature.free_axes.items():
        for axis in axes:
            inputs[name] = inputs[name].narrow(axis, 1, inputs[name].shape[axis] - 1)
    arrays = {name: tensor.numpy() for name, tensor in inputs.items()}
    found = start_session(model.SerializeToString(), threads=1).run(None, arrays)
    wanted = network(*inputs.values())
    pairs = zip(found, wanted if isinstance(wanted, tuple) else [wanted], strict=True)
    return all(torch.allclose(torch.from_numpy(a), b, 1e-3, 1e-3) for a, b in pairs)


def _compiled(network: nn.Module, signature: Signature) -> onnx.ModelProto:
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

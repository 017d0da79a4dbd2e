"""Store a verdict's calibration in the model file that it was fitted for."""

import json
from pathlib import Path
from typing import Any

import onnx

from homolog.io.atomic import atomic_write
from homolog.models import METADATA_KEY, load_model


def write_calibration(model: Path, calibration: dict[str, Any], output: Path | None = None) -> None:
    """Write `model` with this JSON-ready calibration in its header, by default in place."""
    graph = onnx.load_model_from_string(load_model(model, None, 1).path.read_bytes())
    properties = {entry.key: entry.value for entry in graph.metadata_props}
    header = json.loads(properties[METADATA_KEY]) | {"calibration": calibration}
    onnx.helper.set_model_props(graph, properties | {METADATA_KEY: json.dumps(header)})
    with atomic_write(output or model) as stream:
        stream.write(graph.SerializeToString())

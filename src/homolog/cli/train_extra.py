"""Answer a missing training package with the line that installs it."""

from importlib.util import find_spec

from homolog.shape import InputError


def require_train_extra(command: str) -> None:
    for package in ("torch", "onnx", "onnxscript", "safetensors", "tensorboard"):
        if find_spec(package) is None:
            raise InputError(
                f'`homolog {command}` needs {package}: in a clone, pip install ".[train]"'
            )

"""Answer a missing training package with the line that installs it."""

from homolog.io.extras import check_installed


def require_train_extra(command: str) -> None:
    for package in ("torch", "onnx", "onnxscript", "safetensors", "tensorboard"):
        check_installed(package, "train", f"`homolog {command}`")

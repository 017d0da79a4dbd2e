"""Read tensors from a file without running its code, and put them into a network strictly."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from homolog.shape import InputError


def read_tensors(file: Path) -> dict[str, Any]:
    """The dictionary in a PyTorch or safetensors file."""
    if not file.is_file():
        raise InputError(f"{file}: no such file")
    try:
        if file.suffix == ".safetensors":
            from safetensors.torch import load

            return load(file.read_bytes())
        content = torch.load(file, map_location="cpu", weights_only=True)
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise InputError(
            f"{file}: not a checkpoint of plain tensors (it is damaged, or holds Python objects)"
        ) from error
    if not isinstance(content, dict):
        raise InputError(f"{file}: holds a {type(content).__name__}, not a dictionary of tensors")
    return content


def check_tensors(found: Mapping[str, Any], wanted: Mapping[str, Tensor], file: Path) -> None:
    """Refuse, by name, a tensor that is missing, extra, misshapen or not finite."""
    for fault, names in (
        ("missing", [name for name in wanted if name not in found]),
        ("unexpected", [name for name in found if name not in wanted]),
    ):
        if names:
            more = f" and {len(names) - 3} more" if len(names) > 3 else ""
            raise InputError(f"{file}: {fault} tensor {', '.join(map(str, names[:3]))}{more}")
    for name, tensor in found.items():
        if not isinstance(tensor, Tensor):
            raise InputError(f"{file}: {name} is not a tensor")
        if tensor.shape != wanted[name].shape:
            shapes = f"{tuple(tensor.shape)}, not {tuple(wanted[name].shape)}"
            raise InputError(f"{file}: tensor {name} has shape {shapes}")
        if not tensor.isfinite().all():
            raise InputError(f"{file}: tensor {name} holds values that are not finite")


def read_renamed(
    file: Path, names: Mapping[str, str], wanted: Mapping[str, Tensor]
) -> dict[str, Tensor]:
    """Exactly the `wanted` tensors, from a file in which each goes by its entry in `names`."""
    found = read_tensors(file)
    check_tensors(found, {names[name]: tensor for name, tensor in wanted.items()}, file)
    return {name: found[names[name]] for name in wanted}

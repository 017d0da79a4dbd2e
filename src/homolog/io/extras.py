"""Import what an optional extra provides, or say how to install it."""

from importlib import import_module
from typing import Any

from homolog.io.parsing import FormatError

_PACKAGES = {"laspy": '"laspy[lazrs]"', "pye57": "pye57", "DracoPy": "DracoPy"}


def require(module: str, extra: str, needed_for: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise FormatError(
            f"{needed_for} needs the extra homolog[{extra}]: pip install {_PACKAGES[module]}"
        ) from None

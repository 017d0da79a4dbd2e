"""Import what an optional extra provides, or say how to install it."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from homolog.io.parsing import FormatError

# What pip calls a module, where that is not its own name.
_PACKAGES = {
    "laspy": '"laspy[lazrs]"',
    **dict.fromkeys(("nibabel", "nrrd", "skimage.measure"), "nibabel pynrrd scikit-image"),
}


def require(module: str, extra: str | None, needed_for: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise missing(module, extra, needed_for) from None


def check_installed(module: str, extra: str | None, needed_for: str) -> None:
    """The same without the wait for an import."""
    if find_spec(module) is None:
        raise missing(module, extra, needed_for)


def missing(module: str, extra: str | None, needed_for: str) -> FormatError:
    alone = f"pip install {_PACKAGES.get(module, module)}"
    if extra is None:
        return FormatError(f"{needed_for} needs {module}: {alone}")
    return FormatError(
        f'{needed_for} needs the extra homolog[{extra}]: in a clone, pip install ".[{extra}]", '
        f"or else {alone}"
    )

"""The decorators for hot loops."""

from collections.abc import Callable
from typing import Any

from numba import njit

# Fast math without the promise of finite values: searches start from infinity.
_FAST = {"nsz", "arcp", "contract", "reassoc", "afn"}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a loop that frees the GIL and allocates nothing: its caller passes every array.

    Without allocation numba needs no reference counts, which makes calls between kernels cheap
    and roughly halves the time to compile them.
    """
    return _compiled(function)


def helper(function: Callable[..., Any]) -> Any:
    """A kernel that only other kernels call, which spares compiling its entry from Python."""
    return _compiled(function, no_cpython_wrapper=True)


def _compiled(function: Callable[..., Any], **options: Any) -> Any:
    options |= {
        "_nrt": False,
        "nogil": True,
        "fastmath": _FAST,
        "error_model": "numpy",
        "no_cfunc_wrapper": True,
    }
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        return njit(**options)(function)

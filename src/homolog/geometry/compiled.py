"""The decorators for hot loops."""

from collections.abc import Callable
from typing import Any

from numba import njit

from homolog.geometry.kernel_cache import KernelCache

# Fast math without the promise of finite values: searches start from infinity.
_FAST = ("nsz", "arcp", "contract", "reassoc", "afn")
_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a loop that frees the GIL and allocates nothing: its caller passes every array.

    Without allocation numba needs no reference counts, which makes calls between kernels cheap
    and roughly halves the time to compile them.
    """
    compiled: Any = njit(fastmath=set(_FAST), **_OPTIONS)(function)
    compiled._cache = KernelCache(function, repr((_FAST, _OPTIONS)))
    return compiled


def helper(function: Callable[..., Any]) -> Any:
    """A kernel that only other kernels call, which spares compiling its entry from Python."""
    options: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}
    return njit(fastmath=set(_FAST), **options)(function)

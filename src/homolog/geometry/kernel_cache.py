"""Where compiled loops are kept: in the package if its build made them, else in the user's cache.

numba's own cache would not do. It knows a loop by its file alone, so an edit to a helper in
another file leaves it stale; it cannot read a folder that is read-only; and before it loads a
loop it sets up the whole compiler, which takes longer than most of our jobs.
"""

import hashlib
import os
import platform
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numba
import numpy as np
from llvmlite import binding
from numba.core.caching import IndexDataCacheFile, NullCache
from numba.core.compiler import CompileResult

BUILT = Path(__file__).with_name("built")
_FEATURES_OF_V3 = ("avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe")


def portable_cpu() -> str:
    """LLVM's name for what the build compiles for, so that a wheel serves other machines too."""
    features = binding.get_host_cpu_features()
    return "x86-64-v3" if all(features.get(name) for name in _FEATURES_OF_V3) else "generic"


@cache
def _folders() -> tuple[Path, ...]:
    """Those to look in. The last takes what is compiled now."""
    from platformdirs import user_cache_path

    def folder(root: Path, cpu: str) -> Path:
        system = f"{sys.implementation.cache_tag}-{sys.platform}-{platform.machine()}"
        return root / f"numba-{numba.__version__}-{system}-{cpu}"

    settings: Any = numba.config
    own = Path(settings.CACHE_DIR or user_cache_path("homolog"))
    features = settings.CPU_FEATURES
    if features is None:
        features = binding.get_host_cpu_features().flatten()
    cpu = settings.CPU_NAME or binding.get_host_cpu_name()
    cpu += f"-{_hashed([features])[:8]}" if features else ""
    built = dict.fromkeys(folder(BUILT, name) for name in (portable_cpu(), "generic"))
    return (*built, folder(own, cpu))


class KernelCache(NullCache):
    """One file for each signature, named by all the code and constants that went into it."""

    def __init__(self, function: Callable[..., Any], options: str) -> None:
        self._function, self._options = function, options

    def load_overload(self, signature: Any, context: Any) -> CompileResult | None:
        for folder in _folders():
            with suppress(OSError):
                if stored := self._file(folder, signature).load(signature):
                    return CompileResult._rebuild(context, *stored)
        return None

    def save_overload(self, signature: Any, result: CompileResult) -> None:
        folder = _folders()[-1]
        with suppress(OSError):  # with no room for a cache, the next run compiles it again
            folder.mkdir(parents=True, exist_ok=True)
            self._file(folder, signature).save(signature, result._reduce())

    def _file(self, folder: Path, signature: Any) -> IndexDataCacheFile:
        stamp = _hashed([self._stamp, *_layouts(getattr(signature, "args", signature))])
        return IndexDataCacheFile(os.fspath(folder), f"{self._function.__name__}-{stamp}", stamp)

    @cached_property
    def _stamp(self) -> str:
        """Taken on first use, when the names that it calls are all defined."""
        return _hashed([self._options, *_ingredients(self._function, set())])


def _ingredients(function: Any, seen: set[Any]) -> Iterator[object]:
    """Its code, and what numba freezes into it: the helpers and constants that it names."""
    seen.add(function)
    codes = list(_codes(function.__code__))
    names = [name for code in codes for name in code.co_names]
    yield function.__module__, function.__defaults__, names
    for code in codes:
        yield code.co_code, [each for each in code.co_consts if not isinstance(each, CodeType)]
    values = [function.__globals__.get(name) for name in names]
    values += [cell.cell_contents for cell in function.__closure__ or ()]
    ours = [v for v in values if isinstance(v, ModuleType) and v.__name__.startswith("homolog")]
    for value in [*values, *(vars(module).get(name) for module in ours for name in names)]:
        if (called := getattr(value, "py_func", None)) and called not in seen:
            yield from _ingredients(called, seen)
        elif isinstance(value, np.ndarray):
            yield value.dtype.str, value.tolist()
        elif isinstance(value, int | float | str | tuple | np.generic):
            yield type(value).__name__, str(value)
        elif isinstance(value, type):
            yield value.__name__, getattr(value, "_fields", None)


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _codes(inner)


def _layouts(types: Any) -> Iterator[object]:
    """Each argument's type, with the order of a named tuple's fields."""
    for each in types:
        yield str(each), getattr(each, "fields", None)
        yield from _layouts(getattr(each, "types", ()))


def _hashed(parts: list[object]) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:20]

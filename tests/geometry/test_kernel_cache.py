import os
import subprocess
import sys
from pathlib import Path

import pytest

HELPER = """
from homolog.geometry.compiled import helper
STEP = {}

@helper
def stepped(value):
    return value + STEP
"""
KERNEL = """
from homolog.geometry.compiled import kernel
from lender import stepped

@kernel
def twice(value):
    return stepped(stepped(value))

print(twice(1), sum(twice.stats.cache_misses.values()))
"""
UNREACHED = """
import importlib, runpy, sys
from homolog.geometry.kernel_cache import KernelCache, _ingredients

runpy.run_path(sys.argv[1], run_name="__main__")
values = [value for name in sys.argv[2:] for value in vars(importlib.import_module(name)).values()]
kernels = [each for each in values if isinstance(getattr(each, "_cache", None), KernelCache)]
reached = set()
for each in kernels:
    if each.signatures:
        list(_ingredients(each.py_func, reached))
print(*{f"{each.__module__}.{each.__name__}" for each in kernels if each.py_func not in reached})
"""


@pytest.mark.slow
def test_a_kernel_is_compiled_once_and_again_after_an_edit_to_another_file(tmp_path):
    def answer_and_compilations(step):
        (tmp_path / "lender.py").write_text(HELPER.format(step))
        settings = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
        command = [sys.executable, tmp_path / "borrower.py"]
        return subprocess.check_output(command, env=os.environ | settings, text=True).split()

    (tmp_path / "borrower.py").write_text(KERNEL)
    assert answer_and_compilations(1) == ["3", "1"]
    assert answer_and_compilations(1) == ["3", "0"]
    assert answer_and_compilations(50) == ["101", "1"]
    assert {path.name for path in tmp_path.iterdir()} == {"borrower.py", "lender.py", "cache"}


@pytest.mark.slow
def test_the_build_s_rehearsal_reaches_every_kernel():
    root = Path(__file__).parents[2]
    files = [
        file for file in (root / "src").rglob("*.py") if "\n@kernel" in file.read_text("utf-8")
    ]
    names = [".".join(file.relative_to(root / "src").with_suffix("").parts) for file in files]
    modules = [name for name in names if not name.startswith("homolog.learning")]
    command = [sys.executable, "-c", UNREACHED, root / "tools" / "rehearsal.py", *modules]
    assert len(modules) > 10 and subprocess.check_output(command, text=True).split() == []

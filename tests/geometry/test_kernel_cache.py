import os
import subprocess
import sys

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

"""Compile the hot loops while the package is built, so that a first run does not wait for them."""

import compileall
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_REHEARSAL = "tools/rehearsal.py"
_WHERE = (
    "from homolog.geometry import kernel_cache as k; print(k.portable_cpu(), k.BUILT, sep='\\n')"
)


class CompileLoops(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        # Not PYTHONPATH: pip's isolation drops the source from it if that is installed already.
        source = f"import sys; sys.path.insert(0, {str(root / 'src')!r}); "
        rehearse = f"import runpy; runpy.run_path({str(root / _REHEARSAL)!r}, run_name='__main__')"
        python = [sys.executable, "-B", "-c"]
        found = subprocess.check_output([*python, source + _WHERE], text=True)
        cpu, folder = found.splitlines()
        shutil.rmtree(folder, ignore_errors=True)
        settings = {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": folder}
        subprocess.run([*python, source + rehearse], env=os.environ | settings, check=True)
        if version == "editable":  # pip writes the bytecode of a wheel, but not of a checkout
            compileall.compile_dir(root / "src", quiet=1)
        build_data["artifacts"].append(Path(folder).relative_to(root.resolve()).as_posix() + "/**")
        build_data.update(pure_python=False, infer_tag=True)

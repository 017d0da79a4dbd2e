"""Compile the hot loops while the package is built, so that a first run does not wait for them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_WHERE = (
    "from homolog.geometry import kernel_cache as k; print(k.portable_cpu(), k.BUILT, sep='\\n')"
)


class CompileLoops(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        paths = [str(root / "src"), *filter(None, [os.environ.get("PYTHONPATH")])]
        settings = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
        python = [sys.executable, "-B"]
        found = subprocess.check_output([*python, "-c", _WHERE], env=settings, text=True)
        cpu, folder = found.splitlines()
        shutil.rmtree(folder, ignore_errors=True)
        settings |= {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": folder}
        subprocess.run([*python, root / "tools" / "rehearsal.py"], env=settings, check=True)
        build_data["artifacts"].append(Path(folder).relative_to(root.resolve()).as_posix() + "/**")
        build_data.update(pure_python=False, infer_tag=True)

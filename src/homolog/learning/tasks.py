"""The architectures that a recipe or a model file may name."""

from importlib import import_module

from homolog.learning.task import Task
from homolog.shape import InputError

TASKS = {
    "matcher": "homolog.learning.matcher.task:MatcherTask",
    "registrar": "homolog.learning.registrar.task:RegistrarTask",
    "attpos": "homolog.learning.attpos.task:AttPosTask",
    "rgm": "homolog.learning.rgm.task:RgmTask",
}


def task_for(architecture: str) -> type[Task]:
    if not isinstance(architecture, str) or architecture not in TASKS:
        raise InputError(f"unknown architecture {architecture!r}; choose from {', '.join(TASKS)}")
    module, name = TASKS[architecture].split(":")
    return getattr(import_module(module), name)

"""Run many independent tasks on threads, processes or Dask, and keep what they have finished."""

from homolog.tasks.runner import Progress, Runner
from homolog.tasks.store import Arrays, digest, fingerprint
from homolog.tasks.task import Task, per_process

__all__ = ["Arrays", "Progress", "Runner", "Task", "digest", "fingerprint", "per_process"]

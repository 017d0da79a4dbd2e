"""Run many independent tasks on threads, processes or Dask, and keep what they have finished."""

from homolog.io.digests import digest, fingerprint
from homolog.parallel.runner import Progress, Runner
from homolog.parallel.task import Arrays, Task, per_process

__all__ = ["Arrays", "Progress", "Runner", "Task", "digest", "fingerprint", "per_process"]

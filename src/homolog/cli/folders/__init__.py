"""Run one pair job between a template and every shape in a folder."""

from homolog.cli.folders.batch import Batch, plan_batch
from homolog.cli.folders.run import run_batch
from homolog.cli.folders.summary import Summary

__all__ = ["Batch", "Summary", "plan_batch", "run_batch"]

"""The shipped networks, and the one loader that every model file goes through."""

from homolog.models.loader import (
    METADATA_KEY,
    Job,
    Model,
    calibration_of,
    load_model,
)

__all__ = ["METADATA_KEY", "Job", "Model", "calibration_of", "load_model"]

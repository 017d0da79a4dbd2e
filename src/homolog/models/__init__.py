"""The shipped networks, and the one loader that every model file goes through."""

from homolog.models.loader import (
    FORMAT_VERSION,
    METADATA_KEY,
    Job,
    Model,
    calibration_of,
    load_model,
)

__all__ = ["FORMAT_VERSION", "METADATA_KEY", "Job", "Model", "calibration_of", "load_model"]

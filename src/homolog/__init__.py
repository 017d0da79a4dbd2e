"""Which point is which: rigid registration and dense matching of 3D shapes."""

import os

import lazy_loader

# onnxruntime's builds report their use to a third party, unless this is set when they load.
# Child processes inherit it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__version__ = "0.1.0"

# The names in __init__.pyi load on first use, so that one job does not pay for the others' imports.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

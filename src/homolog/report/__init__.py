"""Pages and figures that show a result: build sections, then write them."""

import lazy_loader

# The names in __init__.pyi load on first use, since each section brings its job's imports.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

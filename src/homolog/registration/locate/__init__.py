"""Every copy of a model in a cluttered scan."""

from homolog.registration.locate.pipeline import locate
from homolog.registration.locate.result import Instance, Location

__all__ = ["Instance", "Location", "locate"]

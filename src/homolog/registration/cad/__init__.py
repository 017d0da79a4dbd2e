"""A scan against a mesh, exact to the scan's noise. `pipeline` is the outline."""

from homolog.registration.cad.pipeline import solve_exactly

__all__ = ["solve_exactly"]

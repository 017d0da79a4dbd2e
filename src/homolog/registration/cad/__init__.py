"""A scan against a mesh, exact to the scan's noise. `pipeline` is the outline."""

from homolog.registration.cad.pipeline import has_mesh, solve_on_mesh

__all__ = ["has_mesh", "solve_on_mesh"]

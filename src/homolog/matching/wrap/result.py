"""The result of `wrap`."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from homolog.geometry.surface import finite_surface
from homolog.inputs.prepared import Prepared
from homolog.io import deform_shape
from homolog.matching import Correspondence
from homolog.matching.wrap.mapping import closest_both_ways
from homolog.matching.wrap.starts import InitialMap
from homolog.shape import Both, Floats, Mask, Shape
from homolog.stages import Result


@dataclass(frozen=True, eq=False, repr=False)
class Wrapping(Result):
    """A template laid onto a target. A vertex that was not finite stays so."""

    template: Shape
    target: Shape
    vertices: Floats  # (n, 3) the template's, in their order, in the target's frame
    supported: Mask  # (n,) whether the target has a surface at the vertex, and put it there
    covered: float  # the share of the target's area that the template lies on
    strain: float  # how far the template is from its own form: 0.1 is an edge off by a tenth
    mirrored: bool  # whether it is the template's mirror image
    method: str  # where the fit started from
    layers: Both  # of the template's vertices and of the target's, as `mapping` numbers them

    @cached_property
    def shape(self) -> Shape:
        """The template with new positions and normals, and reversed faces if it is mirrored."""
        return deform_shape(self.template, self.vertices, self.target, mirrored=self.mirrored)

    @cached_property
    def gap(self) -> Floats:
        """(n,) each vertex's distance from the target, in the target's unit."""
        finite = np.isfinite(self.vertices).all(1)
        surface = finite_surface(self.target.vertices, self.target.faces)[0]
        gap = np.full(len(self.vertices), np.nan)
        gap[finite] = surface.project(self.vertices[finite]).distances
        return gap

    @cached_property
    def correspondence(self) -> Correspondence:
        """The map that the wrap makes, which is finer than the one that it started from."""
        wrapped = Shape(self.vertices, self.template.faces)
        forward, backward = closest_both_ways(
            wrapped, self.target, self.supported, self.layers, self.verdict
        )
        return Correspondence(
            self.template,
            self.target,
            forward,
            backward,
            "wrap",
            self.mirrored,
            overlap=float(self.supported.mean()),
            target_overlap=self.covered,
            verdict=self.verdict,
            reason=self.reason,
        )

    def for_caller(self, template: Prepared, target: Prepared) -> "Wrapping":
        """For the same shapes with their rows that are not finite."""
        return replace(
            self,
            template=template.as_given(),
            target=target.as_given(),
            vertices=template.expand(self.vertices, np.nan),
            supported=template.expand(self.supported, False),
            layers=(template.expand(self.layers[0], 0), target.expand(self.layers[1], 0)),
        )

    def as_start(self) -> InitialMap:
        """For the next frame of a performance."""
        points = self.vertices[np.isfinite(self.template.vertices).all(1)]
        known = self.mirrored, self.verdict, self.reason
        return InitialMap(points, np.ones(len(points)), *known, in_place=True)

    def _details(self) -> dict[str, Any]:
        gaps = self.gap[self.supported]
        return {
            "supported": float(self.supported.mean()),
            "covered": self.covered,
            "mean_gap": float(gaps.mean()) if len(gaps) else None,
            "strain": self.strain,
            "mirrored": self.mirrored,
            "method": self.method,
            "template_vertices": len(self.vertices),
            "target_vertices": len(self.target.vertices),
        }

    def __repr__(self) -> str:
        return f"<Wrapping: {len(self.vertices):,} vertices, {self.verdict}: {self.reason}>"

"""The result of `wrap`."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from homolog.io import deform_shape
from homolog.matching import Correspondence
from homolog.shape import Shape, Verdict
from homolog.stages import Stage, stages_json
from homolog.typing import Floats, Mask
from homolog.wrapping.mapping import finite_surface, map_between


@dataclass(frozen=True, eq=False, repr=False)
class Wrapping:
    """A template laid onto a target. A vertex that was not finite stays so."""

    template: Shape
    target: Shape
    vertices: Floats  # (n, 3) the template's, in their order, in the target's frame
    supported: Mask  # (n,) whether the target has a surface at the vertex, and put it there
    verdict: Verdict
    reason: str
    covered: float  # the share of the target's area that the template lies on
    strain: float  # how far the template is from its own form: 0.1 is an edge off by a tenth
    mirrored: bool  # whether it is the template's mirror image, whose faces then point inward
    method: str  # where the fit started from
    stages: tuple[Stage, ...] = ()
    _start: Correspondence = field(kw_only=True)

    @cached_property
    def shape(self) -> Shape:
        """The template with new positions and normals, and all else as it was."""
        return deform_shape(self.template, self.vertices, into=self.target)

    @cached_property
    def gap(self) -> Floats:
        """(n,) each vertex's distance from the target, in the target's unit."""
        finite = np.isfinite(self.vertices).all(1)
        gap = np.full(len(finite), np.nan)
        gap[finite] = finite_surface(self.target)[0].project(self.vertices[finite]).distances
        return gap

    @cached_property
    def correspondence(self) -> Correspondence:
        """The map that the wrap makes, which is finer than the one that it started from."""
        return map_between(
            self._start, self.vertices, self.supported, self.mirrored, self.verdict, self.reason
        )

    def to_dict(self) -> dict[str, Any]:
        """A summary that JSON can hold."""
        gaps = self.gap[self.supported]
        return {
            "verdict": self.verdict,
            "reason": self.reason,
            "supported": float(self.supported.mean()),
            "covered": self.covered,
            "mean_gap": float(gaps.mean()) if len(gaps) else None,
            "strain": self.strain,
            "mirrored": self.mirrored,
            "method": self.method,
            "template_vertices": len(self.vertices),
            "target_vertices": len(self.target.vertices),
            "stages": stages_json(self.stages),
        }

    def __repr__(self) -> str:
        return f"<Wrapping: {len(self.vertices):,} vertices, {self.verdict}: {self.reason}>"

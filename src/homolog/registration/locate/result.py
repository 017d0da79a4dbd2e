"""What `locate` returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from homolog.inputs.prepared import Prepared
from homolog.shape import Floats, Indices, Verdict
from homolog.stages import Result


@dataclass(frozen=True, eq=False, repr=False)
class Instance:
    """One copy of the model."""

    transform: Floats  # (4, 4) model coordinates into the scan's frame
    verdict: Verdict  # "good" or "ambiguous"
    probability: float  # that all of the model lies within a tenth of its diameter of a real copy
    visible: float  # the share of its image that shows; with no viewpoint, of its best side
    indices: Indices  # of the scan's points that lie on it. No point belongs to two copies
    rmse: float  # of those points, along the model's normals, in the scan's unit

    def __repr__(self) -> str:
        shares = f"probability {self.probability:.2f}, {self.visible:.0%} visible"
        return f"<Instance: {self.verdict}, {shares}, {len(self.indices):,} points>"


@dataclass(frozen=True, eq=False, repr=False)
class Location(Result):
    """The copies of a model in a scan. The verdict is that of the likeliest, or "failed"."""

    instances: tuple[Instance, ...]  # the likeliest first
    unit_factor: float  # from the model's unit to the scan's; every transform includes it
    viewpoint: Floats | None  # that was used
    model: Prepared = field(repr=False)
    scan: Prepared = field(repr=False)

    @property
    def labels(self) -> Indices:
        """For each of the scan's points its copy, counted from 1, or 0."""
        labels = np.zeros(self.scan.count, np.int32)
        for number, instance in enumerate(self.instances, 1):
            labels[instance.indices] = number
        return labels

    def _details(self) -> dict[str, Any]:
        shown = "transform", "verdict", "probability", "visible", "rmse"
        instances = [
            {"copy": number, **{key: getattr(each, key) for key in shown}}
            | {"points": len(each.indices)}
            for number, each in enumerate(self.instances, 1)
        ]
        return {
            "instances": instances,
            "unit_factor": self.unit_factor,
            "viewpoint": self.viewpoint,
        }

    def __repr__(self) -> str:
        count = len(self.instances)
        return f"<Location: {self.verdict}, {count} {'copy' if count == 1 else 'copies'}>"

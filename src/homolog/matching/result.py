"""The result of `match`: a dense map in both directions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from homolog.geometry.surface import Surface, blend, finite_surface
from homolog.inputs.prepared import Prepared
from homolog.io.map_file import Doubt, VertexMap, read_map, write_map
from homolog.io.values import write_indices
from homolog.shape import Floats, Indices, InputError, Mask, PathLike, Shape
from homolog.stages import Result

_SUMMARY_FIELDS = ("method", "mirrored", "probability", "overlap", "target_overlap", "proposer")


@dataclass(frozen=True, eq=False, repr=False)
class Correspondence(Result):
    """A map from every source vertex to a point on the target, and back.

    A vertex that is not finite has index -1, a NaN point and confidence 0.
    """

    source: Shape
    target: Shape
    forward: VertexMap
    backward: VertexMap
    method: str  # where the map came from: learned, rigid, spectral, landmarks or paper
    mirrored: bool = False  # whether it lays the source's mirror image onto the target
    probability: float | None = None  # that the map is right; None if nothing has checked it
    overlap: float | None = None  # the share of the source's area that the target has too
    target_overlap: float | None = None
    loose_pieces: tuple[int, int] = (0, 0)  # of each shape: left out, they follow what is nearest
    proposer: str | None = None  # the one whose map won
    doubts: tuple[tuple[Doubt, ...], tuple[Doubt, ...]] = ((), ())  # on each shape, largest first

    @cached_property
    def indices(self) -> Indices:
        """(n,) each source vertex's target vertex."""
        return self.forward.nearest.astype(np.int64)

    @property
    def faces(self) -> Indices:
        """(n,) the target face that each source vertex lands in; -1 if the target is a cloud."""
        return self.forward.faces

    @property
    def corners(self) -> Indices:
        """(n, 3) the target vertices that `weights` mix: a face's, or three points of a cloud."""
        return self.forward.corners

    @cached_property
    def weights(self) -> Floats:
        """(n, 3) barycentric weights."""
        # Summing to 1 in double precision keeps points exact far from the origin.
        weights = self.forward.weights.astype(np.float64)
        totals = weights.sum(1, keepdims=True)
        return weights / np.where(totals > 0, totals, np.nan)

    @cached_property
    def points(self) -> Floats:
        """(n, 3) each source vertex as a point on the target's surface."""
        return blend(self.target.vertices, self.corners, self.weights)

    @property
    def deformed(self) -> Floats:
        """(n, 3) the source as deformed onto the target, before it was projected onto it.

        Where the target has a hole or ends, the source keeps its own form.
        """
        return self.points + self.forward.offsets

    @property
    def confidence(self) -> Floats:
        """(n,) in [0, 1]."""
        return self.forward.confidence

    @property
    def shared(self) -> Mask:
        """(n,) whether the target has the vertex's counterpart. The others land nearest to it."""
        return self.forward.shared

    def inverse(self) -> "Correspondence":
        """The map from the target to the source."""
        back = replace(
            self,
            source=self.target,
            target=self.source,
            forward=self.backward,
            backward=self.forward,
            overlap=self.target_overlap,
            target_overlap=self.overlap,
            loose_pieces=(self.loose_pieces[1], self.loose_pieces[0]),
            doubts=(self.doubts[1], self.doubts[0]),
        )
        own = self._own_notes()
        return replace(back, notes=(*back._own_notes(), *(n for n in self.notes if n not in own)))

    def _own_notes(self) -> tuple[str, ...]:
        """The notes that follow from the other fields."""
        notes = []
        for side, role in enumerate(("source", "target")):
            if count := self.loose_pieces[side]:
                pieces = f"{count} loose piece{'s' * (count > 1)}"
                notes.append(f"the {role} has {pieces}, mapped with the nearest surface")
            for position, share in self.doubts[side] if self.verdict != "failed" else ():
                place = ", ".join(f"{each:.6g}" for each in position)
                notes.append(f"{share:.0%} of the {role}, around ({place}), may be misplaced")
        return tuple(notes)

    def map_points(self, points: ArrayLike) -> Floats:
        """Points on or near the source, (k, 3) or (3,), as points on the target's surface."""
        try:
            given = np.asarray(points, np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"points: not an array of numbers: {error}") from error
        if given.ndim not in (1, 2) or given.shape[-1] != 3:
            raise InputError(f"points: expected the shape (k, 3), not {given.shape}")
        rows = given.reshape(-1, 3)
        finite = np.isfinite(rows).all(1)
        (source, kept, _), (target, _, _) = self._surfaces
        start = source.project(rows[finite])
        moved = blend(self.points, kept[start.corners], start.weights)
        mapped = np.full(rows.shape, np.nan)
        mapped[finite] = target.project(moved).points
        return mapped.reshape(given.shape)

    def transfer(
        self,
        values: ArrayLike,
        kind: Literal["auto", "labels", "smooth"] = "auto",
        *,
        nearest: bool = False,
        per: Literal["auto", "vertex", "face"] = "auto",
    ) -> NDArray[Any]:
        """One value, or row of values, per source vertex, as one per target vertex.

        "labels" copies a vertex's value and "smooth" interpolates; "auto" interpolates floats
        only. A target vertex without a counterpart gets NaN, -1, "" or False, unless it is to
        take the `nearest` value. Unsigned labels become signed where they need a -1.

        Values `per` face come out per face, or per point of a cloud, and are always copied. "auto"
        tells by their number.
        """
        values = np.asarray(values)
        if kind not in ("auto", "labels", "smooth"):
            raise InputError(f"kind must be 'auto', 'labels' or 'smooth', not {kind!r}")
        vertices, faces = self.source.vertices, self.source.faces
        counts = {"vertex": len(vertices), "face": 0 if faces is None else len(faces)}
        fitting = [k for k, n in counts.items() if per in (k, "auto") and values.shape[:1] == (n,)]
        if not fitting or not len(values):
            either = f" or {counts['face']:,} faces" * bool(counts["face"])
            raise InputError(
                f"values: expected one for each of the source's {len(vertices):,} vertices{either}"
                f", not the shape {values.shape}"
            )
        if fitting[0] == "face":
            rows, shared = self._source_faces
            return _blanked(values[rows], rows < 0 if nearest else ~shared)
        back = self.inverse()
        if kind == "smooth" or (kind == "auto" and values.dtype.kind in "fc"):
            if values.dtype.kind not in "biufc":
                raise InputError(f"values: cannot interpolate {values.dtype}; use kind='labels'")
            # A corner of no weight must not pass on its NaN.
            corners = np.where(back.weights > 0, back.corners, back.indices[:, None])
            carried = blend(values, corners, back.weights)
            carried = carried.astype(values.dtype) if values.dtype.kind in "fc" else carried
        else:
            carried = values[back.indices]
        return _blanked(carried, back.indices < 0 if nearest else ~back.shared)

    @cached_property
    def _source_faces(self) -> tuple[Indices, Mask]:
        """The source's face for each of the target's, or -1, and whether it is a counterpart."""
        back, faces = self.inverse(), self.target.faces
        if faces is None:
            return back.faces, back.shared
        corners = back.points[faces]
        # Where the map tears, the middle of the corners is nowhere, and one of them must do.
        middles = np.median(corners, axis=1)
        gaps = np.linalg.norm(corners - middles[:, None], axis=2)
        whole = np.nan_to_num(gaps.max(1)) <= 4 * np.nanmedian(gaps.max(1))
        places = np.where(whole[:, None], corners.mean(1), middles)
        rows, finite = np.full(len(faces), -1), np.isfinite(places).all(1)
        surface, _, kept = self._surfaces[0]
        rows[finite] = kept[surface.project(places[finite]).faces]
        return rows, finite & (back.shared[faces].sum(1) >= 2)

    def _details(self) -> dict[str, Any]:
        return {
            "mean_confidence": float(self.confidence.mean()),
            **{name: getattr(self, name) for name in _SUMMARY_FIELDS},
            "loose_pieces": list(self.loose_pieces),
            "doubts": [each._asdict() for each in self.doubts[0]],
            "target_doubts": [each._asdict() for each in self.doubts[1]],
            "source_vertices": len(self.source.vertices),
            "target_vertices": len(self.target.vertices),
        }

    def save(self, path: PathLike) -> None:
        """Write an .npz file that holds both directions and both shapes' geometry.

        Under a name in .txt, .csv or .npy, write `indices` alone, numbered by file row.
        """
        if Path(path).suffix.lower() in (".txt", ".csv", ".npy"):
            write_indices(Path(path), self.indices, self.source, self.target)
            return
        summary = self.to_dict()
        del summary["stages"]  # so that the same input gives the same file
        parts = {name: getattr(self, name) for name in ("source", "target", "forward", "backward")}
        write_map(path, summary, **parts)

    @classmethod
    def between(
        cls, inputs: tuple[Prepared, Prepared], maps: Sequence[VertexMap], **fields: Any
    ) -> "Correspondence":
        """From maps of the finite vertices, which are all that the stages see."""
        source, target = inputs
        forward = maps[0].renumbered(source.count, source.kept, target.kept)
        backward = maps[1].renumbered(target.count, target.kept, source.kept)
        fit = cls(source.as_given(), target.as_given(), forward, backward, **fields)
        return replace(fit, notes=(*fit._own_notes(), *fit.notes))

    @classmethod
    def load(cls, path: PathLike) -> "Correspondence":
        return cls(**read_map(path))

    @cached_property
    def _surfaces(self) -> list[tuple[Surface, np.ndarray, np.ndarray]]:
        return [finite_surface(shape.vertices, shape.faces) for shape in (self.source, self.target)]

    def __repr__(self) -> str:
        counts = f"{len(self.source.vertices):,} to {len(self.target.vertices):,} vertices"
        return f"<Correspondence: {counts}, {self.verdict}: {self.reason}>"


def _blanked(values: NDArray[Any], rows: Mask) -> NDArray[Any]:
    if not rows.any():
        return values
    if values.dtype.kind == "u":
        values = values.astype(f"i{min(2 * values.itemsize, 8)}")
    blanks = {"i": -1, "f": np.nan, "c": np.nan, "O": None}
    values[rows] = blanks.get(values.dtype.kind, np.zeros((), values.dtype))
    return values

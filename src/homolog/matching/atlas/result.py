"""The result of `atlas`, and its file."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, get_args

import numpy as np

from homolog.io.stored import StoredFormat
from homolog.matching.atlas import statistics
from homolog.matching.atlas.model import ShapeModel
from homolog.matching.atlas.placing import placed
from homolog.matching.atlas.rounds import Solver, compared, wrapped_onto_all
from homolog.matching.atlas.settings import SETTINGS
from homolog.matching.atlas.specimen import Specimen
from homolog.matching.atlas.statistics.design import listed
from homolog.matching.atlas.tasks import specimen_sources
from homolog.matching.transfer.pooling import disputed
from homolog.parallel import Runner
from homolog.shape import (
    Floats,
    InputError,
    Landmarks,
    Mask,
    Method,
    PathLike,
    Shape,
    ShapeLike,
    Verdict,
)
from homolog.stages import Result

STORED = StoredFormat("atlas", 1)
_ARRAYS = "vertices", "supported", "scores", "landmarks", "spread"  # of each specimen
_FACTS = "name", "verdict", "reason", "mirrored", "strain", "space", "in_model"
_MARK_FACTS = "names", "space", "descriptions", "unit", "markup"


@dataclass(frozen=True, eq=False, repr=False)
class Atlas(ShapeModel, Result):
    """A shape model, and k specimens in it. Arrays have a row for each, in the order given."""

    specimens: tuple[Specimen, ...]
    verdict: Verdict = field(init=False)  # these two follow from the specimens
    reason: str = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "verdict", self._verdict())
        object.__setattr__(self, "reason", self._reason())

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.specimens]

    @property
    def verdicts(self) -> list[Verdict]:
        return [each.verdict for each in self.specimens]

    @cached_property
    def vertices(self) -> Floats:
        """(k, n, 3) the mean's vertices on each specimen, in its own frame."""
        return self._stacked("vertices")

    @cached_property
    def landmarks(self) -> Floats:
        """(k, l, 3) in each specimen's own frame."""
        return self._stacked("landmarks")

    @property
    def spread(self) -> Floats:
        """(k, l) how far the estimates of each landmark lie apart; NaN for pseudo-landmarks."""
        return self._stacked("spread")

    @property
    def scores(self) -> Floats:
        """(k, m) along the components."""
        return self._stacked("scores")

    @cached_property
    def sizes(self) -> Floats:
        """(k,) the centroid sizes of `vertices`."""
        return self._stacked("size")

    @property
    def mirrored(self) -> Mask:
        """(k,) whether each is the mean's mirror image."""
        return self._stacked("mirrored")

    @property
    def ranking(self) -> list[int]:
        """The specimens' indices, from the one that most needs a look to the least."""
        verdicts = [get_args(Verdict).index(each.verdict) for each in self.specimens]
        strain = np.nan_to_num(self._stacked("strain"), nan=1e9)
        doubt = strain + [1 - each.supported.mean() for each in self.specimens]
        return np.lexsort((doubt, verdicts))[::-1].tolist()

    def _verdict(self) -> Verdict:
        good, failed = (self.verdicts.count(each) for each in ("good", "failed"))
        count = len(self.specimens)
        if good == count and not self._disputed():
            return "good"
        return "failed" if 2 * failed >= count else "ambiguous"

    def _reason(self) -> str:
        count, doubted = len(self.specimens), len(self.specimens) - self.verdicts.count("good")
        text = f"the mean fits {count - doubted:,} of {count:,} specimens well"
        if doubted:
            text += f"; check {self._listed(self.ranking[:doubted])}"
        if names := self._disputed():
            text += f"; the marked specimens put these landmarks in different places: {names}"
        if self.mirrored.any():
            text += f"; mirrored: {self._listed(np.flatnonzero(self.mirrored).tolist())}"
        return text

    def _disputed(self) -> str:
        return disputed(self.mean_landmarks.names, self.mean_spread, self.mean)

    def shape_of(self, index: int) -> Shape:
        """A specimen in the mean's topology. A mirrored one has its faces turned to point out."""
        specimen, faces = self.specimens[index], self.mean.faces
        faces = faces[:, ::-1] if specimen.mirrored and faces is not None else faces
        return Shape(specimen.vertices, faces, space=specimen.space)

    def contrast(
        self,
        groups: statistics.Variable,
        *,
        covariates: statistics.Covariates = None,
        permutations: int = SETTINGS.permutations,
        alpha: float = 0.05,
        seed: int = 0,
        name: str = "group",
    ) -> statistics.Contrast:
        """Whether groups differ in shape, and where.

        groups: one for each specimen, in their order or as a dict by name; None leaves one out.
        covariates: what to allow for first. "size", a value for each specimen, or a dict of such.
        alpha: the chance that any vertex is `significant` if the groups do not differ.
        """
        options = statistics.Options(covariates, permutations, alpha, seed)
        return statistics.contrast(self._sample(), groups, name, options)

    def regress(
        self,
        values: statistics.Variable,
        *,
        covariates: statistics.Covariates = None,
        permutations: int = SETTINGS.permutations,
        alpha: float = 0.05,
        seed: int = 0,
        name: str = "the value",
    ) -> statistics.Regression:
        """Whether shape changes with a number, or with "size". The rest is as for `contrast`."""
        options = statistics.Options(covariates, permutations, alpha, seed)
        return statistics.regression(self._sample(), values, name, options)

    def asymmetry(self) -> statistics.Asymmetry:
        """Each specimen's, for a structure that is symmetric about a plane."""
        return statistics.asymmetry(self._sample())

    def place(self, shape: ShapeLike, *, threads: int | None = None) -> Specimen:
        """A new specimen's vertices, landmarks, scores and verdict. The model stays as it is."""
        return self._place_one(shape, threads).specimens[0]

    def complete(self, shape: ShapeLike, *, threads: int | None = None) -> Shape:
        """A broken specimen in the mean's topology, with what it lacks as the model expects it."""
        return self._place_one(shape, threads).shape_of(0)

    def place_all(
        self,
        shapes: PathLike | Iterable[ShapeLike],
        *,
        allow_outside: bool = False,
        segment: str | int | Sequence[str | int] = (),
        threshold: float | None = None,
        method: Method = "auto",
        model: PathLike | None = None,
        seed: int = 0,
        threads: int | None = None,
        runner: Runner | None = None,
    ) -> "Atlas":
        """The same model with these specimens in place of its own. Options are as for `atlas`."""
        with runner or Runner(threads=threads) as runner:
            solver = Solver.checked(method, model, seed, runner)
            reading = {"allow_outside": allow_outside, "segment": segment, "threshold": threshold}
            sources = specimen_sources(shapes, runner, reading)
            if not sources:
                raise InputError("shapes: there is no specimen to place")
            found = wrapped_onto_all(
                "wrapping", self.mean, sources, [None] * len(sources), solver, runner
            )
            found = placed(self, sources, compared(found, self.specimens), solver, runner)
        return replace(self, specimens=tuple(found))

    def _details(self) -> dict[str, Any]:
        return {
            "vertices": len(self.mean.vertices),
            "landmarks": len(self.mean_landmarks),
            "keep_size": self.size is None,
            "variances": self.variances.tolist(),
            "specimens": [
                {name: getattr(each, name) for name in ("name", "verdict", "reason", "mirrored")}
                | {"in_model": each.in_model, "supported": float(each.supported.mean())}
                | {"strain": each.strain, "size": each.size}
                for each in self.specimens
            ],
        }

    def save(self, path: PathLike) -> None:
        """Write an .npz file for `load_atlas`."""
        marks, faces = self.mean_landmarks, self.mean.faces
        header = {
            "size": self.size,
            "notes": self.notes,
            "space": self.mean.space,
            "landmarks": {name: getattr(marks, name) for name in _MARK_FACTS},
            "specimens": [
                {name: getattr(each, name) for name in _FACTS} for each in self.specimens
            ],
        }
        arrays = {name: self._stacked(name) for name in _ARRAYS} | {
            "mean": self.mean.vertices,
            "faces": np.empty((0, 3), np.int32) if faces is None else faces,
            "components": self.components,
            "variances": self.variances,
            "mean_landmarks": marks.points,
            "mean_spread": self.mean_spread,
        }
        STORED.save(path, header, arrays)

    def _place_one(self, shape: ShapeLike, threads: int | None) -> "Atlas":
        found = self.place_all([shape], threads=threads)
        if not (specimen := found.specimens[0]).readable:
            raise InputError(f"{specimen.name}: {specimen.reason}")
        return found

    def _sample(self) -> statistics.Sample:
        return statistics.Sample(self, self.specimens)

    def _stacked(self, name: str) -> Any:
        return np.array([getattr(each, name) for each in self.specimens])

    def _listed(self, rows: list[int]) -> str:
        return listed([self.specimens[row].name for row in rows], 5)

    def __repr__(self) -> str:
        return f"<Atlas: {len(self.specimens):,} specimens, {self.verdict}: {self.reason}>"


def load_atlas(path: PathLike) -> Atlas:
    """What `Atlas.save` or `homolog atlas` wrote."""
    with STORED.opened(path) as (header, arrays):
        found = _from_arrays(header, dict(arrays))
        if not _is_intact(found):
            raise InputError(f"{path}: the atlas is damaged: its parts do not fit each other")
    return found


def _from_arrays(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Atlas:
    faces = arrays["faces"]
    return Atlas(
        Shape(arrays["mean"], faces if len(faces) else None, space=header["space"]),
        arrays["components"],
        arrays["variances"],
        header["size"],
        Landmarks(points=arrays["mean_landmarks"], **header["landmarks"]),
        arrays["mean_spread"],
        tuple(
            Specimen(**facts, **{name: arrays[name][row] for name in _ARRAYS})
            for row, facts in enumerate(header["specimens"])
        ),
        notes=tuple(map(str, header.get("notes", ()))),
    )


def _is_intact(found: Atlas) -> bool:
    count, modes, marks = len(found.mean.vertices), len(found.variances), len(found.mean_landmarks)
    sizes = [(count, 3), (count,), (modes,), (marks, 3), (marks,)]
    faces = np.zeros((1, 3), int) if found.mean.faces is None else found.mean.faces
    return (
        (found.mean.vertices.shape, found.components.shape) == ((count, 3), (modes, count, 3))
        and found.mean_spread.shape == (marks,)
        and faces.dtype.kind in "iu"
        and faces.shape[1:] == (3,)
        and 0 <= faces.min() <= faces.max() < count
        and all(
            [getattr(each, name).shape for name in _ARRAYS] == sizes
            and each.verdict in get_args(Verdict)
            for each in found.specimens
        )
    )

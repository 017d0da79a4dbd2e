"""What the caller asked of `register`, checked."""

from dataclasses import dataclass, field

import numpy as np

from homolog.geometry.rigid import principal_axes
from homolog.inputs.checks import checked_direction, checked_landmarks
from homolog.inputs.prepared import Prepared
from homolog.models import Model, load_model
from homolog.parallel.threads import SERIAL, Workers
from homolog.registration.reduction import Normalised, normalise
from homolog.shape import Both, Direction, InputError, LandmarkPairs, Method, PathLike
from homolog.stages import StageLog


@dataclass(frozen=True, eq=False)
class Problem:
    """Positions and poses are in the files' coordinates."""

    model: Model | None = None  # describes the samples; None for the classical description
    shapes: tuple[Prepared, ...] = ()  # with none, no proposer can ask for another voxel
    method: Method = "auto"
    init: np.ndarray | None = None
    keep_init: bool = False  # it is a listed rival, which only needs its last refinement
    landmarks: Both | None = None
    up: Both | None = None  # unit vectors
    planes: Both | None = None  # a point of each shape; with `up`, the two stay at one height
    scale: bool = False
    voxel: float | None = None
    seed: int = 0
    workers: Workers = SERIAL
    log: StageLog = field(default_factory=lambda: StageLog("register"))

    def normalised(self) -> tuple[Normalised, Normalised]:
        def of(side: int) -> Normalised:
            shape, key = self.shapes[side], ("normalised", self.seed)
            return shape.cached(key, lambda: normalise(shape.shape, shape.name, self.seed))

        return self.workers.both(of)


def network_for(method: Method, path: PathLike | None) -> Model | None:
    """The model that describes the samples."""
    if method in ("classical", "paper"):
        return None
    return load_model(path, "register", 1).checked("registrar")  # our threads share out its passes


def checked_up(up: Direction | tuple[Direction, Direction] | None) -> Both | None:
    if up is None:
        return None
    source, target = up if isinstance(up, tuple | list) and len(up) == 2 else (up, up)
    return checked_direction(source, "up"), checked_direction(target, "up")


def checked_picks(landmarks: LandmarkPairs | None, levelled: bool) -> Both | None:
    """Landmarks that fix a pose: three off one line, or two if the vertical is known."""
    picks = checked_landmarks(landmarks)
    for points in picks or ():
        spreads = principal_axes(points)[1]
        if spreads[2 if levelled else 1] <= 1e-6 * spreads[2]:
            wanted = "two distinct pairs" if levelled else "three pairs that are not on one line"
            raise InputError(f"landmarks: a pose needs {wanted}; {len(points)} were given")
    return picks

"""Two reduced shapes, and everything else that the later stages work from."""

from dataclasses import dataclass, field

import numpy as np

from homolog.inputs.checks import checked_landmarks
from homolog.inputs.prepared import Prepared, prepare
from homolog.matching.reduction import ReducedShape, reduce_shape
from homolog.matching.settings import SETTINGS, Settings
from homolog.models import Model
from homolog.parallel.threads import SERIAL, Workers
from homolog.shape import Both, InputError, LandmarkPairs, ShapeLike


@dataclass(frozen=True, eq=False)
class Description:
    """The network's output for both shapes' fine nodes."""

    descriptors: Both  # of unit length
    odds: Both  # the logarithm of the odds that the other shape has the node too
    mirrored: bool = False  # whether it saw the source's mirror image


@dataclass(frozen=True, eq=False)
class Opinion:
    """What the first descriptions together say of each fine node. Every map is held against it."""

    description: Description
    choices: Both  # the other shape's coarse node at which the most alike descriptor is,
    likeness: Both  # and the cosine of the two
    wavering: Both  # 1 where the descriptions choose far apart


@dataclass(frozen=True, eq=False)
class Problem:
    inputs: tuple[Prepared, Prepared]
    shapes: tuple[ReducedShape, ReducedShape]
    landmarks: Both | None  # in the reduced shapes' frames
    model: Model | None
    seed: int
    team: Workers
    settings: Settings
    descriptions: tuple[Description, ...] = ()  # from `describe`
    opinions: dict[bool, Opinion] = field(default_factory=dict)  # plain and mirrored, once asked


def reduce(
    source: ShapeLike,
    target: ShapeLike,
    *,
    landmarks: LandmarkPairs | None = None,
    model: Model | None = None,
    seed: int = 0,
    team: Workers = SERIAL,
    settings: Settings = SETTINGS,
) -> Problem:
    """The first stage: both shapes as node graphs."""
    places, inputs = checked_landmarks(landmarks), checked_inputs(source, target, settings)
    large = max(len(each.shape.vertices) for each in inputs) > settings.parallel_up_to
    shapes = (SERIAL if large else team).both(lambda k: reduce_shape(inputs[k], seed, settings))
    local = places and SERIAL.both(lambda k: on_surface(places[k], shapes[k], inputs[k].name))
    return Problem(inputs, shapes, local, model, seed, team, settings)


def checked_inputs(
    source: ShapeLike, target: ShapeLike, settings: Settings = SETTINGS
) -> tuple[Prepared, Prepared]:
    inputs = prepare(source, "the source"), prepare(target, "the target")
    for given in inputs:
        for what, factor in (("vertices", 1), ("faces", 2)):
            rows, most = getattr(given.shape, what), factor * settings.most_vertices
            if rows is not None and len(rows) > most:
                raise InputError(
                    f"{given.name}: too large to match: it has {len(rows):,} {what}, and the "
                    f"limit is {most:,}; decimate it first"
                )
    return inputs


def on_surface(places: np.ndarray, shape: ReducedShape, name: str) -> np.ndarray:
    """Landmarks in the reduced shape's frame, if they are on the shape."""
    gaps = shape.surface.project(places).distances
    if gaps.max() > 0.1 * shape.frame.unit:
        raise InputError(
            f"{name}: landmark {gaps.argmax()} lies {gaps.max():.3g} off the surface; "
            "check the landmarks' unit, frame and order of shapes"
        )
    return shape.local(places)

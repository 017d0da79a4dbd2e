"""The numbers of `locate`. Lengths are in diameters of the model."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    cell: float = 0.025  # the scan is averaged in cells of this size
    step: float = 0.045  # between the samples that vote; Drost et al. take a twentieth
    patch: float = 0.07  # the radius of a normal's patch, where the scan is dense enough
    pair_reach: float = 0.65  # longer pairs of the scan seldom lie on one copy
    # Between the samples that each propose a pose: in a small scan, and in a large one.
    reference_steps: tuple[float, float] = (0.07, 0.11)
    background: float = 0.9  # a flat region of a greater radius is no face of the model
    same: float = 0.1  # a pose is right if all of the model lies this close to a copy
    tried: int = 1500  # poses that get a few steps of ICP, at least
    judged: int = 160  # poses that get all steps, and a probability, at least
    upright_degrees: float = 20.0  # how far a copy may lean from `up`
    most_taken: float = 0.4  # of a copy's samples, the share that likelier copies may hold
    listed: float = 0.2  # the least probability of a copy that is returned
    good: float = 0.85  # and of one that is `good`
    least_spacings: float = 8.0  # across the model; with fewer, the scan cannot show it


SETTINGS = Settings()

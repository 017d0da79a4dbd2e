"""The tuned numbers for a scan against a mesh. Lengths are in the mesh's radii, unless said."""

from typing import NamedTuple


class Effort(NamedTuple):
    samples: int
    widths: tuple[float, ...]  # of ICP, step by step
    kept: int  # poses that go on


class Settings(NamedTuple):
    # Which meshes
    flat_share: float = 0.15  # of the area in large flat facets, for CAD; a scanned mesh has none
    most_faces: int = 500_000  # the grid of a finer mesh takes seconds, so it is searched with
    coarse_faces: int = 150_000  # about this many, and only the last fit is on its own faces
    symmetry: float = 0.003  # how far a symmetry may move the surface off itself
    # Reduce
    working_points: int = 30_000  # on which all poses are compared
    deciding_points: int = 400_000  # for poses that those do not tell apart
    fewest_points: int = 200
    plane_share: float = 0.05  # of the scan, for a plane to count as a support
    oversize: float = 1.05  # times the mesh's diameter: no part of it can be that plane
    retries: int = 2  # without a smaller plane, which may be a pallet
    plain_weight: float = 0.03  # of a point on the broadest face, beside one on a wall or a rim
    # Propose
    headings: int = 12  # about each axis; ICP turns a pose by half the step between them
    sweep_steps: int = 360  # a hole of 2% of the radius is met at least once
    sweep_width: float = 0.03  # allows for an axis that a keyway or a lug has moved
    sweep_poses: int = 160  # the best minima of all sweeps: a gear of 40 teeth has 80
    rounds: int = 4
    landmark_slack: float = 0.1  # how far rough picks may miss, beyond their own disagreement
    start_slack: float = 0.1  # a better pose this close to a given start is that start, refined
    most_tilt: float = 0.5  # radians from a given vertical, for a start
    # Refine
    exact_width: float = 0.03  # up to here the scan is a precise one; beyond, a depth camera's
    widest: float = 0.2
    far: Effort = Effort(100, (0.6, 0.4, 0.3, 0.2, 0.15, 0.1, 0.07), 40)
    near: Effort = Effort(300, (0.08, 0.05, 0.04, 0.03, 0.02), 24)
    leaders: int = 8  # first poses that are compared on all points
    hopeless: float = 0.25  # more misfit than the best on the samples: not compared on all points
    fine_samples: int = 1000
    final_points: int = 6000
    least_width: float = 2e-4  # for scans without noise
    most_sag: float = 0.004  # the allowance for flat faces that stand for a curve
    # Judge. A width is about 4 standard deviations of what is left between scan and mesh.
    apart: float = 6.0  # widths between poses that are different answers
    least_apart: float = 0.01
    most_apart: float = 0.15  # about 12 degrees, however noisy the scan
    least_step: float = 0.004  # between two poses' distances at a point, to count for one of them
    lead: float = 1.3  # points won for each one lost: neighbours err together, so a count misleads
    sigmas: float = 2.0  # of the sign test: eight points won and none lost decide
    holding_points: float = 4.0  # on walls across a motion, for ICP to fix it
    patch_widths: float = 5.0  # a patch this far off the mesh is not noise
    least_patch_depth: float = 0.005
    patch_points: int = 8
    settled: float = 0.9  # of some points on the mesh: they need no second attempt
    explained: float = 0.5  # of the scan on the mesh, for a pose to stand
    cluttered: float = 0.15  # or this much of each shape, where fixtures fill the scan
    mostly: float = 0.7  # of the scan on the mesh, for a patch that is off it to be a defect
    smallest_scan: float = 0.12  # a smaller one may be in another unit, and fits anywhere
    most_rivals: int = 8
    weighed: int = 8  # poses whose odds are found
    most_rescaling: float = 0.2  # logarithm; a fit that changes the scale by more has collapsed
    scale_widths: tuple[float, ...] = (0.15, 0.15, 0.1, 0.1, 0.07, 0.05, 0.03, 0.02)
    scale_rounds: int = 3  # of search and fit, for one guess of the scale


SETTINGS = Settings()

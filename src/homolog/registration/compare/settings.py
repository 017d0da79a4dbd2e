"""The tuned numbers of `compare`. A spacing is the root of the area that one scan point covers."""

from typing import NamedTuple


class Settings(NamedTuple):
    # Which points are on the part
    reach: float = 0.02  # of a mesh's diagonal: the default `max_distance`, below a clamp's height
    cloud_reach: float = 0.05  # the same for a cloud, whose changes may be large
    reach_in_tolerances: float = 3.0  # and at least this, so that a fault is seen before it is cut
    clear_sigmas: float = 5.0  # of the deviations: a point further out is clearly off the surface
    support_share: float = 0.02  # of the scan, for a plane to count as a table
    fewest_near: float = 0.25  # of the points that are no support, or the files are not aligned
    # Regions
    neighbours: tuple[int, int] = (11, 101)  # in a local median: more as the noise nears the band
    sharp_neighbours: int = 5  # in the median that keeps a scratch, and drops a lone spike
    fewest_points: int = 4
    fringe: float = 0.3  # of half the band: what lies this close to a limit joins regions up
    certainty: float = 1.2  # standard errors beyond the largest that chance would give
    most_regions: int = 1000
    # Coverage
    coverage_samples: int = 20_000  # on the reference, for a standard error below 0.4%
    seen_within: float = 1.3  # local spacings: random sampling leaves 0.5% of a surface further
    # Alignment
    fitted_points: int = 10_000  # on the datums, or on a free-form mesh
    fewest_datum_points: int = 20
    loose: float = 1e-4  # a motion of less stiffness is not fixed by them
    loose_by_noise: float = 0.05  # and more on a cloud, times its noise over its spacing, squared
    # M3C2
    cylinder_spacings: float = 2.5  # its radius, for about 20 points of the sparser cloud
    normal_radii: float = 2.0  # the patch for a normal, in radii of the cylinder
    off_axis: float = 0.55  # radii, of the reference's mean in it: 0.42 at its rim, and more beyond
    fewest_in_cylinder: int = 4  # for a standard deviation worth the name


SETTINGS = Settings()

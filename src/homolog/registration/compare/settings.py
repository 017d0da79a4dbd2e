"""The tuned numbers of `compare`. A spacing is the root of the area that one scan point covers."""

from typing import NamedTuple


class Settings(NamedTuple):
    # What explains a point
    tall: float = 0.02  # of a mesh's diagonal: below a clamp's height, and above most bulges
    tall_in_tolerances: float = 3.0  # and at least this, so that nothing within them is an object
    clear_sigmas: float = 5.0  # of the deviations: a point further out is clearly off the surface
    support_share: float = 0.02  # of the scan, for a plane to count as a table
    from_above: float = 0.2  # the seen faces' mean normal, along a table's: a closed shape has 0
    table_swell: float = 3.0  # of its thickness: a patch that stays this low is the table itself
    object_points: int = 8  # fewer together are outliers
    object_spacings: float = 2.0  # widens the steps within one object, whose flanks are sparse
    most_outliers: float = 0.1  # of the points on the part: more may be a surface, seen sparsely
    fewest_near: float = 0.25  # of the points that are not explained, or the files are not aligned
    # Lines of sight
    hidden_share: float = 0.15  # of a single view from afar, which a near sensor sees otherwise
    hidden_lead: float = 0.02  # a direction that hides this much more is still possible
    bare_share: float = 0.7  # of the points that it hides, which must lie behind gaps in the scan
    unseen_underside: float = 0.05  # of the points on the model: more under it are a scan of it
    face_on: float = 0.5  # the cosine from which a guessed direction is sure to show a face
    wrong_viewpoint: float = 0.5  # of the points near the model, on faces that look away from it
    grazing: float = 0.3  # the cosine below which a surface begins to drop out
    # Regions
    neighbours: tuple[int, int] = (11, 101)  # in a local median: more as the noise nears the band
    sharp_neighbours: int = 5  # in the median that keeps a scratch, and drops a lone spike
    fewest_points: int = 4
    fringe: float = 0.3  # of half the band: what lies this close to a limit joins regions up
    certainty: float = 1.2  # standard errors beyond the largest that chance would give
    change_spacings: float = 1.5  # widens the steps between means, which vary slowly
    box_spacings: float = 2.0  # around a region's points, so that its box holds those of a rescan
    most_regions: int = 1000
    chord_share: float = 0.05  # of half the band: what a CAD file's facets may take of it
    # Coverage
    coverage_samples: int = 20_000  # on the reference, for a standard error below 0.4%
    seen_within: float = 1.3  # local spacings: random sampling leaves 0.5% of a surface further
    # Alignment
    fitted_points: int = 10_000  # on the datums, or on a free-form mesh
    cloud_reach: float = 0.05  # of a cloud's diagonal: how far off its datums a scan may start
    fewest_datum_points: int = 20
    loose: float = 1e-4  # a motion of less stiffness is not fixed by them
    loose_by_noise: float = 0.05  # and more on a cloud, times its noise over its spacing, squared
    # M3C2
    cylinder_spacings: float = 2.5  # its radius, for about 20 points of the sparser cloud
    normal_radii: float = 2.0  # the patch for a normal, in radii of the cylinder
    off_axis: float = 0.55  # radii, of the reference's mean in it: 0.42 at its rim, and more beyond
    surrounded: float = 0.35  # the same, for a surface that clearly goes on all around
    faces_up: float = 0.2  # the mean normal's height, from which a piece is ground and no object
    fewest_in_cylinder: int = 4  # for a standard deviation worth the name


SETTINGS = Settings()

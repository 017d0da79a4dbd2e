"""From a shape to evenly spaced samples with normals, at the pair's one length: the voxel."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from homolog.geometry.neighbours import Tree, build_tree, neighbour_distances
from homolog.geometry.normals import Patches, fit_patches
from homolog.geometry.rigid import Frame
from homolog.geometry.sampling import face_areas, sample_faces
from homolog.geometry.scatter import spacing_from
from homolog.geometry.voxels import (
    Clusters,
    cell_keys,
    clustered,
    group,
    group_means,
    scrambled,
    thin,
    voxel_means,
)
from homolog.registration.depth_map import DepthMap, likely_depth_map
from homolog.registration.settings import SETTINGS
from homolog.shape import InputError, Shape

FEWEST_POINTS = 10
CLUSTER_GAP = 1.8  # voxels; a part of the network's input


@dataclass(frozen=True, eq=False)
class Normalised:
    """A shape's distinct points about their median, in units of their median distance from it."""

    frame: Frame
    points: np.ndarray  # in a shuffled order that does not depend on the file's
    tree: Tree
    spacing: float  # the root of the area that one point covers, in the file's unit
    suited_voxel: float  # for this shape alone, likewise

    @property
    def finest_voxel(self) -> float:
        """The smallest that its points can fill."""
        return self.spacing * (1.0 if len(self.points) <= SETTINGS.few_points else 1.4)


@dataclass(frozen=True, eq=False)
class Samples:
    """All lengths are in voxels. Rows of the per-sample arrays are rows of `tree.points`."""

    tree: Tree
    normals: np.ndarray  # (n, 3), of arbitrary sign
    flatness: np.ndarray  # (n,) 1 where the normal is sure; 0 on a line, or in a thicket
    roughness: np.ndarray  # (n,) the points' deviation from the patch's plane
    clusters: Clusters  # which stand for the samples where those are far away

    @property
    def points(self) -> np.ndarray:
        return self.tree.points


@dataclass(frozen=True, eq=False)
class Cloud(Samples):
    frame: Frame  # its unit is the voxel
    boundary: np.ndarray  # (n,) how far the patch's mean lies to one side: high at the scan's edge
    shuffled: np.ndarray  # all rows, in an order whose every prefix is spread over the cloud
    sparse: bool  # the samples are the shape's own points
    depth_map: DepthMap | None  # a sparse cloud is too thin to hide anything


def normalise(shape: Shape, name: str = "the shape", seed: int = 0) -> Normalised:
    points = _surface_points(shape, np.random.default_rng(seed))
    points = points.take(group(scrambled(points + 0.0))[1], axis=0)  # repeats become one point
    if len(points) < FEWEST_POINTS:
        cause = "all its points are identical" if len(points) == 1 else "too few distinct points"
        raise InputError(f"{name}: {cause}; a pose needs at least {FEWEST_POINTS} distinct points")
    centre = _middle(points.T.copy())
    points = points - centre
    reach = np.maximum.reduce(np.abs(points.T, order="C"))  # squares nothing, so cannot overflow
    radius = float(_middle(reach))
    points = points.compress(reach < 1e9 * radius, axis=0) / radius
    stretch = float(np.sqrt(_middle(np.einsum("ij,ij->i", points, points))))
    points /= stretch
    # Ties are broken by the row, in the low bits: a sort that need not be stable is far faster.
    keys = cell_keys(points, 1 / 1024) << 24 | np.arange(len(points), dtype=np.uint64)
    points = points.take(np.sort(keys).view(np.int64) & (1 << 24) - 1, axis=0)
    _refuse_line(points[:5000], name)
    tree, frame = build_tree(points), Frame(centre, radius * stretch)
    spacing = _rounded(float(np.median(spacing_from(neighbour_distances(tree, points[:400], 9)))))
    suited = _suited_voxel(points, spacing)
    return Normalised(frame, points, tree, spacing * frame.unit, suited * frame.unit)


def choose_voxel(shapes: Sequence[Normalised], size: float = 1.0, finer: float = 1.0) -> float:
    """One voxel for all, in the last one's unit. The first is taken as enlarged by `size`."""
    lengths = np.array([(each.suited_voxel, each.finest_voxel) for each in shapes])
    lengths[0] *= size
    suited, finest = lengths.T
    middle = max(np.exp(np.log(suited).mean()), suited.max() / SETTINGS.largest_ratio)
    # Few distinct values, so that a prepared target's description serves many sources.
    unit = shapes[-1].frame.unit
    return unit * _rounded(max(middle / finer, finest.max()) / unit, 6)


def downsample(shape: Normalised, voxel: float) -> Cloud:
    points, sparse = shape.points * (shape.frame.unit / voxel), shape.spacing > 0.8 * voxel
    fine = build_tree(points if sparse else voxel_means(points, 1 / 3))
    samples = points if sparse else group_means(fine.points, thin(fine, SETTINGS.sample_gap)[1])[0]
    patches = fit_patches(fine, samples, SETTINGS.patch_radius * (1.1 if sparse else 0.9))
    kept = np.flatnonzero(_on_surface(patches.masses))
    tree = build_tree(samples[kept])
    normals, spreads, offsets, _ = Patches(*(field[kept[tree.order]] for field in patches))
    least, middle, most = spreads.T
    flatness = (middle - least) / (middle + least + 0.1 * most + 1e-3) / 0.91
    sideways = offsets - normals * np.einsum("ij,ij->i", offsets, normals)[:, None]
    frame, boundary = Frame(shape.frame.centre, voxel), np.linalg.norm(sideways, axis=1)
    shuffled = np.argsort(tree.order)
    depth_map = None if sparse else likely_depth_map(tree.points[shuffled], normals[shuffled])
    fields = tree, normals, flatness, np.sqrt(least), clustered(tree, CLUSTER_GAP)
    return Cloud(*fields, frame, boundary, shuffled, bool(sparse), depth_map)


def _surface_points(shape: Shape, rng: np.random.Generator) -> np.ndarray:
    vertices, most = np.asarray(shape.vertices, np.float64), SETTINGS.working_points
    if shape.faces is not None and len(shape.faces):
        origin = vertices[shape.faces[0, 0]]
        size = np.abs(vertices[shape.faces[:1000]] - origin).max() or 1.0
        areas = face_areas((vertices - origin) / size, shape.faces)
        if areas.sum() > 1e-12:
            count = min(max(SETTINGS.mesh_points, len(vertices)), most)
            return sample_faces(vertices, shape.faces, count, rng, areas)
    if len(vertices) > most:
        return vertices[np.sort(rng.integers(len(vertices), size=most))]
    return vertices


def _middle(values: np.ndarray) -> np.ndarray:
    """The upper median of the last axis, which numpy finds ten times faster than the median."""
    half = values.shape[-1] // 2
    return np.partition(values, half).take(half, axis=-1)  # a view would keep all values alive


def _refuse_line(points: np.ndarray, name: str) -> None:
    points = points[np.abs(points).max(axis=1) < 100]
    points = points - points.mean(axis=0)
    spreads = np.linalg.eigvalsh(points.T @ points)
    if spreads[1] <= 1e-11 * spreads[2]:
        raise InputError(f"{name}: its points are collinear, so no rotation about them is fixed")


def _suited_voxel(points: np.ndarray, spacing: float) -> float:
    """The size at which the surface fills the set number of cells. Lone points count not."""
    sample = points[:24_000]
    finest = spacing * np.sqrt(len(points) / len(sample))
    size = max(0.2, 2 * finest)
    for _ in range(3):
        counts = np.bincount(group(cell_keys(sample, size))[0])
        voxel = _rounded(size * np.sqrt(max(int(np.sum(counts > 1)), 1) / SETTINGS.cells))
        size = max(voxel, 2 * finest)
    return voxel


def _rounded(length: float, steps: int = 24) -> float:
    """To the nearest of `steps` values an octave, so that rounding in the input changes nothing."""
    return float(2 ** (np.round(steps * np.log2(length) + 0.137) / steps))


def _on_surface(masses: np.ndarray) -> np.ndarray:
    """Outliers have far less around them than the typical point, however many samples they make."""
    typical = (masses**2).sum() / masses.sum()
    kept = masses > 1 + 0.07 * (typical - 1)
    return kept if np.count_nonzero(kept) >= min(len(masses), 10) else np.ones(len(masses), bool)

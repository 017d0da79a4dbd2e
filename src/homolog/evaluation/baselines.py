"""The classical methods that the papers compare with."""

from functools import cache
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from homolog.geometry.rigid import fit_rigid, moved
from homolog.shape import Shape

ICP_ROUNDS = 100


def icp(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Besl and McKay's point-to-point ICP: from the identity, with every point, to convergence."""
    tree, transform, before = KDTree(target), np.eye(4), None
    for _ in range(ICP_ROUNDS):
        nearest = tree.query(moved(source, transform))[1]
        if before is not None and np.array_equal(nearest, before):
            break
        transform, before = fit_rigid(source, target[nearest]), nearest
    return transform


@cache
def open3d() -> Any:
    """The module, or None if it is absent or lacks its system libraries."""
    try:
        import open3d
    except (ImportError, OSError):
        return None
    return open3d


def fgr(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Open3D's fast global registration, on FPFH at radii set by the target's size."""
    o3d = open3d()
    methods, search = o3d.pipelines.registration, o3d.geometry.KDTreeSearchParamHybrid
    length = 0.05 * np.linalg.norm(target - target.mean(0), axis=1).max()
    clouds, features = [], []
    with o3d.utility.VerbosityContextManager(o3d.utility.VerbosityLevel.Error):
        for points in (source, target):
            cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(np.array(points, float)))
            cloud.estimate_normals(search(3 * length, 30))
            cloud.orient_normals_towards_camera_location(points.mean(0))
            clouds.append(cloud)
            features.append(methods.compute_fpfh_feature(cloud, search(7 * length, 100)))
        option = methods.FastGlobalRegistrationOption(maximum_correspondence_distance=length / 2)
        o3d.utility.random.seed(0)
        found = methods.registration_fgr_based_on_feature_matching(*clouds, *features, option)
    return np.array(found.transformation)


def nearest(source: Shape, target: Shape) -> tuple[np.ndarray, np.ndarray]:
    """Nearest points between the centred shapes: what a network must beat to have learned."""
    first, second = (shape.vertices - shape.vertices.mean(0) for shape in (source, target))
    return KDTree(second).query(first)[1], KDTree(first).query(second)[1]

"""RGM's measures of a pose and of the matches behind it."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from homolog.evaluation.rigid_pairs import RigidPair
from homolog.geometry.rigid import moved

CLIP = 0.1


def pose_figures(pair: RigidPair, transform: np.ndarray) -> dict[str, float]:
    """Angles are in degrees. `recall` is 100 or 0, so that its mean is a percentage."""
    found, true = (Rotation.from_matrix(m[:3, :3]) for m in (transform, pair.transform))
    shift = transform[:3, 3] - pair.transform[:3, 3]
    angles = [r.as_euler("xyz", degrees=True) for r in (found, true)]
    mae_r, mae_t = np.abs(angles[0] - angles[1]).mean(), np.abs(shift).mean()
    source = moved(pair.source, transform)
    gaps = KDTree(pair.target).query(source)[0], KDTree(source).query(pair.target)[0]
    return {
        "mie_r": float(np.degrees((true.inv() * found).magnitude())),
        "mie_t": float(np.linalg.norm(shift)),
        "mae_r": float(mae_r),
        "mae_t": float(mae_t),
        "ccd": float(sum(np.minimum(gap, CLIP).mean() for gap in gaps)),
        "chamfer": float(sum(np.square(gap).mean() for gap in gaps)),
        "recall": 100.0 * bool(mae_r <= 1 and mae_t <= 0.1),
    }


def match_figures(matches: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """Both arguments hold each source point's partner, or -1."""
    right = np.sum((matches == truth) & (truth >= 0))
    return {
        "match_precision": float(right / max(np.sum(matches >= 0), 1)),
        "match_recall": float(right / max(np.sum(truth >= 0), 1)),
    }


def match_errors(pair: RigidPair, matches: np.ndarray) -> np.ndarray:
    """How far each source point, truly placed, is from its partner; NaN if it has none."""
    gaps = np.linalg.norm(moved(pair.source, pair.transform) - pair.target[matches], axis=1)
    return np.where(matches >= 0, gaps, np.nan)

"""Files that earlier releases wrote, with what those releases read from them. Never remake them."""

import json
from pathlib import Path

import numpy as np
import pytest

import homolog
from homolog.inputs.sources import sources_of
from homolog.registration.align.stored import read_poses

FOLDER = Path(__file__).parent / "data" / "stored"
EXPECTED = np.load(FOLDER / "expected.npz")


def test_a_map_of_format_1():
    fit = homolog.Correspondence.load(FOLDER / "map.npz")
    assert (fit.verdict, fit.reason, fit.method) == ("good", "it is known", "rigid")
    np.testing.assert_array_equal(fit.indices, EXPECTED["map_indices"])
    np.testing.assert_array_equal(fit.inverse().indices, EXPECTED["map_back"])
    np.testing.assert_allclose(fit.points, EXPECTED["map_points"])
    np.testing.assert_allclose(fit.confidence, EXPECTED["map_confidence"])


def test_an_atlas_of_format_1():
    model = homolog.load_atlas(FOLDER / "atlas.npz")
    np.testing.assert_allclose(model.mean.vertices, EXPECTED["atlas_mean"])
    for name in ("landmarks", "scores", "variances"):
        np.testing.assert_allclose(getattr(model, name), EXPECTED[f"atlas_{name}"])


def test_poses_of_format_1():
    poses = read_poses(FOLDER / "poses.json", sources_of(FOLDER / "scans", "scan"))
    np.testing.assert_allclose(poses, EXPECTED["transforms"])


@pytest.mark.parametrize(
    ("name", "load"), [("map", homolog.Correspondence.load), ("atlas", homolog.load_atlas)]
)
def test_a_newer_format_is_refused_by_name(name, load, tmp_path):
    arrays = dict(np.load(FOLDER / f"{name}.npz"))
    arrays["header"] = json.dumps(json.loads(str(arrays["header"])) | {"format_version": 99})
    np.savez(tmp_path / "new.npz", **arrays)
    with pytest.raises(homolog.InputError, match=f"new.npz: {name} format 99 needs a newer"):
        load(tmp_path / "new.npz")

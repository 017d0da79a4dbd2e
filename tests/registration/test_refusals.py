from importlib import import_module

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import homolog
from homolog.models.loader import shipped_path

CLOUD = np.random.default_rng(0).random((300, 3))
LINE = np.linspace(0, 1, 300)[:, None] * (1, 2, 3) + (4e5, 5e6, 10)


@pytest.mark.parametrize(
    ("points", "words"),
    [
        (CLOUD[:2], "too few"),
        (np.tile(CLOUD[:5], (50, 1)), "too few distinct"),
        (np.ones((300, 3)), "same place"),
        (LINE, "collinear"),
        ((LINE - LINE[0]).astype(np.float32), "collinear"),
    ],
)
def test_points_that_fix_no_pose(points, words):
    with pytest.raises(homolog.InputError, match=f"the source: .*{words}"):
        homolog.register(points, CLOUD)
    with pytest.raises(homolog.InputError, match=f"the target: .*{words}"):
        homolog.register(CLOUD, points)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": "icp"}, "method must be one of"),
        ({"method": "paper", "model": shipped_path("register")}, "needs an rgm model"),
        ({"method": "paper", "model": "rgm.onnx", "scale": True}, "neither init nor scale"),
        ({"method": "classical", "model": "mine.onnx"}, "uses no model"),
        ({"model": "absent.onnx"}, "no such model file"),
        ({"scale": 2.0}, "True or False"),
        ({"voxel": 0}, "above 0"),
        ({"voxel": np.nan}, "above 0"),
        ({"voxel": 1e-5}, "too small"),
        ({"voxel": 100}, "too large"),
        ({"up": "w"}, "up must be"),
        ({"up": ("z", (0, 0, 0))}, "up must be"),
        ({"rival": -1}, "rival must be"),
        ({"rival": 1}, "rival 1"),
        ({"landmarks": (CLOUD[:2], CLOUD[:2])}, "three pairs"),
        ({"landmarks": (LINE[:9], CLOUD[:9])}, "not on one line"),
        ({"landmarks": (CLOUD[:1], CLOUD[:1]), "up": "z"}, "two distinct"),
        ({"landmarks": (CLOUD[:3], CLOUD[:3]), "init": np.eye(4)}, "drop one"),
        ({"seed": -1}, "seed"),
        ({"threads": 0}, "threads"),
        ({"init": np.eye(3)}, "4 x 4"),
        ({"init": "pose"}, "4 x 4"),
        ({"init": np.full((4, 4), np.nan)}, "not finite"),
        ({"init": np.eye(4) + np.eye(4, k=-3)}, "transposed"),
        ({"init": np.diag([-1, 1, 1, 1])}, "mirrors"),
        ({"init": np.diag([2, 1, 1, 1])}, "stretches"),
        ({"init": np.diag([2, 2, 2, 1])}, "scale=True"),
    ],
)
def test_bad_options(options, words):
    with pytest.raises(homolog.InputError, match=words):
        homolog.register(CLOUD, CLOUD, **options)


def test_the_size_limit(monkeypatch):
    monkeypatch.setattr(import_module("homolog.io.validate"), "MAX_VERTICES", 299)
    with pytest.raises(homolog.InputError, match="300 vertices are more than the limit of 299"):
        homolog.register(CLOUD, CLOUD[:100])


@pytest.mark.filterwarnings("error")
@settings(max_examples=10, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 2**32), st.integers(40, 150), st.integers(-12, 12), st.booleans())
def test_any_cloud_that_spans_space_gets_a_proper_pose(seed, count, exponent, scale):
    rng = np.random.default_rng(seed)
    source = rng.standard_cauchy((count, 3)).round(seed % 3) * 10.0**exponent
    target = rng.random((count, 3)) * (1, 1, rng.choice([0, 1e-4, 1]))
    pose = homolog.register(source, target, scale=scale)
    rotation = pose.transform[:3, :3] / pose.scale
    np.testing.assert_allclose(rotation @ rotation.T, np.eye(3), atol=1e-9)
    assert np.isfinite(pose.transform).all()
    assert pose.verdict != "good"

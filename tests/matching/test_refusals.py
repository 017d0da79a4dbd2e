import numpy as np
import pytest
from demo_bodies import bodies, prepared_target

import homolog
from homolog.matching import Settings, reduce
from homolog.models.loader import shipped_path

POINT = np.zeros((1, 3))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "best"}, "method must be one of"),
        ({"method": "paper", "model": shipped_path("match")}, "needs an attpos model"),
        ({"method": "paper", "landmarks": (POINT, POINT)}, "takes none"),
        ({"model": shipped_path("register")}, "a model for register"),
        ({"method": "classical", "model": shipped_path("match")}, "uses no model"),
        ({"threads": 0}, "threads must be"),
        ({"seed": -1}, "seed must be"),
        ({"landmarks": POINT}, "expected two"),
        ({"landmarks": (POINT, np.zeros((2, 3)))}, "expected two"),
        ({"landmarks": (POINT, POINT + np.nan)}, "not finite"),
        ({"landmarks": (POINT + 1000, POINT)}, "off the surface"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(homolog.InputError, match=cause):
        homolog.match(prepared_target(), prepared_target(), **options)


@pytest.mark.parametrize(
    ("points", "cause"),
    [
        (np.eye(3), "too few points"),
        (np.tile(np.eye(3), (50, 1)), "too few points"),
        (np.outer(np.arange(200), [1, 2, 3]), "on one line"),
    ],
)
def test_shapes_without_a_surface_are_refused(points, cause):
    with pytest.raises(homolog.InputError, match=f"the source: .*{cause}"):
        homolog.match(points, prepared_target())


def test_the_size_limit_is_checked_before_any_work(monkeypatch):
    monkeypatch.delattr("homolog.matching.problem.reduce_shape")
    source = homolog.prepare(bodies()[0].mesh, "big.ply")
    with pytest.raises(homolog.InputError, match=r"big\.ply: too large"):
        reduce(
            source, prepared_target(), settings=Settings(most_vertices=len(bodies()[1].vertices))
        )


@pytest.mark.slow
@pytest.mark.parametrize(
    "shape",
    [
        (np.eye(3), np.array([[0, 1, 2]])),
        np.random.default_rng(0).normal(size=(32, 3)),
        np.vstack([np.random.default_rng(0).normal(size=(300, 3)) + shift for shift in (0, 1e4)]),
    ],
    ids=["one triangle", "fewest points", "two far heaps"],
)
def test_odd_shapes_get_a_whole_map(shape):
    fit = homolog.match(shape, shape)
    assert (fit.indices >= 0).all() and np.isfinite(fit.points).all()
    assert ((fit.confidence >= 0) & (fit.confidence <= 1)).all()

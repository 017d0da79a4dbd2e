"""What two files declare about their units, coordinate systems and axes."""

import machined_parts as made
import numpy as np
import pytest

import homolog
from homolog.geometry.rigid import moved

pyproj = pytest.importorskip("pyproj")
ORIGIN = np.array([194_000, 259_000, 120])
FOOT, SURVEY_FOOT = 0.3048, 1200 / 3937


def survey(seed, system, sizes=1.0, heap=0.0):
    rng = np.random.default_rng(seed)
    x, y = rng.uniform(-10, 10, (2, 4000))
    z = (
        np.sin(x / 3) * np.cos(y / 4)
        + heap * np.exp(-(x * x + y * y) / 8)
        + rng.normal(0, 0.005, 4000)
    )
    return homolog.Shape((np.c_[x, y, z] + ORIGIN) / sizes, crs=pyproj.CRS(system).to_wkt())


@pytest.mark.parametrize(
    ("system", "sizes"),
    [("EPSG:2991+6360", (1, 1, SURVEY_FOOT)), ("EPSG:2992+6360", (FOOT, FOOT, SURVEY_FOOT))],
)
def test_other_units_of_one_system_are_converted_and_places_keep_the_files_numbers(system, sizes):
    before, after = survey(0, system, sizes), survey(1, "EPSG:2991+5703", heap=1)
    found = homolog.compare(after, before, aligned=True, unit="m")
    (region,) = found.regions
    assert (found.fill, found.unit) == (pytest.approx(8 * np.pi, rel=0.03), "m")
    assert region.position * sizes - ORIGIN == pytest.approx((0, 0, 1), abs=0.5)
    assert moved(after.vertices, found.transform) == pytest.approx(after.vertices / sizes)
    assert "feet to metres" in found.notes[0]


@pytest.mark.parametrize(
    ("system", "name"), [("EPSG:26910+5703", "UTM zone 10N"), ("EPSG:2991+7968", "NGVD29")]
)
def test_two_systems_are_refused_by_name_unless_the_scan_is_aligned(system, name):
    pair = survey(1, system), survey(0, "EPSG:2991+5703")
    with pytest.raises(homolog.InputError, match=name):
        homolog.compare(*pair, aligned=True)
    assert name in homolog.compare(*pair, init=np.eye(4), method="classical").notes[0]


def test_ras_is_converted_to_lps():
    vertices, faces = made.mesh_of(made.box((5, 5, 0), (30, 20, 10)))
    ras = homolog.Shape(vertices * (-1, -1, 1), faces, space="RAS")
    found = homolog.compare(
        ras, homolog.Shape(vertices, faces, space="LPS"), aligned=True, tolerance=0.01
    )
    assert (found.passed, "RAS" in found.notes[0]) == (True, True)
    assert found.transform == pytest.approx(np.diag([-1, -1, 1, 1]))

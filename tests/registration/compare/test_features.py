"""The table of bores, bosses and planes."""

import json
from pathlib import Path

import machined_parts as made
import numpy as np
import pytest
from manifold3d import CrossSection, Manifold

import homolog
from homolog.geometry.primitives import primitives_of

BLOCK = Path(__file__).parents[2] / "data/cad/block.step"


def flange(sides, bore=20.0, shift=0.0, top=12.0):
    part = made.box((0, 0, 0), (60, 40, top)) + made.pin(45, 20, 8, sides, 1, 30)
    return part - made.pin(18 + shift, 20, bore / 2, sides) - made.pin(45, 20, 3, sides, -1, 5)


@pytest.mark.parametrize("sides", [36, 360])
def test_diameters_and_offsets_are_measured_whether_the_part_has_the_facets_or_not(sides):
    part, rng = flange(sides, 20.12, 0.15, 12.1), np.random.default_rng(0)
    points = made.scanned(part, rng, count=30_000, toward=(-0.6, -0.3, 1)).points
    found = homolog.compare(points, made.mesh_of(flange(36)), aligned=True, tolerance=0.5)
    bore, boss, hidden, *planes = found.features
    assert [each.kind for each in (bore, boss, hidden)] == ["bore", "boss", "bore"]
    assert [each.nominal for each in (bore, boss, hidden)] == pytest.approx([20, 16, 6])
    assert (bore.measured, boss.measured) == pytest.approx((20.12, 16), abs=0.02)
    assert (bore.offset, boss.offset) == pytest.approx((0.15, 0), abs=0.02)
    assert bore.position == pytest.approx((18, 20, 6))
    assert (hidden.seen, hidden.measured, hidden.offset) == (False, None, None)
    level = {round(each.position[2]): each for each in planes if abs(each.direction[2]) > 0.9}
    assert (level[12].offset, level[12].flatness) == pytest.approx((0.1, 0), abs=0.03)
    assert (level[0].seen, level[0].flatness, len(planes)) == (False, None, 8)
    assert json.loads(json.dumps(found.to_dict()))["features"][2]["measured"] is None


def test_a_fracture_is_not_taken_for_the_faces_that_it_crosses():
    part = flange(36)
    broken = part - made.box((-1, -1, -1), (10, 14, 20))
    points = made.scanned(
        broken, np.random.default_rng(0), count=12_000, toward=(-0.4, -0.4, 1)
    ).points
    features = homolog.compare(points, made.mesh_of(part), aligned=True).features
    level = {round(each.position[2]): each for each in features[3:] if abs(each.direction[2]) > 0.9}
    assert (level[0].seen, level[12].flatness < 0.05) == (False, True)


def test_a_bow_is_unflatness_and_a_tilt_is_not():
    x, y = np.random.default_rng(0).uniform(0, (60, 40), (8000, 2)).T
    z = 10 + 0.2 * (x / 30 - 1) ** 2 + 0.004 * y + np.random.default_rng(1).normal(0, 0.03, len(x))
    model = made.mesh_of(made.box((0, 0, 0), (60, 40, 10)))
    (top,) = [
        each for each in homolog.compare(np.c_[x, y, z], model, aligned=True).features if each.seen
    ]
    assert top.flatness == pytest.approx(0.2, abs=0.03)


def test_only_what_goes_more_than_half_way_round_is_a_bore_or_a_boss():
    plate, slot = (
        made.box((0, 0, 0), (90, 40, 8)),
        (made.pin(9, 9, 4, 36) + made.pin(25, 9, 4, 36)).hull(),
    )
    keyed = made.pin(50, 20, 7, 36) + made.box((40, 18, -1), (20, 4, 20))
    ball = Manifold.sphere(6, 36).translate((75, 15, 8))
    rounded = CrossSection.square((4, 16)).translate((0, 2)).offset(2, quality=24)
    post = (rounded ^ CrossSection.square((9, 30))).revolve(36).translate((15, 28, 2))
    found = primitives_of(
        *made.mesh_of(plate - slot - keyed - made.pin(90, 40, 9, 36) + ball + post)
    )
    assert [(each.is_hollow, round(2 * each.radius, 3)) for each in found.rounds] == [
        (True, 14),
        (False, 12),
    ]


def test_a_step_file_in_inches_is_converted_and_meshed_finely_enough_for_the_tolerance():
    pytest.importorskip("cascadio")
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, 2 * np.pi, 3000)
    wall = np.c_[12.7 + 6.35 * np.c_[np.cos(angles), np.sin(angles)], rng.uniform(1, 11, 3000)]
    found = homolog.compare(wall, BLOCK, aligned=True, tolerance=0.002, unit="mm", min_coverage=0)
    assert (found.passed, found.statistics["rms"] < 1e-4) == (True, True)
    assert "from inches to mm" in found.notes[0]
    assert (found.features[0].measured, *found.features[0].position) == pytest.approx(
        (12.7, 0.5, 0.5, 0.25), abs=1e-4
    )

"""Every point is accounted for: what is extra, missing or unseen gives no pass."""

import machined_parts as made
import numpy as np
import pytest

import homolog
from homolog import State

PLATE = made.box((0, 0, 0), (60, 40, 3))
MODEL = homolog.prepare(made.mesh_of(PLATE))
TABLE = made.table(PLATE, 12)
SLANTED = (0.3, 0.2, 1)


def scan_of(part, *around, toward=SLANTED, count=5000):
    return made.scanned(part, np.random.default_rng(0), around, count, toward=toward).points


def inspect(points, model=MODEL, tolerance=0.15, **options):
    return homolog.compare(points, model, tolerance=tolerance, aligned=True, **options)


def kinds(found):
    return {region.kind for region in found.regions}


def test_a_table_is_explained():
    found = inspect(scan_of(PLATE, TABLE))
    assert (found.passed, found.regions) == (True, ())
    assert set(found.states) == {State.SHARED, State.SUPPORT}
    # The back of a thin plate is as close to the scan as its front.
    assert found.coverage == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize(
    ("radius", "height", "toward"), [(4, 6, SLANTED), (4, 30, (0, 0, 1)), (14, 8, (0, 0, 1))]
)
def test_a_boss_fails_at_any_height_and_its_top_is_no_table(radius, height, toward):
    part = PLATE + made.pin(30, 20, radius, 32, 1, 3 + height)
    found = inspect(scan_of(part, TABLE, toward=toward))
    assert (found.passed, kinds(found)) == (False, {"extra"})
    assert found.regions[0].depth == pytest.approx(height, abs=0.1)
    assert found.regions[0].volume == pytest.approx(np.pi * radius**2 * height, rel=0.3)


@pytest.mark.parametrize("sides", [1, 2])
def test_a_plate_that_is_too_long_fails(sides):
    top = scan_of(made.box((0, 0, 0), (80, 40, 3)), toward=(0, 0, 1))
    assert inspect(np.vstack([top, top - (0, 0, 3)][:sides])).passed is False


def test_a_part_that_was_turned_over_and_merged_still_has_its_table():
    under = scan_of(PLATE, toward=(0, 0, -1))
    assert inspect(np.vstack([scan_of(PLATE, TABLE), under])).passed is True


def test_a_clamp_fails_the_part_until_it_is_marked_as_the_message_says():
    clamp = made.clamp(PLATE)
    points = scan_of(PLATE, TABLE, clamp)
    found = inspect(points)
    assert (found.passed, kinds(found)) == (False, {"extra"})
    words = [word.rstrip(".") for word in found.reason.split() if word.startswith("--ignore=")]
    boxes = [[float(number) for number in word[9:].split(",")] for word in words]
    for marks in (boxes, made.mesh_of(clamp), (70, 20, 5, 22)):
        marked = inspect(points, ignore=marks)
        assert (marked.passed, State.IGNORED in marked.states) == (True, True)


def test_a_thing_beside_the_part_leaves_it_undecided_unless_it_is_out_of_reach():
    points = scan_of(PLATE, TABLE, made.box((-11, 15, 0), (5, 5, 6)))
    found = inspect(points)
    assert (found.verdict, found.passed, found.regions[0].proven) == ("ambiguous", None, False)
    assert inspect(points, max_distance=3).passed is True


@pytest.mark.parametrize(
    ("gone", "middle", "area"),
    [
        (made.pin(20, 25, 5, 32), (20, 25), 78.5),
        (made.box((45, -1, -1), (20, 50, 9)), (52, 20), 600),
    ],
)
def test_the_table_shows_where_material_is_missing(gone, middle, area):
    found = inspect(scan_of(PLATE - gone, TABLE, toward=(0, 0, 1)))
    (region,) = found.regions
    assert (found.passed, region.kind) == (False, "missing")
    assert region.position == pytest.approx((*middle, 3), abs=1.5)
    assert (region.area, region.depth) == pytest.approx((area, -3), rel=0.15)
    assert 0.5 < np.mean(found.reference_states == State.MISSING) / (area / 5400) < 1.2
    assert inspect(scan_of(PLATE - gone, TABLE), ignore=region.box.ravel()).passed is True


def test_the_table_shows_a_chip_under_an_edge_whose_top_is_whole():
    chipped = PLATE - made.box((56, 15, -1), (9, 10, 3))
    found = inspect(scan_of(chipped, TABLE, toward=(1, 0, 1)))
    assert (found.passed, kinds(found)) == (False, {"missing"})


def test_a_gap_in_the_scan_is_only_unseen():
    points = scan_of(PLATE, TABLE)
    assert inspect(points[np.hypot(*(points[:, :2] - 20).T) > 8]).passed is True


def test_an_edge_that_recedes_within_the_tolerance_is_not_missing():
    smaller = made.box((0, 0, 0), (58.2, 40, 3))
    assert inspect(scan_of(smaller, TABLE, toward=(0, 0, 1)), tolerance=2).passed is True


@pytest.mark.parametrize("viewpoint", [None, (30, 20, 900)])
def test_a_further_surface_of_the_part_shows_a_hole_in_its_lid(viewpoint):
    chest = made.box((0, 0, 0), (60, 40, 20)) - made.box((2, 2, 2), (56, 36, 16))
    points = scan_of(chest - made.pin(30, 20, 5, 32, 10), toward=(0, 0, 1))
    (region,) = inspect(points, made.mesh_of(chest), viewpoint=viewpoint).regions
    assert region.kind == "missing"
    assert region.position == pytest.approx((30, 20, 20), abs=3)


def test_the_viewpoint_of_a_file_shows_that_the_sensor_saw_through_the_part(tmp_path):
    wall = made.box((-40, -40, -60), (140, 120, 1))
    points = scan_of(PLATE - made.pin(20, 25, 5, 32), wall, toward=(0, 0, 1), count=2500)
    homolog.write(tmp_path / "scan.pcd", points)
    data = (tmp_path / "scan.pcd").read_bytes()
    (tmp_path / "scan.pcd").write_bytes(data.replace(b"VIEWPOINT 0 0 0", b"VIEWPOINT 30 20 9000"))
    (region,) = inspect(tmp_path / "scan.pcd").regions
    assert (region.kind, *region.position) == pytest.approx(("missing", 20, 25, 3), abs=1)
    assert "was not used" in inspect(points, viewpoint=(30, 20, -50)).notes[0]


@pytest.mark.parametrize(("depth", "sides"), [(2.6, 1), (4.5, 1), (2.6, 2)])
def test_a_dent_is_measured_from_the_side_that_was_scanned(depth, sides):
    points = scan_of(PLATE, toward=(0, 0, 1))
    under = points * (1, 1, -1) + (0, 0, 3)
    points[:, 2] -= depth * np.exp(-np.sum((points[:, :2] - 20) ** 2, axis=1) / 40)
    (region,) = inspect(np.vstack([points, under][:sides]), tolerance=1.6).regions
    assert (region.kind, region.depth) == ("deviation", pytest.approx(-depth, abs=0.15))


def test_a_glimpse_is_undecided_unless_that_much_is_asked_for():
    points = scan_of(PLATE)
    points = points[points[:, 0] < 6]
    assert (inspect(points).verdict, inspect(points).passed) == ("ambiguous", None)
    assert inspect(points, min_coverage=0.01).passed is True


@pytest.mark.parametrize(("low", "size"), [((30, 0, 0), (30, 40, 9)), ((28, 5, 2), (32, 30, 7))])
def test_faces_between_solids_are_no_surface(low, size):
    blocks = made.box((0, 0, 0), (30, 40, 9)), made.box(low, size)
    (first, faces), (second, more) = map(made.mesh_of, blocks)
    loose = np.vstack([first, second]), np.vstack([faces, more + len(first)])
    points = np.random.default_rng(0).uniform((20, -3, -3), (40, 43, 12), (2000, 3))
    joined = homolog.deviation(points, made.mesh_of(blocks[0] + blocks[1]))
    assert homolog.deviation(points, loose) == pytest.approx(joined, abs=0.1)

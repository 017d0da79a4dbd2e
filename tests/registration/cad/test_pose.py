"""`register` of a scan against a CAD mesh."""

import machined_parts as made
import numpy as np
import pytest

import homolog
from homolog.demo import BODIES
from homolog.geometry.rigid import as_matrix, moved, random_rotation, rotation_about
from homolog.geometry.sampling import sample_faces
from homolog.learning.synthesis.objects import box, joined
from homolog.learning.synthesis.scanner import Camera, Sensor, depth_scan
from homolog.registration.cad import model as cad_model

MOTION = as_matrix(random_rotation(np.random.default_rng(0)), np.array([4e5, 6e6, 80]))
BACK = np.linalg.inv(MOTION)
pytestmark = pytest.mark.slow


def case(kind, around=lambda part: [], sides=24, count=5000):
    rng = np.random.default_rng(1)
    part = made.KINDS[kind](rng, sides)
    view = made.scanned(part, rng, around(part), count=count)
    return moved(view.points, MOTION), homolog.prepare(made.mesh_of(part))


def miss(transform, model):
    vertices = model.shape.vertices
    return np.abs(moved(vertices, transform @ MOTION) - vertices).max()


def turned(degrees):
    return as_matrix(rotation_about(np.radians([0, 0, degrees]))) @ BACK


@pytest.fixture(scope="module")
def hub():
    return case("hub")


@pytest.mark.parametrize(("kind", "margin"), [("plate", 25), ("sheet", 3)])
def test_a_thin_part_is_found_on_a_table_or_on_a_pallet_of_its_own_size(kind, margin):
    scan, model = case(kind, lambda part: [made.table(part, margin)])
    pose = homolog.register(scan, model)
    assert (pose.verdict, "support plane" in pose.reason) == ("good", True)
    assert miss(pose.transform, model) < 0.1
    assert pose.rmse < 1 and pose.overlap > 0.3


def test_one_small_hole_decides_also_from_the_model_to_the_scan(hub):
    scan, model = hub
    pose = homolog.register(model, scan)
    assert (pose.verdict, pose.rivals) == ("good", ())
    assert miss(np.linalg.inv(pose.transform), model) < 0.1
    assert pose.overlap < 0.6 < pose.target_overlap


def test_flat_faces_that_stand_for_curves_are_no_misfit():
    scan, model = case("hub", sides=128)[0], case("hub", sides=14)[1]
    pose = homolog.register(scan, model)
    assert pose.verdict == "good"
    assert miss(pose.transform, model) < 0.5


def test_a_symmetric_part_has_equivalent_rivals_that_can_be_chosen():
    scan, model = case("flange", count=9000)
    pose = homolog.register(scan, model, threads=1)
    assert (pose.verdict, pose.symmetric, len(pose.rivals)) == ("ambiguous", True, 1)
    assert "equivalent" in pose.reason
    assert min(miss(each, model) for each in (pose.transform, *pose.rivals)) < 0.1
    other = homolog.register(scan, model, rival=1, threads=2)
    assert np.abs(moved(scan, other.transform) - moved(scan, pose.rivals[0])).max() < 0.1
    picks = scan[[100, 3000, 6000]]
    picked = homolog.register(scan, model, landmarks=(picks, moved(picks, pose.rivals[0]) + 1))
    assert (picked.verdict, "landmarks" in picked.reason) == ("good", True)
    assert np.abs(moved(scan, picked.transform) - moved(scan, pose.rivals[0])).max() < 0.1


def test_a_plain_pin_can_turn_in_itself():
    part, rng = made.pin(0, 0, 20, 48, 0, 30), np.random.default_rng(0)
    pose = homolog.register(made.scanned(part, rng, count=3000).points, made.mesh_of(part))
    assert (pose.verdict, pose.symmetric) == ("ambiguous", True)
    assert np.abs(pose.free_directions) == pytest.approx(np.array([[0, 0, 1, 0, 0, 0]]), abs=0.2)


def test_a_start_is_kept_but_not_certified_beside_a_better_pose(hub):
    scan, model = hub
    right, wrong = (homolog.register(scan, model, init=turned(angle)) for angle in (2, 60))
    assert (right.verdict, "no other pose" in right.reason) == ("good", False)
    assert miss(right.transform, model) < 0.1
    assert (wrong.verdict, "fits better" in wrong.reason) == ("ambiguous", True)
    assert miss(wrong.rivals[0], model) < 0.1 < miss(wrong.transform, model)


def test_a_missing_hole_is_a_misfit_and_a_clamp_is_not():
    rng = np.random.default_rng(0)
    whole = made.plate(rng, 24)
    model = made.mesh_of(whole - made.pin(30, 40, 6, 24))
    pose = homolog.register(made.scanned(whole, rng, count=5000).points, model)
    assert (pose.verdict, "patch" in pose.reason) == ("ambiguous", True)
    assert pose.misfit == pytest.approx(5.5, abs=0.7)
    clamped = made.scanned(whole, rng, [made.clamp(whole)], count=5000).points
    assert homolog.register(clamped, made.mesh_of(whole)).verdict == "good"


def test_a_left_hand_part_does_not_fit_the_right_hand_model():
    scan, model = case("housing")
    pose = homolog.register(scan * (1, 1, -1), model)
    assert (pose.verdict, "mirror" in pose.reason) == ("failed", True)


@pytest.mark.parametrize("hint", ["up", "scale", "other scale", "fine mesh"])
def test_a_true_hint_or_a_fine_mesh_keeps_the_pose_exact(hint, monkeypatch):
    scan, model = case("plate", lambda part: [made.table(part)], count=3000)
    size = 3.7 if hint == "other scale" else 1
    options = {"up": (MOTION[:3, 2], "z")} if hint == "up" else {"scale": "scale" in hint}
    if hint == "fine mesh":
        monkeypatch.setattr(cad_model, "SETTINGS", cad_model.SETTINGS._replace(most_faces=100))
    pose = homolog.register(scan * size, model, **options)
    assert (pose.verdict, pose.proposer) == ("good", "mesh")
    assert miss(pose.transform @ as_matrix(size * np.eye(3)), model) < 0.1
    if hint == "up":
        assert pose.transform[2, :3] @ MOTION[:3, 2] == pytest.approx(1, abs=1e-12)


def by_depth_camera(mesh):
    """Millimetres, with rounded edges and about half a millimetre of waves."""
    eye = np.array([150.0, 170, 190])
    camera, sensor = Camera(eye, -eye, 0.2, (110, 110)), Sensor(0.5, blur=3, step=0.5, jitter=1)
    return depth_scan(mesh, camera, np.random.default_rng(0), sensor)


def test_a_depth_camera_neither_hides_a_symmetry_nor_invents_one():
    block = box((-15, -30, -15), (30, 60, 30))
    pose = homolog.register(by_depth_camera(block), block)
    assert (pose.symmetric, len(pose.rivals), pose.confidence > 0.65) == (True, 7, True)
    marked = joined([block, box((5, 20, 15), (4, 4, 0.5))])  # lower than the noise
    pose = homolog.register(by_depth_camera(block), marked)
    assert (pose.verdict, pose.symmetric) == ("ambiguous", False)


def test_a_noisy_scan_is_good_on_its_own_model_alone():
    bracket = joined([box((-30, -20, -20), (60, 12, 40)), box((-30, -8, -20), (14, 35, 24))])
    scan = by_depth_camera(bracket)
    pose = homolog.register(scan, bracket)
    assert (pose.verdict, pose.proposer, pose.probability > 0.8) == ("good", "mesh", True)
    assert np.abs(pose.apply(scan) - scan).max() < 2
    other = homolog.register(scan, box((-30, -20, -20), (60, 30, 40)))
    assert other.verdict != "good" and not other.symmetric and other.probability < 0.5


def test_a_free_form_shape_takes_the_exact_search_only_when_it_lies_on_a_table():
    body, rng = homolog.read(BODIES[0]), np.random.default_rng(0)
    scan = sample_faces(body.vertices, body.faces, 5000, rng)
    low, size = scan.min(axis=0), np.ptp(scan, axis=0).max()
    table = low + size * rng.uniform((-0.5, -0.5, 0), (1.5, 1.5, 0), (8000, 3))
    alone, lying = (
        homolog.register(moved(each, MOTION), body) for each in (scan, np.vstack([scan, table]))
    )
    assert (alone.verdict, "find support" in dict(alone.stages)) == ("good", False)
    assert (lying.verdict, "support plane" in lying.reason) == ("good", True)
    assert miss(lying.transform, homolog.prepare(body)) < 1e-4 * size
    found = homolog.compare(moved(scan, MOTION), body)
    assert found.statistics["rms"] < 1e-5 * size

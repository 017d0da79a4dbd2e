"""Each job's page, judged by what is drawn."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from known_maps import SHIFT, TURN, exact_map, placed, remeshed, textured
from PIL import Image
from rigged_tube import write_rigged_tube
from selenium.webdriver import Keys

import homolog
from homolog import report
from homolog.cli.summary import Record, Summary
from homolog.demo import BODIES
from homolog.demo.parts import bracket
from homolog.demo.views import views_around
from homolog.geometry.rigid import as_matrix
from homolog.geometry.sampling import face_areas, sample_faces
from homolog.io import move_shape
from homolog.report import write_report
from homolog.report.content import BLANK, Layer, Listing, Section, View, color_of
from homolog.report.preview import MOST_VERTICES, simplified

ODD = "</script><img src=x onerror=alert(1)> lot_$1_$2 & 鼻"
HOT = "#d7392b"


@pytest.fixture(scope="module")
def sections():
    """A pose with a rival, and a map in which one end of the source has no counterpart."""
    source = replace(textured(), files=(Path("scan.obj"),))
    target = remeshed(source)
    pose = homolog.register(source, placed(source.vertices), method="classical")
    pose = replace(pose, rivals=(pose.transform @ np.diag([1.0, -1, -1, 1]),), rival_scores=(0.1,))
    fit = exact_map(source, target, "ambiguous")
    shared = source.vertices[:, 0] < np.quantile(source.vertices[:, 0], 0.8)
    fit = replace(fit, forward=fit.forward._replace(shared=shared))
    marks = homolog.Landmarks([ODD, "b"], source.vertices[shared][:2])
    return [
        report.registration_section(pose, source.vertices, target, title=ODD),
        report.match_section(fit, landmarks=(marks, homolog.transfer_landmarks(fit, marks))),
    ]


@pytest.mark.slow
def test_a_rival_brings_its_own_heat_map(sections, page):
    page.open(sections[0])
    before = [page.picture(number) for number in range(3)]
    page.saying("tr", "rival 1").click()
    page.changed(1, before[1])
    page.changed(2, before[2])
    assert np.array_equal(page.picture(0), before[0])


@pytest.mark.slow
def test_a_click_marks_the_partner_both_ways_and_what_is_not_shared_can_be_found(sections, page):
    page.open(sections[1])
    for side, place in ((0, (220, 230)), (1, (240, 200))):
        page.point(side, place).click().perform()
        # The two are one surface, shown from the same side.
        assert page.ring(1 - side) == pytest.approx(page.ring(side), abs=12)
        assert page.ring(side) == pytest.approx(place, abs=25)
    page.saying("tr", "only on the source").click()
    assert np.linalg.norm(page.where(2, BLANK) - page.ring(2), axis=1).min() < 6
    assert page.reading(2, page.ring(2)).startswith("only on the source, 20.0%")
    page.saying("tr", "least sure on the target").click()
    assert "confidence 0.6" in page.reading(3, page.ring(3))


@pytest.mark.slow
def test_each_of_many_scans_is_named_in_the_scene_and_in_the_graph(page):
    views = views_around(homolog.read(BODIES[0]), 8)[0][:5]
    files = [Path(f"a scan whose name is well over twenty letters {n}.ply") for n in range(5)]
    shapes = [homolog.Shape(view[::3], files=(f,)) for view, f in zip(views, files, strict=True)]
    page.open(report.alignment_section(homolog.align(shapes, method="classical")))
    assert [entry.text for entry in page.all(".legend button")[:5]] == list(map(str, files))
    page.saying("tr", str(files[2])).click()
    assert len(page.where(0, color_of(2))) > 2000 > 50 > len(page.where(0, color_of(1)))
    assert page.reading(1, page.ring(1)).startswith(f"{files[2]}, doubt 0.")


@pytest.mark.slow
def test_a_joint_shows_its_weights_and_bends_in_the_test_pose(page, tmp_path):
    source = homolog.read(write_rigged_tube(tmp_path / "tube.gltf"))
    target = move_shape(source, as_matrix(TURN, SHIFT))
    skin = homolog.wrap(source, target, start=exact_map(source, target))
    page.open(report.rig_section(skin, homolog.transfer_rig(skin)))
    assert any("its own skeleton" in note.text for note in page.all(".note"))
    (row,) = page.all("table")[0].find_elements("css selector", "tbody tr")[1:2]
    row.click()
    joint = row.text.split()[0]
    heavy = page.where(1, HOT)
    heavy = heavy[heavy[:, 1] < 400]
    assert len(heavy) > 300
    far = heavy[np.linalg.norm(heavy - page.ring(1), axis=1).argsort()[len(heavy) // 2]]
    assert joint in page.reading(1, far)
    before = page.picture(1)
    page.all("[name=pose]")[0].send_keys(Keys.END)
    page.changed(1, before)
    page.saying("button", "Reset").click()
    page.until(lambda: np.array_equal(page.picture(1), before))


@pytest.mark.slow
def test_an_inspection_prints_every_region_and_says_when_it_judged_nothing(page):
    part, rng = bracket(), np.random.default_rng(0)
    points = sample_faces(part.vertices, part.faces, 30_000, rng)
    for centre, depth in (((42, 14, 12), -0.5), ((28, 32, 0), 0.9)):
        points[:, 2] += depth * np.exp(-((np.linalg.norm(points - centre, axis=1) / 4) ** 2))
    found = homolog.compare(points, part, tolerance=0.15, aligned=True, unit=ODD[:20])
    unjudged = homolog.compare(points, part, aligned=True)
    sections = [report.comparison_section(each, points, part) for each in (found, unjudged)]
    page.open(*sections)
    assert [badge.text for badge in page.all(".inspection")] == ["fail", "not judged"]
    assert [badge.text for badge in page.all(".verdict")] == ["measurement: good"] * 2
    depths = []
    for number, panel in enumerate(sections[0].panels):
        if panel.title.startswith("Deviation"):
            dents = page.where(number, "#5cc6ea")
            depths.append(page.reading(number, np.median(dents[dents[:, 1] < 400], axis=0)))
    assert [text.split(",")[0] for text in depths] == ["1", "2"]


@pytest.mark.slow
def test_a_folder_s_rows_lead_to_their_pages(page):
    result = {"verdict": "good", "reason": "It fits."}
    records = [Record(name, result, outputs=[f"{n}.html"]) for n, name in enumerate(("a", ODD))]
    summary = Summary("in", page.folder / "out" / "summary.csv", records, 0)
    write_report(page.folder / "out" / "1.html", Section("second", "good", ""))
    page.open(summary.section())
    page.saying("a", ODD).click()
    assert page.driver.title == "good: second"


def colourful_share(image):
    return np.mean(np.ptp(np.asarray(image.convert("RGB")).astype(int), axis=2) > 40)


@pytest.mark.slow
def test_a_picture_shows_every_panel(sections, tmp_path):
    with Image.open(write_report(tmp_path / "a.png", *sections)) as picture:
        width, height = picture.width / 4, picture.height / 2
        for row, column in np.ndindex(2, 4):
            corners = (
                column * width,
                (row + 0.2) * height,
                (column + 1) * width,
                (row + 0.85) * height,
            )
            assert colourful_share(picture.crop(corners)) > 0.004


def sheet(side):
    points = np.mgrid[:side, :side, :1].reshape(3, -1).T / side
    corner = np.arange(side * (side - 1)).reshape(-1, side)[:, :-1].ravel()
    squares = corner[:, None] + np.array([0, side, side + 1, 0, side + 1, 1])
    return points, squares.reshape(-1, 3)


def test_a_large_mesh_is_drawn_whole_with_few_vertices():
    points, faces = sheet(300)
    kept, few = simplified(points, faces)
    assert MOST_VERTICES / 2 < len(kept) <= MOST_VERTICES
    assert face_areas(points[kept], few).sum() == pytest.approx(1, abs=0.03)


@pytest.mark.slow
def test_a_page_stays_under_15_mb(tmp_path):
    points, faces = sheet(200)
    rng = np.random.default_rng(0)
    # No two layers share an array.
    layers = [Layer(points + n / 99, rng.permutation(faces), rng.random(200**2)) for n in range(12)]
    section = Section("many", "good", "", panels=[View("", [layer]) for layer in layers])
    section.listings = [Listing(["file"], [["<" * 10_000]] * 100_000)]
    assert write_report(tmp_path / "a.html", section).stat().st_size < 15e6

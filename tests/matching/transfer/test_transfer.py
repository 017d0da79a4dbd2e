import json
from dataclasses import replace

import numpy as np
import pytest
from known_maps import exact_map, placed, remeshed, textured, unplaced
from rigged_tube import tube

import homolog
from homolog.cli import main
from homolog.geometry.sampling import face_areas
from homolog.geometry.surface import Surface
from homolog.io.landmarks.tps import write_specimens
from homolog.matching.transfer import bake_texture
from homolog.matching.transfer.paint import Paint, sample_image


@pytest.fixture(scope="module")
def fit():
    return exact_map(textured(), remeshed(textured()))


def wrong_share(source, result):
    """Of places all over the target, how many show another colour than the source has there."""
    weights = np.random.default_rng(0).dirichlet(np.ones(3), 12)
    shown = sample_image(result.texture, (weights @ result.uv).reshape(-1, 2))
    points = unplaced((weights @ result.vertices[result.faces]).reshape(-1, 3))
    errors = np.abs(shown - Paint(source).colors(points).astype(int))
    return np.mean(errors[:, :2].max(axis=1) > 30)  # blue is a checker


@pytest.mark.parametrize("suffix", [".obj", ".glb"])
def test_a_texture_does_not_smear_along_seams(fit, suffix, tmp_path):
    homolog.write(tmp_path / f"a{suffix}", homolog.transfer_texture(fit))
    result = homolog.read(tmp_path / f"a{suffix}")
    np.testing.assert_allclose(result.vertices, fit.target.vertices, atol=1e-5)
    np.testing.assert_array_equal(result.faces, fit.target.faces)
    uv = Paint(fit.source).locate(fit.inverse().points)[0][fit.target.faces]
    smeared = replace(fit.target, uv=uv, texture=fit.source.texture)
    assert wrong_share(fit.source, result) < 0.01 < 0.04 < wrong_share(fit.source, smeared)


def test_a_repeating_texture(fit):
    ramp = np.abs(np.linspace(-255, 255, 64)).astype(np.uint8)
    image = np.stack(np.broadcast_arrays(ramp, ramp[:, None], 0), axis=2).astype(np.uint8)
    source = replace(fit.source, uv=2 * fit.source.uv - 3, texture=image)
    assert wrong_share(source, homolog.transfer_texture(replace(fit, source=source))) < 0.03


def test_a_texture_is_baked_for_the_target_s_own_layout(fit):
    cells = np.column_stack(np.divmod(np.arange(len(fit.target.faces)), 20))
    uv = (cells[:, None] + np.array([[0.1, 0.1], [0.9, 0.1], [0.1, 0.9]])) / 20
    result = homolog.transfer_texture(replace(fit, target=replace(fit.target, uv=uv)), keep_uv=True)
    np.testing.assert_array_equal(result.uv, uv)
    assert wrong_share(fit.source, result) < 0.01


def test_kept_uvs_are_never_rescaled(fit):
    cells = np.column_stack(np.divmod(np.arange(len(fit.target.faces)), 20))
    uv = (cells[:, None] + np.array([[0.1, 0.1], [0.9, 0.1], [0.1, 0.9]])) / 20
    shifted = replace(
        fit.target, uv=uv - (0.02, 0.06)
    )  # some faces cross the border, or lie beyond
    result = homolog.transfer_texture(replace(fit, target=shifted), keep_uv=True)
    np.testing.assert_array_equal(result.uv, shifted.uv)
    assert wrong_share(fit.source, result) < 0.01
    with pytest.raises(homolog.InputError, match="several tiles"):
        tiled = replace(fit.target, uv=uv * (2.9, 1))
        homolog.transfer_texture(replace(fit, target=tiled), keep_uv=True)


def test_a_cloud_gets_a_texture_as_colours(fit):
    cloud = homolog.Shape(fit.target.vertices)
    expected = Paint(fit.source).colors(unplaced(cloud.vertices))[:, :3]
    colors = homolog.transfer_texture(exact_map(fit.source, cloud)).colors
    np.testing.assert_allclose(colors, expected, atol=1)
    np.testing.assert_allclose(homolog.transfer_colors(fit).colors, expected, atol=1)


def test_colours_and_weights_are_blended_and_labels_are_not(fit):
    x = fit.source.vertices[:, 0]
    low, span = x.min(), np.ptp(x)
    share = (x - low) / span
    columns = {"left": share, "right": 1 - share, "part": np.where(share > 0.5, 10, 0)}
    colors = np.repeat(255 * share, 3).reshape(-1, 3).round().astype(np.uint8)
    fit = replace(fit, source=replace(fit.source, colors=colors, properties=columns))
    expected = (unplaced(fit.target.vertices)[:, 0] - low) / span
    moved = homolog.transfer_properties(fit).properties
    np.testing.assert_allclose(moved["left"], expected, atol=1e-5)
    np.testing.assert_allclose(moved["left"] + moved["right"], 1)
    assert set(moved["part"]) == {0, 10}
    assert np.mean((moved["part"] == 10) == (expected > 0.5)) > 0.95
    np.testing.assert_allclose(homolog.transfer_colors(fit).colors[:, 1], 255 * expected, atol=1.01)


def test_classes_that_are_stored_as_floats_are_not_averaged(fit):
    right = (fit.source.vertices[:, 0] > 0).astype("f4")
    columns = {"scalar_Classification": 2 + 4 * right, "weight_arm": right}
    moved = homolog.transfer_properties(
        replace(fit, source=replace(fit.source, properties=columns))
    )
    assert set(moved.properties["scalar_Classification"]) == {2, 6}
    assert len(set(moved.properties["weight_arm"])) > 2


@pytest.mark.slow
def test_colours_are_baked_for_a_wrapped_template_on_several_tiles(fit):
    cells = np.column_stack(np.divmod(np.arange(len(fit.source.faces)), 20))
    uv = (cells[:, None] + np.array([[0.1, 0.1], [0.9, 0.1], [0.1, 0.9]])) / (10, 20)
    template = replace(fit.source, uv=uv, texture=None)
    colors = 128 + 100 * unplaced(fit.target.vertices) / np.abs(template.vertices).max()
    scan = replace(fit.target, colors=colors.round().astype(np.uint8))
    baked = bake_texture(homolog.wrap(template, scan, start=exact_map(template, scan)))
    np.testing.assert_allclose(baked.uv, uv / (2, 1))
    centres = unplaced(baked.vertices[baked.faces].mean(axis=1))
    expected = 128 + 100 * centres / np.abs(template.vertices).max()
    np.testing.assert_allclose(sample_image(baked.texture, baked.uv.mean(axis=1)), expected, atol=5)


@pytest.mark.slow
def test_warp_spans_a_hole():
    vertices, faces = tube(31, 14)
    over = (np.linalg.norm(vertices - [0.45, 3, 0], axis=1) < 0.6)[faces].all(axis=1)
    used, rest = np.unique(faces[~over], return_inverse=True)
    fit = exact_map(
        homolog.Shape(vertices, faces), homolog.Shape(placed(vertices[used]), rest.reshape(-1, 3))
    )
    before = face_areas(vertices, faces[over])
    assert (face_areas(fit.points, faces[over]) / before).min() < 0.1
    np.testing.assert_allclose(
        face_areas(homolog.warp(fit).vertices, faces[over]), before, rtol=0.2
    )


def test_warp_lays_the_source_s_mesh_on_the_target(fit):
    warped = homolog.warp(fit)
    np.testing.assert_array_equal(warped.faces, fit.source.faces)
    np.testing.assert_array_equal(warped.uv, fit.source.uv)
    on_target = Surface(fit.target.vertices, fit.target.faces).project(warped.vertices)
    assert on_target.distances.max() < 1e-6


@pytest.mark.parametrize(
    ("transfer", "cause"),
    [
        (homolog.transfer_texture, "no texture coordinates"),
        (homolog.transfer_colors, "no colours"),
        (homolog.transfer_properties, "no properties of its"),
    ],
)
def test_a_bare_source_is_refused(fit, transfer, cause):
    with pytest.raises(homolog.InputError, match=cause):
        transfer(fit.inverse())


@pytest.fixture(scope="module")
def copy():
    source = textured()
    source = replace(source, vertices=source.vertices + np.array([9.0, 4.0, 2.0]))
    return exact_map(source, homolog.Shape(placed(source.vertices), source.faces))


def between_vertices(shape):
    return shape.vertices[shape.faces[::40]].mean(axis=1)


@pytest.mark.parametrize(
    ("declared", "model", "signs"),
    [(None, None, 1), ("LPS", None, 1), ("RAS", None, -1), ("RAS", "RAS", 1), ("LPS", "RAS", -1)],
)
def test_landmarks_land_between_vertices_in_either_space(copy, declared, model, signs):
    points = np.vstack([between_vertices(copy.source), [np.nan] * 3])
    marks = homolog.Landmarks(list("kjihgfedcba"), points * [signs, signs, 1], declared)
    moved = homolog.transfer_landmarks(
        replace(copy, source=replace(copy.source, space=model)), marks
    )
    assert (moved.names, moved.space) == (marks.names, "LPS")
    np.testing.assert_allclose(moved.points, placed(points), atol=1e-4)
    assert moved.confidence[:-1].min() >= 0.6 > moved.confidence[-1]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda p: p * [-1, -1, 1], "LPS and RAS"),
        (lambda p: p / 1000, "multiplied by 1000"),
        (lambda p: p * 25.4, "divided by 25.4"),
        (lambda p: p[:, [0, 2, 1]] * [1, -1, 1], "they have z up"),
        (lambda p: p + 500, "another shape"),
        (lambda p: p + 50 * np.eye(10)[:, 3:4], "1 of 10 .* 'd' by"),
    ],
)
def test_landmarks_off_the_surface_are_refused_with_the_cause(copy, change, cause):
    marks = homolog.Landmarks(list("abcdefghij"), change(between_vertices(copy.source)))
    with pytest.raises(homolog.InputError, match=cause):
        homolog.transfer_landmarks(copy, marks)
    assert homolog.transfer_landmarks(copy, marks, max_distance=1e4).placed.all()


def test_deviation_is_signed_against_a_mesh():
    corners = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1.0]])
    faces = np.array([[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]])
    points = [[0.2, 0.2, -0.5], [0.2, 0.2, 0.1], [3, 0, 0], [1, -1, 0], [np.nan] * 3]
    distances = homolog.deviation(np.array(points), (corners, faces))
    np.testing.assert_allclose(distances, [0.5, -0.1, 2, 1, np.nan])


def test_the_gaps_in_a_cloud_are_no_deviation():
    grid = np.mgrid[:20, :20, :1].reshape(3, -1).T.astype(float)
    points = np.array([[5.5, 5.5, 0], [5.5, 7.2, 0.1], [9, 9, -2], [40, 9, 0]])
    np.testing.assert_allclose(
        homolog.deviation(points, grid), [0, 0.1, 2, 20], rtol=0.05, atol=1e-9
    )


@pytest.mark.parametrize("count", [2, 6, 30])
def test_the_other_convention_is_noticed_on_a_slim_shape_at_the_origin(count):
    vertices, faces = tube(31, 14)
    vertices = (vertices - [0, 3, 0])[:, [2, 0, 1]]
    vertices[:, 0] += 0.04 * np.cos(vertices[:, 2])
    bone, rng = homolog.Shape(vertices, faces), np.random.default_rng(0)
    fit = exact_map(bone, homolog.Shape(placed(vertices), faces))
    points = vertices[rng.choice(len(vertices), count)]
    with pytest.raises(homolog.InputError, match="LPS and RAS"):
        homolog.transfer_landmarks(
            fit, homolog.Landmarks(range(count), points * [-1, -1, 1], "LPS")
        )
    for _ in range(20):  # right ones that were placed with less care
        rough = homolog.Landmarks(range(count), points + rng.normal(0, 0.02, points.shape))
        assert homolog.transfer_landmarks(fit, rough).placed.all()


def test_several_templates_outvote_a_slip_and_a_failed_map(copy):
    points = between_vertices(copy.source)
    slipped = np.vstack([points[:1], points[5], points[2:]])
    sets = [homolog.Landmarks(list("abcdefghij"), each) for each in (slipped, points, points)]
    sets[2] = homolog.Landmarks(list("jihgfedcb"), points[:0:-1])
    sets.append(homolog.Landmarks(list("abcdefghij"), points[::-1]))
    pooled = homolog.transfer_landmarks([copy] * 3 + [replace(copy, verdict="failed")], sets)
    np.testing.assert_allclose(pooled.points, placed(points), atol=1e-3)
    assert np.delete(pooled.spread, 1).max() < 1e-3 < 0.1 < pooled.spread[1]
    with pytest.raises(homolog.InputError, match="same target"):
        homolog.transfer_landmarks([copy, copy.inverse()], sets[:2])


@pytest.mark.parametrize(
    "words",
    [
        "t/a.ply c.ply --landmarks t/a.fcsv --template t/b.ply --landmarks t/b.mrk.json",
        "t c.ply --landmarks t",
        "t c.ply --landmarks all.tps",
    ],
)
def test_the_command_takes_several_templates(copy, words, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("homolog.matching.match", lambda a, b, **_: exact_map(a.shape, b.shape))
    points = between_vertices(copy.source)
    sets = {
        "b": homolog.Landmarks(range(10), points),
        "a": homolog.Landmarks(range(10), points + 0.01),
    }
    write_specimens("all.tps", sets)
    for name, suffix in (("a", ".fcsv"), ("b", ".mrk.json")):
        homolog.write(f"t/{name}.ply", (copy.source.vertices, copy.source.faces))
        homolog.write_landmarks(f"t/{name}{suffix}", sets[name])
    homolog.write("c.ply", copy.target)
    with pytest.raises(SystemExit):
        main(["transfer", *words.split(), "-o", "c.csv", "--json"])
    result = json.loads(capsys.readouterr().out)
    assert [entry["used"] for entry in result["templates"]] == [True, True]
    assert all(0 < entry["spread"] < 0.01 for entry in result["landmarks"])
    np.testing.assert_allclose(homolog.read_landmarks("c.csv").points, placed(points), atol=0.01)

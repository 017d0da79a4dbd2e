import json
from dataclasses import replace

import numpy as np
import pytest
from demo_bodies import bodies, clean_fit

import homolog
from homolog import Correspondence, InputError
from homolog.geometry.graphs import edge_ends, mesh_graph


def test_points_lie_in_the_named_faces():
    fit, target = clean_fit(), bodies()[1]
    corners = target.faces[fit.faces]
    assert np.allclose(fit.points, np.einsum("nk,nkc->nc", fit.weights, target.vertices[corners]))
    assert (fit.weights >= 0).all() and (corners == fit.indices[:, None]).any(1).all()


def test_the_map_is_smooth_between_nodes():
    source = bodies()[0]
    graph = mesh_graph(*source.mesh)
    starts, ends = edge_ends(graph)
    stretch = (
        np.linalg.norm(clean_fit().points[starts] - clean_fit().points[ends], axis=1) / graph.data
    )
    assert np.quantile(stretch, 0.02) > 0.3 and np.quantile(stretch, 0.98) < 2


def test_mapped_points_agree_with_vertices_and_lie_between_them():
    fit, source = clean_fit(), bodies()[0]
    assert np.allclose(fit.map_points(source.vertices[:50]), fit.points[:50], atol=1e-6)
    centres = fit.map_points(source.vertices[source.faces].mean(1))
    assert np.median(np.linalg.norm(centres - fit.points[source.faces].mean(1), axis=1)) < 0.002
    assert fit.map_points(source.vertices[0]).shape == (3,)


def test_floats_are_interpolated_and_labels_never():
    fit, (source, target) = clean_fit(), bodies()
    carried = fit.transfer(source.rest)
    assert np.linalg.norm(carried - target.rest, axis=1).mean() < 0.025
    labels = 100 * (source.rest[:, 0] > 0)
    assert set(fit.transfer(labels)) == set(fit.transfer(labels * 1.0, "labels")) == {0, 100}
    assert len(set(fit.transfer(labels, "smooth"))) > 2
    names = fit.transfer(np.where(labels, "left", "right"))
    assert np.mean((names == "left") == (target.rest[:, 0] > 0)) > 0.95


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda fit: fit.transfer([1, 2]), "one for each"),
        (lambda fit: fit.transfer(fit.indices, "cubic"), "kind must be"),
        (lambda fit: fit.transfer(fit.indices.astype(str), "smooth"), "cannot interpolate"),
        (lambda fit: fit.map_points([[1, 2]]), "expected the shape"),
    ],
)
def test_bad_arguments_are_named(call, cause):
    with pytest.raises(InputError, match=cause):
        call(clean_fit())


def half_shared():
    """The clean map, as if each shape lacked the other's left."""
    fit, (source, target) = clean_fit(), bodies()
    forward = fit.forward._replace(shared=source.rest[:, 0] < 0)
    return replace(
        fit, forward=forward, backward=fit.backward._replace(shared=target.rest[:, 0] < 0)
    )


@pytest.mark.parametrize(("value", "blank"), [(np.uint8(200), -1), (0.5, np.nan), ("arm", "")])
def test_what_has_no_counterpart_gets_no_value(value, blank):
    fit = half_shared()
    values, shared = np.full(len(fit.indices), value), fit.inverse().shared
    np.testing.assert_equal(fit.transfer(values, "labels")[~shared], blank)
    np.testing.assert_equal(fit.transfer(values, "labels")[shared], value)
    np.testing.assert_equal(fit.transfer(values, "labels", nearest=True), value)


def test_a_landmark_without_a_counterpart_stays_unplaced():
    source = bodies()[0]
    hands = source.vertices[[source.rest[:, 0].argmin(), source.rest[:, 0].argmax()]]
    marks = homolog.Landmarks(["right", "left"], hands)
    assert homolog.transfer_landmarks(half_shared(), marks).placed.tolist() == [True, False]
    assert homolog.transfer_landmarks(half_shared(), marks, nearest=True).placed.all()


def test_a_saved_map_comes_back_whole(tmp_path):
    (fit := half_shared()).save(tmp_path / "map.npz")
    loaded = Correspondence.load(tmp_path / "map.npz")
    assert loaded.to_dict() == fit.to_dict() | {"stages": []}
    for ours, theirs in ((fit, loaded), (fit.inverse(), loaded.inverse())):
        for field in ("indices", "points", "faces", "confidence", "deformed", "shared"):
            assert np.array_equal(getattr(ours, field), getattr(theirs, field))


def test_a_damaged_or_newer_map_is_refused(tmp_path):
    path, fit = tmp_path / "map.npz", clean_fit()
    fit.save(path)
    whole = path.read_bytes()
    with np.load(path) as stored:
        arrays = dict(stored)
    header = json.loads(str(arrays["header"])) | {"format_version": 99}
    np.savez(path, **arrays | {"header": json.dumps(header)})
    with pytest.raises(InputError, match="needs a newer homolog"):
        Correspondence.load(path)
    for content in (b"", b"0\n1\n2\n", whole[: len(whole) // 2]):
        path.write_bytes(content)
        with pytest.raises(InputError, match=r"map\.npz: not a map"):
            Correspondence.load(path)
    replace(fit, forward=fit.forward._replace(nearest=fit.forward.nearest + 9999)).save(path)
    with pytest.raises(InputError, match="damaged"):
        Correspondence.load(path)


def test_a_map_of_the_first_release_loads(tmp_path):
    clean_fit().save(path := tmp_path / "map.npz")
    with np.load(path) as stored:
        arrays = {name: stored[name] for name in stored if not name.endswith(("offsets", "shared"))}
    header = json.loads(str(arrays["header"]))
    kept = "format", "format_version", "verdict", "reason", "method", "mirrored"
    np.savez(path, **arrays | {"header": json.dumps({key: header[key] for key in kept})})
    old = Correspondence.load(path)
    assert np.array_equal(old.deformed, clean_fit().points) and old.overlap is None
    assert old.shared.all()


def test_a_saved_map_takes_arrays_with_gaps_and_no_other_faces(tmp_path):
    source, target = bodies()
    gappy = np.insert(source.vertices, 5, np.nan, 0), source.faces + (source.faces >= 5)
    fit = homolog.match(gappy, target.mesh)
    fit.save(path := tmp_path / "map.npz")
    assert np.array_equal(homolog.load_map(path, gappy, target.mesh).indices, fit.indices)
    back = homolog.load_map(path, target.mesh, gappy)
    assert np.array_equal(back.points, fit.inverse().points)
    for other in (target.faces[::-1], target.faces[1:], None):
        with pytest.raises(InputError, match="has other faces"):
            homolog.load_map(path, gappy, (target.vertices, other))
    with pytest.raises(InputError, match="vertices elsewhere"):
        homolog.load_map(path, np.insert(source.vertices, 6, np.nan, 0), target.mesh)


def test_the_result_says_what_ran_and_what_won():
    summary = json.loads(json.dumps(clean_fit().to_dict()))
    names = [stage["name"] for stage in summary["stages"]]
    assert names[:4] == ["reduce", "describe", "propose descriptors", "refine descriptors"]
    assert names[-3:] == ["refine", "judge", "lift"] and "propose eigenfunctions" not in names
    assert summary["proposer"] == "descriptors" and summary["probability"] > 0.9

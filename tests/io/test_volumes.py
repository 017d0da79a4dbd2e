"""Volumes that nibabel and pynrrd wrote, as surfaces."""

import nibabel
import nrrd
import numpy as np
import pytest
import trimesh

import homolog
from homolog.io import named_parts
from homolog.io.formats import stem_of
from homolog.io.listing import list_shapes

RAS = np.diag([-1.0, -1, 1, 1])
# Left-handed, with unequal steps, and with its axes in another order.
GRID = np.array([[0, 0, 1.5, -40], [0.8, 0, 0, 7], [0, -1, 0, 100], [0, 0, 0, 1]])
CENTRES = np.moveaxis(np.indices((44, 30, 20)), 0, -1) @ GRID[:3, :3].T + GRID[:3, 3]
HEAD, CUP = np.array([-26.0, 20, 85]), np.array([-24.0, 31, 88])


def ball(centre, radius):
    return np.linalg.norm(CENTRES - centre, axis=-1) < radius


def nifti(path, voxels, matrix=GRID, unit="mm", kind=nibabel.Nifti1Image):
    image = kind(voxels, RAS @ matrix)
    image.header.set_xyzt_units(unit)
    image.to_filename(path)
    return path


def nrrd_file(path, voxels, space="left-posterior-superior", matrix=GRID, **fields):
    steps = np.vstack([np.full((voxels.ndim - 3, 3), np.nan), matrix[:3, :3].T])
    header = {"space": space, "space directions": steps, "space origin": matrix[:3, 3]}
    nrrd.write(str(path), voxels, header | fields)
    return path


def solid(shape):
    mesh = trimesh.Trimesh(shape.vertices, shape.faces, process=False)
    assert mesh.is_watertight and mesh.is_winding_consistent
    return mesh


WRITERS = {
    "a.nii.gz": nifti,
    "metres.nii": lambda path, v: nifti(path, v, np.diag([1e-3] * 3 + [1]) @ GRID, "meter"),
    "second.nii": lambda path, v: nifti(path, v.astype("f4"), kind=nibabel.Nifti2Image),
    "a.nrrd": nrrd_file,
    "ras.nhdr": lambda path, v: nrrd_file(path, v, "RAS", RAS @ GRID),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_mask_is_a_smooth_closed_surface_in_lps_and_millimetres(name, tmp_path, capfd):
    shape = homolog.read(WRITERS[name](tmp_path / name, ball(HEAD, 9).astype("u1")))
    mesh, offsets = solid(shape), shape.vertices - HEAD
    assert shape.space == "LPS" and not shape.notes and capfd.readouterr() == ("", "")
    assert mesh.volume == pytest.approx(4 / 3 * np.pi * 9**3, rel=0.02)
    radii = np.linalg.norm(offsets, axis=1)
    assert np.abs(radii - 9).max() < 0.6  # the slices are 1.5 apart
    assert np.degrees(np.arccos(np.vecdot(mesh.vertex_normals, offsets) / radii)).mean() < 6


def test_thin_bone_noise_and_the_border_are_kept_and_closed(tmp_path):
    plate = np.zeros((20, 20, 5), "u1")
    plate[:, :, 2] = 1
    assert solid(homolog.read(nifti(tmp_path / "a.nii", plate, np.eye(4)))).volume > 0.9 * 400
    noise = np.random.default_rng(0).integers(2, size=(8, 8, 8), dtype="u1")
    assert solid(homolog.read(nifti(tmp_path / "b.nii", noise))).volume > 0


def test_segments_are_chosen_by_name_or_label_also_where_layers_overlap(tmp_path):
    layers = np.array([ball(HEAD, 9), ball(CUP, 6)], "u1")
    fields = {}
    for number, name in enumerate(["femur", "Pfanne"]):
        keys = {"ID": number, "Name": name, "Layer": number, "LabelValue": 1}
        fields |= {f"Segment{number}_{key}": str(value) for key, value in keys.items()}
    path = nrrd_file(tmp_path / "hip.seg.nrrd", layers, **fields)
    path.write_bytes(path.read_bytes().replace(b"Pfanne", "Hüfte".encode()))
    whole = homolog.read(path)
    assert "1 (femur), 2 (Hüfte)" in whole.notes[0] and list(named_parts(whole))[1] == "Hüfte"
    for word in ("hüfte", 2, "2"):
        cup = homolog.read(path, segment=word)
        assert np.array_equal(cup.vertices, whole.vertices[whole.properties["label"] == 2])
        assert np.allclose(solid(cup).center_mass, CUP, atol=0.2) and not cup.notes
    with pytest.raises(homolog.InputError, match=r"no segment 'tibia'; it has 1 \(femur\)"):
        homolog.read(path, segment=["femur", "tibia"])


def test_many_labels_keep_their_values(tmp_path):
    blocks = (np.arange(27, dtype="i4").reshape(3, 3, 3) * 1000).repeat(4, 0).repeat(4, 1)
    path = nifti(tmp_path / "organs.nii", blocks.repeat(4, 2))
    assert np.array_equal(np.unique(homolog.read(path).properties["label"]), np.unique(blocks)[1:])
    assert set(homolog.read(path, segment=[2000, 5000]).properties["label"]) == {2000, 5000}


@pytest.mark.parametrize("kind", ["i2", "u1", "f4"])
def test_grey_values_ask_for_a_threshold_and_then_give_the_surface_at_it(kind, tmp_path):
    grey = 120 - 100 * np.tanh((np.linalg.norm(CENTRES - HEAD, axis=-1) - 9) / 3)
    path = nifti(tmp_path / "ct.nii.gz", (grey if kind == "f4" else grey.round()).astype(kind))
    with pytest.raises(homolog.InputError, match=r"ct\.nii\.gz: .* --threshold"):
        homolog.read(path)
    shape = homolog.read(path, threshold=120)
    assert np.abs(np.linalg.norm(shape.vertices - HEAD, axis=1) - 9).max() < 0.1
    assert solid(shape).volume > 0
    everything = solid(homolog.read(path, threshold=0)).volume
    assert everything == pytest.approx(grey.size * 1.2, rel=0.02)
    with pytest.raises(homolog.InputError, match="no voxel reaches"):
        homolog.read(path, threshold=300)


@pytest.mark.parametrize("name", ["a.nii.gz", "metres.nii", "a.nrrd"])
def test_a_damaged_or_empty_volume_gets_one_clear_error(name, tmp_path):
    path = WRITERS[name](tmp_path / name, ball(HEAD, 9).astype("u1"))
    whole = path.read_bytes()
    for length in (3, 60, len(whole) - 40):
        path.write_bytes(whole[:length])
        with pytest.raises(homolog.InputError, match="truncated or damaged"):
            homolog.read(path)
    with pytest.raises(homolog.InputError, match="no voxel is marked"):
        homolog.read(WRITERS[name](path, np.zeros((4, 4, 4), "u1")))
    with pytest.raises(homolog.InputError, match="not written"):
        homolog.write(path, np.eye(3))


def test_a_header_cannot_ask_for_too_much_or_for_a_file_elsewhere(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "data.raw").write_bytes(b"\1" * 8)
    text = "NRRD0004\ntype: uint8\ndimension: 3\nencoding: raw\nsizes: {}\ndata file: ../data.raw\n"
    path = tmp_path / "in" / "a.nhdr"
    for sizes, cause in (("9999 9999 9999", "more than the limit"), ("2 2 2", "lies outside")):
        path.write_text(text.format(sizes))
        with pytest.raises(homolog.InputError, match=cause):
            homolog.read(path)
    assert "may be mirrored" in homolog.read(path, allow_outside=True).notes[0]


def test_a_folder_lists_volumes_under_their_plain_names(tmp_path):
    for name in ("s.1.nii.gz", "s2.seg.nrrd", "notes.gz"):
        (tmp_path / name).write_text("x")
    assert [stem_of(path) for path in list_shapes(tmp_path, None, [])[0]] == ["s.1", "s2"]

"""Reading stays in the model's folder, and writing loses nothing."""

import errno
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
from format_samples import EXPECTED, FOLDER

import homolog
from homolog.io.atomic import atomic_write
from homolog.io.outputs import check_outputs


@pytest.mark.parametrize("reference", ["../private.png", "{}/private.png", "link.png"])
def test_a_texture_outside_the_folder_needs_permission(reference, tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    shutil.copyfile(FOLDER / "texture.png", tmp_path / "private.png")
    shutil.copyfile(FOLDER / "obj_uv_seam.obj", folder / "a.obj")
    (folder / "link.png").symlink_to(tmp_path / "private.png")
    materials = (FOLDER / "materials.mtl").read_text()
    (folder / "materials.mtl").write_text(
        materials.replace("texture.png", reference.format(tmp_path))
    )
    shape = homolog.read(folder / "a.obj")
    assert shape.texture is None
    assert "--allow-outside" in shape.notes[0]
    assert homolog.read(folder / "a.obj", allow_outside=True).texture is not None


def test_an_array_s_header_length_is_checked_before_it_is_read(tmp_path):
    (tmp_path / "a.npy").write_bytes(b"\x93NUMPY\x02\x00\xff\xff\xff\xff{}")
    with pytest.raises(homolog.InputError, match="within its header"):
        homolog.read(tmp_path / "a.npy")


def test_pickled_arrays_are_not_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([[1, 2, None]]))
    with pytest.raises(homolog.InputError, match="pickled"):
        homolog.read(tmp_path / "a.npy")


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file_alone(error, tmp_path):
    (tmp_path / "a.txt").write_text("old")
    wanted = homolog.InputError if isinstance(error, OSError) else KeyboardInterrupt
    with pytest.raises(wanted), atomic_write(tmp_path / "a.txt") as stream:
        stream.write(b"new")
        raise error
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a.txt", "old")]


def test_writing_keeps_links_and_permissions_and_makes_folders(tmp_path):
    real = tmp_path / "new" / "folder" / "a.npy"
    homolog.write(real, EXPECTED["vertices"])
    real.chmod(0o640)
    (tmp_path / "link.npy").symlink_to(real)
    homolog.write(tmp_path / "link.npy", EXPECTED["vertices"][:5])
    assert (len(np.load(real)), real.stat().st_mode & 0o777) == (5, 0o640)


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["in.ply"], "overwrite the input"),
        (["IN.PLY"], "overwrite the input"),
        (["sub/../in.ply"], "overwrite the input"),
        (["soft.ply"], "overwrite the input"),
        (["hard.ply"], "overwrite the input"),
        (["\xe9.ply", "e\u0301.ply"], "overwrite the other output"),
        (["sub"], "it is a folder"),
        (["pipe"], "a pipe"),
        (["in.ply/out.ply"], "is a file, not a folder"),
        (["x" * 300], "too long"),
    ],
)
def test_a_harmful_output_is_refused(names, cause, tmp_path):
    (tmp_path / "in.ply").write_text("data")
    (tmp_path / "sub").mkdir()
    (tmp_path / "soft.ply").symlink_to("in.ply")
    (tmp_path / "hard.ply").hardlink_to(tmp_path / "in.ply")
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(homolog.InputError, match=cause):
        check_outputs([tmp_path / name for name in names], [tmp_path / "in.ply"])


@pytest.mark.skipif(not hasattr(os, "setresuid"), reason="it needs POSIX permissions")
def test_a_read_only_place_is_refused():
    user = os.getuid()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "open").mkdir()
        (folder / "open" / "old.ply").touch(0o444)
        (folder / "open").chmod(0o777)
        folder.chmod(0o555)
        os.setresuid(user or 65534, -1, -1)  # permissions do not bind root
        try:
            check_outputs([folder / "open" / "new.ply"], [])
            for path in (folder / "new" / "a.ply", folder / "open" / "old.ply"):
                with pytest.raises(homolog.InputError, match="read-only"):
                    check_outputs([path], [])
        finally:
            os.setresuid(user, -1, -1)


def test_a_model_s_image_never_replaces_a_user_s_own_or_an_edited_one(tmp_path):
    def write_and_list(shade):
        shape.texture[:] = shade
        homolog.write(tmp_path / "calf.obj", shape)
        assert (homolog.read(tmp_path / "calf.obj").texture == shade).all()
        return sorted(path.name for path in tmp_path.glob("*.png"))

    shape = homolog.read(FOLDER / "obj_uv_seam.obj")
    shape.texture = shape.texture.copy()
    assert write_and_list(1) == write_and_list(2) == ["calf.png"]
    (tmp_path / "calf.png").write_text("painted")
    assert write_and_list(3) == write_and_list(4) == ["calf.png", "calf_2.png"]
    assert (tmp_path / "calf.png").read_text() == "painted"


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (np.zeros((3, 50)), "transpose"),
        (np.zeros((50, 3)), "same place"),
        (np.eye(3)[:2], "too few"),
        (np.eye(3) * 1e40, "beyond the limit"),
        (np.full((5, 3), np.nan), "no finite points"),
        (np.broadcast_to(0.0, (10**9, 3)), "more than the limit"),
        ((np.eye(3), [[0, 1, 3]]), "out of range"),
        ((np.eye(3), [[0, 1, -1]]), "out of range"),
        ((np.eye(3), [[0, 1, 2, 0]]), "triangles"),
        ([["a", "b", "c"]] * 3, "real numbers"),
        (None, "expected a Shape"),
        ("nowhere.ply", "no such file"),
    ],
)
def test_what_is_no_shape_is_refused(value, cause):
    with pytest.raises(homolog.InputError, match=cause):
        homolog.prepare(value)

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import homolog
from homolog.io import move_shape
from homolog.io.listing import list_shapes
from homolog.io.viewpoints import viewpoints_of

STEPS = np.array([[0, 1000, 2000, 500], [4000, 65535, 800, 0]], np.uint16)
COLOURS = np.arange(24, dtype=np.uint8).reshape(2, 4, 3)
# Of fx = 2, fy = 4, cx = 1, cy = 0.5, in steps of a millimetre.
POINTS = np.array([(0, -1, 8), (8, -2, 16), (4, -0.5, 4), (-16, 4, 32), (3.2, 0.8, 6.4)]) / 8
OPEN3D = {"width": 4, "height": 2, "intrinsic_matrix": [2, 0, 0, 0, 4, 0, 1, 0.5, 1]}
BOP = {"cam_K": [2, 0, 1, 0, 4, 0.5, 0, 0, 1], "depth_scale": 0.1, "cam_t_w2c": [1, 2, 3]}
REALSENSE = (
    "Type,Depth\nResolution x,4\nResolution y,2\n\nIntrinsic:,\nFx,2\nFy,4\nPPx,1\nPPy,0.5\n"
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def image(name, pixels=STEPS):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(name)
    return name


@pytest.mark.parametrize(
    ("name", "text", "factor"),
    [
        ("depth/007_metadata.csv", REALSENSE, 1),
        ("camera_intrinsic.json", json.dumps(OPEN3D), 1),
        ("intrinsic.json", json.dumps(OPEN3D | {"depth_scale": 4000}), 0.25),
        ("scene_camera.json", json.dumps({"0": {}, "7": BOP}), 0.1),
    ],
)
def test_the_camera_and_the_colours_are_found(name, text, factor):
    file = image("depth/007.png")
    image("rgb/007.png", COLOURS)
    Path(name).write_text(text)
    shape = homolog.read(file)
    np.testing.assert_allclose(shape.vertices, factor * POINTS)
    pixels = shape.properties["rowIndex"], shape.properties["columnIndex"]
    assert (shape.colors == COLOURS[pixels]).all() and shape.unit == "m"
    assert {path.name for path in shape.files} == {"007.png", Path(name).name}


@pytest.mark.parametrize("given", [(2, 4, 1, 0.5), np.reshape(BOP["cam_K"], (3, 3)), "own.json"])
def test_options_stand_for_the_camera(given):
    Path("own.json").write_text(json.dumps(OPEN3D))
    shape = homolog.read(image("a.tif"), intrinsics=given, depth_scale=500)
    np.testing.assert_allclose(shape.vertices, 2 * POINTS)
    shift = np.eye(4) + np.eye(4, k=3)
    np.testing.assert_allclose(viewpoints_of(move_shape(shape, shift)), (1, 0, 0), atol=1e-9)


def test_a_preview_gives_the_depth_of_its_raw_file():
    Path("a_metadata.csv").write_text(REALSENSE)
    with pytest.raises(homolog.InputError, match=r"a picture.*a\.raw"):
        homolog.read(image("a.png", COLOURS))
    STEPS.astype("<u2").tofile("a.raw")
    np.testing.assert_allclose(homolog.read("a.png").vertices, POINTS)


def test_a_camera_for_twice_the_size_is_scaled_and_colours_of_another_size_are_not_used():
    large = {"width": 8, "height": 4, "intrinsic_matrix": [4, 0, 0, 0, 8, 0, 2.5, 1.5, 1]}
    Path("intrinsic.json").write_text(json.dumps(large))
    image("color/a.jpg", COLOURS.repeat(2, axis=0))
    shape = homolog.read(image("depth/a.png"))
    np.testing.assert_allclose(shape.vertices, POINTS)
    assert shape.colors is None and len(shape.notes) == 2


@pytest.mark.parametrize(
    ("camera", "options", "cause"),
    [
        (None, {}, "--intrinsics FX,FY,CX,CY"),
        (None, {"intrinsics": (0, 1, 1, 1)}, "above 0"),
        (None, {"intrinsics": "gone.json"}, "gone.json"),
        (OPEN3D, {"depth_scale": 0.001}, "steps in a metre"),
        (OPEN3D | {"width": 5}, {}, "for 5 x 2 pixels"),
        (OPEN3D | {"depth_scale": 0}, {}, "above 0"),
        ({"3": BOP}, {}, "no entry for the frame 1"),
        ([1, 2], {}, "intrinsic.json: it is no camera"),
    ],
)
def test_a_missing_or_wrong_camera_is_named(camera, options, cause):
    if camera:
        Path("intrinsic.json").write_text(json.dumps(camera))
    with pytest.raises(homolog.InputError, match=cause):
        homolog.read(image("1.png"), **options)


def test_in_a_folder_only_depth_images_are_shapes():
    image("in/a.png"), image("in/photo.png", COLOURS), image("in/b.png")
    Path("in/a_metadata.csv").write_text(REALSENSE)
    assert list_shapes(Path("in"), None, []) == ([Path("in/a.png"), Path("in/b.png")], [])
    homolog.write("in/model.ply", POINTS)  # b.png has no camera, so it may be this one's texture
    assert list_shapes(Path("in"), None, [])[0] == [Path("in/a.png"), Path("in/model.ply")]

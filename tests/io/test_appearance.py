"""A model is read as viewers show it, and written so that they show it the same."""

import io
import json
from dataclasses import replace

import meshopt
import numpy as np
import pytest
from PIL import Image
from rigged_tube import Player, write_rigged_tube

import homolog
from homolog.io import deform_shape
from homolog.io.document import own_layout, with_images
from homolog.io.gltf.asset import Asset
from homolog.io.gltf.writing import new_asset
from homolog.io.packing import CLAMP, MIRROR, REPEAT

SQUARE = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0.0]])
HALVES = np.array([[0, 1, 2], [0, 2, 3]])
STRIPES = np.repeat([[[255, 0, 0]] * 8 + [[0, 0, 255]] * 8], 16, axis=0).astype(np.uint8)


def square(**parts):
    asset = new_asset(homolog.Shape(SQUARE, HALVES, **parts))[0]
    return asset, asset.tree["meshes"][0]["primitives"][0], asset.tree["materials"][0]


def reread(asset: Asset, folder):
    asset.save(folder / "a.glb")
    return homolog.read(folder / "a.glb")


def colors_along(shape, count):
    """At even steps along the first face's first side, with the image repeated."""
    shares = (np.arange(count)[:, None] + 0.5) / count
    uv = (1 - shares) * shape.uv[0, 0] + shares * shape.uv[0, 1]
    uv = 0.98 * uv + 0.02 * shape.uv[0].mean(axis=0)
    height, width = shape.texture.shape[:2]
    rows, columns = np.floor([-uv[:, 1] * height, uv[:, 0] * width]).astype(int)
    return shape.texture[rows % height, columns % width, :3]


def test_vertex_colours_are_linear_and_not_metal(tmp_path):
    homolog.write(tmp_path / "a.glb", homolog.Shape(SQUARE, HALVES, np.full((4, 3), 128, np.uint8)))
    file = Player(tmp_path / "a.glb")
    grey = file.array(file.primitive["attributes"]["COLOR_0"])[0, 0] / 65535
    assert grey == pytest.approx(0.2159, abs=1e-4)
    assert file.tree["materials"][0]["pbrMetallicRoughness"]["metallicFactor"] == 0


@pytest.mark.parametrize("textured", [False, True])
def test_a_colour_factor_tints_in_linear_light(textured, tmp_path):
    white = {"uv": SQUARE[HALVES, :2], "texture": np.full((2, 2, 3), 255, np.uint8)}
    asset, _, material = square(**white if textured else {"colors": np.full((4, 3), 255, np.uint8)})
    material["pbrMetallicRoughness"]["baseColorFactor"] = [1, 0.2159, 0, 1]
    shape = reread(asset, tmp_path)
    assert (shape.texture[0, 0] if textured else shape.colors[0]).tolist() == [255, 128, 0]


@pytest.mark.parametrize("alone", [True, False])
@pytest.mark.parametrize(
    ("wrap", "reds"), [(REPEAT, "101010"), (MIRROR, "011001"), (CLAMP, "111000")]
)
def test_an_image_goes_on_as_its_sampler_says(wrap, reds, alone, tmp_path):
    asset, primitive, _ = square(uv=SQUARE[HALVES, :2] * (3, 1) - (1, 0), texture=STRIPES)
    asset.tree["textures"][0]["sampler"] = asset.add("samplers", {"wrapS": wrap})
    if not alone:
        asset.tree["meshes"][0]["primitives"].append(
            primitive | {"material": asset.add("materials", {})}
        )
    assert (
        "".join(str(red // 255) for red in colors_along(reread(asset, tmp_path), 6)[:, 0]) == reds
    )


def test_a_texture_transform_chooses_its_uv_set(tmp_path):
    asset, primitive, material = square(uv=np.full((2, 3, 2), 0.25), texture=STRIPES)
    primitive["attributes"]["TEXCOORD_1"] = asset.add_array(np.full((4, 2), 0.25))
    change = {"KHR_texture_transform": {"texCoord": 1, "offset": [0.5, 0]}}
    material["pbrMetallicRoughness"]["baseColorTexture"]["extensions"] = change
    np.testing.assert_allclose(reread(asset, tmp_path).uv, 0.75)


def test_instances_and_a_survey_s_centre_are_applied(tmp_path):
    asset = square()[0]
    places = {"TRANSLATION": [[0, 0, 0], [5, 0, 0]], "SCALE": [[1, 1, 1], [2, 2, 2]]}
    arrays = {
        name: asset.add_array(np.array(values), target=None) for name, values in places.items()
    }
    asset.tree["nodes"][0]["extensions"] = {"EXT_mesh_gpu_instancing": {"attributes": arrays}}
    asset.tree["extensions"] = {"CESIUM_RTC": {"center": [5e5, 6.33e6, 0]}}
    asset.tree["extensionsRequired"] = ["EXT_mesh_gpu_instancing", "CESIUM_RTC"]
    expected = np.vstack([SQUARE, 2 * SQUARE + (5, 0, 0)])
    expected += (5e5, 6.33e6, 0)
    homolog.write(tmp_path / "b.glb", reread(asset, tmp_path))
    np.testing.assert_array_equal(homolog.read(tmp_path / "b.glb").vertices, expected)


def test_an_unknown_extension_is_refused_only_if_it_is_required(tmp_path):
    asset = square()[0]
    asset.tree["extensionsUsed"] = ["ACME_folding"]
    assert len(reread(asset, tmp_path).faces) == 2
    asset.tree["extensionsRequired"] = ["ACME_folding"]
    with pytest.raises(homolog.InputError, match=r"a.glb: .*ACME_folding"):
        reread(asset, tmp_path)


def test_meshopt_is_read_and_written_plain(tmp_path):
    asset, kind = square()[0], "EXT_meshopt_compression"
    plain = (SQUARE.astype("<f4"), "ATTRIBUTES", 12), (HALVES.astype("<u4").ravel(), "TRIANGLES", 4)
    data = b""
    for view, (values, mode, stride) in zip(asset.tree["bufferViews"], plain, strict=True):
        packed = meshopt.encode_gltf_buffer(values, mode)
        place = {"buffer": 0, "byteOffset": len(data), "byteLength": len(packed)}
        view |= {
            "buffer": 1,
            "extensions": {
                kind: place | {"count": len(values), "mode": mode, "byteStride": stride}
            },
        }
        data += packed
    (tmp_path / "a.bin").write_bytes(data)
    buffers = [{"uri": "a.bin", "byteLength": len(data)}, {"byteLength": 72}]
    tree = asset.tree | {"buffers": buffers, "extensionsUsed": [kind], "extensionsRequired": [kind]}
    (tmp_path / "a.gltf").write_text(json.dumps(tree))
    homolog.write(tmp_path / "b.glb", homolog.read(tmp_path / "a.gltf"))
    file = Player(tmp_path / "b.glb")
    assert "extensionsRequired" not in file.tree
    np.testing.assert_array_equal(file.vertices()[np.sort(file.faces)], SQUARE[HALVES])


def test_a_gap_in_a_property_is_no_nan_in_the_file(tmp_path):
    gaps = {"deviation": np.array([0, 1, np.nan, 2])}
    homolog.write(tmp_path / "a.glb", homolog.Shape(SQUARE, HALVES, properties=gaps))
    file = Player(tmp_path / "a.glb")
    assert np.isfinite(file.array(file.primitive["attributes"]["_deviation"])).all()
    np.testing.assert_equal(homolog.read(tmp_path / "a.glb").properties, gaps)


def test_a_character_is_read_in_the_pose_and_expression_that_it_shows(tmp_path):
    path = write_rigged_tube(tmp_path / "leg.gltf")
    at_rest, tree = homolog.read(path), json.loads(path.read_text())
    tree["nodes"][tree["skins"][0]["joints"][1]]["rotation"] = [0.6, 0, 0, 0.8]
    tree["nodes"][Player(path).node]["weights"] = [0.5] * len(Player(path).primitive["targets"])
    path.write_text(json.dumps(tree))
    shape, file = homolog.read(path), Player(path)
    np.testing.assert_allclose(shape.vertices, file.vertices()[shape.rows], atol=1e-5)
    assert np.abs(shape.vertices - at_rest.vertices).max() > 0.5
    homolog.write(tmp_path / "same.glb", shape)
    np.testing.assert_allclose(
        Player(tmp_path / "same.glb").vertices(1), file.vertices(1), atol=1e-5
    )
    homolog.write(tmp_path / "fat.glb", deform_shape(shape, shape.vertices * (1.5, 1, 1)))
    shown = Player(tmp_path / "fat.glb").vertices()[shape.rows]
    np.testing.assert_allclose(shown, shape.vertices * (1.5, 1, 1), atol=1e-5)


def png(color):
    Image.new("RGB", (4, 4), color).save(stream := io.BytesIO(), "PNG")
    return stream.getvalue()


def two_materials(suffix, folder):
    """A square whose halves each have their own image, on the same UVs."""
    for number, color in enumerate(("red", "blue")):
        (folder / f"a_{number}.png").write_bytes(png(color))
    if suffix == ".obj":
        (folder / "a.mtl").write_text(
            "newmtl m\nmap_Kd a_0.png\nbump a_1.png\nnewmtl n\nKd 0 0 1\n"
        )
        text = "mtllib a.mtl\n" + "".join(f"v {x} {y} 0\nvt {x} {y}\n" for x, y, _ in SQUARE)
        (folder / "a.obj").write_text(text + "usemtl m\nf 1/1 2/2 3/3\nusemtl n\nf 1/1 3/2 4/3\n")
    elif suffix == ".ply":  # as Artec Studio writes it
        lines = [
            "ply",
            "format ascii 1.0",
            "element vertex 4",
            *(f"property float {a}" for a in "xyz"),
        ]
        lines += ["element face 2", "property list uchar int vertex_indices"]
        lines += ["element multi_texture_vertex 3", "property float u", "property float v"]
        lines += ["element multi_texture_face 2", "property uchar tx", "property uint tn"]
        lines += ["property list uchar int texture_vertex_indices", "end_header"]
        lines += [f"{x} {y} 0" for x, y, _ in SQUARE] + ["3 0 1 2", "3 0 2 3", "0 0", "1 0", "1 1"]
        (folder / "a.ply").write_text("\n".join([*lines, "1 1 3 0 1 2", "0 0 3 0 1 2"]))
    else:
        asset, primitive, _ = square(uv=SQUARE[[[0, 1, 2]] * 2, :2], texture=STRIPES[:, :4])
        indices = asset.array(primitive["indices"]).reshape(2, 3)
        blue = asset.add("materials", {"pbrMetallicRoughness": {"baseColorFactor": [0, 0, 1, 1]}})
        asset.tree["meshes"][0]["primitives"] = [
            primitive | {"indices": asset.add_array(face, "<u4", None), "material": material}
            for face, material in zip(indices, (0, blue), strict=True)
        ]
        asset.save(folder / "a.glb")
    return homolog.read(folder / f"a{suffix}")


def face_colors(shape):
    columns, rows = (shape.uv.mean(axis=1) * shape.texture.shape[1::-1]).astype(int).T
    return shape.texture[-1 - rows, columns, :3].tolist()


@pytest.mark.parametrize("suffix", [".obj", ".ply", ".glb"])
def test_each_material_can_get_a_new_image_on_its_own_uvs(suffix, tmp_path):
    shape = two_materials(suffix, tmp_path)
    assert face_colors(shape) == [[255, 0, 0], [0, 0, 255]]
    painted = with_images(shape, [np.full((8, 8, 3), level, np.uint8) for level in (10, 200)])
    assert homolog.write(tmp_path / f"b{suffix}", replace(painted)) == []
    back = homolog.read(tmp_path / f"b{suffix}")
    assert face_colors(back) == face_colors(painted) == [[10] * 3, [200] * 3]
    np.testing.assert_array_equal(own_layout(back).uv, SQUARE[[[0, 1, 2]] * 2, :2])
    assert suffix != ".obj" or "bump b.map2.png" in (tmp_path / "b.mtl").read_text()


TRIANGLE = "v 0 0 0{}\nv 1 0 0{}\nv 0 1 0\n{}f 1 2 3\n"


def test_zbrush_s_paint_is_read_and_replaced(tmp_path):
    (tmp_path / "a.obj").write_text(
        TRIANGLE.format("", "", "#MRGB ffff0000ff00ff00\n#MRGB 000000ff\n")
    )
    shape = homolog.read(tmp_path / "a.obj")
    np.testing.assert_array_equal(shape.colors, 255 * np.eye(3))
    homolog.write(tmp_path / "b.obj", replace(shape, colors=None))
    assert homolog.read(tmp_path / "b.obj").colors is None


def test_vertices_without_a_colour_are_marked(tmp_path):
    (tmp_path / "a.obj").write_text(TRIANGLE.format(" 1 0 0", " 0 1 0", ""))
    assert homolog.write(tmp_path / "b.obj", homolog.read(tmp_path / "a.obj")) == []
    shape = homolog.read(tmp_path / "b.obj")
    assert shape.colors.tolist() == [[255, 0, 0], [0, 255, 0], [128] * 3]
    assert shape.properties["has_color"].tolist() == [1, 1, 0]

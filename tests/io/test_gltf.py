"""A character comes out of a move, a wrap or a new texture with its whole rig."""

import json
from dataclasses import replace

import DracoPy
import numpy as np
import pytest
from format_samples import EXPECTED
from known_maps import SHIFT, TURN, placed
from rigged_tube import Player, tube, validator_codes, write_rigged_tube

import homolog
from homolog.geometry.rigid import as_matrix
from homolog.io import deform_shape, move_shape
from homolog.io.gltf.writing import new_asset

POSE = as_matrix(TURN, SHIFT)


@pytest.fixture
def leg(tmp_path):
    return write_rigged_tube(tmp_path / "leg.gltf")


def edited(path, change):
    tree = json.loads(path.read_text())
    change(tree)
    path.write_text(json.dumps(tree))
    return homolog.read(path)


def fatter(shape):
    return deform_shape(shape, placed(shape.vertices * [1.5, 1, 1]))


def repainted(shape):
    uv = shape.vertices[shape.faces][..., 1:] / 8 + 0.1
    uv[::3] += 0.05
    return replace(shape, uv=uv, texture=np.full((4, 4, 3), 9, np.uint8))


@pytest.mark.parametrize("unit", [1, 0.01])
@pytest.mark.parametrize("animated_root", [False, True])
def test_a_moved_character_plays_its_clip_in_the_new_place(unit, animated_root, tmp_path):
    def animate_root(tree):
        tree["animations"][0]["channels"][2]["target"]["node"] = 0

    leg = write_rigged_tube(tmp_path / "leg.gltf", unit)
    shape = edited(leg, animate_root if animated_root else dict)
    np.testing.assert_allclose(shape.vertices, tube(25, 12)[0], atol=1e-5)
    assert "skeleton, animations, morph targets, material colours" in shape.notes[0]
    assert homolog.write(tmp_path / "a.glb", move_shape(shape, POSE)) == []
    for key in (None, 1):
        moved = Player(tmp_path / "a.glb").vertices(key)
        np.testing.assert_allclose(moved, placed(Player(leg).vertices(key)), atol=1e-4)
    back = homolog.read(tmp_path / "a.glb")
    np.testing.assert_allclose(back.vertices, placed(shape.vertices), atol=1e-4)


def test_a_deformed_character_differs_in_positions_and_directions_alone(leg):
    shape = fatter(homolog.read(leg))
    assert homolog.write(leg.with_name("a.glb"), shape) == []
    old, new = Player(leg), Player(leg.with_name("a.glb"))
    np.testing.assert_allclose(new.vertices(), shape.vertices, atol=1e-5)
    np.testing.assert_allclose(
        homolog.read(leg.with_name("a.glb")).normals, shape.normals, atol=1e-5
    )
    for name in ("TEXCOORD_0", "JOINTS_0", "WEIGHTS_0"):
        np.testing.assert_array_equal(
            *(p.array(p.primitive["attributes"][name]) for p in (old, new))
        )
    assert len(new.tree["accessors"]) == len(old.tree["accessors"])
    assert (new.tree["materials"], new.mesh["extras"]) == (
        old.tree["materials"],
        old.mesh["extras"],
    )
    expected = placed(old.vertices(1))
    assert np.linalg.norm(new.vertices(1) - expected, axis=1).max() < 0.5


def test_a_new_texture_leaves_skin_morphs_and_clips(leg):
    shape = repainted(homolog.read(leg))
    assert homolog.write(leg.with_name("a.glb"), shape) == []
    old, new, back = (
        Player(leg),
        Player(leg.with_name("a.glb")),
        homolog.read(leg.with_name("a.glb")),
    )
    np.testing.assert_array_equal(new.vertices(1)[new.faces], old.vertices(1)[old.faces])
    np.testing.assert_allclose(back.uv, shape.uv, atol=1e-6)
    np.testing.assert_array_equal(back.texture, shape.texture)
    assert new.tree["materials"][0]["pbrMetallicRoughness"]["baseColorFactor"] == [1] * 4


def test_each_instance_of_a_mesh_is_deformed_alone(leg):
    def instance(tree):
        del tree["nodes"][5]["skin"]
        tree["nodes"].append({"mesh": 0, "scale": [-1, 1, 1], "translation": [3, 0, 0]})
        tree["scenes"][0]["nodes"].append(6)

    shape = edited(leg, instance)
    for changed in (deform_shape(shape, shape.vertices**3 + shape.vertices), repainted(shape)):
        homolog.write(leg.with_name("a.glb"), changed)
        back = homolog.read(leg.with_name("a.glb"))
        np.testing.assert_allclose(
            back.vertices[back.faces], changed.vertices[shape.faces], atol=1e-4
        )


def test_another_format_names_what_it_lacks(leg):
    lost = homolog.write(leg.with_suffix(".ply"), homolog.read(leg))
    assert lost == ["skeleton", "animations", "morph targets", "material colours"]


def test_the_validator_has_nothing_new_to_say(leg):
    shape = homolog.read(leg)
    colored = replace(shape, colors=EXPECTED["colors"][np.arange(302) % 200])
    shapes = [move_shape(shape, POSE), fatter(shape), repainted(shape), colored]
    shapes.append(replace(repainted(colored), document=None))
    paths = [leg.with_name(f"{number}.glb") for number in range(len(shapes))]
    for path, each in zip(paths, shapes, strict=True):
        homolog.write(path, each)
    before, *after = validator_codes(leg, *paths)
    assert after == [before] * 4 + [set()]


def test_a_draco_mesh_is_read_and_written_plain(tmp_path):
    shape, kind = homolog.Shape(*tube(9, 8)), "KHR_draco_mesh_compression"
    asset = new_asset(shape)[0]
    data = DracoPy.encode(shape.vertices, shape.faces, quantization_bits=20, preserve_order=True)
    packed = {"bufferView": asset.add_view(data), "attributes": {"POSITION": 0}}
    asset.tree["meshes"][0]["primitives"][0]["extensions"] = {kind: packed}
    for accessor in asset.tree["accessors"]:
        del accessor["bufferView"]
    asset.tree |= {"extensionsUsed": [kind], "extensionsRequired": [kind]}
    asset.save(tmp_path / "a.glb")
    back = homolog.read(tmp_path / "a.glb")
    np.testing.assert_allclose(back.vertices, shape.vertices, atol=1e-4)
    np.testing.assert_array_equal(np.sort(back.faces), np.sort(shape.faces))
    homolog.write(tmp_path / "b.glb", back)
    assert "extensionsRequired" not in Player(tmp_path / "b.glb").tree

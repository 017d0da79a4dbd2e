"""Each protocol on tiny sets in the layouts that people download, and `homolog evaluate`."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy.io import savemat
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import cKDTree
from tiny_sets import blob, renumbered, write_modelnet_off, write_off_with_vts

import homolog
from homolog.cli import main
from homolog.evaluation import Saved, Selection, baselines, evaluate, methods_for
from homolog.evaluation.map_metrics import Ruler
from homolog.evaluation.map_pairs import MapPairs, published_draw
from homolog.evaluation.pose_pairs import PosePairs
from homolog.evaluation.protocols import PROTOCOLS
from homolog.evaluation.rigid_pairs import published_pair
from homolog.geometry.rigid import as_matrix, fit_rigid, moved, rotation_about
from homolog.geometry.sampling import face_areas
from homolog.models.loader import shipped_path

NEAREST = {"nearest": baselines.nearest}


@pytest.fixture(autouse=True)
def here(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def by_order(source, target):
    return np.arange(len(source.vertices)), np.arange(len(target.vertices))


def map_pairs(protocol, *paths, **selection):
    return MapPairs(PROTOCOLS[protocol], [*map(Path, paths)], Selection(**selection))


def pose_pairs(protocol, path, **selection):
    return PosePairs(PROTOCOLS[protocol], [Path(path)], Selection(**selection))


def assert_true_partners_lie_close(pairs):
    """Blobs differ little, so a wrong reading of the truth would show as a long way."""
    for number in range(len(pairs)):
        first, second = (side.shape.vertices[side.known] for side in pairs[number])
        gaps = (first - first.mean(0)) - (second - second.mean(0))
        assert np.abs(gaps).max() < 0.08 * np.ptp(first)


def stack(file, count, faces_key="f", turn=None):
    shapes = [blob(number) for number in range(count)]
    vertices = np.stack([shape.vertices for shape in shapes])
    faces = {faces_key: shapes[0].faces + 1} if faces_key else {}
    savemat(file, {"vertices": vertices if turn is None else turn(vertices), **faces})
    return file


def test_the_published_pairs():
    pairs = published_draw(100)
    assert (pairs[:3], pairs[-1], len(pairs)) == ([(44, 47), (64, 67), (67, 9)], (85, 31), 100)
    assert sum(first // 10 == second // 10 for first, second in pairs) == 9


def test_the_ruler_agrees_with_a_full_search():
    ruler, rng = Ruler(blob(0, 300)), np.random.default_rng(0)
    paths, (first, second) = dijkstra(ruler.graph), rng.integers(300, size=(2, 200))
    assert ruler.diameter == pytest.approx(paths.max())
    np.testing.assert_allclose(ruler.between(first, second), paths[first, second])


def test_f1k_is_scaled_and_shuffled_unless_told_otherwise():
    stack("FAUSTS_rem.mat", 3)
    source = map_pairs("f1k", "FAUSTS_rem.mat", shuffle=False)[0][0]
    np.testing.assert_allclose(source.shape.vertices, 0.741 * blob(0).vertices)
    cheat = {"cheat": by_order}
    kept = evaluate("f1k", "FAUSTS_rem.mat", cheat, Selection(shuffle=False))
    assert (kept.pairs, kept.figures["cheat"]["age"], kept.curve("cheat")[0]) == (6, 0, 1)
    assert evaluate("f1k", "FAUSTS_rem.mat", cheat).figures["cheat"]["age"] > 0.3
    shuffled = map_pairs("f1k", "FAUSTS_rem.mat", turn=True)[0][0].shape
    area = face_areas(source.shape.vertices, source.shape.faces).sum()
    assert face_areas(shuffled.vertices, shuffled.faces).sum() == pytest.approx(area)
    assert abs(np.ptp(shuffled.vertices[:, 1]) - np.ptp(source.shape.vertices[:, 1])) > 0.01


def test_errors_are_measured_both_ways_in_three_units():
    stack("set.mat", 2)

    def collapse(source, target):
        return np.zeros(80, int), np.arange(80)

    figures = evaluate("shapes", "set.mat", {"m": collapse}, Selection(1, shuffle=False)).figures[
        "m"
    ]
    target = blob(1)
    paths = dijkstra(Ruler(target).graph)
    area = face_areas(target.vertices, target.faces).sum()
    gaps = np.linalg.norm(target.vertices - target.vertices[0], axis=1)
    assert figures["age_plain"] == pytest.approx(paths[0].mean())
    assert figures["age"] == pytest.approx(paths[0].mean() / paths.max())
    assert figures["age_area"] == pytest.approx(paths[0].mean() / area**0.5)
    assert figures["chamfer"] == pytest.approx(gaps.mean())
    assert figures["chamfer_squares"] == pytest.approx(np.square(gaps).sum())
    assert figures["age_back"] == figures["chamfer_back"] == 0


def test_outliers_are_stood_upright_and_measured_on_the_clean_mesh():
    stack("clean.mat", 2, "faces")
    stack("outliers.mat", 2, None, lambda v: v[..., [1, 0, 2]] * (1, -1, 1))
    source, target = map_pairs("f1k-o", "outliers.mat", "clean.mat", shuffle=False)[0]
    np.testing.assert_allclose(source.shape.vertices, blob(0).vertices)
    assert source.shape.faces is None
    assert target.ruler.diameter == pytest.approx(Ruler(blob(1)).diameter)
    alone = evaluate("f1k-n", "outliers.mat", NEAREST).to_dict()["methods"]["nearest"]
    assert alone["age_area"] is None
    assert alone["age"] < 0.05


def test_f1to7k_finds_the_sparse_vertices_on_the_dense_shapes():
    dense = [blob(number, 600) for number in range(3)]
    savemat("sparse.mat", {"vertices": np.stack([d.vertices[::4] + 0.3 for d in dense])})
    for number in (1, 2):
        homolog.write(f"MPI/training/registrations/tr_reg_{number:03d}.ply", dense[number])
    source, target = map_pairs("f1to7k", "sparse.mat", "MPI")[0]
    assert (source.name, target.name) == ("001", "tr_reg_002")
    assert np.array_equal(4 * source.original[source.known], target.original[target.known])


def test_off_with_vts_and_a_subset_of_species():
    write_off_with_vts(Path("SMAL_r"), ["cow1", "Hippo_for_Nat", "hippos"])
    assert len(map_pairs("smal", "SMAL_r")) == 6
    hippos = map_pairs("smal", "SMAL_r", subset="hippo")
    assert hippos.names == [("hippos", "Hippo_for_Nat"), ("Hippo_for_Nat", "hippos")]
    assert_true_partners_lie_close(hippos)
    shape = hippos[0][0].shape
    assert face_areas(shape.vertices, shape.faces).sum() == pytest.approx(1)


def test_index_lists_may_be_in_another_encoding():
    for file in write_off_with_vts(Path("SMAL_r"), ["cow1", "cow2"]).glob("corres/*.vts"):
        file.write_text(file.read_text(), "utf-16", newline="\r\n")
    assert_true_partners_lie_close(map_pairs("smal", "SMAL_r"))


@pytest.mark.parametrize("layout", ["mat", "vert"])
def test_tosca_pairs_stay_within_a_class(layout):
    Path("tosca").mkdir()
    for name in ("cat0", "cat1", "dog0", "dog10", "wolf0", "wolf1"):
        shape = blob(len(name), 40 + ord(name[0]))
        if layout == "mat":
            surface = dict(zip("XYZ", shape.vertices.T[..., None], strict=True))
            savemat(f"tosca/{name}.mat", {"surface": surface | {"TRIV": shape.faces + 1.0}})
        else:
            np.savetxt(f"tosca/{name}.vert", shape.vertices)
            np.savetxt(f"tosca/{name}.tri", shape.faces + 1, "%d")
    pairs = map_pairs("tosca", "tosca")
    assert pairs.names == [("dog0", "dog10"), ("wolf0", "wolf1")]
    assert_true_partners_lie_close(pairs)


@pytest.mark.parametrize("hdf5", [False, True])
def test_shrec19_with_its_pair_list_and_maps(hdf5):
    Path("shrec/matches/FARMgt_txt").mkdir(parents=True)
    Path("shrec/mat").mkdir()
    Path("shrec/PAIRS_list_SHREC19_connectivity.txt").write_text("1,2\n1,40\n")
    second, places = renumbered(blob(1), 0)
    np.savetxt("shrec/matches/FARMgt_txt/1_2.txt", places + 1, "%d")
    for name, shape in (("1", blob(0)), ("2", second)):
        mesh, scored = {"VERT": shape.vertices, "TRIV": shape.faces + 1.0}, np.arange(1.0, 31)
        if not hdf5:
            savemat(f"shrec/mat/{name}.mat", {"Shape_df": mesh, "smpl_matches": scored})
            continue
        with h5py.File(f"shrec/mat/{name}.mat", "w", userblock_size=512) as file:
            file["smpl_matches"] = scored[None]
            for key, array in mesh.items():
                file[f"Shape_df/{key}"] = array.T
        with Path(f"shrec/mat/{name}.mat").open("r+b") as file:
            file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    pairs = map_pairs("shrec19", "shrec")
    assert (pairs.names, len(pairs[0][0].known)) == ([("1", "2")], 30)
    assert_true_partners_lie_close(pairs)


def test_sets_are_found_by_name_in_a_data_folder():
    folder = Path("data/match/faust_7k")
    folder.mkdir(parents=True)
    for number in range(3):
        shape, places = renumbered(blob(number), number)
        np.savez(folder / f"s{number}", vertices=shape.vertices, faces=shape.faces, template=places)
    (folder / "pairs.txt").write_text("s2 s0\n")
    assert map_pairs("f7k", "data").names == [("s2", "s0")]
    assert_true_partners_lie_close(map_pairs("f7k", "data"))


def test_modelnet_as_hdf5_gives_the_published_pairs():
    clouds = np.random.default_rng(0).uniform(-0.5, 0.5, (4, 2048, 3)).astype(np.float32)
    Path("mn").mkdir()
    Path("mn/shape_names.txt").write_text("airplane\nbed\ncar\ndesk\n")
    for name, rows in (("test0", [0, 1]), ("test1", [2, 3]), ("train0", [3])):
        with h5py.File(f"mn/ply_data_{name}.h5", "w") as file:
            file["data"], file["label"] = clouds[rows], np.uint8([[2], [0], [1], [3]])[rows]
    pair = pose_pairs("modelnet-partial", "mn")[2]
    assert (pair.category, len(pair.source)) == ("bed", 717)
    np.testing.assert_allclose(pair.source, published_pair(clouds[2], "partial", 2).source, 0, 1e-6)
    unseen = pose_pairs("modelnet-unseen", "mn", pairs=4)
    assert [unseen[k].category for k in range(4)] == ["car", "desk"] * 2
    assert not np.allclose(unseen[0].transform, unseen[2].transform)
    assert len(pose_pairs("modelnet-noise", "mn", subset="^(bed|car)$")) == 2


def test_modelnet_as_off():
    pairs = pose_pairs("modelnet-clean", write_modelnet_off(Path("ModelNet40")))
    assert [pairs[k].category for k in range(len(pairs))] == ["bed", "chair"]
    assert 0.9 < np.linalg.norm(pairs[0].target, axis=1).max() <= 1 + 1e-9


def test_shapenet_part_annotations():
    Path("sn/train_test_split").mkdir(parents=True)
    Path("sn/02691156/points").mkdir(parents=True)
    Path("sn/synsetoffset2category.txt").write_text("Airplane\t02691156\n")
    Path("sn/train_test_split/shuffled_test_file_list.json").write_text('["shape_data/02691156/a"]')
    np.savetxt("sn/02691156/points/a.pts", blob(0, 1024).vertices)
    pair = pose_pairs("shapenet-clean", "sn")[0]
    assert (pair.category, np.abs(pair.target).max()) == ("Airplane", 1)


@pytest.mark.parametrize("layout", ["3dmatch", "3dmatch/room", "listed"])
def test_fragments_are_put_in_one_frame_and_need_half_in_common(layout):
    cloud = np.random.default_rng(0).uniform(0, 2, (900, 3))
    pose = as_matrix(rotation_about(np.array([0.3, 1, 0])), np.array([1, 2, 3]))
    fragments = cloud, moved(cloud, np.linalg.inv(pose)), cloud + 9
    Path("3dmatch/room-evaluation").mkdir(parents=True)
    Path("listed").mkdir()
    for number, points in enumerate(fragments):
        homolog.write(f"3dmatch/room/cloud_bin_{number}.ply", homolog.Shape(points))
        np.savez(f"listed/{number}", points=points)
    rows = "\n".join("\t".join(map(str, row)) for row in pose)
    Path("3dmatch/room-evaluation/gt.log").write_text(f"0\t1\t3\n{rows}\n0\t2\t3\n{rows}\n")
    listed = [{"source": k, "target": "0", "transform": pose.tolist()} for k in "12"]
    Path("listed/pairs.json").write_text(json.dumps(listed))
    pairs = pose_pairs("3dmatch", layout)
    assert len(pairs) == 1
    gaps = cKDTree(pairs[0].target).query(moved(pairs[0].source, pairs[0].transform))[0]
    assert gaps.max() < 0.075 == pairs[0].radius


def test_the_command_writes_a_table_json_and_plots(capsys):
    write_modelnet_off(Path("data"))
    with pytest.raises(SystemExit, match="0"):
        main(
            ["evaluate", "shapenet-noise", "data", "--method", "icp", "--no-baselines", "-o", "out"]
        )
    table = capsys.readouterr().out
    assert table == Path("out/shapenet-noise.md").read_text("utf-8")
    assert all(f"{name} (quoted)" in table for name in ("RPM-Net", "IDAM", "DeepGMR"))
    written = json.loads(Path("out/shapenet-noise.json").read_text())
    icp = written["methods"]["icp"]
    assert (written["format_version"], len(icp["each_pair"]), icp["curve"][-1]) == (1, 2, 1)
    assert icp["mie_r"] < 5
    assert Path("out/shapenet-noise.png").read_bytes().startswith(b"\x89PNG")


def test_a_method_is_scored_on_its_own_matches_or_else_on_those_of_its_pose():
    truth = pose_pairs("objects-clean", write_modelnet_off(Path("data")))[0]
    half = np.where(np.arange(1024) % 2, -1, truth.twins)
    methods = {"pose": lambda *_: truth.transform, "half": lambda *_: (truth.transform, half)}
    figures = evaluate("objects-clean", "data", methods, Selection(1)).figures
    assert [figures[name]["match_recall"] for name in methods] == [1, 0.5]
    assert figures["half"]["match_precision"] == 1
    assert figures["pose"]["recall"] == 100


def test_a_method_gets_its_own_shapes_and_may_answer_one_way():
    def flips(source, target):
        source.vertices[:, 1] *= -1
        return baselines.nearest(source, target)[0]

    methods = {"before": baselines.nearest, "flips": flips, "after": baselines.nearest}
    rows = evaluate("shapes", stack("set.mat", 2), methods, Selection(1)).figures
    assert rows["before"]["age"] == rows["after"]["age"] < rows["flips"]["age"]
    assert np.isnan(rows["flips"]["age_back"])


@pytest.mark.parametrize("suffix", [".npz", ".txt", ".csv", ".npy", ".map"])
def test_a_saved_map_is_scored_in_the_order_of_the_files(suffix, capsys):
    fit = homolog.match(blob(0), blob(1), method="paper")
    file = Path("mine", f"000__001{suffix}")
    fit.save(file.with_suffix(".npz" if suffix == ".map" else suffix))
    if suffix == ".map":
        file.with_suffix(".npz").unlink()
        np.savetxt(file, fit.indices + 1, "%d")
    own = {"own": lambda *_: fit}
    found = evaluate("shapes", stack("set.mat", 2), own, Selection(1, shuffle=False))
    wanted = found.figures["own"]
    with pytest.raises(SystemExit, match="0"):
        main(
            [
                "evaluate",
                "shapes",
                "set.mat",
                "--saved",
                "mine",
                "--pairs",
                "1",
                "--no-baselines",
                "--json",
            ]
        )
    ((name, row),) = json.loads(capsys.readouterr().out)["methods"].items()
    assert (name, row["age"]) == ("mine (saved)", pytest.approx(wanted["age"]))
    assert row["age_back"] == (pytest.approx(wanted["age_back"]) if suffix == ".npz" else None)


def test_pairs_are_written_for_another_program_and_its_poses_scored():
    data = write_modelnet_off(Path("data"))
    with pytest.raises(SystemExit, match="0"):
        main(["evaluate", "objects-clean", "data", "--pairs", "1", "--write-pairs", "pairs"])
    with pytest.raises(homolog.InputError, match=r"pairs: has no bed_0 ending in \.json"):
        evaluate("objects-clean", data, {"mine": Saved("pairs")}, Selection(1))
    source, target = (homolog.read(f"pairs/{r}/bed_0.ply").vertices for r in ("source", "target"))
    np.savetxt(
        "pairs/bed_0.txt", fit_rigid(source, target[pose_pairs("objects-clean", data)[0].twins])
    )
    row = evaluate("objects-clean", data, {"mine": Saved("pairs")}, Selection(1)).figures["mine"]
    assert row["mie_r"] < 0.01


def test_the_shipped_paper_model_keeps_its_row_beside_another():
    shutil.copy(shipped_path("attpos"), "mine.onnx")
    assert list(methods_for("f1k", ["paper"], ["mine.onnx"], False)) == ["mine", "attpos"]
    assert list(methods_for("f1k", ["paper"], ["attpos"], False)) == ["attpos"]


def test_vts_files_may_count_from_zero():
    for file in write_off_with_vts(Path("set"), "ab").glob("corres/*.vts"):
        np.savetxt(file, np.loadtxt(file) - 1, "%d")
    pairs = map_pairs("shapes", "set")
    assert_true_partners_lie_close(pairs)
    assert "a.vts: the .vts files count from 0" in pairs.notes[0]


def test_a_set_takes_any_format_and_names_what_it_does_not_use():
    for name in ("a.ply", "b.vtp", "b.obj", "c.vtk"):
        homolog.write(f"set/{name}", blob(0))
    Path("set/d.fbx").write_text("?")
    Path("set/pairs.txt").write_text("a.ply c.vtk\n\na d\n")
    pairs = map_pairs("shapes", "set")
    assert pairs.names == [("a", "c")]
    for said in ("not taken as shapes: d.fbx", "b.vtp: not used", "is not there: line 3"):
        assert any(said in note for note in pairs.notes)


@pytest.mark.slow
def test_the_shipped_model_runs_by_default():
    stack("set.mat", 2)
    assert list(methods_for("shapes")) == ["auto", "nearest"]
    figures = evaluate("shapes", "set.mat", selection=Selection(1)).figures
    assert figures["auto"]["chamfer"] < 0.1


def test_fgr_runs_where_open3d_is_installed():
    if baselines.open3d() is None:
        assert "fgr" not in methods_for("3dmatch")
        with pytest.raises(homolog.InputError, match="pip install open3d"):
            methods_for("3dmatch", ["fgr"])
    else:
        methods = methods_for("objects-clean", ["fgr"], with_baselines=False)
        figures = evaluate("objects-clean", write_modelnet_off(Path("data")), methods).figures
        assert figures["fgr"]["mie_r"] < 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("f2k set.mat", "unknown protocol 'f2k'"),
        ("f1k absent", "absent: no such file or folder"),
        ("f1k set.mat --method icp", "unknown method 'icp' for match"),
        ("f1k set.mat --shared-points 3", "32 or more"),
        ("f1k set.mat --subset yeti", "the subset 'yeti' fits no name"),
        ("f1k set.mat --subset (", "is not a pattern"),
        ("f1k set.mat --pairs 0", "must be 1 or more"),
        ("f1k set.mat -o set.mat", "cannot write it"),
        ("f1to7k set.mat", "the 1K set, then the 7K set"),
        ("f1k damaged.mat", "damaged.mat: not a readable .mat file"),
        ("shapes unrelated", "no true correspondence from a to b"),
        ("smal short", "b.vts: a vertex number is out of range"),
        ("3dmatch short --method icp", "short: holds no gt.log"),
        ("3dmatch log --method icp", "gt.log: not a readable gt.log"),
        ("modelnet-noise log --method icp", "log: holds no shapes"),
        ("objects-unseen unrelated --method icp", "two categories or more"),
    ],
)
def test_bad_input_is_refused_by_name(capsys, arguments, message):
    stack("set.mat", 2)
    Path("damaged.mat").write_text("x" * 200)
    homolog.write("unrelated/a.ply", blob(0))
    homolog.write("unrelated/b.ply", blob(0, 50))
    write_off_with_vts(Path("short"), "ab")
    Path("short/corres/b.vts").write_text("81\n")
    Path("log").mkdir()
    Path("log/gt.log").write_text("0 1 2\n1 0 0")
    with pytest.raises(SystemExit, match="2"):
        main(["evaluate", *arguments.split()])
    assert message in capsys.readouterr().err
    assert not Path("evaluation").exists()

"""A template against a folder. Stored maps stand in for matching, which has its own tests."""

import csv
import errno
import multiprocessing
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import homolog
from homolog.cli.base import PairCommand
from homolog.cli.display import ProgressBar
from homolog.cli.summary import Record, Summary
from homolog.parallel.journal import NAME, open_journal

TRANSFER = "transfer a.obj in --landmarks marks.csv --map maps -o out"


def summary():
    with Path("out/summary.csv").open(encoding="utf-8") as stream:
        return [(row["file"], row["verdict"]) for row in csv.DictReader(stream)]


def listed(folder="out"):
    return sorted(path.name for path in Path(folder).iterdir() if path.name != NAME)


def after_first_item(monkeypatch, action):
    def advance(_self, _item, done, _total):
        if done == 1:
            action()

    monkeypatch.setattr(ProgressBar, "advance", advance)


def test_landmarks_for_each_specimen_and_the_doubtful_first(run, specimens, monkeypatch):
    expected = specimens("m.1", "=cmd 1", "zé")
    specimens("odd", verdict="ambiguous")
    Path("in/torn.ply").write_text("ply\n")
    for name in ("notes.txt", "other.blend", "._m.1.ply"):
        Path("in", name).write_text("not a shape")
    Path("in/m.1.csv").write_bytes(Path("marks.csv").read_bytes())
    loaded, load = [], PairCommand.load
    monkeypatch.setattr(
        PairCommand, "load", lambda job, path: loaded.append(path.name) or load(job, path)
    )
    result = run(TRANSFER)
    assert (result.status, loaded.count("a.obj")) == (3, 1)
    assert "not taken as shapes: m.1.csv, notes.txt, other.blend" in result.err
    assert "[5/5]" in result.err
    assert "broken: torn.ply: the file is truncated" in result.out
    assert listed() == ["=cmd 1.csv", "m.1.csv", "odd.csv", "summary.csv", "zé.csv"]
    assert summary()[:3] == [
        ("torn.ply", "broken"),
        ("odd.ply", "ambiguous"),
        ("'=cmd 1.ply", "good"),
    ]
    marks = homolog.read_landmarks("out/m.1.csv")
    assert marks.names == list("edcba")
    np.testing.assert_allclose(marks.points, expected, atol=1e-4)


def test_outputs_take_the_extension_that_the_landmarks_came_in(run, specimens):
    specimens("p")
    homolog.write_landmarks("marks.mrk.json", homolog.read_landmarks("marks.csv"))
    assert run(TRANSFER.replace("marks.csv", "marks.mrk.json")).status == 0
    assert run(f"{TRANSFER} --format fcsv").status == 0
    assert listed() == ["p.fcsv", "p.mrk.json", "summary.csv"]


@pytest.mark.slow
def test_register_and_match_take_a_folder_on_either_side(run, specimens, pair):
    specimens("p")
    assert run("register in a.obj -o out --method classical").status == 0
    assert listed() == ["p.ply", "p.pose.txt", "summary.csv"]
    np.testing.assert_allclose(homolog.read("out/p.ply").vertices, pair.source.vertices, atol=0.1)
    assert run("match a.obj in -o new --method classical --format txt").status == 0
    assert np.mean(np.loadtxt("new/p.txt") == np.arange(200)) > 0.9


@pytest.mark.parametrize(
    ("extra", "line", "cause"),
    [
        ("P.obj", TRANSFER, "would clash with that of P.obj"),
        ("Summary.ply", TRANSFER, "would clash with that of the summary"),
        ("", TRANSFER.replace("-o out", "-o in"), "cannot go among the shapes"),
        ("", TRANSFER.replace("-o out", "-o a.obj"), "-o names a folder"),
        ("", TRANSFER.replace("-o out", "-o out.csv"), "the name of a file"),
        ("marks.ply", TRANSFER.replace("-o out", "-o ."), "overwrite the input marks.csv"),
        ("", TRANSFER.replace("a.obj", "b.ply"), "off the surface"),
        ("", TRANSFER.replace("a.obj in", "in a.obj"), "give that shape first"),
        ("", TRANSFER.replace("maps", "map.npz"), "folder of maps"),
        ("", f"{TRANSFER} --pattern *.stl", "no shape files"),
        ("", f"{TRANSFER} --format ply", "must end in"),
        ("", "match in maps -o out", "only one of the two"),
        ("", "match a.obj in", "add -o"),
        ("", "register in a.obj -o out --matrix m.txt", "NAME.pose.txt"),
    ],
)
def test_a_mistake_is_refused_before_any_work(run, specimens, extra, line, cause):
    specimens("p")
    if extra:
        Path("in", extra).write_text("never read")
    result = run(line)
    assert (result.status, Path("out").exists()) == (2, False)
    assert cause in result.err


def test_a_second_run_does_only_what_changed(run, specimens):
    def reused(options=""):
        return run(f"{TRANSFER} --json {options}").json["reused"]

    specimens("p", "q", "r")
    assert [reused(), reused(), reused("--threads 1")] == [0, 3, 3]
    specimens("q")
    assert reused() == 2
    Path("out/r.csv").unlink()
    Path("out/p.csv").write_text("corrected by hand")
    assert (reused(), Path("out/p.csv").read_text()) == (2, "corrected by hand")
    Path("in/r.ply").write_text("no longer a shape")
    assert (reused(), listed()) == (2, ["p.csv", "q.csv", "summary.csv"])
    Path("marks.csv").write_text(Path("marks.csv").read_text().replace("\ne,", "\nnew,"))
    assert [reused(), reused("--seed 1"), reused("--seed 1 --redo")] == [0, 0, 0]
    assert homolog.read_landmarks("out/p.csv").names[0] == "new"


def test_an_inspection_lists_its_fails_first():
    def record(name, verdict, passed):
        return Record(name, {"verdict": verdict, "reason": "", "passed": passed})

    records = [record("a", "good", True), record("b", "failed", None), record("c", "good", False)]
    inspected = Summary("in", Path("summary.csv"), records, 0)
    columns, rows = inspected.table()
    assert columns[:3] == ["file", "result", "verdict"]
    assert [row[:2] for row in rows] == [["c", "fail"], ["b", ""], ["a", "pass"]]
    assert (inspected.verdict, inspected.to_dict()["passed"]) == ("failed", False)


def test_ctrl_c_leaves_a_summary_and_the_run_resumes(run, specimens, monkeypatch):
    specimens("p", "q")
    with monkeypatch.context() as patch:
        # The handler itself, since tests started in the background ignore the signal.
        after_first_item(patch, lambda: signal.default_int_handler(signal.SIGINT, None))
        assert run(TRANSFER).status == 130
    assert summary() == [("q.ply", "pending"), ("p.ply", "good")]
    assert run(f"{TRANSFER} --json").json["reused"] == 1


@pytest.mark.slow
def test_a_run_killed_in_the_middle_of_a_write_resumes(run, specimens):
    specimens("p", "q", "r")
    script = (
        "import os, pathlib; from homolog.cli import main; rename = pathlib.Path.replace; "
        "pathlib.Path.replace = lambda a, b: os._exit(9) if b.stem == 'q' else rename(a, b); main()"
    )
    assert subprocess.run([sys.executable, "-c", script, *TRANSFER.split()]).returncode == 9
    assert [name for name in listed() if name[0] != "."] == ["p.csv"] != listed()
    with Path("out", NAME).open("a") as stream:
        stream.write('\n{"format_version": 1, "file": "q.p')
    assert run(f"{TRANSFER} --json").json["reused"] == 1
    assert listed() == ["p.csv", "q.csv", "r.csv", "summary.csv"]
    assert run(f"{TRANSFER} --json").json["reused"] == 3


def test_a_full_disk_stops_the_run(run, specimens, monkeypatch):
    def fsync(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    specimens("p", "q", "r")
    after_first_item(monkeypatch, lambda: monkeypatch.setattr(os, "fsync", fsync))
    result = run(TRANSFER)
    assert (result.status, listed()) == (2, ["p.csv"])
    assert "No space left" in result.err


def test_two_runs_cannot_share_a_folder(run, specimens):
    specimens("p")
    with open_journal(Path("out")):
        assert "another run" in run(TRANSFER).err


@pytest.mark.slow
def test_local_processes_outlive_a_crash_and_give_the_same_files(run, specimens, monkeypatch):
    specimens(*"pqrstu")
    run(TRANSFER.replace("-o out", "-o alone"))
    after_first_item(monkeypatch, lambda: multiprocessing.active_children()[0].kill())
    assert run(f"{TRANSFER} --jobs 2").status == 0
    assert not multiprocessing.active_children()
    assert listed() == listed("alone")
    assert all(Path("out", n).read_bytes() == Path("alone", n).read_bytes() for n in listed())


@pytest.mark.slow
def test_a_cluster_outlives_a_killed_worker(run, specimens, tmp_path):
    from distributed import Client, LocalCluster

    def die_during_the_third_write():
        sync, left = os.fsync, iter([False, False, True])
        os.fsync = lambda file: signal.raise_signal(9) if next(left) else sync(file)

    specimens(*"pqrst")
    run(TRANSFER.replace("-o out", "-o alone"))
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(
        n_workers=1, threads_per_worker=1, local_directory=tmp_path / "dask", **loopback
    ) as cluster:
        with Client(cluster) as client:
            client.run(die_during_the_third_write)
        first = cluster.workers[0].pid
        assert run(f"{TRANSFER} --scheduler {cluster.scheduler_address}").status == 0
        assert cluster.workers[0].pid != first
    assert listed() == listed("alone")
    assert all(Path("out", n).read_bytes() == Path("alone", n).read_bytes() for n in listed())


def test_a_cluster_without_its_extra_gives_the_install_line(run, specimens, monkeypatch):
    specimens("p")
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "pip install distributed" in run(f"{TRANSFER} --scheduler unused").err

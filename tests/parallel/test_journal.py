import json
from pathlib import Path

import pytest

from homolog.io.atomic import holding_writes, write_text
from homolog.parallel import digest
from homolog.parallel.journal import NAME, open_journal


def publish(folder, **files):
    with open_journal(folder) as journal, holding_writes() as held:
        for name, text in files.items():
            write_text(folder / name, text)
        return journal.add("scan", str(files), held, {})


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != NAME)
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def test_what_came_with_an_outdated_output_goes_with_it(tmp_path):
    publish(tmp_path, cloud="pass", page="pass", table="pass")
    (tmp_path / "table").write_text("edited")
    assert publish(tmp_path, cloud="fail") == []
    assert contents(tmp_path) == {"cloud": "fail", "table": "edited"}


def test_an_edit_stays_while_its_result_does_and_is_then_set_aside(tmp_path):
    publish(tmp_path, marks="first")
    (tmp_path / "marks").write_text("corrected")
    assert "is kept" in publish(tmp_path, marks="first")[0]
    assert contents(tmp_path) == {"marks": "corrected"}
    assert "kept/marks" in publish(tmp_path, marks="second")[0]
    (tmp_path / "marks").write_text("corrected again")
    publish(tmp_path, marks="third")
    assert contents(tmp_path) == {
        "marks": "third",
        "kept/marks": "corrected",
        "kept-2/marks": "corrected again",
    }


def test_a_file_that_no_run_wrote_is_not_lost(tmp_path):
    (tmp_path / "marks").write_text("own")
    publish(tmp_path, marks="found")
    assert contents(tmp_path) == {"marks": "found", "kept/marks": "own"}


def test_a_run_killed_before_its_files_are_in_place_is_not_taken_as_done(tmp_path, monkeypatch):
    publish(tmp_path, cloud="first")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Path, "replace", lambda *_: 1 / 0)
        publish(tmp_path, cloud="second")
    with open_journal(tmp_path) as journal:
        assert journal.edits(journal.latest("scan")) is None
    assert contents(tmp_path) == {"cloud": "first"}


def test_the_journal_of_an_earlier_release_still_tells_which_files_are_ours(tmp_path):
    (tmp_path / "marks").write_text("old")
    line = {"format_version": 1, "file": "a.ply", "key": "0", "result": {"verdict": "good"}}
    (tmp_path / NAME).write_text(
        json.dumps(line | {"outputs": {"marks": digest(tmp_path / "marks")}})
    )
    publish(tmp_path, marks="new")
    assert contents(tmp_path) == {"marks": "new"}


def test_a_journal_cannot_name_files_outside_its_folder(tmp_path):
    (tmp_path / "own").write_text("own")
    outputs = {"marks": "", "../own": digest(tmp_path / "own")}
    write_text(tmp_path / "out" / NAME, json.dumps({"file": "scan", "key": "", "outputs": outputs}))
    publish(tmp_path / "out", marks="new")
    assert (tmp_path / "own").exists()

import threading
from functools import partial

import numpy as np
import pytest

from homolog import InputError
from homolog.parallel import Runner, Task, fingerprint


def squares(calls, numbers):
    def square(number):
        calls.append(number)
        if number < 0:
            raise InputError("it is negative")
        return {"square": np.array(number**2)}

    return [Task(str(n), partial(square, n), fingerprint(n)) for n in numbers]


def run(tasks, **options):
    with Runner(**options) as runner:
        return [int(result["square"]) for result in runner.map("squares", tasks)]


def test_results_keep_their_order_when_a_later_task_ends_first():
    second_ended = threading.Event()
    tasks = [Task("a", lambda: second_ended.wait(30) and "a"), Task("b", second_ended.set)]
    with Runner(threads=2) as runner:
        assert list(runner.map("", tasks)) == ["a", None]


def test_a_stopped_run_resumes_and_a_finished_one_drops_what_it_did_not_use(tmp_path):
    calls, options = [], {"threads": 1, "journal": tmp_path}
    with pytest.raises(InputError, match="negative"):
        run(squares(calls, [1, 2, 3, -1, 4]), **options)
    (tmp_path / f"{fingerprint(2)}.npz").write_bytes(b"PK torn")
    calls.clear()
    assert (run(squares(calls, [1, 2, 4]), **options), calls) == ([1, 4, 16], [2, 4])
    assert len(list(tmp_path.glob("*.npz"))) == 3
    run(squares(calls, [1]), redo=True, **options)
    assert calls == [2, 4, 1]


def test_a_journal_has_one_writer(tmp_path):
    with Runner(journal=tmp_path), pytest.raises(InputError, match="another run"):
        run([], journal=tmp_path)


def test_a_fingerprint_follows_content(tmp_path):
    for name, text in (("a", "same"), ("b", "same"), ("c", "other")):
        (tmp_path / name).write_text(text)
    a, b, c = (fingerprint(tmp_path / name) for name in "abc")
    assert a == b != c
    long = np.zeros(5000)
    assert fingerprint(long) != fingerprint(long + (np.arange(5000) == 2500))


def test_a_journal_leaves_other_files_in_its_folder_alone(tmp_path):
    own = [tmp_path / f"{fingerprint('own')}.npz", tmp_path / "lock"]
    for path in own:
        path.write_text("own")
    run(squares([], [1]), journal=tmp_path)
    run(squares([], [2]), journal=tmp_path)
    assert [path.read_text() for path in own] == ["own", "own"]


class Panic(BaseException):
    """As a Rust library raises it."""


@pytest.mark.parametrize(
    ("error", "cause"),
    [(InputError("no buffer"), "no buffer"), (MemoryError(), "memory"), (Panic("index"), "index")],
)
def test_a_failure_costs_only_its_own_task_and_is_tried_again(error, cause, tmp_path):
    def fail():
        raise error

    calls, causes = [], []
    broken = Task("2", fail, fingerprint(2), if_failed=lambda t: causes.append(t) or {"square": 0})
    assert run([broken, *squares(calls, [3])], journal=tmp_path) == [0, 9]
    assert run(squares(calls, [2, 3]), journal=tmp_path) == [4, 9]
    assert calls == [3, 2] and cause in causes[0]


@pytest.mark.slow
def test_a_cluster_says_that_it_waits_and_names_a_late_worker_that_lacks_the_files(tmp_path):
    from distributed import LocalCluster

    class Scaling:
        def tell(self, message):
            told.append(message)
            file.unlink()
            cluster.scale(1)

    told, file = [], tmp_path / "scan.ply"
    file.touch()
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with (
        LocalCluster(n_workers=0, processes=False, local_directory=tmp_path, **loopback) as cluster,
        Runner(scheduler=cluster.scheduler_address, progress=Scaling()) as runner,
        pytest.raises(InputError, match=r"the worker tcp://127\S+ does not see .*scan\.ply"),
    ):
        list(runner.as_finished([Task("scan", int, files=(file,), if_failed=str)]))
    assert len(told) == 1 and "no workers" in told[0]

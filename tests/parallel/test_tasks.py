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

"""No job writes outside its outputs and its own cache, or opens a connection."""

import json
import os
import subprocess
import sys

import pytest
from pebbles import Pebble
from platformdirs import user_cache_path

import homolog

WATCHED = """
import json, os, sys

events = []

def watch(event, values):
    if event.startswith("socket.") and event != "socket.gethostname":
        events.append([event, ""])
    elif event == "open" and values[2] & (os.O_WRONLY | os.O_RDWR) and type(values[0]) is not int:
        events.append([event, os.path.abspath(values[0])])
    elif event == "import" and values[0] == "onnxruntime":
        events.append([event, os.environ.get("ORT_DISABLE_TELEMETRY")])

sys.addaudithook(watch)
from homolog.cli import main

for line in sys.argv[1:]:
    try:
        main(line.split())
    except SystemExit as stop:
        assert stop.code in (0, 3), line
print(json.dumps(events))
"""
JOBS = [
    "register in/0.ply in/1.ply -o out/a.ply --report out/a.html",
    "compare in/0.ply in/1.ply -o out/b.ply",
    "align in -o out/c.ply",
    "locate in/0.ply in/1.ply -o out/f.ply",
    "match in/0.ply in -o out/maps",
    "transfer in/0.ply in/1.ply --map out/maps/1.npz --warp -o out/d.ply",
    "wrap in/0.ply in/1.ply -o out/e.ply",
    "atlas in -o out/atlas --rounds 1",
]


@pytest.mark.slow
def test_jobs_keep_to_their_outputs_and_their_cache(tmp_path):
    home, work = tmp_path / "private_name", tmp_path / "private_name" / "work"
    for number in range(2):
        homolog.write(work / "in" / f"{number}.ply", Pebble(number, count=400).mesh)
    cache = os.environ.get("NUMBA_CACHE_DIR") or str(user_cache_path("homolog"))
    settings = {k: v for k, v in os.environ.items() if not k.startswith(("XDG_", "ORT_"))}
    settings |= {"HOME": str(home), "TMPDIR": str(home), "NUMBA_CACHE_DIR": cache}
    lines = [line.replace(" in", f" {work}/in") for line in JOBS]
    command = [sys.executable, "-B", "-c", WATCHED, *lines]
    printed = subprocess.check_output(command, cwd=work, env=settings, text=True)
    events = json.loads(printed.splitlines()[-1])

    allowed = (str(work / "out"), cache, os.devnull)
    assert [e for e in events if not (e[0] == "open" and e[1].startswith(allowed))] == [
        ["import", "1"]
    ]
    # Native code passes the hook by, but would leave its files here.
    assert [path.name for path in home.iterdir()] == ["work"]
    assert sorted(path.name for path in work.iterdir()) == ["in", "out"]
    outputs = [path for path in (work / "out").rglob("*") if path.is_file()]
    assert len(outputs) > 20
    assert not [path for path in outputs if b"private_name" in path.read_bytes()]

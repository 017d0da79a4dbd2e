import csv
import json
from pathlib import Path

import numpy as np

import homolog
from homolog.demo.frames import heap_of, write_frame
from homolog.demo.parts import bracket


def test_frames_are_labelled_by_copy(run):
    homolog.write("part.stl", bracket())
    depths = heap_of(bracket())[0]
    write_frame(Path("frames/full.png"), depths)
    write_frame(Path("frames/bare.png"), np.full_like(depths, 500))
    found = run("locate part.stl frames/full.png -o a.ply --most 3 --json --report a.html").json
    labels = homolog.read("a.ply").properties["copy"]
    assert np.bincount(labels)[1:].tolist() == [each["points"] for each in found["instances"]]
    assert len(found["instances"]) == 3 and "copy 3" in Path("a.html").read_text("utf-8")

    assert run("locate part.stl frames -o out").status == 3
    with Path("out/summary.csv").open(encoding="utf-8-sig") as summary:
        rows = {
            row["file"]: (row["verdict"], float(row["copies"])) for row in csv.DictReader(summary)
        }
    assert rows == {"bare.png": ("failed", 0), "full.png": ("good", 5)}
    stored = json.loads(Path("out/full.copies.json").read_text())
    assert stored["instances"][:3] == found["instances"]

    Path("frames/intrinsic.json").unlink()
    assert "--intrinsics FX,FY,CX,CY" in run("locate part.stl frames/full.png").err
    line = "locate part.stl frames/full.png --intrinsics 420,420,159.5,119.5 --depth-scale 10000"
    assert "copy 5: good" in run(line).out

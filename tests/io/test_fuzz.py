"""Damaged files end in a result or an InputError, within a bounded time and memory.

Run as a script for a longer search: python tests/io/test_fuzz.py SCRATCH_FOLDER ROUNDS SEED
"""

import random
import re
import shutil
import subprocess
import sys
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import homolog
from homolog.io import move_shape
from homolog.io.matrix import read_matrix, write_matrix
from homolog.io.values import read_values

SAMPLES = Path(__file__).parents[1] / "data" / "formats"
TURNED = np.eye(4)[[1, 2, 0, 3]]
HEADROOM = 512 * 2**20
WORDS = [b"-1", b"0", b"1", b"nan", b"1e999", b"4294967295", b"99999999", b"9" * 30, b"", b"x"]
BYTES = [b"\xff\xff\xff\x7f", b"\xff" * 8, bytes(4), b"\n", b'"', b",", b"/", b"#", b"[", b"\t"]


def damaged(data, rng):
    for _ in range(rng.randint(1, 3)):
        # Most of the structure is in the header.
        at = rng.randrange(max(1, min(len(data), rng.choice([120, 400, 1500, 10**6]))))
        end, piece, kind = at, rng.choice(BYTES), rng.randrange(7)
        if kind < 2 and (number := re.compile(rb"\d[\d.]*").search(data, at)):
            (at, end), piece = number.span(), rng.choice(WORDS)
        elif kind == 2:
            end = at + len(piece)
        elif kind == 3:
            end, piece = at + 1, rng.randbytes(1)
        elif kind == 4:
            end, piece = rng.choice([at + rng.randint(1, 40), len(data)]), b""
        elif kind == 5:
            piece = data[rng.randrange(len(data) + 1) :][:60]
        data = data[:at] + piece + data[end:]
    return data


def seeds(folder):
    """Each reader with files that it accepts."""
    shape = homolog.read(SAMPLES / "obj_uv_seam.obj")
    marks = homolog.Landmarks(["a", "b c", "=d"], shape.vertices[:3], "RAS")
    for name in ("shape.gltf", "shape.npz", "shape.vtk", "shape.vtp", "shape.ptx"):
        homolog.write(folder / name, shape)
    for name in ("marks.csv", "marks.fcsv", "marks.mrk.json", "marks.tps"):
        homolog.write_landmarks(folder / name, marks)
    for name in ("pose.txt", "pose.json", "pose.npy"):
        write_matrix(folder / name, np.eye(4))
    (folder / "values.csv").write_text("id,label\n" + "".join(f"{n},{n % 3}\n" for n in range(200)))
    (folder / "values.txt").write_text("left arm\nhead\n" * 100)
    np.save(folder / "values.npy", shape.vertices)
    readers = {
        "shape": [homolog.read],
        "marks": [homolog.read_landmarks],
        "pose": [read_matrix],
        "values": [lambda p, kind=kind: read_values(p, shape, labels=kind) for kind in (0, 1)],
    }
    found = [(p, read) for p in sorted(folder.iterdir()) for read in readers[p.name.split(".")[0]]]
    others = (".json", ".npz", ".png", ".mtl")
    found += [(p, homolog.read) for p in sorted(SAMPLES.iterdir()) if p.suffix not in others]
    for name in ("materials.mtl", "texture.png"):
        shutil.copyfile(SAMPLES / name, folder / name)
    return [(path.name, path.read_bytes(), read) for path, read in found]


def fuzz(folder, rounds, seed):
    import resource

    import laspy  # noqa: F401  (mapped before the cap)
    import scipy.spatial.transform  # noqa: F401

    cases, rng, accepted = seeds(folder), random.Random(seed), 0
    limit = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + HEADROOM
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    warnings.simplefilter("error")
    for name, data, read in cases * rounds:
        path = folder / f"damaged_{name}"
        path.write_bytes(damaged(data, rng))
        try:
            result = read(path)
        except homolog.InputError as error:
            assert path.name in str(error) and "memory" not in str(error), error
            continue
        accepted += 1
        if isinstance(result, homolog.Shape):
            assert len(result.vertices) and np.isfinite(result.vertices).all(), path
            assert result.faces is None or result.faces.max() < len(result.vertices), path
            with suppress(homolog.InputError):  # what was read goes back into its document
                homolog.write(folder / f"out_{name}", move_shape(result, TURNED), file_rows=True)
    print(accepted, "of", len(cases) * rounds, "were read")
    assert 0 < accepted < len(cases) * rounds


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_damaged_files_give_a_result_or_an_input_error(tmp_path):
    command = [sys.executable, __file__, str(tmp_path), "8", "0"]
    run = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stderr


if __name__ == "__main__":
    fuzz(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))

"""Damaged files end in a result or an InputError, within a bounded time and memory.

Run as a script for a longer search: python tests/io/test_fuzz.py SCRATCH_FOLDER ROUNDS SEED
"""

import io
import random
import re
import shutil
import subprocess
import sys
import time
import warnings
import zipfile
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
XYZ = "property float x\nproperty float y\nproperty float z\n"
PLY = f"ply\nformat ascii 1.0\nelement vertex 4\n{XYZ}{{}}end_header\n"
PLY += "0 0 0\n1 0 0\n0 1 0\n1 1 0\n{}"
TEXTS = {
    "shape.strips.ply": PLY.format(
        "element tristrips 1\nproperty list int int vertex_indices\n", "5 0 1 2 3 -1\n"
    ),
    "shape.artec.ply": PLY.format(
        "element face 1\nproperty list uchar int vertex_indices\nelement multi_texture_vertex 2\n"
        "property float u\nproperty float v\nelement multi_texture_face 1\nproperty uchar tx\n"
        "property uint tn\nproperty list uchar int texture_vertex_indices\n",
        "3 0 1 2\n0 0\n1 1\n0 0 3 0 1 1\n",
    ),
    "shape.painted.obj": "v 0 0 0\nv 1 0 0\nv 0 1 0\n#MRGB ffff0000ff00ff00ff0000ff\nf 1 2 3\n",
    "shape.bits.vtk": "# vtk DataFile Version 4.2\n\nASCII\nDATASET POLYDATA\nPOINTS 2 float\n"
    "0 0 0 1 0 0\nPOINT_DATA 2\nFIELD f 2\na 2 2 bit\n1 0 1 1\nMETADATA\nCOMPONENT_NAMES\n\nb\n\n"
    "c 1 2 int\n1 2\n",
    "shape.coded.csv": 'x,y,z,code\n1.5,2,3,"kerb"\n4,5,6.5,"top"\n7,8,9,"top"\n',
    "marks.nts": "1 1L 9 1 -999 dim=3\nleft\n1 2 3\n4 5 6\n7 8 9\n",
    "marks.txt": "[individuals]\n1\n[landmarks]\n2\n[dimensions]\n3\n[rawpoints]\n1 2 3\n4 5 6\n",
    "marks.wide.csv": "id,x1,y1,z1,x2,y2,z2,x3,y3,z3\nleft,1,2,3,4,5,6,7,8,9\n",
}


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


def repacked(data, rng):
    """An archive that is sound itself, so that the damage reaches its members' parsers."""
    stream = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(stream, "w") as new:
        for name in old.namelist():
            new.writestr(name, damaged(old.read(name), rng) if "3D/" in name else old.read(name))
    return damaged(data, rng) if rng.random() < 0.2 else stream.getvalue()


def seeds(folder):
    """Each reader with files that it accepts."""
    from rigged_tube import write_rigged_tube

    shape = homolog.read(SAMPLES / "obj_uv_seam.obj")
    marks = homolog.Landmarks(["a", "b c", "=d"], shape.vertices[:3], "RAS")
    for name in (
        "shape.gltf",
        "shape.npz",
        "shape.vtk",
        "shape.vtp",
        "shape.ptx",
        "shape.3mf",
        "shape.laz",
    ):
        homolog.write(folder / name, shape)
    for name in ("marks.csv", "marks.fcsv", "marks.mrk.json", "marks.tps", "marks.pp"):
        homolog.write_landmarks(folder / name, marks)
    for name in ("pose.txt", "pose.json", "pose.npy"):
        write_matrix(folder / name, np.eye(4))
    for name, text in TEXTS.items():
        (folder / name).write_text(text)
    write_rigged_tube(folder / "shape.rigged.gltf")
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
    import pyproj  # noqa: F401
    import scipy.spatial.transform  # noqa: F401

    cases, rng, accepted = seeds(folder), random.Random(seed), 0
    slowest = 0.0, ""
    limit = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + HEADROOM
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    warnings.simplefilter("error")
    for name, data, read in cases * rounds:
        path = folder / f"damaged_{name}"
        path.write_bytes(repacked(data, rng) if name.endswith(".3mf") else damaged(data, rng))
        started = time.process_time()
        try:
            result = read(path)
        except homolog.InputError as error:
            assert path.name in str(error) and "memory" not in str(error), error
            continue
        finally:
            slowest = max(slowest, (time.process_time() - started, name))
        accepted += 1
        if isinstance(result, homolog.Shape):
            assert len(result.vertices) and np.isfinite(result.vertices).all(), path
            assert result.faces is None or result.faces.max() < len(result.vertices), path
            with suppress(homolog.InputError):  # what was read goes back into its document
                homolog.write(folder / f"out_{name}", move_shape(result, TURNED), file_rows=True)
    print(accepted, "of", len(cases) * rounds, "were read; the slowest:", *slowest)
    assert 0 < accepted < len(cases) * rounds


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_damaged_files_give_a_result_or_an_input_error(tmp_path):
    command = [sys.executable, __file__, str(tmp_path), "5", "0"]
    run = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stderr


def test_zero_bytes_within_a_number_of_a_ptx_header_are_refused(tmp_path):
    path = tmp_path / "scan.ptx"
    homolog.write(path, np.eye(3))
    path.write_bytes(path.read_bytes().replace(b"0.0 0.0 0.0 1.0", b"0.0 0.0 0.0 1\0.0"))
    with pytest.raises(homolog.InputError, match="4 x 4 matrix"):
        homolog.read(path)


def test_a_las_file_that_claims_records_after_its_points_is_refused(tmp_path):
    path = tmp_path / "scan.laz"
    homolog.write(path, np.eye(3))
    data = path.read_bytes()
    path.write_bytes(data[:243] + b"\2" + data[244:])
    with pytest.raises(homolog.InputError, match="records"):
        homolog.read(path)


if __name__ == "__main__":
    sys.path.append(str(Path(__file__).parents[1]))
    fuzz(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))

"""Time reading and writing each format beside another library, in CPU-seconds on one thread.

python benchmarks/read.py [--side 870] [NAME ...]

The mesh is a wavy grid of side x side vertices, and the cloud is its vertices. Writing is that of
a moved shape, back into the file that it came from.
"""

import argparse
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import laspy
import numpy as np
import open3d
import trimesh
from threadpoolctl import threadpool_limits

import homolog
from homolog.geometry.rigid import as_matrix
from homolog.io import move_shape

ROUNDS = 3
CODED = [("xyz", "f8", 3), ("code", "U6")]


def grid(side):
    """In eighths of a unit, which every format holds exactly."""
    x, y = np.divmod(np.arange(side**2), side)
    vertices = np.column_stack([x * 1.125, y * 1.375, np.round(400 * np.sin(x / 40 + y / 70)) / 8])
    corners = np.arange(side**2).reshape(side, side)[:-1, :-1].reshape(-1, 1)
    return vertices, (corners + np.array([0, side, 1, 1, side, side + 1])).reshape(-1, 3)


def open3d_mesh(path, vertices, faces):
    arrays = open3d.utility.Vector3dVector(vertices), open3d.utility.Vector3iVector(faces)
    open3d.io.write_triangle_mesh(path, open3d.geometry.TriangleMesh(*arrays), write_ascii=True)


def open3d_cloud(path, vertices, _faces, **options):
    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(vertices))
    open3d.io.write_point_cloud(path, cloud, **options)


def trimesh_mesh(path, vertices, faces, kind=None):
    trimesh.Trimesh(vertices, faces, process=False).export(path, kind)


def laspy_cloud(path, vertices, _faces):
    data = laspy.create()
    data.header.scales = [0.125] * 3
    data.xyz = vertices
    data.write(path)


def numpy_table(path, vertices, _faces):
    np.savetxt(path, vertices, "%.8g,%.8g,%.8g,ground", header="x,y,z,code", comments="")


def welded_by_open3d(path):
    return open3d.io.read_triangle_mesh(path).remove_duplicated_vertices()


# Each file's other reader and writer.
PEERS = {
    "binary.ply": (partial(trimesh.load, process=False), trimesh_mesh),
    "text.ply": (open3d.io.read_triangle_mesh, open3d_mesh),
    "mesh.obj": (open3d.io.read_triangle_mesh, trimesh_mesh),
    "mesh.off": (open3d.io.read_triangle_mesh, trimesh_mesh),
    "binary.stl": (trimesh.load, trimesh_mesh),
    "text.stl": (welded_by_open3d, partial(trimesh_mesh, kind="stl_ascii")),
    "mesh.glb": (partial(trimesh.load, process=False, force="mesh"), trimesh_mesh),
    "text.pcd": (open3d.io.read_point_cloud, partial(open3d_cloud, write_ascii=True)),
    "compressed.pcd": (open3d.io.read_point_cloud, partial(open3d_cloud, compressed=True)),
    "cloud.las": (lambda path: laspy.read(path).xyz, laspy_cloud),
    "cloud.laz": (lambda path: laspy.read(path).xyz, laspy_cloud),
    "cloud.xyz": (np.loadtxt, open3d_cloud),
    "coded.csv": (partial(np.loadtxt, dtype=CODED, delimiter=",", skiprows=1), numpy_table),
}


def seconds(call, *arguments):
    """The least of a few rounds, or of one if that is slow."""
    times = []
    while len(times) < ROUNDS and sum(times) < 1.5:
        start = time.process_time()
        call(*arguments)
        times.append(time.process_time() - start)
    return min(times)


def measure(path, vertices, faces):
    read, write = PEERS[path.name]
    their_write = seconds(write, str(path), vertices, faces)
    shape = homolog.read(path)
    found, expected = (
        (shape.vertices, vertices)
        if shape.faces is None
        else (shape.vertices[shape.faces], vertices[faces])
    )
    assert np.allclose(found, expected, rtol=1e-5), path.name
    moved = move_shape(shape, as_matrix(np.eye(3), 1.0))
    reading = seconds(homolog.read, path), seconds(read, str(path))
    return *reading, seconds(homolog.write, path.with_stem("moved"), moved), their_write


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"default: {' '.join(PEERS)}")
    parser.add_argument("--side", type=int, default=870)
    options = parser.parse_args()
    vertices, faces = grid(options.side)
    print("| File | Read | Peer | Write | Peer |\n| --- | --- | --- | --- | --- |")
    for name in options.names or PEERS:
        with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
            path = Path(folder, name)
            times = measure(path, vertices, faces)
            print(f"| `{name}` | {' | '.join(f'{each:.2f}' for each in times)} |", flush=True)
            if path.suffix == ".obj":
                tracemalloc.start()
                homolog.read(path)
                share = tracemalloc.get_traced_memory()[1] / path.stat().st_size
                print(f"(reading takes {share:.1f} times its size in memory)")
                tracemalloc.stop()


if __name__ == "__main__":
    main()

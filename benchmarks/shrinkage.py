"""How much of a planted difference `homolog.atlas` finds.

    python benchmarks/shrinkage.py FOLDER [--count 8]

FOLDER holds one .npz a specimen, with `vertices` and `faces`. Each specimen gets a twin, deformed
by three random fields in space: a stretch, broad waves and narrow ones. One atlas is built of all.
A slope of 1 means that twins differ in the atlas by all that was planted.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np

import homolog

Field = Callable[[np.ndarray], np.ndarray]
KINDS = "stretch", "broad", "narrow"
STRETCH = 0.08  # the norm of its strain tensor
WAVES = (0.5, 0.02), (0.2, 0.01)  # correlation length and rms height, over the rms radius


def random_fields(points: np.ndarray, rng: np.random.Generator) -> list[Field]:
    centre = points.mean(0)
    radius = np.linalg.norm(points - centre) / len(points) ** 0.5
    strain = rng.normal(size=(3, 3))
    strain = strain + strain.T - 2 * np.trace(strain) / 3 * np.eye(3)
    strain *= STRETCH / np.linalg.norm(strain)

    def waves(length: float, height: float, count: int = 60) -> Field:
        ways, phases = rng.normal(0, 1 / (length * radius), (3, count)), rng.uniform(0, 7, count)
        heights = rng.normal(0, height * radius / (1.5 * count) ** 0.5, (count, 3))
        return lambda places: np.cos((places - centre) @ ways + phases) @ heights

    return [lambda places: (places - centre) @ strain, *(waves(*each) for each in WAVES)]


def without_similarity(points: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Displacements of the points, less what pose and size explain."""
    centred = points - points.mean(0)
    moves = [np.broadcast_to(axis, points.shape) for axis in np.eye(3)]
    moves += [centred, *(np.cross(axis, centred) for axis in np.eye(3))]
    basis = np.linalg.qr(np.reshape(moves, (7, -1)).T)[0]
    return columns - basis @ (basis.T @ columns)


def report(pairs: np.ndarray, fields: list[list[Field]]) -> str:
    """For (k, 2, n, 3) wraps of the specimens and their twins."""
    blocks = []
    for (plain, twin), own in zip(pairs, fields, strict=True):
        columns = np.reshape([*(field(plain) for field in own), twin - plain], (4, -1)).T
        blocks.append(without_similarity(plain, columns))
    planted, found = np.split(np.vstack(blocks), [3], axis=1)
    slopes, whole = np.linalg.lstsq(planted, found[:, 0], rcond=None)[0], planted.sum(1)
    figures = dict(zip(KINDS, slopes, strict=True)) | {
        "all": whole @ found[:, 0] / (whole @ whole),
        "distance ratio": np.linalg.norm(found) / np.linalg.norm(whole),
        "relative error": np.linalg.norm(found[:, 0] - whole) / np.linalg.norm(whole),
    }
    return ", ".join(f"{name} {value:.3f}" for name, value in figures.items())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=8)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng, shapes, fields = np.random.default_rng(options.seed), [], []
    for file in sorted(options.folder.glob("*.npz"))[: options.count]:
        shape = homolog.read(file)
        fields.append(random_fields(shape.vertices, rng))
        twin = shape.vertices + sum(field(shape.vertices) for field in fields[-1])
        shapes += [(shape.vertices, shape.faces), (twin, shape.faces)]
    found = homolog.atlas(shapes, seed=options.seed, threads=1)
    print(found.reason)
    print(report(found.vertices.reshape(len(fields), 2, -1, 3), fields))


if __name__ == "__main__":
    main()

"""The containers that data sets come in: NumPy archives, MATLAB and HDF5 files, index lists."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from homolog.io.extras import require
from homolog.io.parsing import decode
from homolog.shape import InputError


@contextmanager
def reading(file: Path, what: str) -> Iterator[None]:
    """Turn whatever a damaged file makes its parser raise into an error that names the file."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # zipfile, scipy and h5py share no narrower base class
        cause = f"it has no entry {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{file}: not a readable {what}: {cause}") from error


def visible(folder: Path, pattern: str = "*") -> list[Path]:
    """Files in natural order (2 before 10), without the hidden ones that archivers leave."""
    files = [f for f in folder.glob(pattern) if f.is_file() and not f.name.startswith(".")]
    return sorted(files, key=lambda file: (file.parent, len(file.stem), file.name))


def read_arrays(file: Path) -> dict[str, Any]:
    """Every array of a .npz, .npy, .mat or .h5 file by name; structs are flattened."""
    suffix = file.suffix.lower()
    with reading(file, f"{suffix} file"):
        if suffix == ".npy":
            return {"vertices": np.load(file, allow_pickle=False)}
        if suffix == ".npz":
            with np.load(file, allow_pickle=False) as archive:
                return dict(archive)
        if suffix != ".mat":
            return _read_hdf5(file)
        from scipy.io import loadmat

        try:
            return _flattened(loadmat(file, simplify_cells=True))
        except NotImplementedError:  # MATLAB 7.3 is HDF5, with the axes reversed
            return {name: array.T.squeeze() for name, array in _read_hdf5(file).items()}


def read_text(file: Path) -> str:
    with reading(file, "text file"):
        return decode(file.read_bytes())


def read_table(file: Path) -> np.ndarray:
    text = read_text(file)
    if not text.strip():
        raise InputError(f"{file}: it is empty")
    with reading(file, "table of numbers"):
        return np.loadtxt(io.StringIO(text), ndmin=2)


def vertex_indices(values: Any, count: int, first: int, file: Path) -> np.ndarray:
    """Zero-based indices from ones that count from `first`. Just below `first` means unknown."""
    values = np.asarray(values)
    if values.ndim != 1 or values.dtype.kind not in "iuf" or (values != values.round()).any():
        raise InputError(f"{file}: expected a list of whole vertex numbers")
    indices = values.astype(np.int64) - first
    if len(indices) and not -1 <= indices.min() <= indices.max() < count:
        raise InputError(
            f"{file}: a vertex number is out of range: there are {count:,}, counted from {first}"
        )
    return indices


def _flattened(content: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in content.items():
        flat |= _flattened(value) if isinstance(value, dict) else {name: value}
    return flat


def _read_hdf5(file: Path) -> dict[str, Any]:
    h5py = require("h5py", "train", f"{file}: reading HDF5")
    arrays = {}

    def keep(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and item.dtype.kind in "iuf":
            arrays[name.rpartition("/")[2]] = np.asarray(item)

    with h5py.File(file, "r") as content:
        content.visititems(keep)
    return arrays

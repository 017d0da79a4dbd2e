"""A pose as a 4 x 4 matrix: plain text as other tools read it, NPY, or JSON."""

import json
from pathlib import Path

import numpy as np

from homolog.io.atomic import atomic_write, write_text
from homolog.io.npy import read_array
from homolog.io.parsing import FormatError, blaming, check_file, read_json
from homolog.io.stored import StoredFormat
from homolog.io.table import (
    Row,
    Table,
    is_missing,
    is_number,
    read_table,
    separator_for,
    to_numbers,
    write_table,
)

STORED = StoredFormat("transform", 1)
_MAX_BYTES = 2**20


def read_matrix(path: Path) -> np.ndarray:
    """Four rows of four numbers, or the first three of them, also all on one line."""
    with blaming(path):
        check_file(path)
        if path.stat().st_size > _MAX_BYTES:
            raise FormatError("it is too large to be a 4 x 4 matrix")
        reader = {".npy": read_array, ".json": _from_json}.get(path.suffix.lower(), _from_text)
        values = reader(path)
        if values.dtype.kind not in "fiu" or values.shape not in ((4, 4), (3, 4), (1, 16), (1, 12)):
            raise FormatError(f"expected a 4 x 4 matrix of numbers, not the shape {values.shape}")
        matrix = np.eye(4)
        matrix[: values.size // 4] = values.reshape(-1, 4)
        if not np.isfinite(matrix).all():
            raise FormatError("the matrix has an entry that is missing or not finite")
        if not np.allclose(matrix[3], (0, 0, 0, 1)):
            hint = "; transpose it" if np.allclose(matrix[:, 3], (0, 0, 0, 1)) else ""
            raise FormatError(f"the matrix's last row must be 0 0 0 1{hint}")
        if np.linalg.matrix_rank(matrix[:3, :3]) < 3:
            raise FormatError("the matrix flattens space, so it is no pose")
    return matrix


def _from_json(path: Path) -> np.ndarray:
    tree = read_json(path)
    if isinstance(tree, dict):
        STORED.check(tree, path)
    try:
        return np.array(tree["transform"] if isinstance(tree, dict) else tree, float, ndmin=2)
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise FormatError("it has no 4 x 4 matrix under the key 'transform'") from error


def _from_text(path: Path) -> np.ndarray:
    table = read_table(path)
    if b"[" in table.data:  # as NumPy prints it
        table = Table(table.data.translate(bytes.maketrans(b"[],", b"   ")), " ")
    rows = [Row(row.line, _without_margin(row.cells)) for row in table.body(_is_data)]
    if not rows:
        raise FormatError("expected four rows of four numbers, and found none")
    for row in rows:
        if len(row.cells) not in ((4,) if len(rows) > 1 else (4, 12, 16)):
            raise FormatError(f"line {row.line:,} has {len(row.cells)} values; a matrix row has 4")
    return to_numbers(rows, range(len(rows[0].cells)))


def _is_data(row: Row) -> bool:
    first = _without_margin(row.cells)[0]
    return sum(map(is_number, row.cells)) >= 3 and (is_missing(first) or first[0] not in "#%")


def _without_margin(cells: list[str]) -> list[str]:
    return cells[next(place for place, cell in enumerate(cells) if cell) :]


def write_matrix(path: Path, matrix: np.ndarray) -> None:
    if path.suffix.lower() == ".npy":
        with atomic_write(path) as stream:
            np.save(stream, matrix)
    elif path.suffix.lower() == ".json":
        write_text(path, json.dumps(STORED.header(transform=matrix.tolist())) + "\n")
    else:
        write_table(path, matrix.tolist(), separator_for(path))

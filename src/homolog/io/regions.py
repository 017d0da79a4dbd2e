"""Files that mark some of a shape's vertices."""

from pathlib import Path

import numpy as np

from homolog.io.npy import read_array
from homolog.io.parsing import FormatError, blaming, check_file
from homolog.io.table import Row, is_number, read_table, to_numbers
from homolog.shape import Shape


def read_region(path: Path, shape: Shape) -> np.ndarray:
    """A flag for each vertex, from a weight between 0 and 1 for each, or from a list of indices.

    Weights and indices count the rows of the shape's file, from 0.
    """
    with blaming(path):
        check_file(path)
        numbers = read_array(path).ravel() if path.suffix.lower() == ".npy" else _numbers(path)
        if numbers.dtype.kind not in "biuf" or not len(numbers):
            raise FormatError("it holds no numbers")
        count = shape.row_count
        if len(numbers) > 2 and ((numbers >= 0) & (numbers <= 1)).all():
            if len(numbers) == len(shape.vertices):
                return numbers > 0.5
            if len(numbers) != count:
                raise FormatError(f"it has {len(numbers):,} weights, for {count:,} vertices")
            flags = numbers > 0.5
        else:
            wrong = ~((numbers >= 0) & (numbers < count) & (numbers == np.round(numbers)))
            if wrong.any():
                raise FormatError(
                    f"{numbers[wrong][0]:g} is not a vertex; they are numbered from 0 to "
                    f"{count - 1}, or each has a weight from 0 to 1"
                )
            flags = np.zeros(count, bool)
            flags[numbers.astype(np.int64)] = True
    if shape.row_vertices is None:
        return flags
    return np.isin(np.arange(len(shape.vertices)), shape.row_vertices[flags])


def _numbers(path: Path) -> np.ndarray:
    rows = read_table(path).body(lambda row: all(is_number(cell) for cell in row.cells if cell))
    cells = [Row(row.line, [cell]) for row in rows for cell in row.cells if cell]
    return to_numbers(cells, [0])[:, 0] if cells else np.empty(0)

"""Entropic optimal transport on a sparse kernel, by Sinkhorn's scaling (Cuturi, 2013)."""

import numpy as np
from scipy import sparse

from homolog.geometry.compiled import kernel


def transport_plan(
    gibbs: sparse.csr_array,
    masses: tuple[np.ndarray, np.ndarray],
    slack: float,
    rounds: int,
    optional: int | None = None,
) -> sparse.csr_array:
    """The float32 kernel `gibbs`, scaled so that its rows and columns sum to about `masses`.

    Mass may stay unmatched, as if every row and column had one more entry of `slack`. The masses of
    the `optional` side, 0 for rows and 1 for columns, are only upper bounds.
    """
    rows, columns = (np.ascontiguousarray(each, np.float32) for each in masses)
    left, right = np.sqrt(rows), np.sqrt(columns)
    most = [
        each.copy() if optional == k else np.full_like(each, np.inf)
        for k, each in enumerate((left, right))
    ]
    spare = np.float32(slack * (rows.mean() * columns.mean()) ** 0.25)
    entries = gibbs.indptr, gibbs.indices, gibbs.data
    _scale(*entries, rows, columns, *most, spare, rounds, np.empty_like(right), left, right)
    if optional != 0:  # the columns were scaled last, so the rows get half a step more
        left = np.sqrt(left * rows / (gibbs @ right + spare))
    data = gibbs.data * left.repeat(np.diff(gibbs.indptr)) * right.take(gibbs.indices)
    return sparse.csr_array((data, gibbs.indices, gibbs.indptr), gibbs.shape)


@kernel
def _scale(
    pointers: np.ndarray,
    ends: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    most_left: np.ndarray,
    most_right: np.ndarray,
    spare: np.float32,
    rounds: int,
    sums: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
) -> None:
    for _ in range(rounds):
        for j in range(len(right)):
            sums[j] = spare
        for i in range(len(left)):
            # Unsigned indices spare numba its test for negative ones.
            start, stop, total = np.uint32(pointers[i]), np.uint32(pointers[i + 1]), spare
            for entry in range(start, stop):
                total += values[entry] * right[np.uint32(ends[entry])]
            left[i] = factor = rows[i] / total if rows[i] < most_left[i] * total else most_left[i]
            for entry in range(start, stop):
                sums[np.uint32(ends[entry])] += values[entry] * factor
        for j in range(len(right)):
            factor = columns[j] / sums[j]
            right[j] = factor if factor < most_right[j] else most_right[j]

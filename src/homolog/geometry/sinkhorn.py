"""Entropic optimal transport on a sparse kernel, by Sinkhorn's scaling (Cuturi, 2013)."""

from __future__ import annotations

import numpy as np
import scipy

from homolog.geometry.compiled import kernel


def transport_plan(
    gibbs: scipy.sparse.csr_array,
    masses: tuple[np.ndarray, np.ndarray],
    slack: float | tuple[np.ndarray, np.ndarray],
    rounds: int,
) -> scipy.sparse.csr_array:
    """The float32 kernel `gibbs`, scaled so that its rows and columns sum to about `masses`.

    Mass may stay unmatched, as if every row and column had one more entry of `slack`, or each
    one of its own. With a slack of about 1, a mass is only an upper bound.
    """
    rows, columns = (np.ascontiguousarray(each, np.float32) for each in masses)
    left, right, unit = np.sqrt(rows), np.sqrt(columns), (rows.mean() * columns.mean()) ** 0.25
    slacks = slack if isinstance(slack, tuple) else (slack, slack)
    spare = [np.full(len(masses[k]), unit * slacks[k], np.float32) for k in (0, 1)]
    entries = gibbs.indptr, gibbs.indices, gibbs.data
    _scale(*entries, rows, columns, *spare, rounds, np.empty_like(right), left, right)
    # The columns were scaled last, so the rows get half a step more.
    left = np.sqrt(left * rows / (gibbs @ right + spare[0]))
    data = gibbs.data * left.repeat(np.diff(gibbs.indptr)) * right.take(gibbs.indices)
    return scipy.sparse.csr_array((data, gibbs.indices, gibbs.indptr), gibbs.shape)


@kernel
def _scale(
    pointers: np.ndarray,
    ends: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    row_slack: np.ndarray,
    column_slack: np.ndarray,
    rounds: int,
    sums: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
) -> None:
    for _ in range(rounds):
        for j in range(len(right)):
            sums[j] = column_slack[j]
        for i in range(len(left)):
            # Unsigned indices spare numba its test for negative ones.
            start, stop, total = np.uint32(pointers[i]), np.uint32(pointers[i + 1]), row_slack[i]
            for entry in range(start, stop):
                total += values[entry] * right[np.uint32(ends[entry])]
            left[i] = factor = rows[i] / total
            for entry in range(start, stop):
                sums[np.uint32(ends[entry])] += values[entry] * factor
        for j in range(len(right)):
            right[j] = columns[j] / sums[j]

"""Zeta and Moebius transforms and canonical weights, on arrays of shape (..., 2**n_classes).

Bit i of a column's index is class i. Each transform takes O(c 2^c) a row and returns a new array.
"""

import numpy as np
from numba import types

from evifuse.belief.arrays.memory import recycled
from evifuse.belief.errors import name_rows
from evifuse.belief.kernels.dense_kernels import sweep
from evifuse.belief.kernels.tiles import VALUES, load, scratch, store, writes
from evifuse.belief.kernels.vectors import LANES
from evifuse.runtime.arrays import Floats
from evifuse.runtime.team import row_kernel

_TILE_VALUES = 2**11


def superset_sums(values: Floats) -> Floats:
    """g(A), the sum of f(B) over the sets B that hold A: masses to commonalities."""
    return _transform(values, 1.0, supersets=True)


def superset_differences(values: Floats) -> Floats:
    """Undo `superset_sums`: commonalities to masses."""
    return _transform(values, -1.0, supersets=True)


def subset_sums(values: Floats) -> Floats:
    """g(A), the sum of f(B) over the sets B within A: masses to implicabilities."""
    return _transform(values, 1.0, supersets=False)


def subset_differences(values: Floats) -> Floats:
    """Undo `subset_sums`: implicabilities to masses."""
    return _transform(values, -1.0, supersets=False)


def conjunctive_weights(masses: Floats) -> Floats:
    """The w(A) for which m is the conjunctive combination of {A: 1 - w(A), frame: w(A)}.

    The frame has no weight, and its column holds 1.
    """
    _require_mass(masses[..., -1], "conjunctive weights need mass on the whole frame")
    logs = superset_sums(masses)
    weights = superset_differences(np.log(logs, out=logs))
    np.exp(np.negative(weights, out=weights), out=weights)
    weights[..., -1] = 1
    return weights


def masses_from_conjunctive_weights(weights: Floats) -> Floats:
    """Undo `conjunctive_weights`. The weights must be positive; the frame's is ignored."""
    logs = np.log(weights[..., :-1])
    sums = superset_sums(np.concatenate([logs, np.zeros((*logs.shape[:-1], 1))], axis=-1))
    return superset_differences(np.exp(sums[..., :1] - sums))


def disjunctive_weights(masses: Floats) -> Floats:
    """The v(A) for which m is the disjunctive combination of {A: 1 - v(A), {}: v(A)}.

    The empty set has no weight, and its column holds 1.
    """
    _require_mass(masses[..., 0], "disjunctive weights need mass on the empty set")
    return conjunctive_weights(masses[..., ::-1])[..., ::-1]


def masses_from_disjunctive_weights(weights: Floats) -> Floats:
    """Undo `disjunctive_weights`. The weights must be positive; the empty set's is ignored."""
    return masses_from_conjunctive_weights(weights[..., ::-1])[..., ::-1]


def _require_mass(column: Floats, need: str) -> None:
    if len(rows := np.flatnonzero(column <= 0)):
        raise ValueError(f"{need}, but there is none{name_rows(rows, column.shape)}")


def _transform(values: Floats, sign: float, *, supersets: bool) -> Floats:
    table = np.asarray(values, dtype=np.float64).reshape(-1, values.shape[-1])
    out = recycled(*table.shape)
    _transform_rows.run(len(table), 8 * table.shape[1], table[None].mT, sign, supersets, out.T)
    return out.reshape(values.shape)


@row_kernel(VALUES, types.float64, types.boolean, writes(2))
def _transform_rows(
    begin: int, stop: int, values: Floats, sign: float, supersets: bool, out: Floats
) -> int:
    columns, rows = values.shape[1], stop - begin
    width = 1 if rows < LANES else max(1, _TILE_VALUES // columns // LANES) * LANES
    tile = scratch(columns, width)
    tile.fill(0.0)
    for start in range(begin, stop, width):
        count = min(width, stop - start)
        load(values, 0, start, count, tile)
        sweep(tile, sign, supersets)
        store(tile, start, count, out)
    return 0

"""Matrices as C, in half the flash where they are large."""

from typing import Any

import numpy as np

from evifuse.export.program import Program

_LEAST_PACKED = 512  # A smaller matrix has little flash to save.
_STEPS = 32767


def matrix(
    program: Program, weights: Any, bias: Any = None, *, exact: bool = False, usual: Any = 0.0
) -> str:
    """A `struct matrix`. Unless it must be `exact`, a large one is rounded to 16 bits.

    The bias then makes up for the rounding at the `usual` input.
    """
    weights = np.asarray(weights, float)
    rows, columns = weights.shape
    lower = rows == columns and not np.triu(weights, 1).any()
    kept = np.tri(rows, dtype=bool) if lower else np.ones(weights.shape, bool)
    stored: dict[str, Any] = {"exact": weights[kept], "packed": None, "steps": None}
    if not exact and kept.sum() >= _LEAST_PACKED:
        steps = abs(weights).max(1, keepdims=True) / _STEPS
        packed = np.rint(weights / np.where(steps > 0, steps, 1))
        stored = {"exact": None, "packed": packed[kept], "steps": steps}
        if bias is not None:
            bias = bias + ((weights - packed * steps) * usual).sum(1)
    bias = bias if np.any(bias) else None
    return program.struct("matrix", rows=rows, columns=columns, lower=lower, bias=bias, **stored)


def layer(program: Program, weights: Any, **options: Any) -> str:
    """A `matrix` from one whose last column is the bias."""
    return matrix(program, weights[:, :-1], weights[:, -1], **options)

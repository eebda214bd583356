"""From dense arrays of masses straight to a result, for operations as quick as one read.

Building a `Mass` copies its input, which takes longer than these operations do. Here each part of
the array is validated while it is in cache, and nothing of it is kept. Results and errors are those
of the same operation on `Mass.from_dense`.
"""

import numpy as np
from numpy.typing import ArrayLike

from evifuse.belief import corrections
from evifuse.belief.arrays.rows import with_columns
from evifuse.belief.decisions import measures
from evifuse.belief.frame import Frame
from evifuse.belief.fusion import combine, gather
from evifuse.belief.layout import dense
from evifuse.belief.mass import Mass
from evifuse.belief.rules.averaging import lie_alike, plain_mean
from evifuse.runtime.arrays import Floats


def average(frame: Frame, masses: ArrayLike, *, axis: int = 0) -> Floats:
    """The mean of the sources along a batch axis of shape (..., 2**n_classes)."""
    values = _dense(frame, masses)
    _, shape, sources = gather(Mass(frame, dense(len(frame)), values), axis, None)
    if lie_alike(sources):
        mean, doubts = plain_mean(sources)
        if not doubts:
            return mean.reshape(*shape, sources.layout.size)
    return combine(Mass.from_dense(frame, values), "average", axis=axis).as_dense().copy()


def discount(frame: Frame, masses: ArrayLike, reliability: ArrayLike) -> Floats:
    """`Mass.discount`, from shape (..., 2**n_classes) to the same form."""
    values = _dense(frame, masses)
    discounted, doubts = corrections.discount_rows(values, reliability)
    if doubts or not discounted.size:  # An empty result has read nothing.
        return corrections.discount(Mass.from_dense(frame, values).values, reliability)
    return discounted


def nonspecificity(frame: Frame, masses: ArrayLike) -> Floats:
    """`belief.nonspecificity`, from shape (..., 2**n_classes) to shape (...)."""
    values = _dense(frame, masses)
    bits, doubts = measures.mean_bits(dense(len(frame)), values)
    return measures.nonspecificity(Mass.from_dense(frame, values)) if doubts else bits


def _dense(frame: Frame, masses: ArrayLike) -> Floats:
    size = dense(len(frame)).size
    return np.ascontiguousarray(with_columns(masses, "the masses", size, "subset"))

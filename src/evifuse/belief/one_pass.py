"""From dense arrays of masses straight to a result, with no copy of the input.

Results and errors are those of the same operation on `Mass.from_dense`.
"""

from numpy.typing import ArrayLike

from evifuse.belief import corrections
from evifuse.belief.combination import combine
from evifuse.belief.decisions import measures
from evifuse.belief.frame import Frame
from evifuse.belief.mass import Mass
from evifuse.runtime.arrays import Floats


def average(frame: Frame, masses: ArrayLike, *, axis: int = 0) -> Floats:
    """The mean of the sources along a batch axis of shape (..., 2**n_classes)."""
    return (
        combine(Mass.from_dense(frame, masses, copy=False), "average", axis=axis).as_dense().copy()
    )


def discount(frame: Frame, masses: ArrayLike, reliability: ArrayLike) -> Floats:
    """`Mass.discount`, from shape (..., 2**n_classes) to the same form."""
    return corrections.discount(Mass.from_dense(frame, masses, copy=False).values, reliability)


def nonspecificity(frame: Frame, masses: ArrayLike) -> Floats:
    """`belief.nonspecificity`, from shape (..., 2**n_classes) to shape (...)."""
    return measures.nonspecificity(Mass.from_dense(frame, masses, copy=False))

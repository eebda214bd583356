"""Judge masses and set predictions against the true classes, and fit corrections to them.

The fits minimise `contour_loss` in closed form, as in "Proposition and learning of some belief
function contextual correction mechanisms". Fit on rows that the source was not trained on.
"""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evifuse.belief.container import require_mass
from evifuse.belief.frame import Frame
from evifuse.belief.mass import Mass
from evifuse.belief.sums import class_plausibilities
from evifuse.runtime.arrays import Floats, Ints
from evifuse.runtime.threads import run_blocks

_BLOCK_VALUES = 2**17


def contour_loss(mass: Mass, labels: Any) -> float:
    """The sum over rows and classes of (Pl(x) - [x is true])^2."""
    squares, own, count = _sums(mass, labels, doubt=False)
    return max(0.0, float((squares - 2 * own + count).sum()))


def fit_discount(mass: Mass, labels: Any) -> float:
    """The reliability for `Mass.discount`, given the true label of each row."""
    squares, _, others = _sums(mass, labels, doubt=True)
    return float(_ratio(others.sum(), squares.sum()))


def fit_contextual_discount(mass: Mass, labels: Any) -> Floats:
    """The reliabilities for `Mass.contextual_discount`, shape (n_classes,)."""
    squares, _, others = _sums(mass, labels, doubt=True)
    return _ratio(others, squares)


def fit_contextual_reinforce(mass: Mass, labels: Any) -> Floats:
    """The factors for `Mass.contextual_reinforce`, shape (n_classes,)."""
    squares, own, _ = _sums(mass, labels, doubt=False)
    return _ratio(own, squares)


def u65(sets: ArrayLike, labels: Any, classes: Iterable[Hashable] | None = None) -> float:
    """The mean utility of set predictions: 1.6 / n - 0.6 / n^2 for a right set of n, or else 0.

    Parameters
    ----------
    sets : array_like of bool, shape (..., n_classes)
    labels : array_like of shape (...)
        The true classes.
    classes : Frame or sequence, optional
        The label of each column of `sets`; by default 0, 1, 2 and so on.
    """
    return _utility(sets, labels, classes, 0.6)


def u80(sets: ArrayLike, labels: Any, classes: Iterable[Hashable] | None = None) -> float:
    """As `u65`, but kinder to caution: 2.2 / n - 1.2 / n^2, so a right pair earns 0.8."""
    return _utility(sets, labels, classes, 1.2)


def _utility(sets: ArrayLike, labels: Any, classes: Any, aversion: float) -> float:
    chosen = np.asarray(sets)
    if chosen.dtype != np.bool_ or not chosen.ndim:
        raise ValueError("sets must be an array of booleans with a column for each class")
    frame = Frame(range(chosen.shape[-1]) if classes is None else classes)
    if len(frame) != chosen.shape[-1]:
        raise ValueError(f"sets have {chosen.shape[-1]} columns for {len(frame)} classes")
    truth = _truth(frame, labels, chosen.shape[:-1])
    share = np.append(0, 1 / np.arange(1, len(frame) + 1))
    by_size = share + aversion * share * (1 - share)
    table = chosen.reshape(-1, len(frame))
    right = table[np.arange(len(truth)), truth]
    sizes = np.einsum("rx->r", table, dtype=np.int64)  # `sum` is slow on short rows.
    return float(by_size[sizes * right].mean())


def _truth(frame: Frame, labels: Any, shape: tuple[int, ...]) -> Ints:
    truth = frame.positions(labels)
    if truth.shape != shape or not truth.size:
        raise ValueError(
            f"labels have shape {truth.shape}, but need one for each row of a batch that is not "
            f"empty; its shape is {shape}"
        )
    return truth.reshape(-1)


def _sums(mass: Mass, labels: Any, *, doubt: bool) -> Floats:
    """By class, for z = Pl(x): the sum of z^2, of z where x is true, and the count of those rows.

    With `doubt`, z = 1 - Pl(x), and the last is the sum of z where x is false.
    """
    require_mass(mass)
    truth, table = _truth(mass.frame, labels, mass.shape), mass.values.reshape(-1, mass.layout.size)

    def work(rows: slice) -> Floats:
        plausibilities = class_plausibilities(mass.layout, table[rows])
        z = 1 - plausibilities if doubt else plausibilities
        true = truth[rows, None] == np.arange(len(mass.frame))
        products = (z, z), (z, true), ((z, ~true) if doubt else (true, true))
        return np.array([np.einsum("rx,rx->x", *pair, dtype=float) for pair in products])

    sums: Floats = np.sum(run_blocks(work, len(table), _BLOCK_VALUES // table.shape[1] + 1), axis=0)
    return sums


def _ratio(above: Floats, below: Floats) -> Floats:
    """Clipped to 0 to 1. Where the data say nothing it is 1, which corrects nothing."""
    return np.where(below > 1e-20, above / np.maximum(below, 1e-20), 1.0).clip(0, 1)

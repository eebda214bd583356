"""Choose among acts, whose costs depend on the true class.

`costs[x, a]` is the cost of act a when class x is true, laid out as a confusion matrix is. Without
costs, the acts are to name each class, and a wrong name costs 1.
"""

from numbers import Real
from typing import Literal, get_args

import numpy as np
from numba import types
from numpy.typing import ArrayLike

from evifuse.belief.arrays.memory import recycled
from evifuse.belief.arrays.rows import by_rows, check_size, flagged_by_rows, require, weighted_sums
from evifuse.belief.arrays.validation import as_floats
from evifuse.belief.container import require_mass
from evifuse.belief.corrections import ALL_EMPTY, normalised
from evifuse.belief.decisions import by_class
from evifuse.belief.errors import TooLargeError, TotalConflictError
from evifuse.belief.kernels.products import is_narrow, multiply
from evifuse.belief.kernels.tiles import TABLE, TABLE_OUT, kernel_for, reads, writes
from evifuse.belief.layout import Layout
from evifuse.belief.mass import Mass
from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.options import check_choice
from evifuse.runtime.team import row_kernel

Criterion = Literal["pignistic", "plausibility", "maximin", "maximax", "hurwicz"]
_ROUNDING = 1e-12
_MAX_COMPARISONS = 2**32


def decide(
    mass: Mass,
    criterion: Criterion = "pignistic",
    *,
    costs: ArrayLike | None = None,
    pessimism: float = 0.5,
) -> Ints:
    """The index of the best act in each row; the first, in a tie.

    Parameters
    ----------
    mass : Mass
    criterion : {"pignistic", "plausibility", "maximin", "maximax", "hurwicz"}
        Take the least expected cost under the pignistic or the plausibility transform; or the
        least upper expected cost; or the least lower one; or the least mixture of those two.
    costs : array_like of shape (n_classes, n_acts), optional
        By default the acts are the classes, and every mistake costs the same.
    pessimism : float
        Hurwicz's weight on the upper expected cost, from 0 to 1.
    """
    require_mass(mass)
    check_choice("criterion", criterion, get_args(Criterion))
    if not (isinstance(pessimism, Real) and 0 <= pessimism <= 1):
        raise ValueError(f"pessimism must be a number from 0 to 1; got {pessimism!r}")
    layout, values = mass.layout, mass.values
    if costs is None and layout.kind == "singletons":  # The frame favours no class.
        return by_rows(_first_largest, values[..., :-1], dtype=np.int64, whole=True)
    weight = {"maximin": 1.0, "maximax": 0.0}.get(criterion, pessimism)
    if costs is None or criterion in ("pignistic", "plausibility"):
        by_act = _merits(layout, values, criterion, weight)
        if costs is not None:
            by_act = weighted_sums(by_act, -_checked_costs(costs, layout))
        return by_rows(_first_largest, by_act, dtype=np.int64, whole=True)
    least, most = _extremes(layout, _checked_costs(costs, layout))
    gains = -(weight * most + (1 - weight) * least)

    def work(block: Floats, out: Ints) -> int:
        expected = recycled(len(block), gains.shape[1])
        multiply(block, gains, expected)
        return _first_largest(expected, out)

    whole = is_narrow(gains) and gains.shape[1] < layout.size
    choices, blank = flagged_by_rows(work, values, dtype=np.int64, whole=whole)
    if blank and layout.masks[0] == 0:
        require(values[..., 1:].any(axis=-1), ALL_EMPTY, TotalConflictError)
    return choices


def expected_costs(mass: Mass, costs: ArrayLike | None = None) -> tuple[Floats, Floats]:
    """The lower and upper expected cost of each act, both of shape (..., n_acts).

    They are the sums of m(A) times the act's least, and its greatest, cost within A.
    """
    require_mass(mass)
    if costs is None:
        normal = mass.normalise()
        return 1 - normal.class_plausibilities(), 1 - normal.class_beliefs()
    values = normalised(mass.layout, mass.values)
    least, most = _extremes(mass.layout, _checked_costs(costs, mass.layout))
    return weighted_sums(values, least), weighted_sums(values, most)


def interval_dominance(mass: Mass, costs: ArrayLike | None = None) -> Bools:
    """Whether each act is still in the running, shape (..., n_acts); at least one is.

    An act is out if its lower expected cost is above another's upper one. Without costs, a class
    is out if its plausibility is below the belief in another.
    """
    require_mass(mass)
    layout, values = mass.layout, normalised(mass.layout, mass.values)
    if costs is None:

        def work(block: Floats, out: Bools) -> None:
            best = by_class.class_plausibilities(layout, block)
            _undominated(by_class.class_beliefs(layout, block), best, _ROUNDING, out)

        return by_rows(work, values, each=(layout.classes,), dtype=np.bool_)
    best, worst = (-table for table in _extremes(layout, _checked_costs(costs, layout)))
    return by_rows(
        lambda block, out: _undominated(block @ worst, block @ best, _ROUNDING, out),
        values,
        each=best.shape[1:],
        dtype=np.bool_,
    )


def _first_largest(gains: Floats, out: Ints) -> int:
    return _largest.run(len(out), 2 * gains.shape[1], gains, out)


def _merits(layout: Layout, values: Floats, criterion: Criterion, pessimism: float) -> Floats:
    """What the criterion makes of each class, shape (..., classes)."""
    if criterion == "pignistic":
        return by_class.pignistic(layout, values)
    values = normalised(layout, values)
    plausibilities = by_class.class_plausibilities(layout, values)
    if criterion == "plausibility":
        return plausibilities
    return pessimism * by_class.class_beliefs(layout, values) + (1 - pessimism) * plausibilities


def _checked_costs(costs: ArrayLike, layout: Layout) -> Floats:
    table = as_floats(costs, "costs")
    if table.ndim != 2 or len(table) != layout.classes or not table.size:
        raise ValueError(
            f"costs have shape {table.shape}, but need a row for each of the {layout.classes} "
            "classes and a column for each act"
        )
    require(np.isfinite(table).all(axis=1), "costs must be finite, and are not{}")
    check_size(layout.size, table.shape[1])
    return table


def _extremes(layout: Layout, costs: Floats) -> tuple[Floats, Floats]:
    """Each act's least and greatest cost within each set, (columns, acts); 0 for the empty set."""
    if layout.kind == "singletons":
        return np.vstack([costs, costs.min(axis=0)]), np.vstack([costs, costs.max(axis=0)])
    check_size(layout.size, layout.classes)
    members = layout.members
    if (steps := int(np.count_nonzero(members)) * costs.shape[1]) > _MAX_COMPARISONS:
        raise TooLargeError(
            f"bounding {costs.shape[1]:,} acts' costs on {layout.size:,} focal sets takes "
            f"{steps:,} comparisons, and the limit is {_MAX_COMPARISONS:,}; use fewer acts, or "
            "decide by the pignistic criterion"
        )
    least, most = (np.full((layout.size, costs.shape[1]), x) for x in (np.inf, -np.inf))
    _bound(members, np.ascontiguousarray(costs), least, most)
    if layout.masks[0] == 0:
        least[0] = most[0] = 0
    return least, most


@kernel_for(reads(2, "boolean"), TABLE, *[TABLE_OUT] * 2)
def _bound(members: Bools, costs: Floats, least: Floats, most: Floats) -> None:
    for column in range(len(members)):
        for x in range(len(costs)):
            for act in range(costs.shape[1] if members[column, x] else 0):
                least[column, act] = min(least[column, act], costs[x, act])
                most[column, act] = max(most[column, act], costs[x, act])


@row_kernel(reads(2), writes(1, "int64"))
def _largest(start: int, stop: int, gains: Floats, out: Ints) -> int:
    """Write the column of each row's first maximum, and count the rows that may be all zeros."""
    gains, out, blanks = gains[start:stop], out[start:stop], 0
    for row in range(len(out)):
        best, top = 0, gains[row, 0]
        for act in range(1, gains.shape[1]):
            best = act if gains[row, act] > top else best
            top = max(top, gains[row, act])
        out[row] = best
        blanks += (top == 0) & (gains[row, -1] == 0) & (best == 0)
    return blanks


@kernel_for(reads(2), reads(2), types.float64, writes(2, "boolean"))
def _undominated(worst: Floats, best: Floats, rounding: float, out: Bools) -> None:
    for row in range(len(out)):
        assured = worst[row, 0]
        for act in range(1, out.shape[1]):
            assured = max(assured, worst[row, act])
        assured -= rounding * abs(assured)
        for act in range(out.shape[1]):
            out[row, act] = best[row, act] >= assured

"""Choose among acts, whose costs depend on the true class.

`costs[x, a]` is the cost of act a when class x is true, laid out as a confusion matrix is. Without
costs, the acts are to name each class, and a wrong name costs 1.
"""

from numbers import Real
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from evifuse.belief import sums
from evifuse.belief._kernels import decision_kernels
from evifuse.belief.broadcasting import by_rows, weighted_sums
from evifuse.belief.container import require_mass
from evifuse.belief.corrections import ALL_EMPTY, normalised
from evifuse.belief.cost import affordable, check_size, too_large
from evifuse.belief.errors import TotalConflictError, require
from evifuse.belief.layout import Layout
from evifuse.belief.mass import Mass
from evifuse.belief.validation import as_floats
from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.checks import check_choice

Criterion = Literal["pignistic", "plausibility", "maximin", "maximax", "hurwicz"]
_ROUNDING = 1e-12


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
        return _best(values[..., :-1])
    weight = {"maximin": 1.0, "maximax": 0.0}.get(criterion, pessimism)
    if costs is None or criterion in ("pignistic", "plausibility"):
        by_act = _merits(layout, values, criterion, weight)
        if costs is not None:
            by_act = weighted_sums(by_act, -_checked_costs(costs, layout))
        return _best(by_act)
    least, most = _extremes(layout, _checked_costs(costs, layout))
    gains = -(weight * most + (1 - weight) * least)
    if layout.masks[0] == 0 and values[..., 0].any():
        require(values[..., 1:].any(axis=-1), ALL_EMPTY, TotalConflictError)

    def work(block: Floats, out: Ints) -> None:
        np.argmax(block @ gains, axis=1, out=out)

    return by_rows(work, values, dtype=np.int64)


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
            best = sums.class_plausibilities(layout, block)
            _undominated(sums.class_beliefs(layout, block), best, out)

        return by_rows(work, values, each=(layout.classes,), dtype=np.bool_)
    best, worst = (-table for table in _extremes(layout, _checked_costs(costs, layout)))
    return by_rows(
        lambda block, out: _undominated(block @ worst, block @ best, out),
        values,
        each=best.shape[1:],
        dtype=np.bool_,
    )


def _best(gains: Floats) -> Ints:
    """The first act with the greatest gain."""
    return np.asarray(gains.argmax(axis=-1), dtype=np.int64)[()]


def _undominated(worst: Floats, best: Floats, out: Bools) -> None:
    """Mark the acts whose best gain reaches every other's worst."""
    assured = worst.max(axis=1, keepdims=True)
    np.greater_equal(best, assured - _ROUNDING * abs(assured), out=out)


def _merits(layout: Layout, values: Floats, criterion: Criterion, pessimism: float) -> Floats:
    """What the criterion makes of each class, shape (..., classes)."""
    if criterion == "pignistic":
        return sums.pignistic(layout, values)
    values = normalised(layout, values)
    plausibilities = sums.class_plausibilities(layout, values)
    if criterion == "plausibility":
        return plausibilities
    return pessimism * sums.class_beliefs(layout, values) + (1 - pessimism) * plausibilities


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
    steps = int(np.count_nonzero(members)) * costs.shape[1]
    if not affordable(steps=steps):
        raise too_large(
            f"bounding {costs.shape[1]:,} acts' costs on {layout.size:,} focal sets takes "
            f"{steps:,} comparisons",
            "use fewer acts, or decide by the pignistic criterion",
        )
    least, most = (np.full((layout.size, costs.shape[1]), x) for x in (np.inf, -np.inf))
    decision_kernels.bound(members, np.ascontiguousarray(costs), least, most)
    if layout.masks[0] == 0:
        least[0] = most[0] = 0
    return least, most

"""Rules that give each product m1(A1) ... mn(An) whole to one set."""

from contextlib import suppress

import numpy as np

from evifuse.belief._kernels import dense_kernels, singleton_kernels
from evifuse.belief.engines.sources import (
    Fused,
    Sources,
    masses_on,
    normalised_result,
    without_empty,
)
from evifuse.belief.engines.walks import Walk, intersecting, multiply, uniting
from evifuse.belief.errors import TooLargeError
from evifuse.belief.layout import MAX_DENSE_CLASSES, mask_array, with_empty
from evifuse.belief.rules.domain import require_normal, vacuous_where_empty
from evifuse.runtime.arrays import Bools, Floats, Ints

# With up to this many focal sets for each class, pairs cost less than transforms.
_FEW_SETS = 3


def conjunctive(sources: Sources) -> Fused:
    """Each product goes to the intersection, even if that is empty."""
    return _conjoin(sources, sources.kept_shares())


def disjunctive(sources: Sources) -> Fused:
    """Each product goes to the union."""
    return vacuous_where_empty(sources, _product(sources, sources.kept_shares(), dual=True))


def yager(sources: Sources) -> Fused:
    """Each product goes to the intersection or, if that is empty, to the whole frame."""
    layout, values, _ = conjunctive(sources)
    if layout.masks[0] == 0:
        values[-1] += values[0]
    return Fused(*without_empty(layout, values))


def dubois_prade(sources: Sources) -> Fused:
    """Each product goes to the intersection or, if that is empty, to the union."""
    require_normal(sources, "the Dubois-Prade rule")
    return multiply(sources, sources.kept_shares(), _intersecting_or_uniting)


def evidential_reasoning(sources: Sources, weights: Floats | None = None) -> Fused:
    """Dempster's rule on sources discounted to weights that sum to 1, less what none assigned.

    The share 1 - w that a source withholds is not ignorance. The product of those shares is
    dropped, where plain discounting would leave it on the frame.
    """
    shares = np.ones((sources.count, sources.rows)) if weights is None else weights
    shares = shares * sources.kept if sources.kept.size else shares
    total = shares.sum(axis=0)
    shares = shares / np.where(total > 0, total, 1)
    layout, values = without_empty(*_conjoin(sources, shares)[:2])
    assigned, withheld = np.zeros(sources.rows), np.ones(sources.rows)
    ignorance = np.where(shares > 0, shares * masses_on(sources, layout.masks[-1]), 0)
    for given, rest in zip(ignorance, 1 - shares, strict=True):
        assigned = assigned * (given + rest) + withheld * given
        withheld *= rest
    values[-1] = assigned
    fused = normalised_result(layout, values)
    return fused._replace(conflicting=fused.conflicting[total[fused.conflicting] > 0])


def _intersecting_or_uniting(classes: int) -> Walk:
    """The state has the intersection in its high bits and the union in its low ones."""
    frame = (1 << classes) - 1
    return Walk(
        mask_array([frame << classes], 2 * classes),
        lambda states, sets: states & (sets << classes | frame) | sets,
        lambda states: np.where(states > frame, states >> classes, states),
    )


def _conjoin(sources: Sources, shares: Floats) -> Fused:
    if not sources.layout.is_simple:
        return _product(sources, shares, dual=False)
    layout = with_empty(sources.layout.classes)
    out = sources.room_for(layout)
    sources.run(
        lambda values, _, rows: singleton_kernels.conjunctive(values, shares[:, rows], out[:, rows])
    )
    return Fused(layout, out)


def _product(sources: Sources, shares: Floats, *, dual: bool) -> Fused:
    """Multiply pair by pair if the sets are few, and otherwise through the transforms."""
    classes = sources.layout.classes
    first_rows = (row for _, values in sources.parts for row in values[:, :, :1])
    if sources.layout.kind != "dense" or all(
        np.count_nonzero(row) <= _FEW_SETS * classes for row in first_rows
    ):
        try:
            return multiply(sources, shares, uniting if dual else intersecting)
        except TooLargeError:
            if classes > MAX_DENSE_CLASSES:
                raise
    return _transformed_product(sources, shares, dual=dual)


def _transformed_product(sources: Sources, shares: Floats, *, dual: bool) -> Fused:
    """Multiply commonalities, then do again by pairs the rows in which a mass lost digits."""
    cancelled = np.ones(sources.rows, dtype=np.bool_)
    fused = _dense_product(sources.as_dense(), shares, cancelled, dual=dual)
    if len(redo := np.flatnonzero(cancelled)):
        with suppress(TooLargeError):  # The first result is still right to within rounding of 1.
            layout, exact, _ = multiply(
                sources.trimmed(redo),
                shares[:, redo] if shares.size else shares,
                uniting if dual else intersecting,
            )
            fused.values[:, redo] = layout.take(exact.T, fused.layout.masks).T
    return fused


def _dense_product(sources: Sources, shares: Floats, cancelled: Bools, *, dual: bool) -> Fused:
    layout = sources.layout
    out, cost = sources.room_for(layout, by_row=True), sources.count * layout.classes * layout.size
    rule = dense_kernels.DISJUNCTIVE if dual else dense_kernels.CONJUNCTIVE

    def work(places: Ints, _: Bools, rows: slice) -> None:
        results = out[:, rows], np.empty((0, 0)), cancelled[rows]
        dense_kernels.multiply.run(
            len(results[2]), cost, places, shares[:, rows], layout.size, rule, *results
        )

    sources.run_in_place(work)
    return Fused(layout, out)

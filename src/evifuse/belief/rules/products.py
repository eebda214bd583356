"""Rules that give each product m1(A1) ... mn(An) whole to one set."""

from contextlib import suppress
from functools import lru_cache

import numpy as np

from evifuse.belief.errors import TooLargeError
from evifuse.belief.kernels import dense_kernels
from evifuse.belief.kernels.vectors import LANES
from evifuse.belief.layout import MAX_DENSE_CLASSES, Layout, covering, mask_array
from evifuse.belief.rules import singletons
from evifuse.belief.rules.chain import (
    Walk,
    intersecting,
    kept_shares,
    multiply,
    uniting,
)
from evifuse.belief.rules.domain import masses_on, require_normal, vacuous_where_empty
from evifuse.belief.rules.lattice import lattice_of
from evifuse.belief.rules.sources import Fused, Sources, normalise
from evifuse.runtime.arrays import Bools, Floats, Ints

# With up to this many focal sets for each class, pairs cost less than transforms.
_FEW_SETS = 3
_SMALL_TILE = 2**10  # Up to so many sets, idle lanes cost less than the lattice's set-up.


def conjunctive(sources: Sources) -> Fused:
    """Each product goes to the intersection, even if that is empty."""
    return _conjoin(sources, kept_shares(sources))


def disjunctive(sources: Sources) -> Fused:
    """Each product goes to the union."""
    return vacuous_where_empty(sources, _product(sources, kept_shares(sources), dual=True))


def yager(sources: Sources) -> Fused:
    """Each product goes to the intersection or, if that is empty, to the whole frame."""
    layout, values, _ = conjunctive(sources)
    if layout.masks[0] == 0:
        values[-1] += values[0]
    return Fused(*without_empty(layout, values))


def dubois_prade(sources: Sources) -> Fused:
    """Each product goes to the intersection or, if that is empty, to the union."""
    require_normal(sources, "the Dubois-Prade rule")
    return multiply(sources, kept_shares(sources), _intersecting_or_uniting)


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
    fused = normalised(layout, values)
    return fused._replace(conflicting=fused.conflicting[total[fused.conflicting] > 0])


def normalised(layout: Layout, values: Floats) -> Fused:
    """Divide (columns, rows) by its sums in place; a row of zeros is in total conflict."""
    return Fused(layout, values, np.flatnonzero(normalise(values) == 0))


def without_empty(layout: Layout, values: Floats) -> tuple[Layout, Floats]:
    """Discard the mass on the empty set from (columns, rows), which may be overwritten."""
    if layout.masks[0] != 0:
        return layout, values
    if layout.kind == "dense" and layout.classes > 2:
        values[0] = 0
        return layout, values
    rest = _non_empty(layout)
    if rest.size == layout.size - 1:
        return rest, values[1:]
    return rest, rest.place(values[1:].T, layout.masks[1:]).T


@lru_cache(maxsize=64)
def _non_empty(layout: Layout) -> Layout:
    return covering(layout.classes, layout.masks[1:].tolist())


def _intersecting_or_uniting(classes: int) -> Walk:
    """The state has the intersection in its high bits and the union in its low ones."""
    frame = (1 << classes) - 1
    return Walk(
        mask_array([frame << classes], 2 * classes),
        lambda states, sets: states & (sets << classes | frame) | sets,
        lambda states: np.where(states > frame, states >> classes, states),
    )


def _conjoin(sources: Sources, shares: Floats) -> Fused:
    if not singletons.applies(sources.layout):
        return _product(sources, shares, dual=False)
    layout = singletons.with_empty(sources.layout.classes)
    out = sources.room_for(layout)
    sources.run(
        lambda values, _, rows: singletons.conjunctive(values, shares[:, rows], out[:, rows])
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
    fills_vectors = sources.rows >= LANES or sources.layout.size <= _SMALL_TILE
    if sources.layout.kind == "dense" and fills_vectors and not shares.size:
        fused = _dense_product(sources, cancelled, dual=dual)
    else:
        fused = _lattice_product(sources, shares, cancelled, dual=dual)
    if len(redo := np.flatnonzero(cancelled)):
        with suppress(TooLargeError):  # The first result is still right to within rounding of 1.
            layout, exact, _ = multiply(
                sources.trimmed(redo),
                shares[:, redo] if shares.size else shares,
                uniting if dual else intersecting,
            )
            fused.values[:, redo] = layout.take(exact.T, fused.layout.masks).T
    return fused


def _dense_product(sources: Sources, cancelled: Bools, *, dual: bool) -> Fused:
    layout = sources.layout
    out, cost = sources.room_for(layout, by_row=True), sources.count * layout.classes * layout.size
    rule = dense_kernels.DISJUNCTIVE if dual else dense_kernels.CONJUNCTIVE

    def work(places: Ints, kept: Bools, rows: slice) -> None:
        results = out[:, rows], np.empty((0, 0)), cancelled[rows]
        dense_kernels.multiply.run(len(results[2]), cost, places, kept, layout.size, rule, *results)

    sources.run_in_place(work)
    return Fused(layout, out)


def _lattice_product(sources: Sources, shares: Floats, cancelled: Bools, *, dual: bool) -> Fused:
    lattice = lattice_of(sources.layout, dual=dual)

    def masses(rows: slice) -> Floats:
        product = lattice.tile(rows, 1.0)
        for source, (tile, _) in enumerate(lattice.commonalities(sources, rows)):
            if shares.size:
                tile *= shares[source, rows]
                tile += 1 - shares[source, rows]
            product *= tile
        floor = dense_kernels.CANCELLED * product
        cancelled[rows] = (lattice.differences(product) < floor).any(axis=0)
        return product

    return lattice.run(sources, masses)

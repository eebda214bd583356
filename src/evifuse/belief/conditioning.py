"""Learning that the truth lies in a set, and taking a source back out of a combination."""

from functools import lru_cache

import numpy as np

from evifuse.belief.broadcasting import batch_shape
from evifuse.belief.container import MassContainer, common_frame
from evifuse.belief.engines.lattice import lattice_of
from evifuse.belief.engines.sources import Sources, masses_on, normalised_result, without_empty
from evifuse.belief.errors import TotalConflictError, name_rows
from evifuse.belief.layout import Layout
from evifuse.belief.transfers import Regrouping, plan_regrouping, regroup
from evifuse.runtime.arrays import Floats
from evifuse.runtime.checks import check_choice

# Negative masses that sum to less than this are rounding.
_ROUNDING = 1e-8


def condition(
    mass: MassContainer, classes: object, *, normalise: bool = True, on_conflict: str = "raise"
) -> tuple[Layout, Floats]:
    """Move each m(A) to A & B, where B is `classes`."""
    check_choice("on_conflict", on_conflict, ("raise", "ignorance"))
    within = mass.frame.encode(classes)
    frame, plan = mass.frame, _conditioning(mass.layout, within, bool(normalise))
    layout, (values, emptied) = plan.layout, regroup(mass.values, plan)
    if emptied:
        table = values.reshape(-1, layout.size)
        conflicting = np.flatnonzero(np.isnan(table[:, -1]))
        if on_conflict == "raise":
            raise TotalConflictError(
                f"total conflict{name_rows(conflicting, mass.shape)}: the mass rules out "
                f"{frame.decode(within)}; discount it, or pass on_conflict='ignorance'"
            )
        table[conflicting] = np.arange(layout.size) == layout.size - 1
    return layout, values


@lru_cache(maxsize=4)
def _conditioning(layout: Layout, within: int, normalise: bool) -> Regrouping:
    return plan_regrouping(layout.classes, layout.masks & within, normalise=normalise)


def decombine(mass: MassContainer, other: MassContainer, rule: str) -> tuple[Layout, Floats]:
    """Divide the commonalities or, under the disjunctive rule, the implicabilities."""
    check_choice("rule", rule, ("dempster", "conjunctive", "disjunctive"))
    common_frame([mass, other])
    shape, dual = batch_shape(mass.shape, other.shape), rule == "disjunctive"
    sources = Sources.listed([mass, other], shape)
    top = masses_on(sources, 0 if dual else sources.layout.masks[-1])[1]
    if len(rows := np.flatnonzero(top < np.finfo(np.float64).tiny)):
        raise ValueError(
            f"the mass to take out has nothing on the {'empty set' if dual else 'whole frame'}"
            f"{name_rows(rows, shape)}, so what it was combined with cannot be recovered"
        )
    lattice = lattice_of(sources.layout, dual=dual)
    foreign = np.zeros(sources.rows, dtype=np.bool_)

    def masses(rows: slice) -> Floats:
        whole, part = (tile.copy() for tile, _ in lattice.commonalities(sources, rows))
        rest = lattice.masses(whole / part)
        if rule == "dempster" and lattice.layout.masks[0] == 0:
            rest[lattice.bottom] = 0
        foreign[rows] = -np.minimum(rest, 0).sum(axis=0) >= _ROUNDING * rest.sum(axis=0)
        return rest

    layout, values, _ = lattice.run(sources, masses)
    if foreign.any():
        raise ValueError(
            f"the mass to take out is not part of the combination"
            f"{name_rows(np.flatnonzero(foreign), shape)}: no mass gives it under the rule {rule!r}"
        )
    if rule == "dempster":
        layout, values = without_empty(layout, values)
    values = normalised_result(layout, values).values
    return layout, values.T.reshape(*shape, layout.size)

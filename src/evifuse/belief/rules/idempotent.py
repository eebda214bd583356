"""Denoeux's rules for sources that may share evidence: the least of the canonical weights."""

import numpy as np

from evifuse.belief._kernels import singleton_kernels
from evifuse.belief.engines.lattice import lattice_of
from evifuse.belief.engines.sources import Fused, Sources
from evifuse.belief.layout import with_empty
from evifuse.belief.rules.domain import require_ignorance, require_subnormal, vacuous_where_empty
from evifuse.runtime.arrays import Floats


def cautious(sources: Sources) -> Fused:
    """w(A) = min w_i(A), over the conjunctive weights. The result is not normalised."""
    require_ignorance(sources, "the cautious rule")
    if not sources.layout.is_simple:
        return _least_weights(sources, dual=False)
    layout = with_empty(sources.layout.classes)
    out = sources.room_for(layout)
    sources.run(lambda values, kept, rows: singleton_kernels.cautious(values, kept, out[:, rows]))
    return Fused(layout, out)


def bold(sources: Sources) -> Fused:
    """v(A) = min v_i(A), over the disjunctive weights."""
    require_subnormal(sources, "the bold rule")
    return _least_weights(sources, dual=True)


def _least_weights(sources: Sources, *, dual: bool) -> Fused:
    """The Moebius transform of log q is -log w, so the least weight is the greatest of those."""
    lattice = lattice_of(sources.layout, dual=dual)
    unheard = sources.kept_counts() == 0

    def masses(rows: slice) -> Floats:
        greatest = lattice.tile(rows, -np.inf)
        for tile, absent in lattice.commonalities(sources, rows):
            lattice.differences(np.log(tile, out=tile))[:, absent] = -np.inf
            np.maximum(greatest, tile, out=greatest)
        greatest[:, unheard[rows]] = 0
        greatest[lattice.top] = 0  # It has no weight, but follows from the masses' sum of 1.
        logs = lattice.sums(greatest)
        logs -= logs[lattice.bottom].copy()
        roundings = 1 - logs[lattice.top]  # A logarithm's error grows with its size.
        return lattice.masses(np.exp(logs, out=logs), roundings)

    return vacuous_where_empty(sources, lattice.run(sources, masses))

"""What a kernel notes of the masses that it reads, to tell whether they are valid.

A sum across one vector is slow, so eight rows are tallied apart and share that step. The compiler
drops the parts of a tally that a kernel does not use.
"""

from typing import Any

import numpy as np

from evifuse.belief.kernels.vectors import (
    LANES,
    lanes_below,
    least,
    pair_sums,
    read,
    repeat,
    write,
)
from evifuse.runtime.jit import inlined

Tally = tuple[Any, Any, Any]  # Vectors of sums, weighted sums and least values.
Sink = tuple[int, float]  # How many bytes further on the masses are written, and times what.
NOWHERE = 0, 1.0
ROUNDING = 1e-14


@inlined
def nothing() -> Tally:
    """The tally of no masses."""
    return repeat(-0.0), repeat(0.0), repeat(np.inf)


@inlined
def take(tally: Tally, place: int, count: int, factors: Any, sink: Sink) -> Tally:
    """Read up to a vector of masses, pass them to the sink, and add them to the tally."""
    masses, (sums, weighted, lowest), (away, scale) = read(place, count), tally, sink
    if away:
        write(place + away, count, repeat(scale) * masses)
    return sums + masses, weighted + factors * masses, least(masses, lowest)


@inlined
def join(first: Tally, second: Tally) -> Tally:
    """Halve the lanes that each tally's sums take up, and put them side by side."""
    sums, weighted = pair_sums(first[0], second[0]), pair_sums(first[1], second[1])
    return sums, weighted, least(first[2], second[2])


@inlined
def join_eight(
    a: Tally, b: Tally, c: Tally, d: Tally, e: Tally, f: Tally, g: Tally, h: Tally
) -> Tally:
    """One tally with the sums of each of these in a lane."""
    return join(join(join(a, b), join(c, d)), join(join(e, f), join(g, h)))


@inlined
def is_doubtful(tally: Tally) -> bool:
    """Whether a row, with its sum in a lane, needs mending or refusing."""
    sums, _, lowest = tally
    near = lanes_below(sums, repeat(1 + ROUNDING)) & lanes_below(repeat(1 - ROUNDING), sums)
    return bool((near != 2**LANES - 1) | (lanes_below(lowest, repeat(0.0)) != 0))

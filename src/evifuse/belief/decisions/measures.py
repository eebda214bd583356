"""How uncertain a mass is, in bits. Mass on the empty set is normalised away first."""

import math
from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from evifuse.belief.arrays.rows import by_rows, flagged_by_rows
from evifuse.belief.container import require_mass
from evifuse.belief.corrections import normalised
from evifuse.belief.decisions.by_class import class_plausibilities, set_sizes, set_sums
from evifuse.belief.kernels import entropy, row_sums
from evifuse.belief.layout import Layout
from evifuse.belief.mass import Mass
from evifuse.runtime.arrays import Floats


def nonspecificity(mass: Mass) -> Floats:
    """The sum of m(A) log2 |A|, with the batch's shape: 0 for probabilities."""
    require_mass(mass)
    layout = mass.layout
    if layout.kind == "singletons":
        return mass.values[..., -1] * math.log2(layout.classes)
    return _of_normalised(partial(mean_bits, layout), mass)


def mean_bits(layout: Layout, values: Floats) -> tuple[Floats, bool]:
    """The sum of m(A) log2 |A|, and whether `row_sums.weigh` found anything."""
    return _sum_rows(
        lambda table, out: row_sums.weigh.run(*table.shape, table, _set_bits(layout), out), values
    )


def deng_entropy(mass: Mass) -> Floats:
    """The sum of m(A) log2((2^|A| - 1) / m(A)), with the batch's shape."""
    require_mass(mass)
    sizes = set_sizes(mass.layout).clip(1)
    bits = sizes + np.log2(1 - 0.5**sizes)  # 2^|A| itself overflows on a large frame.

    return _of_normalised(partial(_sum_rows, partial(_surprise, bits)), mass)


def strife(mass: Mass) -> Floats:
    """Klir's strife, -sum_A m(A) log2(sum_B m(B) |A & B| / |A|), with the batch's shape.

    The inner sum is the mean plausibility of A's classes, so no pairs of sets are needed.
    """
    require_mass(mass)
    layout = mass.layout

    def work(masses: Floats, out: Floats) -> None:
        if layout.kind == "singletons":
            agreement = masses + masses[:, -1:]
            agreement[:, -1] = masses[:, -1] + (1 - masses[:, -1]) / layout.classes
        else:
            agreement = set_sums(layout, masses, class_plausibilities(layout, masses))
            agreement /= set_sizes(layout).clip(1)
        _surprise(np.zeros(layout.size), np.ascontiguousarray(masses), out, agreement)
        np.maximum(out, 0, out=out)

    return by_rows(work, normalised(layout, mass.values))


@lru_cache(maxsize=4)
def _set_bits(layout: Layout) -> Floats:
    return np.asarray(np.log2(set_sizes(layout).clip(1)))


def _of_normalised(measure: Callable[[Floats], tuple[Floats, bool]], mass: Mass) -> Floats:
    """The measure flags mass in the first column as it reads, which spares a pass to look."""
    sums, flagged = measure(mass.values)
    values = normalised(mass.layout, mass.values) if flagged else mass.values
    return sums if values is mass.values else measure(values)[0]


def _sum_rows(work: Callable[[Floats, Floats], int], values: Floats) -> tuple[Floats, bool]:
    """`flagged_by_rows` for a kernel that needs its rows contiguous."""
    return flagged_by_rows(
        lambda block, out: work(np.ascontiguousarray(block), out),
        values,
        whole=values.flags.c_contiguous,
    )


def _surprise(bits: Floats, masses: Floats, out: Floats, chances: Floats | None = None) -> int:
    """Write each row's sum of mass (bits - log2 chance); the chances are the masses by default."""
    chances = masses if chances is None else np.ascontiguousarray(chances)
    return entropy.surprise.run(len(out), 4 * len(bits), masses, chances, bits, out)

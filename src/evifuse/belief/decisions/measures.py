"""How uncertain a mass is, in bits. Mass on the empty set is normalised away first."""

import math

import numpy as np

from evifuse.belief._kernels import decision_kernels
from evifuse.belief.broadcasting import by_rows, weighted_sums
from evifuse.belief.container import require_mass
from evifuse.belief.corrections import normalised
from evifuse.belief.mass import Mass
from evifuse.belief.sums import class_plausibilities, entropy, set_sizes, set_sums
from evifuse.runtime.arrays import Floats


def nonspecificity(mass: Mass) -> Floats:
    """The sum of m(A) log2 |A|, with the batch's shape: 0 for probabilities."""
    require_mass(mass)
    layout = mass.layout
    if layout.kind == "singletons":
        return mass.values[..., -1] * math.log2(layout.classes)
    return weighted_sums(normalised(layout, mass.values), np.log2(set_sizes(layout).clip(1)))


def deng_entropy(mass: Mass) -> Floats:
    """The sum of m(A) log2((2^|A| - 1) / m(A)), with the batch's shape."""
    require_mass(mass)
    return entropy(mass.layout, mass.values)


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
        tables = np.ascontiguousarray(masses), np.ascontiguousarray(agreement)
        decision_kernels.surprise(*tables, np.zeros(layout.size), out)
        np.maximum(out, 0, out=out)

    return by_rows(work, normalised(layout, mass.values))

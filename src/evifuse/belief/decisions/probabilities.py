"""Probabilities from a mass, other than the pignistic ones."""

import numpy as np

from evifuse.belief import sums
from evifuse.belief.broadcasting import by_rows
from evifuse.belief.container import require_mass
from evifuse.belief.corrections import normalised
from evifuse.belief.mass import Mass
from evifuse.runtime.arrays import Floats
from evifuse.runtime.checks import check_positive


def plausibility_transform(mass: Mass) -> Floats:
    """The classes' plausibilities scaled to sum to 1, shape (..., n_classes).

    It turns Dempster's rule into a product of probabilities.
    """
    require_mass(mass)
    return sums.probabilities(mass.class_plausibilities())


def dsmp(mass: Mass, epsilon: float = 0.001) -> Floats:
    """Dezert and Smarandache's probabilities, shape (..., n_classes).

    Each set's mass is shared among its classes in proportion to m({x}) + `epsilon`.
    """
    require_mass(mass)
    check_positive("epsilon", epsilon, most=1e100)
    layout = mass.layout

    def work(masses: Floats, out: Floats) -> None:
        claims = sums.class_beliefs(layout, masses) + max(epsilon, 1e-300)
        if layout.kind == "singletons":
            out[:] = masses[:, :-1] + claims * (masses[:, -1:] / claims.sum(axis=1, keepdims=True))
        else:
            shares = masses / sums.set_sums(layout, masses, claims).clip(1e-300)
            np.multiply(claims, sums.class_sums(layout, shares), out)

    return by_rows(work, normalised(layout, mass.values), each=(layout.classes,))

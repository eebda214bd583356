"""Probabilities from a mass, other than the pignistic ones."""

import numpy as np

from evifuse.belief import decision
from evifuse.belief.corrections import normalised
from evifuse.belief.mass import Mass
from evifuse.belief.rows import by_rows
from evifuse.runtime.arrays import Floats
from evifuse.runtime.options import check_positive


def plausibility_transform(mass: Mass) -> Floats:
    """The classes' plausibilities scaled to sum to 1, shape (..., n_classes).

    It turns Dempster's rule into a product of probabilities.
    """
    return decision.probabilities(mass.class_plausibilities())


def dsmp(mass: Mass, epsilon: float = 0.001) -> Floats:
    """Dezert and Smarandache's probabilities, shape (..., n_classes).

    Each set's mass is shared among its classes in proportion to m({x}) + `epsilon`.
    """
    check_positive("epsilon", epsilon, most=1e100)
    layout = mass.layout

    def work(masses: Floats, out: Floats) -> None:
        claims = decision.class_beliefs(layout, masses) + max(epsilon, 1e-300)
        if layout.kind == "singletons":
            out[:] = masses[:, :-1] + claims * (masses[:, -1:] / claims.sum(axis=1, keepdims=True))
        else:
            members = decision.memberships(layout)
            np.multiply(claims, (masses / (claims @ members.T).clip(1e-300)) @ members, out)

    return by_rows(work, normalised(layout, mass.values), each=(layout.classes,))

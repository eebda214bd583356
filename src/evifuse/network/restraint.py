"""Keep a trained stage from guessing at evidence of a kind that it never met.

A model's last stage learned from its own sensors' masses. Given a hand-made or a faded one, it may
answer with its prior or, as an ELM does, with any class at all and full confidence.
"""

from dataclasses import replace

import numpy as np

from evifuse.belief import Mass, combine
from evifuse.models.assessment import Assessment, Reports
from evifuse.models.base import SensorClassifier
from evifuse.models.fusion.classifier import FusionClassifier
from evifuse.runtime.arrays import Bools

# So that two sensors that are certain of different classes do not silence all the others.
_MOST_TRUST = 0.995


def restrained_fusion(
    model: SensorClassifier, reports: Reports, foreign: Bools, faded: Bools
) -> Assessment:
    """Fuse, but in rows with foreign or faded evidence let the combined mass choose the class.

    There the trained stage may lower the confidence, but neither raise it nor change the class.
    """
    seen = model.fuse(reports)
    knows_health = isinstance(model, FusionClassifier)
    rows = np.flatnonzero(foreign if knows_health else foreign | faded)
    if not len(rows):
        return seen
    health = seen.health[rows]
    masses = reports.masses[rows].discount(np.minimum(health, _MOST_TRUST))
    plain: Mass = (
        combine(masses, axis=1)
        if knows_health
        else model.fuse(Reports(masses, (health > 0).astype(float))).mass
    )
    trained, untrained = seen.proba[rows], plain.pignistic()
    modest = (trained.argmax(1) == untrained.argmax(1)) & (trained.max(1) < untrained.max(1))
    proba, unlike = seen.proba.copy(), seen.unlike.copy()
    proba[rows] = np.where(modest[:, None], trained, untrained)
    unlike[rows] = health.any(1) & (plain.mass(model.frame_) == 1)
    return replace(seen, proba=proba, unlike=unlike)

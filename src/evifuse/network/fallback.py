"""Add plain masses and labels to what a model made of the other sensors.

A model has met only its own sensors' masses. Given a hand-made one, it may answer with its prior
or, as an ELM does, with any class at all and full confidence. So it never sees them.
"""

from dataclasses import replace

import numpy as np

from evifuse.models.assessment import Assessment
from evifuse.runtime.arrays import Floats

# So that two sensors that are certain of different classes do not silence all the others.
_MOST_TRUST = 0.995
# A sensor that is no better than chance still breaks a tie.
_LEAST_SKILL = 0.01
_TINY = 1e-300


def with_plain_evidence(
    seen: Assessment, support: Floats, health: Floats, weight: Floats, accuracy: Floats
) -> Assessment:
    """Combine the model's probabilities with the discounted plain masses by Dempster's rule.

    The result's `mass` is still the model's.

    Parameters
    ----------
    seen : Assessment
        The model's verdict with the plain sensors absent.
    support : ndarray of shape (rows, sensors, classes)
        The plain mass on each class; the rest is on the frame. It is 0 for the other sensors.
    health : ndarray of shape (rows, sensors)
        What each plain sensor says of itself, and 0 for the others.
    weight : ndarray of shape (rows, sensors)
        How fresh each sensor's evidence is beside the freshest in its row.
    accuracy : ndarray of shape (sensors,)
        How often each sensor is right alone.
    """
    plain = health > 0
    speaks, modelled = plain & support.any(2), np.count_nonzero(seen.health, axis=1)
    # A label must name some class, so it takes as many plain sensors to overrule "none of them".
    unlike = ~seen.decided & (speaks.sum(1) < np.maximum(modelled, 1))

    trust = np.minimum(health * weight, _MOST_TRUST) * speaks
    beside = _discount_beside_model(support, trust, seen.health * weight, accuracy)
    # Against probabilities, Dempster's rule multiplies by each class's plausibility.
    together = (seen.proba + _TINY) * _dempster(support, trust * beside)[0]
    alone = _dempster(support, trust)[1]
    # As the model's sensors go stale, the answer moves to what it would be without them.
    heard = (seen.health > 0) & seen.decided[:, None]
    fresh = np.max(weight, axis=1, where=heard, initial=0, keepdims=True)
    proba = fresh * _normalised(together) + (1 - fresh) * _normalised(alone)

    changed = speaks.any(1) & ~unlike
    dissent = health * _dissent(support, proba) * changed[:, None]
    mean_dissent = (weight * dissent).sum(1) / np.maximum(modelled + plain.sum(1), 1)
    return replace(
        seen,
        proba=np.where(changed[:, None], proba, seen.proba),
        conflict=seen.conflict + (1 - seen.conflict) * mean_dissent,
        health=seen.health + health - dissent,
        unlike=np.where(plain.any(1), unlike, seen.unlike),
    )


def _discount_beside_model(
    support: Floats, plain: Floats, modelled: Floats, accuracy: Floats
) -> Floats:
    """How much of each plain mass counts. `plain` and `modelled` are the two sides' trust."""
    chance = 1 / support.shape[2]
    skill = np.maximum(accuracy - chance, _LEAST_SKILL)
    own, others = (plain * skill).sum(1), (modelled * skill).sum(1)
    share = own / np.maximum(own + others, _TINY)
    # Whatever it claims, a sensor is only as good as it was in training.
    deserved = np.minimum(accuracy / np.maximum(support.max(2), _TINY), 1)
    # The share is its part in the verdict. It counts a second time because sensors repeat each
    # other: the more the model has heard, the less of a plain opinion is news.
    discount: Floats = deserved * share[:, None] ** 2
    return discount


def _dempster(support: Floats, trust: Floats) -> tuple[Floats, Floats]:
    """The plausibilities and the pignistic of the sensors' combination, each up to a factor."""
    support = support * trust[..., None]
    ignorance = 1 - support.sum(2, keepdims=True)
    logs = np.log(support + ignorance).sum(1)  # A product of many sensors would underflow.
    top = logs.max(1, keepdims=True)
    plausibility, frame = np.exp(logs - top), np.exp(np.log(ignorance).sum(1) - top)
    return plausibility, plausibility - frame + frame / support.shape[2]


def _normalised(scores: Floats) -> Floats:
    shares: Floats = scores / scores.sum(1, keepdims=True)
    return shares


def _dissent(support: Floats, proba: Floats) -> Floats:
    """From 0 to 1: high if a sensor firmly prefers a class that the decision firmly rejects."""
    plausibility = support + 1 - support.sum(2, keepdims=True)
    chosen = plausibility[np.arange(len(proba)), :, proba.argmax(1)]
    preferred = np.take_along_axis(proba, support.argmax(2), axis=1)
    dissent: Floats = (1 - chosen / plausibility.max(2)) * (1 - preferred / proba.max(1)[:, None])
    return dissent

"""The definitions, in exact fractions on dicts of frozensets: slow and obvious."""

import math
from collections import defaultdict
from fractions import Fraction

import numpy as np

from evifuse.belief import Mass


def exact(mass):
    return {frozenset(labels): Fraction(value) for labels, value in mass.as_dict().items()}


def conjunctive(masses):
    fused, *others = masses
    for mass in others:
        products = defaultdict(Fraction)
        for a, x in fused.items():
            for b, y in mass.items():
                products[a & b] += x * y
        fused = products
    return fused


def conflict(masses):
    fused = conjunctive(masses)
    return fused.get(frozenset(), 0) / sum(fused.values())


def dempster(masses):
    """None in total conflict."""
    surviving = {a: x for a, x in conjunctive(masses).items() if a}
    total = sum(surviving.values())
    return {a: x / total for a, x in surviving.items()} if total else None


def average(masses, weights):
    mean = defaultdict(Fraction)
    for mass, weight in zip(masses, weights, strict=True):
        for a, x in mass.items():
            mean[a] += x * Fraction(weight) / sum(map(Fraction, weights))
    return mean


def jousselme(first, second):
    gaps = {a: first.get(a, 0) - second.get(a, 0) for a in {*first, *second}}
    square = sum(
        x * y * (Fraction(len(a & b), len(a | b)) if a | b else 1)
        for a, x in gaps.items()
        for b, y in gaps.items()
    )
    return math.sqrt(square / 2)


def credibility(masses):
    distances = [sum(jousselme(a, b) for b in masses) for a in masses]
    total = sum(distances)
    return average(masses, [1 - d / total if total else 1 for d in distances])


def assert_same(mass, expected, rtol=1e-9, atol=0.0):
    """By default every mass must be right to nine digits, however small it is."""
    found = exact(mass)
    expected = exact(expected) if isinstance(expected, Mass) else expected
    sets = list({*found, *expected})
    np.testing.assert_allclose(
        [float(found.get(a, 0)) for a in sets],
        [float(expected.get(a, 0)) for a in sets],
        rtol=rtol,
        atol=atol,
    )


def random_mass(rng, frame, kind, shape=()):
    classes = len(frame)
    if kind == "singletons":
        return Mass.from_singletons(frame, rng.dirichlet(np.ones(classes + 1), shape))
    if kind == "dense":
        return Mass.from_dense(frame, rng.dirichlet(np.ones(2**classes), shape))
    masks = {*rng.integers(1, 2**classes, 3).tolist(), 2**classes - 1}
    values = np.moveaxis(rng.dirichlet(np.ones(len(masks)), shape), -1, 0)
    return Mass.from_dict(frame, dict(zip(map(frame.decode, masks), values, strict=True)))

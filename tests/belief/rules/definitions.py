"""Each rule as its paper defines it, in exact fractions on dicts of frozensets."""

import math
from collections import defaultdict
from fractions import Fraction
from functools import partial
from itertools import combinations, product

from belief import oracle


def _by_products(share_out):
    def rule(masses, frame):
        fused = defaultdict(Fraction)
        for choice in product(*(mass.items() for mass in masses)):
            sets, values = zip(*choice, strict=True)
            weights = share_out(sets, values, frame)
            for target, weight in weights.items():
                fused[target] += math.prod(values) * weight / sum(weights.values())
        return fused

    return rule


def _meet(sets):
    return frozenset.intersection(*sets)


def _proportional(sets, values, _, pool, plus=False):
    if _meet(sets):
        return {_meet(sets): 1}
    takers = set(sets)
    while plus and frozenset.union(*takers) in takers:
        takers.remove(frozenset.union(*takers))
    return {a: pool(x for b, x in zip(sets, values, strict=True) if a == b) for a in takers}


def _subsets(frame):
    return [frozenset(a) for size in range(len(frame) + 1) for a in combinations(frame, size)]


def _weight(mass, a, frame):
    return math.prod(
        sum(x for focal, x in mass.items() if focal >= b) ** (1 if len(b - a) % 2 else -1)
        for b in _subsets(frame)
        if b >= a
    )


def cautious(masses, frame):
    least = {a: min(_weight(mass, a, frame) for mass in masses) for a in _subsets(frame)[:-1]}
    return oracle.conjunctive([{a: 1 - w, frame: w} for a, w in least.items()])


def bold(masses, frame):
    def negated(mass):
        return {frame - a: x for a, x in mass.items()}

    return negated(cautious([negated(mass) for mass in masses], frame))


def evidential_reasoning(masses, frame, weights=None):
    weights = [Fraction(weight) for weight in weights or [1] * len(masses)]
    withheld = frame | {"withheld"}
    shares = [weight / sum(weights) for weight in weights]
    fused = oracle.conjunctive(
        [
            {withheld: 1 - share} | {a: share * x for a, x in mass.items()}
            for mass, share in zip(masses, shares, strict=True)
        ]
    )
    return oracle.dempster([{a: x for a, x in fused.items() if a != withheld}])


def _entropy(mass):
    return sum(x * (math.log2(2 ** len(a) - 1) - math.log2(x)) for a, x in mass.items())


def _credible(masses, _, informed):
    weights = [sum(1 - oracle.jousselme(a, b) for b in masses) - 1 for a in masses]
    weights = weights if any(weights) else [1] * len(masses)
    if informed and any(map(_entropy, masses)):
        weights = [weight * _entropy(mass) for weight, mass in zip(weights, masses, strict=True)]
    return oracle.dempster([oracle.average(masses, weights)] * len(masses))


DEFINITIONS = {
    "conjunctive": _by_products(lambda sets, *_: {_meet(sets): 1}),
    "disjunctive": _by_products(lambda sets, *_: {frozenset.union(*sets): 1}),
    "yager": _by_products(lambda sets, _, frame: {_meet(sets) or frame: 1}),
    "dubois_prade": _by_products(lambda sets, *_: {_meet(sets) or frozenset.union(*sets): 1}),
    "pcr5": _by_products(partial(_proportional, pool=math.prod)),
    "pcr6": _by_products(partial(_proportional, pool=sum)),
    "pcr6_plus": _by_products(partial(_proportional, pool=sum, plus=True)),
    "cautious": cautious,
    "bold": bold,
    "deng": partial(_credible, informed=False),
    "yuan": partial(_credible, informed=True),
    "er": evidential_reasoning,
}

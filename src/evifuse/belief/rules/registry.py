"""The combination rules, by name."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import NamedTuple

from evifuse.belief.engines.sources import Fused
from evifuse.belief.rules import averaging, dempster, idempotent, products, proportional


class Rule(NamedTuple):
    """A combination rule: `fuse(sources)`, or `fuse(sources, weights)` if it is weighted.

    A rule that `classifies` can join the sensors of a classifier.
    """

    fuse: Callable[..., Fused]
    weighted: bool = False
    classifies: bool = True


RULES: Mapping[str, Rule] = MappingProxyType(
    {
        "dempster": Rule(dempster.dempster),
        # Total conflict leaves it no class to choose; elsewhere it decides as Dempster's does.
        "conjunctive": Rule(products.conjunctive, classifies=False),
        "disjunctive": Rule(products.disjunctive),
        "yager": Rule(products.yager),
        "dubois_prade": Rule(products.dubois_prade),
        "pcr5": Rule(proportional.pcr5),
        "pcr6": Rule(proportional.pcr6),
        "pcr6_plus": Rule(proportional.pcr6_plus),
        "cautious": Rule(idempotent.cautious),
        # It needs mass on the empty set, which no sensor gives.
        "bold": Rule(idempotent.bold, classifies=False),
        "average": Rule(averaging.average, weighted=True),
        "murphy": Rule(averaging.murphy, weighted=True),
        "credibility": Rule(averaging.credibility),
        "deng": Rule(averaging.deng, weighted=True),
        "yuan": Rule(averaging.yuan, weighted=True),
        "er": Rule(products.evidential_reasoning, weighted=True),
    }
)
"""The rules that `combine` takes, by name."""

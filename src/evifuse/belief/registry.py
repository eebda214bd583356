"""The combination rules, by name."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import NamedTuple

from evifuse.belief import averaging, dempster
from evifuse.belief.sources import Fused


class Rule(NamedTuple):
    """A combination rule: `fuse(sources)`, or `fuse(sources, weights)` if it is weighted."""

    fuse: Callable[..., Fused]
    weighted: bool = False


RULES: Mapping[str, Rule] = MappingProxyType(
    {
        "dempster": Rule(dempster.dempster),
        "average": Rule(averaging.average, weighted=True),
        "murphy": Rule(averaging.murphy, weighted=True),
        "credibility": Rule(averaging.credibility),
    }
)

"""Belief functions: frames, masses, rules, corrections, measures and decisions."""

from evifuse.belief import one_pass
from evifuse.belief.combination import combine, condition, conflict, decombine, jousselme, support
from evifuse.belief.decisions.acts import decide, expected_costs, interval_dominance
from evifuse.belief.decisions.measures import deng_entropy, nonspecificity, strife
from evifuse.belief.decisions.probabilities import dsmp, plausibility_transform
from evifuse.belief.decisions.scoring import (
    contour_loss,
    fit_contextual_discount,
    fit_contextual_reinforce,
    fit_discount,
    u65,
    u80,
)
from evifuse.belief.errors import TooLargeError, TotalConflictError
from evifuse.belief.frame import Frame
from evifuse.belief.mass import Mass
from evifuse.belief.rules.registry import RULES

__all__ = [
    "RULES",
    "Frame",
    "Mass",
    "TooLargeError",
    "TotalConflictError",
    "combine",
    "condition",
    "conflict",
    "contour_loss",
    "decide",
    "decombine",
    "deng_entropy",
    "dsmp",
    "expected_costs",
    "fit_contextual_discount",
    "fit_contextual_reinforce",
    "fit_discount",
    "interval_dominance",
    "jousselme",
    "nonspecificity",
    "one_pass",
    "plausibility_transform",
    "strife",
    "support",
    "u65",
    "u80",
]

"""Belief functions: frames, masses, the rules that combine them and measures between them."""

from evifuse.belief.errors import TooLargeError, TotalConflictError
from evifuse.belief.frame import Frame
from evifuse.belief.fusion import RULES, combine, conflict, jousselme, support
from evifuse.belief.mass import Mass

__all__ = [
    "RULES",
    "Frame",
    "Mass",
    "TooLargeError",
    "TotalConflictError",
    "combine",
    "conflict",
    "jousselme",
    "support",
]

"""Belief functions: frames, masses, the rules that combine them and measures between them."""

from evifuse.belief.errors import TooLargeError, TotalConflictError
from evifuse.belief.frame import Frame
from evifuse.belief.fusion import combine, conflict, jousselme, support
from evifuse.belief.mass import Mass
from evifuse.belief.registry import RULES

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

"""Fitted models as C for microcontrollers."""

from evifuse.export.sources import Sources, to_c

__all__ = ["Sources", "to_c"]

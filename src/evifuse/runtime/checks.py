"""Checks of the settings that a caller chooses."""

from collections.abc import Collection
from math import inf
from numbers import Integral, Real


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Refuse a value that is not among `choices`."""
    if not any(isinstance(value, type(choice)) and value == choice for choice in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")


def check_positive(name: str, value: object, most: float = inf) -> None:
    """Refuse a value outside (0, most]."""
    if not (isinstance(value, Real) and 0 < float(value) <= most):
        bound = "" if most == inf else f" and at most {most:g}"
        raise ValueError(f"{name} must be a number above 0{bound}; got {value!r}")


def check_count(name: str, value: object) -> None:
    """Refuse a value that is not a whole number from 1."""
    if not (isinstance(value, Integral) and int(value) >= 1):
        raise ValueError(f"{name} must be a whole number from 1; got {value!r}")

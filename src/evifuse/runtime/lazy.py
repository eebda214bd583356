"""Attributes that are computed when first needed."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar, cast

Value = TypeVar("Value")


class cached_property(Generic[Value]):
    """Like the one in `functools`, but with no lock for a forked child to find held for ever.

    Python dropped that lock in 3.12. Threads may both compute the value, and get the first stored.
    """

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        if instance is None:
            return cast(Value, self)
        return cast(Value, vars(instance).setdefault(self._name, self._compute(instance)))

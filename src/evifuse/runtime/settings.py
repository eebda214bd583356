"""Carry the caller's scikit-learn settings, which belong to its thread, to other threads."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

Result = TypeVar("Result")


def with_settings(work: Callable[..., Result]) -> Callable[..., Result]:
    """`work`, under this thread's `sklearn.set_config` wherever it runs."""
    if "sklearn" not in sys.modules:  # Then nothing was set, and importing it is slow.
        return work
    from sklearn import get_config

    return partial(_run, get_config(), work)


def _run(config: dict[str, Any], work: Callable[..., Result], *arguments: Any) -> Result:
    from sklearn import config_context

    with config_context(**config):
        return work(*arguments)

"""Optional dependencies."""

from importlib import import_module
from typing import Any


class MissingExtraError(ValueError):
    """A feature needs an extra that is not installed."""


def import_extra(module: str, extra: str, purpose: str) -> Any:
    """Import `module`, or say how to install the extra that provides it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs the {extra} extra: pip install 'evifuse[{extra}]'"
        ) from error

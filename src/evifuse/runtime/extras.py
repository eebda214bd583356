"""Optional dependencies."""

import re
import shlex
import sys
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
            f"{purpose} needs the {extra} extra: {_install_command(extra)}"
        ) from error


def _install_command(extra: str) -> str:
    """Name the extra's own packages: on an index, the name `evifuse` could be anyone's."""
    from importlib.metadata import requires

    marked = (line.partition(";") for line in requires("evifuse") or [])
    packages = [name.strip() for name, _, marker in marked if re.search(rf"\b{extra}\b", marker)]
    return shlex.join([sys.executable, "-m", "pip", "install", *packages])

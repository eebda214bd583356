"""Other libraries' estimators inside a model file. They go through skops, with explicit trust."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evifuse.runtime.extras import import_extra

PREFIX = "skops"


class UntrustedError(ValueError):
    """A model file holds types that the caller has not trusted; `types` lists them all."""

    def __init__(self, types: list[str]) -> None:
        super().__init__(
            "the model wraps other estimators. If you trust the file's source, load it with "
            f"trusted={types}, or on the command line with --trust {','.join(types)}"
        )
        self.types = types


def pack(estimator: Any, place: str) -> NDArray[np.uint8]:
    """The estimator's type on a line of its own, then its skops archive."""
    kind = type(estimator)
    skops = import_extra("skops.io", "skops", f"saving {place}, a {kind.__name__},")
    try:
        archive = skops.dumps(estimator)
        # skops stores a function by name, and would find out too late that a lambda has none.
        skops.loads(archive, trusted=skops.get_untrusted_types(data=archive))
    except Exception as error:
        raise ValueError(f"cannot save {place}, a {kind.__name__}: {error}") from error
    return np.frombuffer(f"{kind.__module__}.{kind.__name__}\n".encode() + archive, np.uint8)


def unpack(members: dict[str, Any], trusted: Collection[str]) -> dict[str, Any]:
    """`members`, with each packed estimator rebuilt, once every type in them is trusted."""
    packed = {
        name: array.tobytes().split(b"\n", 1)
        for name, array in members.items()
        if name.startswith(PREFIX)
    }
    if not packed:
        return members
    skops = import_extra("skops.io", "skops", "loading a model that wraps other estimators")
    types = {
        name
        for kind, archive in packed.values()
        for name in [kind.decode(), *skops.get_untrusted_types(data=archive)]
    }
    if not types <= set(trusted):
        raise UntrustedError(sorted(types))
    return members | {
        name: skops.loads(archive, trusted=list(trusted)) for name, (_, archive) in packed.items()
    }

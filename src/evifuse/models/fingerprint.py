"""A short name for one fit of a model, by which a centre knows its own nodes and journal."""

from dataclasses import fields, is_dataclass
from hashlib import blake2b
from typing import Any

import numpy as np


def fingerprint(learned: Any) -> str:
    """Six characters that change with any number or name in `learned`."""
    digest = blake2b(digest_size=3)

    def feed(value: Any) -> None:
        if isinstance(value, np.ndarray) and value.dtype != object:
            digest.update(value.tobytes())
        elif isinstance(value, list | tuple | np.ndarray):
            for item in value:
                feed(item)
        elif isinstance(value, dict):
            feed(list(value.items()))
        elif is_dataclass(value):
            feed([getattr(value, field.name) for field in fields(value)])
        elif not hasattr(value, "get_params"):  # A user's estimator shows in its calibration.
            digest.update(f"{value},".encode())

    feed(learned)
    return digest.hexdigest()

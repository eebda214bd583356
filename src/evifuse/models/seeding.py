"""Make a user's estimator follow the model's seed."""

from typing import Any

import numpy as np
from sklearn.base import clone


def seeded_clone(estimator: Any, rng: np.random.Generator) -> Any:
    """A clone in which each `random_state` that is None, at any depth, is drawn from `rng`."""
    copy = clone(estimator)
    for name, value in copy.get_params().items():
        if name.endswith("random_state") and value is None:
            copy.set_params(**{name: int(rng.integers(2**31))})
    return copy

"""Generated data."""

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state, check_scalar

from evifuse.runtime.arrays import Floats

AIR_TARGET_FEATURES = ("speed (km/h)", "acceleration (g)", "length (m)")
AIR_TARGET_INTERVALS = {
    "commercial": ((600, 800), (0, 1), (25, 65)),
    "bomber": ((400, 700), (0, 4), (15, 45)),
    "fighter": ((500, 1000), (0, 6), (10, 30)),
}


def make_air_targets(
    n_samples: int = 300,
    *,
    shuffle: bool = True,
    random_state: int | np.random.RandomState | None = None,
) -> tuple[Floats, NDArray[np.str_]]:
    """Generate commercial planes, bombers and fighters as three sensors measure them.

    This is the artificial problem of "A Reliability-Based Multisensor Data Fusion with
    Application in Target Classification". Each reading is normal, centred on its class's interval
    in `AIR_TARGET_INTERVALS`, with a sixth of the interval's width as its standard deviation.
    About 0.3% of the readings therefore lie outside their interval.

    Parameters
    ----------
    n_samples : int, default=300
        Number of targets, shared among the classes as evenly as possible.
    shuffle : bool, default=True
        If False, the rows of each class stand together.
    random_state : int, RandomState or None, default=None
        Seed of the draw.

    Returns
    -------
    X : ndarray of shape (n_samples, 3)
        Average speed in km/h, maximum acceleration in g and length in metres.
    y : ndarray of shape (n_samples,)
        "commercial", "bomber" or "fighter".
    """
    check_scalar(n_samples, "n_samples", (int, np.integer), min_val=1)
    random = check_random_state(random_state)
    names = np.array(list(AIR_TARGET_INTERVALS))
    classes = np.arange(n_samples) * len(names) // n_samples
    if shuffle:
        random.shuffle(classes)
    low, high = np.moveaxis(np.array(list(AIR_TARGET_INTERVALS.values()))[classes], -1, 0)
    return random.normal((low + high) / 2, (high - low) / 6), names[classes]

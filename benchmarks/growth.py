"""What ten times the rows, sensors, channels, classes, rate or window costs, on made-up readings.

A cost that grows with the job is ten times as high. Timings vary, so repeat a narrow miss.
"""

from functools import partial

import numpy as np
import polars as pl
from figures import Figure
from timing import best_seconds, timed

from evifuse import (
    DSETClassifier,
    ELMClassifier,
    EvidentialKNNClassifier,
    FusionClassifier,
    RDSRCClassifier,
    TimelineClassifier,
)

MOST = 10
TABLE = {"rows": 600, "sensors": 3, "channels": 3, "classes": 3}
RECORDING = {"seconds": 600, "sensors": 2, "channels": 2, "rate": 20, "window": 2}
CLASSIFIERS = {
    "default model": FusionClassifier,
    "DSET-E": DSETClassifier,
    "RDSRC": RDSRCClassifier,
    "ELM": ELMClassifier,
    "k-NN": EvidentialKNNClassifier,
}


def readings(y, sensors, channels):
    rng, names = np.random.default_rng(0), [f"s{s}.c{c}" for s, c in np.ndindex(sensors, channels)]
    values = rng.normal(size=(y.max() + 1, len(names)))[y] + rng.normal(size=(len(y), len(names)))
    return pl.DataFrame(values, schema=names)


def costs(model, X, y, test):
    fit = timed(model.fit, X, y)[1]
    return np.array([fit, *best_seconds(partial(model.predict, test), budget=0)])


def table_costs(classifier, rows, sensors, channels, classes):
    """Ten times as many rows are predicted as are fitted."""
    y = np.arange(10 * rows) % classes
    X = readings(y, sensors, channels)
    return costs(classifier(), X[:rows], y[:rows], X)


def recording_costs(seconds, sensors, channels, rate, window):
    times = np.arange(seconds * rate) / rate
    y = (times // 30).astype(int) % 3
    X = readings(y, sensors, channels).with_columns(time=times)
    return costs(TimelineClassifier(window=window, step=1, random_state=0), X, y, X)


def growth(name, measure, shape):
    base = np.minimum(measure(**shape), measure(**shape))  # The first fit also loads kernels.
    for size, count in shape.items():
        ratios = measure(**shape | {size: 10 * count}) / base
        for call, ratio in zip(("fit", "predict"), ratios, strict=True):
            yield Figure(
                f"{name}: {call}, ten times the {size}", ratio, "times the cost", most=MOST
            )


def figures():
    for name, classifier in CLASSIFIERS.items():
        yield from growth(name, partial(table_costs, classifier), TABLE)
    yield from growth("timeline model", recording_costs, RECORDING)

"""``evifuse fit`` for recordings."""

from typing import Any

import numpy as np
import polars as pl

import evifuse
from evifuse.cli.console import notice, progress_bar
from evifuse.cli.time_options import Timing
from evifuse.io.dataset import Dataset
from evifuse.io.recordings.read import Recordings
from evifuse.methods.catalogue import DEFAULT_METHOD, Method
from evifuse.prediction.habits import describe_time, time_lines


def fit_timeline(method: Method, seed: int, recordings: Recordings, timing: Timing) -> Any:
    """A `TimelineClassifier` around the method."""
    classifier = None
    if method.name != DEFAULT_METHOD:  # Its sensors are the windows', which do not exist yet.
        blank = Dataset(pl.DataFrame(), np.zeros(0), {})
        classifier = method.build(blank, seed).set_params(sensors=None)
    model = evifuse.TimelineClassifier(
        recordings.sensors,
        window=timing.window,
        step=timing.step,
        classifier=classifier,
        random_state=seed,
    )
    with progress_bar(f"Fitting {method.title} over time"):
        model.fit(recordings.X, recordings.labels, groups=recordings.groups)
    recordings.tell(model)
    for line in time_lines(describe_time(model)):
        notice(line)
    return model

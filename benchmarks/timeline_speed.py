"""From raw rows to classes on real recordings: a batch beside pandas and LightGBM, and a stream.

Every second recording trains and the others are predicted, up to a limit on the readings of each.
"""

from functools import partial

import polars as pl
import rivals
from figures import Figure, speed_up
from real_data import RECORDINGS, channels, recordings
from timing import best_seconds, once, timed

from evifuse import TimelineClassifier

MOST_READINGS, MOST_STEPS, STREAMED_ROWS = 400_000, 3_000, 100


def halves(rows, step):
    runs = rows.partition_by("recording")
    most = min(MOST_READINGS // len(channels(rows)), int(MOST_STEPS * step / spacing(rows)))
    return pl.concat(runs[::2]).head(most), pl.concat(runs[1::2]).head(most)


def spacing(rows):
    return rows["time"].diff().median()


def streamed(model, chunks):
    stream = model.stream()
    for chunk in chunks:
        stream.predict(chunk)


def figures():
    for name, rows in recordings():
        window, step = RECORDINGS[name]
        train, test = halves(rows, step)
        X = test.drop("label")
        model, fit = timed(
            TimelineClassifier(random_state=0).fit, train.drop("label"), train["label"]
        )
        rival = rivals.windowed_boosting(train, window, step)
        yield Figure(f"{name}: timeline model, fit on {len(train):,} rows", fit, "s")
        ours, theirs = best_seconds(partial(model.predict, X), partial(rival, test), budget=0)
        yield Figure(f"{name}: timeline model, batch", 1e6 * ours / len(X), "µs a row")
        yield speed_up(f"{name}: timeline model, batch, beside LightGBM", ours, theirs, 2)
        for call in (model.timeline, model.incidents):
            seconds = once(partial(call, X))[0]
            yield Figure(
                f"{name}: timeline model, {call.__name__}", 1e6 * seconds / len(X), "µs a row"
            )
        chunks = list(X.head(STREAMED_ROWS).iter_slices(1))
        seconds = once(partial(streamed, model, chunks))[0]
        yield Figure(
            f"{name}: timeline model, stream of single rows",
            1e6 * seconds / len(chunks),
            "µs a row",
        )

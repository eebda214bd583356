"""Small made-up recordings."""

import numpy as np
import polars as pl

RATE = 20


def activity(seconds=600, seed=0, lasts=30):
    """Three classes that take turns, seen by three sensors at 20 Hz. Returns X and y."""
    rng, time = np.random.default_rng(seed), np.arange(seconds * RATE) / RATE
    k = (time // lasts).astype(int) % 3

    def noise(size):
        return size * rng.normal(size=len(time))

    columns = {
        "time": time,
        "acc.x": k * np.sin(2 * np.pi * 2 * time) + noise(0.3),
        "acc.y": k + noise(0.5),
        "gyro": 2 * k + noise(1),
        "pulse": 60 + 20 * k + noise(8),
    }
    return pl.DataFrame(columns), np.array(["rest", "walk", "run"])[k]


def during(X, start, end, **faults):
    """`X` with some columns replaced for a while, by numbers or expressions."""
    inside = pl.col("time").is_between(start, end, closed="left")
    return X.with_columns(
        pl.when(inside).then(value).otherwise(pl.col(name)).alias(name)
        for name, value in faults.items()
    )


def untidy(X, seed, rows=150):
    """Interleaved recordings with gaps, repeats, steps back, and missing or withdrawn readings."""
    rng = np.random.default_rng(seed)
    recording, time = rng.integers(3, size=rows), np.zeros(rows)
    moves = [1 / RATE, 0.4, 0, -0.3, 6, -200, 5_000]
    for e in range(3):
        own = recording == e
        time[own] = rng.choice(
            moves, own.sum(), p=[0.5, 0.3, 0.06, 0.06, 0.04, 0.02, 0.02]
        ).cumsum()
    values = X.drop("time").sample(rows, seed=seed).to_numpy().copy()
    values[rng.random(values.shape) < 0.2] = np.nan
    values[rng.random(values.shape) < 0.02] = np.inf
    values[rng.random(rows) < 0.05] = np.nan
    table = pl.DataFrame(values, X.columns[1:], orient="row")
    return table.with_columns(time=time, recording=np.array(["a", "b", "c"])[recording])

"""What a user would build without evifuse. Each function returns a fitted model."""

import io
from contextlib import redirect_stdout

import hpelm
import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from real_data import channels
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import RandomForestClassifier, StackingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from evifuse.models.faults import FAULTS, corrupt

# Few bins shorten the fit. A prediction's cost depends on the trees' number and depth instead.
BOOSTING = {"max_bin": 15, "reg_lambda": 1, "random_state": 0, "verbose": -1}


def stacking(X, y, sensors):
    """A forest for each sensor, under a logistic regression."""
    forest = RandomForestClassifier(30, min_samples_leaf=3, random_state=0)
    forests = [
        (name, make_pipeline(ColumnTransformer([("own", "passthrough", columns)]), forest))
        for name, columns in sensors.items()
    ]
    return StackingClassifier(forests, LogisticRegression(), cv=2).fit(X, y)


def fault_trained(X, y, sensors):
    """LightGBM on the healthy rows and five faulty copies of them."""
    rng, faults = np.random.default_rng(0), ("dropout", "swapped", "noise", "offset", "zero")
    copies = [X, *(corrupt(X, sensors, X, FAULTS[name], rng)[0] for name in faults)]
    model = LGBMClassifier(colsample_bytree=0.5, **BOOSTING)
    return model.fit(np.vstack(copies), np.tile(y, len(copies)))


def hp_elm(X, y, nodes):
    with redirect_stdout(io.StringIO()):
        # Its default batch of 1,000 rows fits six times slower.
        machine = hpelm.ELM(X.shape[1], int(y.max()) + 1, batch=10_000)
        machine.add_neurons(nodes, "tanh")
        machine.train(X, np.eye(y.max() + 1)[y], "c")
    return machine


def windowed_boosting(train, window, step):
    """LightGBM on rolling statistics from pandas. Returns the call that predicts each step."""

    def features(rows):
        blocks, labels = [], []
        for part in rows.partition_by("recording"):
            times, span = part["time"].to_numpy(), pd.Timedelta(seconds=window)
            x = part[channels(part)].to_pandas().set_axis(pd.to_timedelta(times, unit="s"))
            held, rolling = x.ffill(), x.rolling(span)
            statistics = [held, rolling.mean(), rolling.std(), rolling.min(), rolling.max()]
            statistics += [rolling.median(), rolling.skew()]
            statistics += [held.diff(lag).abs().rolling(span).mean() for lag in (1, 2, 4, 8)]
            first = np.diff(times // step, prepend=-np.inf) > 0
            blocks.append(np.hstack([own.to_numpy("float32")[first] for own in statistics]))
            labels.append(part["label"].to_numpy()[first])
        return np.vstack(blocks), np.concatenate(labels)

    X, y = features(train)
    model = LGBMClassifier(colsample_bytree=0.2, **BOOSTING).fit(X[pd.notna(y)], y[pd.notna(y)])
    return lambda rows: model.predict(features(rows)[0])

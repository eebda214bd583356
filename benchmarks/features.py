"""Every estimator through Python, the command line and a stream, on 1, 1,000 and 1,000,000 rows.

Each line is timed beside its peer in the same run, and the lines are ranked by their gap: the
speed-up wanted over the speed-up found. The second table shows what ten times the rows, sensors or
classes costs, and what a second thread gains.
"""

import io
import os
import subprocess
import sys
import tempfile
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from unittest.mock import patch

import hpelm
import joblib
import numpy as np
import polars as pl
from evtools.classifiers.eknn import EkNN
from fusion_speed import stacking
from sklearn.base import clone
from sklearn.naive_bayes import GaussianNB
from threadpoolctl import threadpool_limits
from timing import best_seconds, once

import evifuse
from evifuse import (
    DSETClassifier,
    ELMClassifier,
    EvidentialKNNClassifier,
    FusionClassifier,
    RDSRCClassifier,
)

MILLION = 1_000_000
# What a user without evifuse would run: load a pickled model, read a table, write the labels.
PEER_SCRIPT = """
import sys, joblib, polars as pl
proba = joblib.load(sys.argv[1]).predict_proba(pl.read_csv(sys.argv[2]).to_numpy())
pl.DataFrame({"prediction": proba.argmax(1), "confidence": proba.max(1)}).write_csv(sys.argv[3])
"""


class HPELM:
    def fit(self, X, y):
        with redirect_stdout(io.StringIO()):
            # Its default batch of 1,000 rows fits six times slower.
            self.machine = hpelm.ELM(X.shape[1], int(y.max()) + 1, batch=10_000)
            self.machine.add_neurons(150, "tanh")
            self.machine.train(X, np.eye(y.max() + 1)[y], "c")
        return self

    def predict(self, X):
        return self.machine.predict(X).argmax(1)


def table(rows, sensors=6, classes=5, width=3):
    rng = np.random.default_rng(0)
    y = np.arange(rows) % classes
    X = rng.normal(size=(classes, sensors * width))[y] + 1.5 * rng.normal(
        size=(rows, sensors * width)
    )
    return X.round(4), y, {f"s{s}": list(range(s * width, (s + 1) * width)) for s in range(sensors)}


def models(sensors):
    return {
        "default": FusionClassifier(sensors, random_state=0),
        "decision-level": FusionClassifier(sensors, joint=False, random_state=0),
        "DSET-E, 1 distance": DSETClassifier(sensors, distances=["euclidean"], random_state=0),
        "DSET-E, 4 distances": DSETClassifier(sensors, random_state=0),
        "RDSRC": RDSRCClassifier(sensors, random_state=0),
        "ELM": ELMClassifier(150, random_state=0),
        "k-NN": EvidentialKNNClassifier(sensors),
    }


def from_python():
    X, y, sensors = table(MILLION)
    peers = {"default": stacking(sensors), "decision-level": stacking(sensors), "ELM": HPELM()}
    for name, model in models(sensors).items():
        if name == "k-NN":
            model, peer = model.set_params(sensors=None), EkNN(5, optimize=False)
        else:
            peer = peers.get(name, GaussianNB())
        label, slow = type(peer).__name__, name in ("default", "decision-level", "k-NN")
        clone(model).fit(X[:100], y[:100]).predict(X[:2])  # Loads the kernels.
        # The papers' methods validate inside their fit, which no peer of theirs does.
        for rows in {"ELM": [200_000, 1000], "default": [1000], "k-NN": []}.get(name, []):
            fits = [partial(each.fit, X[:rows], y[:rows]) for each in (model, peer)]
            yield (
                f"{name}: fit",
                rows,
                label,
                1 if slow else 2,
                *(once if slow else best_seconds)(*fits),
            )
        model.fit(X[:2000], y[:2000]), peer.fit(X[:2000], y[:2000])
        # A million rows would take stacking a quarter of a minute, and EkNN longer still.
        for rows in (1, 1000, {"k-NN": 20_000}.get(name, 200_000 if slow else MILLION)):
            calls = [partial(each.predict, X[-rows:]) for each in (model, peer)]
            timer = once if slow and rows > 1000 else partial(best_seconds, budget=0.3)
            yield f"{name}: predict", rows, label, 2, *timer(*calls)


def from_the_command_line(folder):
    X, y, sensors = table(MILLION)
    frame = pl.DataFrame(X, schema=[f"{s}.c{j}" for s, own in sensors.items() for j in own])
    run = partial(subprocess.run, check=True, capture_output=True, cwd=folder)
    ours = [sys.executable, "-m", "evifuse"]
    for name, model, peer in [
        ("default", FusionClassifier(random_state=0), stacking(sensors)),
        ("RDSRC", RDSRCClassifier(random_state=0), GaussianNB()),
    ]:
        evifuse.save(model.fit(frame[:2000], y[:2000]), folder / "model")
        joblib.dump(peer.fit(X[:2000], y[:2000]), folder / "peer")
        for rows in (1, 1000, MILLION):
            frame[:rows].write_csv(folder / "in.csv")
            calls = [
                partial(run, [*ours, "predict", "model", "in.csv", "-o", "out.csv"]),
                partial(run, [sys.executable, "-c", PEER_SCRIPT, "peer", "in.csv", "out.csv"]),
            ]
            if rows == 1:
                calls[0]()  # Compiles what only the command needs.
            yield (
                f"{name}: evifuse predict",
                rows,
                f"{type(peer).__name__} script",
                2,
                *once(*calls),
            )
            # A stream has no peer, so a row's six messages stand beside the same row in a file.
            frame[: max(rows // len(sensors), 1)].write_csv(folder / "in.csv")
            run([*ours, "log", "model", "in.csv", "-o", "log.jsonl"])
            replay = partial(run, [*ours, "replay", "model", "log.jsonl", "-o", "out.jsonl"])
            yield f"{name}: evifuse replay", rows, "our predict", None, *once(replay, calls[0])
    frame[:100].write_csv(folder / "in.csv")
    evifuse.save(FusionClassifier(random_state=0).fit(frame[:2000], y[:2000]), folder / "model")
    cold = os.environ | {"NUMBA_CACHE_DIR": str(folder / "kernels")}
    predict = partial(run, [*ours, "predict", "model", "in.csv"], env=cold)
    first, warm = once(predict)[0], best_seconds(predict, budget=0)[0]
    helped = best_seconds(partial(run, [*ours, "--help"]))[0]
    print(f"--help {helped:.2f} s; a small predict {warm:.2f} s, and {first:.1f} s the first time")


def spread_search():
    for rows in (300, 5000, 200_000):
        X, y, _ = table(rows)
        searched, plain = best_seconds(
            partial(RDSRCClassifier(random_state=0).fit, X, y),
            lambda X=X, y=y: RDSRCClassifier(spread=2.5).fit(X, y).predict(X),
        )
        print(f"Spread search on {rows:,} rows: {searched / plain:.1f} plain fits and predictions")


def growth():
    times = "rows sensors classes"
    print(f"\ncost of ten times the...   fit: {times}   predict: {times}   2 threads")
    shapes = [(2000, 4, 3), (20_000, 4, 3), (2000, 40, 3), (2000, 4, 30)]
    for name in models({}):
        costs = []
        for rows, count, classes in shapes:
            X, y, sensors = table(5 * rows, count, classes)
            model = models(sensors)[name]
            fit = min(once(*[partial(model.fit, X[:rows], y[:rows])] * 2))
            costs.append([fit, best_seconds(partial(model.predict, X), budget=0)[0]])
        X, y, sensors = table(100_000 if name in ("default", "k-NN") else 500_000)
        predict = partial(models(sensors)[name].fit(X[:2000], y[:2000]).predict, X)
        one, two = best_seconds(*(partial(on_threads, n, predict) for n in (1, 2)), budget=0.5)
        fits, predictions = (
            "".join(f"{x:8.1f}" for x in row) for row in (np.array(costs[1:]) / costs[0]).T
        )
        print(f"{name:28}{fits}      {predictions}{one / two:14.2f}", flush=True)


def on_threads(count, call):
    with threadpool_limits(count), patch.dict(os.environ, EVIFUSE_THREADS=str(count)):
        call()


def main(parts):
    lines = list(from_python()) if "python" in parts else []
    if "commands" in parts:
        with tempfile.TemporaryDirectory() as folder:
            lines += from_the_command_line(Path(folder))
    print(f"{'':34}{'rows':>10}{'ours, ms':>11}{'speed-up':>10}{'wanted':>8}  peer")
    for name, rows, peer, wanted, ours, theirs in sorted(
        lines, key=lambda x: -(x[3] or 0) * x[4] / x[5]
    ):
        print(
            f"{name:34}{rows:10,}{ours * 1e3:11.2f}{theirs / ours:10.2f}{wanted or '':>8}  {peer}"
        )
    if "growth" in parts:
        spread_search()
        growth()


if __name__ == "__main__":
    main(sys.argv[1:] or ["python", "commands", "growth"])

"""Belief functions beside the fastest peer for each case; requirements.txt has the peers.

Both sides get the same threads (EVIFUSE_THREADS, or every core), go from NumPy arrays to the
result, and must agree. We validate the input and, except in "one pass", copy it. The peer does
neither, and its array is already in the form and order that it likes best.

A name gives the classes times the sources. Operations that are bound by memory, and small
batches, have no floor. `run.py` takes the first shape of each operation, and every shape of
Dempster's rule. Run alone, this script takes every case whose name matches a pattern:

    python benchmarks/belief_speed.py [PATTERN [SCALE]]

SCALE multiplies the rows of each batch of masses.
"""

import re
import sys
import timeit
from functools import partial

import numpy as np
import pybelief
import torch
import torchbelief as tb
from belief_cases import batch_cases
from evtools.classifiers.eknn import EkNN
from figures import show, speed_up
from sklearn.datasets import make_classification
from threadpoolctl import threadpool_limits
from timing import best_seconds
from torchbelief import layers, metrics

from evifuse import EvidentialKNNClassifier, Frame, Mass, belief, combine
from evifuse.runtime.threads import thread_count

PAIRS = {
    "singletons": [{"a": 0.5, "b": 0.2, "c": 0.1, "abc": 0.2}, {"a": 0.1, "b": 0.6, "abc": 0.3}],
    "compound": [{"a": 0.5, "ab": 0.2, "c": 0.1, "abc": 0.2}, {"b": 0.5, "bc": 0.3, "abc": 0.2}],
}


def measure(floor, ours, peer):
    return *best_seconds(ours, peer, budget=0), floor


def time_batch(case):
    array = case.draw()
    peer = case.peer(array)

    def ours():
        return case.ours(case.build(array))

    np.testing.assert_allclose(case.comparable(ours()), peer(), rtol=1e-6, atol=case.atol)
    return measure(case.floor, ours, peer)


def time_pair(masses, calls=1000):
    frame = Frame(list("abc"))
    a, b = (Mass.from_dict(frame, {tuple(key): m[key] for key in m}) for m in masses)
    x, y = (
        pybelief.MassFunction(list("abc"), {frame.encode(tuple(key)): m[key] for key in m})
        for m in masses
    )
    for labels, mass in combine([a, b]).as_dict().items():
        np.testing.assert_allclose(mass, x.combine_dempster(y)[set(labels)])
    return measure(
        1,
        ours=lambda: timeit.timeit(lambda: combine([a, b]), number=calls),
        peer=lambda: timeit.timeit(lambda: x.combine_dempster(y), number=calls),
    )


def time_utility(rows=100_000):
    rng = np.random.default_rng(0)
    sets, labels = rng.random((rows, 3)) < 0.5, rng.integers(3, size=rows)
    sets[:, 0] |= ~sets.any(axis=1)
    ours = partial(belief.u65, sets, labels)

    def peer():
        return metrics.u65(torch.from_numpy(sets), torch.from_numpy(labels))

    np.testing.assert_allclose(ours(), peer(), rtol=1e-5)
    return measure(0, ours, peer)


def time_neighbours(job, rows, width):
    """Each library sets gamma in its own way, so only most of the labels agree."""
    X, y = make_classification(
        2 * rows, width, n_informative=3, n_redundant=0, n_classes=3, random_state=0
    )
    train, labels, test = X[:rows], y[:rows], X[rows:]
    model = EvidentialKNNClassifier(optimise=job == "tuned", scale=None).fit(train, labels)
    if job == "masses":
        head = layers.EkNNHead(tb.Frame(3), torch.tensor(train), torch.tensor(labels))
        calls = {"ours": lambda: model.predict_mass(test), "peer": lambda: head(torch.tensor(test))}
        theirs = calls["peer"]().numpy()[:, [1, 2, 4]].argmax(axis=1)
    else:
        peer = EkNN(5, optimize=job == "tuned")
        calls = {
            "ours": lambda: model.fit(train, labels).predict(test),
            "peer": lambda: peer.fit(train, labels).predict(test),
        }
        theirs = calls["peer"]()
    np.testing.assert_array_less(0.8, np.mean(model.predict(test) == theirs))
    return measure(0, **calls)


def jobs(scale):
    """Each case's family, name and timer."""
    for case in batch_cases(scale):
        name = f"{case.name}, {case.rows:,} rows"
        yield (
            name if case.operation == "dempster" else case.operation,
            name,
            partial(time_batch, case),
        )
    yield "u65", "u65, 3 classes", time_utility
    for kind, pair in PAIRS.items():
        yield kind, f"one pair already built, {kind} (pybelief)", partial(time_pair, pair)
    for job, peer in [("masses", ""), ("fitted", " (evtools)"), ("tuned", " (evtools)")]:
        for rows, width in [(3000, 4), (2000, 30)]:
            name = f"k-NN {job}, {width} columns{peer}"
            yield "k-NN", name, partial(time_neighbours, job, rows, width)


def figures(pattern=None, scale="1"):
    torch.set_num_threads(thread_count())
    torch.set_grad_enabled(False)
    threadpool_limits(thread_count())
    seen = set()
    for family, name, job in jobs(float(scale)):
        if family not in seen if pattern is None else re.search(pattern, name):
            seen.add(family)
            yield speed_up(name, *job())


if __name__ == "__main__":
    show("BELIEF", figures(*sys.argv[1:] or [""]))

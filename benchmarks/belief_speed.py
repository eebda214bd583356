"""Belief functions beside the fastest peer for each case; requirements.txt has the peers.

    python benchmarks/belief_speed.py [PATTERN [SCALE]]

PATTERN picks cases by name, and SCALE multiplies the rows of each batch of masses.

Both sides get the same threads (EVIFUSE_THREADS, or every core), go from NumPy arrays to the
result, and must agree. A peer's array is already in the form and order that it likes best.

ours, peer  ns a row. We validate the input and, except in "one pass", copy it; the peer does not.
ratio       peer / ours, which the floor is set for.
no copy     The ratio with `copy=False`, which still validates.
checked     The ratio if torchbelief too validates, with its `is_valid`.
read, copy  ns a row to read the input once, and to copy it once, by PyTorch on the same threads.

A missed floor is marked. Operations that are bound by memory, and small batches, have none.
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
STEPS = "read", "copy"
LINE = "{:47}{:>8}{:>10}{:>12}{:>7}{:>8}{:>8}{:>6}{:>9}{:>9}  {}"


def measure(rows, floor, **calls):
    """Time `ours`, `peer` and any of `no_copy`, `check` and the `STEPS`; return the cells."""
    calls = {name: call for name, call in calls.items() if call}
    best = best_seconds(*calls.values(), budget=0.08)
    ns = {name: seconds / rows * 1e9 for name, seconds in zip(calls, best, strict=True)}
    ours, peer = ns["ours"], ns["peer"]
    return [
        f"{rows:,}",
        f"{ours:,.1f}",
        f"{peer:,.1f}",
        f"{peer / ours:.1f}",
        f"{peer / ns['no_copy']:.1f}" if "no_copy" in ns else "",
        f"{(peer + ns['check']) / ours:.1f}" if "check" in ns else "",
        floor or "",
        *(f"{ns[step]:,.1f}" if step in ns else "" for step in STEPS),
        "" if peer >= floor * ours else "BELOW",
    ]


def time_batch(case):
    array = case.draw()
    peer, check = case.peer(array)

    def ours(copy=True):
        return case.ours(case.build(array, copy))

    np.testing.assert_allclose(case.comparable(ours()), peer(), rtol=1e-6, atol=case.atol)
    tensor = torch.from_numpy(array)
    steps = {"read": tensor.sum, "copy": partial(torch.empty_like(tensor).copy_, tensor)}
    no_copy = partial(ours, copy=False)
    return measure(
        case.rows, case.floor, ours=ours, no_copy=no_copy, peer=peer, check=check, **steps
    )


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
        calls,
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
    return measure(
        rows, 0, ours=ours, peer=peer, read=lambda: (sets.view("u1").max(), labels.max())
    )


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
    return measure(rows, 0, **calls)


def jobs(scale):
    for case in batch_cases(scale):
        yield case.name, partial(time_batch, case)
    yield "u65, 3 classes", time_utility
    for kind, pair in PAIRS.items():
        yield f"one pair already built, {kind} (pybelief)", partial(time_pair, pair)
    for job, peer in [("masses", ""), ("fitted", " (evtools)"), ("tuned", " (evtools)")]:
        for rows, width in [(3000, 4), (2000, 30)]:
            yield f"k-NN {job}, {width} columns{peer}", partial(time_neighbours, job, rows, width)


def main(pattern="", scale="1"):
    torch.set_num_threads(thread_count())
    torch.set_grad_enabled(False)
    threadpool_limits(thread_count())
    header = "rows", "ours", "peer", "ratio", "no copy", "checked", "floor", *STEPS, ""
    print(LINE.format(f"classes x sources; threads: {thread_count()}", *header).rstrip())
    for name, job in jobs(float(scale)):
        if re.search(pattern, name):
            print(LINE.format(name, *job()).rstrip(), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

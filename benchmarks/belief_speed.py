"""Belief functions beside the fastest peer for each case; requirements.txt has the peers.

    python benchmarks/belief_speed.py [WORD ...]    # only the cases whose names hold every word

Both sides get the same threads (EVIFUSE_THREADS, or every core), and their results must agree.
Our time runs from NumPy arrays to the result, and includes validating and copying them. A peer
validates nothing, and starts from a tensor that is already in the order it likes best. "built" is
our speed-up once the masses exist, and "read" is one pass over the input on one thread.
Corrections, measures and decisions are in toolbox_speed.py.
"""

import sys
import timeit

import numpy as np
import pybelief
import torch
from belief_cases import batch_cases
from threadpoolctl import threadpool_limits
from timing import best_seconds

from evifuse import Frame, Mass, combine
from evifuse.runtime.threads import thread_count

PAIRS = {
    "singletons": [{"a": 0.5, "b": 0.2, "c": 0.1, "abc": 0.2}, {"a": 0.1, "b": 0.6, "abc": 0.3}],
    "compound": [{"a": 0.5, "ab": 0.2, "c": 0.1, "abc": 0.2}, {"b": 0.5, "bc": 0.3, "abc": 0.2}],
}


def verdict(ratio, floor, target):
    if ratio < floor:
        return f"BELOW the floor of {floor}x"
    return f"below the target of {target}x" if ratio < target else ""


def time_batch(case):
    array = case.draw()
    masses, theirs = case.build(array), case.peer(array)
    np.testing.assert_allclose(
        case.comparable(case.ours(masses)), theirs(), rtol=1e-6, atol=case.atol, err_msg=case.name
    )
    ours, built, peer, read = best_seconds(
        lambda: case.ours(case.build(array)),
        lambda: case.ours(masses),
        theirs,
        array.max,
        budget=0.15,
    )
    rows = array.shape[1]
    times = "".join(f"{seconds / rows * 1e9:12,.1f}" for seconds in (read, ours, peer))
    ratios = f"{peer / ours:8.1f}x{peer / built:8.1f}x"
    return f"{rows:8,}{times}{ratios}  {verdict(peer / ours, *case.goals)}"


def time_pair(masses):
    frame = Frame(list("abc"))
    a, b = (Mass.from_dict(frame, {tuple(key): m[key] for key in m}) for m in masses)
    x, y = (
        pybelief.MassFunction(list("abc"), {frame.encode(tuple(key)): m[key] for key in m})
        for m in masses
    )
    for labels, mass in combine([a, b]).as_dict().items():
        np.testing.assert_allclose(mass, x.combine_dempster(y)[set(labels)])
    calls = 1000
    ours, peer = best_seconds(
        lambda: timeit.timeit(lambda: combine([a, b]), number=calls),
        lambda: timeit.timeit(lambda: x.combine_dempster(y), number=calls),
        budget=0.3,
    )
    times = f"{'':12}{ours / calls * 1e9:12,.1f}{peer / calls * 1e9:12,.1f}"
    return f"{1:8}{times}{'':9}{peer / ours:8.1f}x  {verdict(peer / ours, 1, 2)}"


def main(words):
    torch.set_num_threads(thread_count())
    threadpool_limits(thread_count())
    print(f"{f'threads: {thread_count()}; ns a row':58}{'rows':>8}", end="")
    print(f"{'read':>12}{'ours':>12}{'peer':>12}{'speed-up':>9}{'built':>9}")
    jobs = [(case.name, time_batch, case) for case in batch_cases()]
    jobs += [(f"one pair, {kind} (pybelief)", time_pair, pair) for kind, pair in PAIRS.items()]
    for name, measure, case in jobs:
        if all(word in name for word in words):
            print(f"{name:58}{measure(case)}".rstrip(), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])

"""Side-by-side timing, shared by the benchmarks."""

import time
from collections.abc import Callable

# OpenMP and BLAS threads spin for some milliseconds after a call, on cores that the next needs.
# So a burst lasts until a call has begun after that, unless calls are too long for it to matter.
_SPIN_SECONDS, _LONG_SECONDS = 0.03, 0.3


def best_seconds(*calls: Callable[[], object], budget: float = 1.0) -> list[float]:
    """Each call's best time. They take turns in bursts, so that a busy moment hits them alike.

    There are at least two rounds, since a first call may have to load something.
    """
    best = [float("inf")] * len(calls)
    deadline, rounds = time.perf_counter() + budget, 0
    while rounds < 2 or time.perf_counter() < deadline:
        rounds += 1
        for index, call in enumerate(calls):
            start = now = time.perf_counter()
            quiet = now + _SPIN_SECONDS
            while start < quiet and now - start < _LONG_SECONDS:
                start = now
                call()
                best[index] = min(best[index], (now := time.perf_counter()) - start)
    return best


def once(*calls: Callable[[], object]) -> list[float]:
    """The time of a single run of each call."""
    return [timed(call)[1] for call in calls]


def timed(call: Callable[..., object], *arguments: object) -> tuple[object, float]:
    """The result of a single run, and its time."""
    start = time.perf_counter()
    return call(*arguments), time.perf_counter() - start

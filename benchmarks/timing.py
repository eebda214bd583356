"""Side-by-side timing, shared by the benchmarks."""

import time
from collections.abc import Callable


def best_seconds(*calls: Callable[[], object], budget: float = 1.0) -> list[float]:
    """Each call's best time. The calls take turns, so that a busy moment hits them alike."""
    best = [float("inf")] * len(calls)
    for call in calls:
        call()
    deadline, rounds = time.perf_counter() + budget, 0
    while rounds < 3 or time.perf_counter() < deadline:
        rounds += 1
        for index, call in enumerate(calls):
            start = time.perf_counter()
            call()
            best[index] = min(best[index], time.perf_counter() - start)
    return best

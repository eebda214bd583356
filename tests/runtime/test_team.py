import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numba import types

from evifuse.runtime import team
from evifuse.runtime.team import row_kernel
from evifuse.runtime.threads import run_each

COSTLY = 2**15


@row_kernel(types.int64[:], types.int64)
def visit(start, stop, visits, step):
    for row in range(start, stop):
        visits[row] += step
    return stop - start


@row_kernel(types.int64, types.float64[:])
def allocate(start, stop, size, out):
    space = np.empty(size if stop == len(out) else 1)
    space[0] = 1.0
    out[start:stop] = space.ctypes.data
    return 0


def run(script):
    command, environment = [sys.executable, "-c", script], {**os.environ, "EVIFUSE_THREADS": "2"}
    return subprocess.check_output(command, env=environment, text=True, timeout=120).strip()


def visited(rows, cost=COSTLY):
    visits = np.zeros(2 * rows + 2, dtype=np.int64)
    counted = visit.run(rows, cost, visits[::2], 3)
    return counted == rows and visits.tolist() == [3, 0] * rows + [0, 0]


@pytest.mark.parametrize("threads", [1, 2, 3, 100])
def test_every_row_is_done_once(threads, monkeypatch):
    monkeypatch.setenv("EVIFUSE_THREADS", str(threads))
    for rows in [*range(40), 1001, 20_003]:
        for cost in (1, 100, COSTLY, 2**24, 2**30):
            assert visited(rows, cost), (rows, cost)


def test_jobs_in_quick_succession_keep_apart(monkeypatch):
    monkeypatch.setenv("EVIFUSE_THREADS", "4")
    assert all(map(visited, np.random.default_rng(0).integers(2, 200, 20_000).tolist()))


def test_calls_from_other_threads_and_from_the_pool(monkeypatch):
    monkeypatch.setenv("EVIFUSE_THREADS", "2")
    sizes = range(100, 600)
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(visited, sizes))
    assert all(run_each(visited, sizes))


def test_idle_helpers_go_to_sleep(monkeypatch):
    monkeypatch.setenv("EVIFUSE_THREADS", "2")
    calls = []
    for _ in range(2):
        assert visited(100)
        calls.append(team._board[team._CALLED])
        for _ in range(3000):
            if team._board[team._LEFT] < calls[-1]:
                time.sleep(0.01)
        assert team._board[team._LEFT] == calls[-1]
    assert calls[1] == calls[0] + 1


def test_interrupts_never_leave_the_pool_owned():
    script = """
import signal, numpy as np
from evifuse import Frame, Mass
from evifuse.runtime.threads import pool
masses, frame = np.full((5000, 16), 1 / 16), Frame(range(4))
Mass.from_dense(frame, masses)
signal.signal(signal.SIGALRM, signal.default_int_handler)
pool.start = lambda jobs: []  # The standard library's own locks are not safe from interrupts.
for delay in np.random.default_rng(0).uniform(1e-5, 1e-4, 2000):
    try:
        signal.setitimer(signal.ITIMER_REAL, delay)
        while True:
            Mass.from_dense(frame, masses, copy=False)
    except KeyboardInterrupt:
        pass
print(pool.own(str, "free"))
"""
    assert run(script) == "free"


def test_a_block_that_finds_no_memory_fails_the_call(monkeypatch):
    monkeypatch.setenv("EVIFUSE_THREADS", "2")
    with pytest.raises(MemoryError, match="allocate"):
        allocate.run(100, COSTLY, 2**56, np.empty(100))
    assert visited(100)


def test_work_is_still_done_while_the_interpreter_exits():
    script = (
        "import atexit, numpy as np; from evifuse import Frame, Mass\n"
        "build = lambda: Mass.from_dense(Frame([0, 1]), np.full((50_000, 4), 0.25)).values.sum()\n"
        "build(); atexit.register(lambda: print(build()))"
    )
    assert float(run(script)) == 50_000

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
    awake = False
    for _ in range(100_000):
        visited(100)
        if awake := team._board[team._AWAKE] > 0:
            break
    assert awake
    for _ in range(3000):
        if not team._board[team._AWAKE]:
            break
        time.sleep(0.01)
    assert not team._board[team._AWAKE]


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
    environment = {**os.environ, "EVIFUSE_THREADS": "2"}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, timeout=120)
    assert float(output) == 50_000

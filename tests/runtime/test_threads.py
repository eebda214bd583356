import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from evifuse.runtime.threads import (
    ahead,
    even_block,
    run_blocks,
    run_each,
    single_threaded_blas,
    thread_count,
)


def test_blocks_cover_the_rows_in_order_even_when_nested():
    def rows(block):
        return run_each(lambda row: row, range(block.start, block.stop))

    assert [row for block in run_blocks(rows, 103, 10) for row in block] == list(range(103))


def test_an_error_reaches_the_caller_and_frees_the_pool():
    with pytest.raises(ZeroDivisionError):
        run_each(lambda n: 1 / n, [3, 2, 1, 0])
    assert run_each(abs, [-1, -2]) == [1, 2]


def test_a_forked_child_gets_its_own_pool():
    script = (
        "import os; from evifuse.runtime.threads import run_each; run_each(abs, range(9))\n"
        "if not os.fork(): os._exit(sum(run_each(abs, range(9))))\n"
        "print(os.waitstatus_to_exitcode(os.wait()[1]))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], timeout=60).strip() == b"36"


def test_the_thread_limit_is_checked(monkeypatch):
    monkeypatch.setenv("EVIFUSE_THREADS", "many")
    with pytest.raises(ValueError, match="EVIFUSE_THREADS"):
        thread_count()


def test_work_is_still_done_while_the_interpreter_exits():
    script = (
        "import atexit; from evifuse.runtime.threads import run_each\n"
        "atexit.register(lambda: print(sum(run_each(abs, range(9)))))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], timeout=60).strip() == b"36"


def limits():
    return {own["num_threads"] for own in threadpool_info() if own["user_api"] == "blas"}


def test_any_thread_can_limit_blas_and_lift_the_limit():
    pytest.importorskip("scipy.linalg")
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as other:
        before, limit = limits(), single_threaded_blas()
        other.submit(limit.__enter__).result()
        assert limits() == {1}
        other.submit(limit.__exit__, None, None, None).result()
        assert limits() == before


def test_overlapping_limits_leave_blas_as_it_was():
    pytest.importorskip("scipy.linalg")
    with threadpool_limits(2, "blas"):
        before, first, second = limits(), single_threaded_blas(), single_threaded_blas()
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        assert limits() == {1}
        second.__exit__(None, None, None)
        assert limits() == before


def test_items_keep_their_order_and_only_one_is_made_early():
    made = []

    def items():
        for number in range(50):
            made.append(number)
            yield number
        raise ValueError("bad row")

    stream = ahead(ahead(items()))
    for number in range(50):
        assert next(stream) == number
        assert len(made) <= number + 3
    with pytest.raises(ValueError, match="bad row"):
        next(stream)


@pytest.mark.parametrize(
    ("own", "openmp", "expected"),
    [("", "", 6), ("", "2", 2), ("", "3,1", 3), ("", "64", 6), ("", "0", 6), ("8", "1", 8)],
)
def test_the_limits_on_threads(own, openmp, expected, monkeypatch):
    monkeypatch.setattr("evifuse.runtime.threads._cores", lambda: 6)
    monkeypatch.setenv("EVIFUSE_THREADS", own)
    monkeypatch.setenv("OMP_NUM_THREADS", openmp)
    assert thread_count() == expected


@pytest.mark.parametrize(
    ("quota", "expected"), [("max", 16), ("400000", 4), ("150000", 2), ("20000", 1)]
)
@pytest.mark.skipif(sys.platform != "linux", reason="control groups are Linux's")
def test_a_containers_cpu_quota_limits_the_threads(quota, expected, tmp_path):
    """A host with 16 cores, whose control group's file is ours."""
    (tmp_path / "cpu.max").write_text(f"{quota} 100000\n")
    script = """
import builtins, os, sys
import joblib
def redirected(call):
    moved = {"/sys/fs/cgroup/cpu.max": sys.argv[1]}
    return lambda path, *rest, **named: call(moved.get(path, path), *rest, **named)
builtins.open, os.path.exists = redirected(open), redirected(os.path.exists)
os.cpu_count, os.sched_getaffinity = lambda: 16, lambda _: set(range(16))
from evifuse.runtime.threads import thread_count
print(thread_count())
"""
    free = {k: v for k, v in os.environ.items() if not k.endswith(("_THREADS", "_CPU_COUNT"))}
    command = [sys.executable, "-c", script, tmp_path / "cpu.max"]
    assert int(subprocess.check_output(command, env=free, timeout=60)) == expected


def test_joblibs_workers_share_the_cores():
    script = (
        "import joblib; from evifuse.runtime.threads import thread_count\n"
        "print(*joblib.Parallel(2)([joblib.delayed(thread_count)()]), joblib.cpu_count())"
    )
    free = {name: value for name, value in os.environ.items() if not name.endswith("_THREADS")}
    output = subprocess.check_output([sys.executable, "-c", script], env=free, timeout=60)
    each, cores = map(int, output.split())
    assert each == max(cores // 2, 1)


def test_interrupts_never_leave_the_pool_owned():
    script = """
import random, signal
from evifuse.runtime.threads import pool
signal.signal(signal.SIGALRM, signal.default_int_handler)
for _ in range(2000):
    try:
        signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-5, 1e-4))
        while True:
            pool.own(abs, 0)
    except KeyboardInterrupt:
        pass
print(pool.own(str, "free"))
"""
    assert subprocess.check_output([sys.executable, "-c", script], timeout=60).strip() == b"free"


@pytest.mark.parametrize(
    ("threads", "rows", "expected"),
    [
        (2, 10_000, 5_000),
        (2, 13_000, 3_250),
        (1, 13_000, 4_334),
        (2, 2_000, 2_000),
        (64, 9_000, 1_500),
    ],
)
def test_blocks_are_equal_and_keep_every_thread_busy_unless_too_small(
    threads, rows, expected, monkeypatch
):
    monkeypatch.setenv("EVIFUSE_THREADS", str(threads))
    assert even_block(rows, 6_000) == expected

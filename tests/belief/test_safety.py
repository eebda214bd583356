"""The kernels under threads, fork and a read-only install."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from belief.marks import compiled

import evifuse
from evifuse.belief import Frame, Mass, combine

FRAME = Frame(range(3))
FUSE = """
import os
import numpy as np
from evifuse.belief import Frame
from evifuse.belief import Mass
from evifuse.belief import combine
array = np.random.default_rng(0).dirichlet(np.ones(4), (4, 150_000))
fuse = lambda: combine(Mass.from_singletons(Frame(range(3)), array)).values
"""


def run(script, **environment):
    environment = {**os.environ, "EVIFUSE_THREADS": "2", **environment}
    command = [sys.executable, "-c", script]
    return subprocess.check_output(command, env=environment, text=True, timeout=120).split()


@pytest.mark.parametrize(("build", "columns"), [(Mass.from_singletons, 4), (Mass.from_dense, 8)])
@compiled
def test_threads_at_once_get_their_own_results(build, columns, monkeypatch):
    monkeypatch.setenv("EVIFUSE_THREADS", "2")
    arrays = list(np.random.default_rng(0).dirichlet(np.ones(columns), (4, 3, 100_000)))

    def fuse(array):
        return combine(build(FRAME, array)).values

    expected = [fuse(array).copy() for array in arrays]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(fuse, arrays * 3))
    assert all(map(np.array_equal, results, expected * 3))


@compiled
def test_a_child_forked_beside_a_busy_thread_combines():
    script = """
import signal, threading
expected, done = fuse(), threading.Event()
def busy():
    while not done.is_set():
        fuse()
threading.Thread(target=busy).start()
for _ in range(3):
    if not os.fork():
        signal.alarm(30)
        os._exit(0 if np.array_equal(fuse(), expected) else 1)
    print(os.wait()[1])
done.set()
"""
    assert run(FUSE + script) == ["0"] * 3


@compiled
def test_an_install_with_nowhere_to_keep_compiled_kernels(tmp_path):
    # A file in each cache folder's place stops even root, whom permissions do not.
    package, blocked = tmp_path / "evifuse", tmp_path / "file"
    source = Path(evifuse.__file__).parent
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))
    for path in [blocked, *(each.parent / "__pycache__" for each in package.rglob("__init__.py"))]:
        path.touch()
    before = set(tmp_path.rglob("*"))
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    script = FUSE + "import evifuse; print(evifuse.__file__, fuse().sum())"
    origin, total = run(script, PYTHONPATH=str(tmp_path), **nowhere)
    assert Path(origin).parent == package
    assert float(total) == pytest.approx(150_000)
    assert set(tmp_path.rglob("*")) == before


@compiled
def test_neither_the_callers_array_nor_a_later_mass_changes_a_view():
    array = np.full((50_000, 4), 0.25)
    view = Mass.from_singletons(FRAME, array).values[::2].T
    array[:] = [1, 0, 0, 0]
    later = [Mass.from_singletons(FRAME, array) for _ in range(40)]
    assert (view == 0.25).all()
    assert not any(np.shares_memory(view, mass.values) for mass in later)

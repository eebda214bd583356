import os
from pathlib import Path

import pytest
from forks import start_server
from hypothesis import settings
from joblib import cpu_count
from small import shrink

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

ROOT = Path(__file__).resolve().parents[1]
# The longest tests, and those that mostly wait, go first. One worker takes them, and the others
# meanwhile keep the cores busy.
FIRST = ["run[docs/live-occupancy.md]", "test_the_examples_run", "tests/network/"]


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    return cpu_count() + 1


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: [part not in item.nodeid for part in FIRST])


@pytest.fixture(scope="session")
def require():
    """Skip a test whose outside need is absent; in CI, fail it instead."""

    def check(found, what):
        if not found:
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")
        return found

    return check


@pytest.fixture(scope="session")
def shared(require):
    folder = ROOT.parent / "shared"
    require(folder.is_dir(), "the folder ../shared")
    return folder


@pytest.fixture
def one_thread(monkeypatch):
    """For files of many fits, in which more threads would only compete with the other workers."""
    monkeypatch.setenv("EVIFUSE_THREADS", "1")


@pytest.fixture
def small_models(monkeypatch):
    shrink(monkeypatch)


@pytest.fixture(scope="module")
def forked_workers():
    """Dask's worker processes start with their libraries already loaded."""
    pytest.importorskip("distributed")  # Its defaults must be in place before any is changed.
    import dask

    start_server()
    with dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"}):
        yield

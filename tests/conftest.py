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
# The tests that mostly wait go first, to one worker, while the others compute.
WAITING = ("[docs/live-occupancy.md]", "[docs/microcontroller.md]", "tests/network/")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    return cpu_count() + 1


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Then come the other pages of the docs, so that no long test is left for the end."""
    first = [*WAITING, "test_the_examples_run", ""]
    items.sort(key=lambda item: [part in item.nodeid for part in first].index(True))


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

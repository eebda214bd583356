import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import evifuse
from evifuse.runtime.kernel_cache import imports_of

SOURCES = {
    "evifuse/__init__.py": "",
    "evifuse/unrelated.py": "",
    "evifuse/constants.py": "STEP = 1",
    "evifuse/callee.py": "from evifuse import constants\nfrom evifuse.runtime.jit import inlined\n"
    "@inlined\ndef step(): return constants.STEP",
    "evifuse/caller.py": "from evifuse.callee import step\nfrom evifuse.runtime.jit import kernel\n"
    "@kernel\ndef twice(): return 2 * step()",
    "main.py": "from evifuse.caller import twice\nimport numba\n"
    "@numba.njit(cache=True)\ndef own(): return 0\n"
    "print(twice() + own(), len(twice.stats.cache_hits), own.stats.cache_path)",
}


def test_a_kernel_is_compiled_again_only_when_source_that_it_reaches_changes(tmp_path):
    runtime = Path(evifuse.__file__).parent / "runtime"
    shutil.copytree(runtime, tmp_path / "evifuse/runtime", ignore=lambda *_: ["__pycache__"])

    def run(sources):
        for name, text in sources.items():
            (tmp_path / name).write_text(text)
        command = [sys.executable, "-B", tmp_path / "main.py"]
        output = subprocess.check_output(command, env=os.environ | {"NUMBA_CACHE_DIR": ""})
        value, hits, users_folder = output.decode().strip().split(maxsplit=2)
        assert Path(users_folder) == tmp_path / "__pycache__"
        return int(value), int(hits)

    assert run(SOURCES) == (2, 0)
    assert run({"evifuse/unrelated.py": "STEP = 3"}) == (2, 1)
    assert run({"evifuse/constants.py": "STEP = 5"}) == (10, 0)
    assert sorted(p.suffix for p in (tmp_path / "evifuse").rglob("*.nb?")) == [".nbc", ".nbi"]
    assert len(list((tmp_path / "__pycache__").glob("*.nb?"))) == 2


def test_every_import_that_the_linter_finds_is_followed():
    grimp = pytest.importorskip("grimp")
    graph = grimp.build_graph("evifuse", cache_dir=None)
    for module in graph.modules:
        assert graph.find_modules_directly_imported_by(module) <= imports_of(module), module

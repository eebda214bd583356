"""The built site documents every public name, and loads nothing from another host."""

import inspect
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MODULES = ["", ".belief", ".network", ".export", ".report", ".dask", ".datasets"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    build = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", folder]
    subprocess.run(build, cwd=ROOT, check=True)
    return folder


def public_names(module):
    return getattr(module, "__all__", None) or [
        name
        for name, value in vars(module).items()
        if not name.startswith("_") and getattr(value, "__module__", "") == module.__name__
    ]


def own_members(cls):
    """The methods and properties that evifuse defines, less scikit-learn's `set_*_request`."""
    return {
        name
        for base in cls.__mro__
        if base.__module__.startswith("evifuse")
        for name, value in vars(base).items()
        if not name.startswith(("_", "set_"))
        and (inspect.isroutine(value) or isinstance(value, property))
    }


@pytest.mark.parametrize("suffix", MODULES)
def test_every_public_name_is_on_the_page_with_its_docstring(suffix, site):
    # mkdocstrings gives a name a heading only if it has a docstring.
    headings = set(re.findall(r'<h\d id="([\w.]+)"', (site / "api.html").read_text("utf-8")))
    module, belief = import_module(f"evifuse{suffix}"), import_module("evifuse.belief")
    expected = set()
    for name in public_names(module):
        value = getattr(module, name)
        home = belief if value is getattr(belief, name, None) else module
        expected.add(path := f"{home.__name__}.{name}")
        if inspect.isclass(value):
            expected |= {f"{path}.{member}" for member in own_members(value)}
    assert expected
    assert sorted(expected - headings) == []


def test_the_site_loads_nothing_from_another_host(site):
    remote = re.compile(r"""(?:\bsrc=|<link[^>]*href=|url\(|@import )["']?(?:https?:)?//\S+""")
    files = [*site.rglob("*.html"), *site.rglob("*.css")]
    assert files
    assert [found for file in files for found in remote.findall(file.read_text("utf-8"))] == []

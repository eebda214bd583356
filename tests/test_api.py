"""docs/api.md lists the public names, no more and no fewer, and its links lead somewhere."""

import re
from importlib import import_module
from pathlib import Path

import pytest

import evifuse

DOCS = Path(__file__).parents[1] / "docs"
PAGE = (DOCS / "api.md").read_text(encoding="utf-8")
MODULES = ["", ".belief", ".network", ".report", ".dask", ".datasets"]


def listed(heading):
    """The names in the tables between this heading and the next."""
    section = PAGE.split(f"# {heading}\n")[1].split("\n#")[0]
    return set(re.findall(r"^\| `([\w.]+)` \|", section, re.MULTILINE))


def own_members(cls):
    """The public attributes that evifuse defines, less scikit-learn's generated `set_*_request`."""
    ours = [base for base in cls.__mro__ if base.__module__.startswith("evifuse")]
    return {name for base in ours for name in vars(base) if not name.startswith(("_", "set_"))}


@pytest.mark.parametrize("suffix", MODULES)
def test_a_module_is_complete(suffix):
    module = import_module(f"evifuse{suffix}")
    public = getattr(module, "__all__", None) or [
        name
        for name, value in vars(module).items()
        if not name.startswith("_") and getattr(value, "__module__", "") == module.__name__
    ]
    assert listed(f"`{module.__name__}`") == set(public)


@pytest.mark.parametrize("name", ["Frame", "Mass"])
def test_a_class_is_complete(name):
    assert listed(f"`{name}`") == {f"{name}.{each}" for each in own_members(getattr(evifuse, name))}


def test_the_estimators_are_complete():
    names = listed("Methods of the estimators")
    estimators = [name for name in evifuse.__all__ if hasattr(getattr(evifuse, name), "fit")]
    assert names == {
        member if member in names else f"{name}.{member}"
        for name in estimators
        for member in own_members(getattr(evifuse, name))
    }


def test_each_name_links_to_a_page_and_a_heading_that_exist():
    for row in re.findall(r"^\| `.*", PAGE, re.MULTILINE):
        link = re.search(r"\]\(([\w-]+\.md)#?([\w-]*)\) \|$", row)
        assert link, row
        headings = re.findall(r"^#+ (.+)", (DOCS / link[1]).read_text("utf-8"), re.MULTILINE)
        anchors = {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}
        assert link[2] in {"", *anchors}, row

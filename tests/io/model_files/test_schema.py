"""The schema says what the classes hold. If a test here fails, see docs/architecture.md."""

from dataclasses import dataclass, fields

import pytest
from fixtures.make import fitted

import evifuse
from evifuse.io import codec as documented
from evifuse.io.model_files import encoding, schema
from evifuse.io.model_files.schema import ESTIMATORS, PARTS, Part, estimator_tag


@pytest.fixture(scope="module")
def models():
    return {estimator_tag(model): model for model in fitted().values()}


@pytest.mark.parametrize("tag", PARTS)
def test_a_part_has_the_fields_of_its_schema(tag):
    part = PARTS[tag]
    assert sorted(part.fields.values()) == sorted(field.name for field in fields(part.cls))


@pytest.mark.parametrize("tag", ESTIMATORS)
def test_an_estimator_has_the_settings_and_attributes_of_its_schema(tag, models):
    kind, model = ESTIMATORS[tag], models[tag]
    assert sorted(kind.settings.values()) == sorted(model.get_params(deep=False))
    learned = [name for name in vars(model) if name.endswith("_") and not name.startswith("_")]
    assert sorted(kind.learned.values()) == sorted(learned)
    # Migrations tell the two apart by this.
    assert all(key.endswith("_") == (key in kind.learned) for key in kind.settings | kind.learned)


def test_every_estimator_is_listed_and_nothing_twice():
    public = [name for name in evifuse.__all__ if hasattr(getattr(evifuse, name), "fit")]
    assert sorted(kind.name for kind in ESTIMATORS.values()) == sorted(public)
    assert len(set(documented.PARTS.values())) == len(PARTS)
    assert PARTS.keys().isdisjoint(ESTIMATORS)


def test_a_renamed_class_and_field_leave_the_file_as_it_was(monkeypatch):
    @dataclass
    class Renamed:
        members: list

    monkeypatch.setitem(PARTS, "dset.statistics", Part(Renamed, "sensors=members"))
    monkeypatch.setitem(schema._PART_TAGS, Renamed, "dset.statistics")
    node = {"part": "dset.statistics", "fields": {"sensors": [1]}}
    assert encoding.decode(node, {}) == Renamed([1])
    assert encoding.encode(Renamed([1]), {}) == node

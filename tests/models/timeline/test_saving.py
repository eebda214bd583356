"""Copies of a model answer alike, and a damaged file is refused before a kernel meets it."""

import copy
import pickle

import numpy as np
import pytest
from signals.recordings import activity, untidy
from sklearn.base import clone

from evifuse import load, save

X = untidy(activity(90)[0], 0)


def test_a_clone_a_pickle_and_a_file_answer_alike(model, tmp_path):
    save(model, tmp_path / "model")
    refitted = clone(model).fit(*activity())
    for other in (refitted, pickle.loads(pickle.dumps(model)), load(tmp_path / "model")):
        np.testing.assert_array_equal(other.predict_proba(X), model.predict_proba(X))
        assert other.incidents(X).equals(model.incidents(X))
        assert other.fingerprint_ == model.fingerprint_


@pytest.mark.parametrize(
    ("place", "damage"),
    [
        ("windows.step", lambda old: 0.0),
        ("windows.step", lambda old: np.inf),
        ("windows.most_idle", lambda old: 10**12),
        ("windows.widths", lambda old: np.array([1, 2, 255], np.uint8)),
        ("windows.widths", lambda old: old * 10**6),
        ("windows.columns", lambda old: old + 1),
        ("windows.features", lambda old: old - 1),
        ("windows.features", lambda old: old[:-1]),
        ("windows.filters", lambda old: old[:, :2]),
        ("windows.habits.sensor", lambda old: old[::-1].copy()),
        ("windows.habits.stillness", lambda old: old[:1]),
        ("columns.sensors", lambda old: {"all": [name for own in old.values() for name in own]}),
        ("columns.sensors", lambda old: old | {"more": []}),
        ("limits.features", lambda old: old + 1_000),
        ("filter.barriers", lambda old: old[:2, :2]),
        ("filter.bias", lambda old: old * np.nan),
        ("trust.rise", lambda old: "soon"),
    ],
)
def test_a_damaged_file_is_refused(model, place, damage, tmp_path):
    *path, name = place.split(".")
    part = (damaged := copy.deepcopy(model)).stages_
    for step in path:
        part = getattr(part, step)
    object.__setattr__(part, name, damage(getattr(part, name)))
    save(damaged, tmp_path / "model")
    with pytest.raises(ValueError, match="not a valid evifuse model"):
        load(tmp_path / "model")


def test_a_classifier_of_other_sensors_is_refused(quick, tmp_path):
    inner = quick.fit(*activity(180)).classifier_
    columns, y = inner.n_features_in_, quick.classes_.repeat(10)
    rows = np.random.default_rng(0).normal(size=(30, columns))
    inner.set_params(sensors={"all": list(range(columns))}).fit(rows, y)
    save(quick, tmp_path / "model")
    with pytest.raises(ValueError, match="do not match"):
        load(tmp_path / "model")

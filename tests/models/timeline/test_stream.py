"""Chunks equal the whole, from the past alone and in bounded memory."""

import pickle

import numpy as np
import polars as pl
import pytest
from signals.recordings import activity, during, untidy

from evifuse.models.timeline.history import Incidents, Segments
from evifuse.signals import windows


def in_chunks(model, chunks):
    stream = model.stream()
    listeners = Segments(stream), Incidents(stream)
    seen = [stream.assess(chunk) for chunk in chunks]
    names = "proba", "health", "conflict", "decided", "label"
    found = {name: np.concatenate([getattr(own, name) for own in seen]) for name in names}
    return [found, *(listener.table() for listener in listeners)]


def assert_close(found, expected):
    """The classifier's last digit depends on a row's place in its batch."""
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-12)


def assert_same(found, expected):
    for own, table in zip(found, expected, strict=True):
        for name, column in table.items():
            inexact = name in ("proba", "health", "conflict", "confidence")
            (assert_close if inexact else np.testing.assert_equal)(own[name], column)


@pytest.mark.parametrize("seed", range(6))
def test_untidy_chunks_equal_the_whole(model, seed, monkeypatch):
    X = untidy(activity(90)[0], seed)
    whole = in_chunks(model, [X])
    cuts = np.r_[0, np.sort(np.random.default_rng(seed).integers(len(X), size=20)), len(X)]
    assert_same(in_chunks(model, map(X.slice, cuts, np.diff(cuts))), whole)
    assert_same(in_chunks(model, X.iter_slices(1)), whole)
    monkeypatch.setattr(windows, "_BLOCK_CELLS", 1)
    assert_same(in_chunks(model, [X]), whole)


def test_chunks_equal_the_whole_while_a_sensor_is_distrusted(model):
    X = during(activity(200, seed=1)[0], 30, 120, gyro=pl.col("gyro") + 9)
    assert_same(in_chunks(model, X.iter_slices(37)), in_chunks(model, [X]))


def test_explanations_in_chunks_equal_the_whole(model):
    X, stream = untidy(activity(90)[0], 0, rows=60), model.stream()
    parts, whole = [stream.explain(chunk) for chunk in X.iter_slices(7)], model.explain(X)
    assert [row for part in parts for row in part.opinion.tolist()] == whole.opinion.tolist()
    for name in ("contribution", "proba"):
        found = np.concatenate([getattr(part, name) for part in parts])
        assert_close(found, getattr(whole, name))


def test_a_stream_does_not_grow_and_goes_on_after_pickling(model):
    X, stream = activity(300, seed=1)[0], model.stream()
    stream.predict(X[:100])
    size = len(pickle.dumps(stream))
    stream.predict(X[100:5_000])
    state = pickle.dumps(stream)
    assert len(state) == size
    found = pickle.loads(state).assess(X[5_000:]).proba
    assert_close(found, model.predict_proba(X)[5_000:])


@pytest.mark.parametrize("time", [9e10, -9e10, 9e19])
def test_one_wild_time_costs_only_a_fresh_start(model, time):
    X, y = activity(90, seed=1)
    X[900, "time"] = time
    assert model.score(X, y) > 0.9
    assert len(model.timeline(X)) < 10


def test_a_refused_chunk_leaves_the_stream_as_it_was(model):
    X, stream = activity(60, seed=1)[0], model.stream()
    stream.predict(X[:500])
    with pytest.raises(ValueError, match="gyro"):
        stream.predict(X[500:].with_columns(gyro=pl.lit("high")))
    assert_close(stream.assess(X[500:]).proba, model.predict_proba(X)[500:])

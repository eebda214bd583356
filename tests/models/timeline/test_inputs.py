"""Tables, times, labels and classifiers as people have them."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from signals.recordings import activity, during
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

import evifuse
from evifuse import TimelineClassifier

START = int(datetime(2026, 3, 29, 0, 59, tzinfo=UTC).timestamp())  # Summer time begins within.
X, Y = activity(180)
MILLIS = ((pl.col("time") + START) * 1_000).round().cast(pl.Int64)
DATES = MILLIS.cast(pl.Datetime("ms"))
ZONED = DATES.dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/Berlin")
CLOCKS = {
    "seconds": pl.col("time") + START,
    "milliseconds": MILLIS,
    "microseconds": MILLIS * 1_000,
    "nanoseconds": MILLIS * 1_000_000,
    "dates": DATES,
    "dates in nanoseconds": DATES.cast(pl.Datetime("ns")),
    "zoned": ZONED,
    "durations": (MILLIS - START * 1_000).cast(pl.Duration("ms")),
    "text": ZONED.dt.to_string("%Y-%m-%dT%H:%M:%S%.f%:z"),
}


@pytest.mark.parametrize("library", ["polars", "pandas"])
@pytest.mark.parametrize("clock", CLOCKS)
def test_times_come_back_as_they_were_given(model, clock, library):
    plain = during(X, 70, 100, gyro=None)
    timed = plain.with_columns(time=CLOCKS[clock])
    given = timed.to_pandas().set_axis(range(len(X), 0, -1)) if library == "pandas" else timed
    assert (model.predict(given) == model.predict(plain)).all()
    back = ZONED.dt.convert_time_zone("UTC") if clock == "text" else CLOCKS[clock]
    for method in (model.timeline, model.incidents):
        assert type(found := method(given)) is type(given)
        expected = method(plain).select(time="start").select(back).to_series().to_list()
        assert found["start"].to_list() == expected


@pytest.mark.parametrize("library", ["polars", "pandas"])
@pytest.mark.parametrize("clock", ["seconds", "zoned", "text"])
@pytest.mark.parametrize("rows", [0, 1])
def test_no_rows_or_one(model, rows, clock, library):
    given = X[:rows].with_columns(time=CLOCKS[clock], recording=pl.lit("a"))
    given = given.to_pandas() if library == "pandas" else given
    assert model.predict(given).shape == model.decide(given).label.shape == (rows,)
    assert model.predict_set(given).shape == model.explain(given).proba.shape == (rows, 3)
    assert len(model.timeline(given)) == rows
    assert list(model.incidents(given).columns) == ["recording", "sensor", "kind", "start", "end"]


def test_an_empty_table_of_incidents_can_be_joined_to_others(model):
    tables = [model.incidents(own) for own in (X, during(X, 70, 100, gyro=None))]
    assert pl.concat(tables)["kind"].to_list() == ["silent"]


@pytest.mark.parametrize("names", [["a", "b"], [2**60, 2**60 + 1], pd.Categorical(["a", "b"])])
def test_recordings_are_kept_apart_under_their_names(model, names):
    table = X.to_pandas().assign(recording=pd.Series(names).repeat(len(X) // 2).array)
    assert model.timeline(table)["recording"].tolist() == [names[0]] * 3 + [names[1]] * 3


@pytest.mark.parametrize("library", ["polars", "pandas", "list"])
@pytest.mark.parametrize("pair", [(3, 7), (False, True), ("no", "yes")])
def test_labels_keep_their_type_though_some_are_null(quick, pair, library):
    labels = [None if 500 < r < 900 else pair[int(own == "run")] for r, own in enumerate(Y)]
    y = {"polars": pl.Series, "pandas": pd.Series, "list": list}[library](labels)
    assert quick.fit(X, y).score(X, y) > 0.9
    gappy = during(X, 40, 50, **dict.fromkeys(X.columns[1:]))
    for table in (gappy, gappy.to_pandas()):
        said = [own for own in quick.timeline(table)["label"].to_list() if not pd.isna(own)]
        for found in (quick.classes_.tolist(), sorted(set(said))):
            assert [(own, type(own)) for own in found] == [(own, type(own)) for own in pair]


@pytest.mark.parametrize("name", ["Fusion", "DSET", "RDSRC", "EvidentialKNN", "ELM"])
def test_each_of_our_classifiers_can_be_wrapped(name, tmp_path):
    model = TimelineClassifier(classifier=getattr(evifuse, f"{name}Classifier")(), random_state=0)
    later, y = activity(90, seed=1)
    assert model.fit(X, Y).score(later, y) > 0.85
    later = during(later, 40, 50, **dict.fromkeys(X.columns[1:]))
    assert model.decide(later).label[900] is None
    assert model.predict_set(later)[900].all()
    assert model.incidents(later)["kind"].to_list() == ["silent"] * 3
    assert hasattr(model, "explain") == (name == "Fusion")
    evifuse.save(model, tmp_path / "model")
    whole, stream = model.predict_proba(later), evifuse.load(tmp_path / "model").stream()
    parts = [stream.assess(chunk).proba for chunk in later.iter_slices(50)]
    np.testing.assert_allclose(np.concatenate(parts), whole, atol=1e-9)


def test_one_sensor_is_enough(quick):
    one = X.select("time", "gyro")
    assert quick.fit(one, Y).score(one, Y) > 0.9
    assert quick.incidents(during(one, 70, 100, gyro=1))["kind"].to_list() == ["frozen"]


@pytest.mark.parametrize("rows", [2, 4, 12])
@pytest.mark.parametrize("classifier", [evifuse.RDSRCClassifier(), None], ids=["rdsrc", "default"])
def test_a_few_rows_are_enough(rows, classifier):
    y = np.arange(rows) >= rows / 2
    tiny = {"time": np.arange(rows), "a": 10 * y + np.arange(rows) / 10}
    proba = TimelineClassifier(classifier=classifier).fit(tiny, y).predict_proba(tiny)
    np.testing.assert_allclose(proba.sum(1), 1)


def test_columns_of_any_type_may_be_empty_or_constant(quick):
    table = X.to_pandas().assign(
        never=np.nan,
        nothing=None,
        same=1,
        flag=pd.array(np.where(Y == "run", True, np.where(Y == "walk", None, False)), "boolean"),
        count=pd.array([1, None, 3] * (len(X) // 3), "Int64"),
        mode=pd.Categorical(["a", None, "b"] * (len(X) // 3)),
    )
    assert quick.fit(table, Y).score(table, Y) > 0.9
    assert not {"acc", "gyro", "pulse", "same"} & set(quick.incidents(table)["sensor"])


def test_recordings_may_be_interleaved_and_grouped(quick):
    table = pl.concat([X.with_columns(recording=e, y=Y) for e in range(4)]).sort("time")
    quick.fit(table.drop("y"), table["y"], groups=table["recording"] // 2)
    assert quick.score(X, Y) > 0.9


@pytest.mark.parametrize(
    ("table", "y", "settings", "message"),
    [
        (X.to_numpy(), Y, {}, "must be a data frame"),
        (X.drop("time"), Y, {}, "needs a column named `time`"),
        (X.select("time"), Y, {}, "no sensor"),
        (X[:0], Y[:0], {}, "no rows"),
        (X.reverse(), Y, {}, "not in order of time"),
        (X.with_columns(time=0), Y, {}, "never advances"),
        (X.with_columns(time=pl.lit("noon")), Y, {}, "not dates"),
        (during(X, 1, 2, time=None), Y, {}, "row 20 has no time"),
        (during(X, 1, 2, time=np.nan), Y, {}, "row 20 has no time"),
        (X.with_columns(recording=None), Y, {}, "row 0 has no recording"),
        (X.with_columns(recording=np.nan), Y, {}, "row 0 has no recording"),
        (X.select("time", a=np.nan), Y, {}, "no reading"),
        (X.to_pandas().rename(columns={"gyro": 0}), Y, {}, "named by text"),
        (X, Y[1:], {}, "inconsistent numbers"),
        (X, [None] * len(X), {}, "no row has a label"),
        (X, ["a"] * len(X), {}, "class"),
        (X, np.c_[Y, Y], {}, "one label for each row"),
        (X, None, {}, "requires y"),
        (X, Y, {"window": -1}, "window"),
        (X, Y, {"step": "1s"}, "step"),
        (X, Y, {"step": 1e-6}, "step"),
        (X, Y, {"step": 1_000}, "shorter `step`"),
        (X, Y, {"window": 1_000, "step": 1}, "the most is"),
        (X, Y, {"sensors": {"a": ["lost"]}}, "lost"),
        (X, Y, {"classifier": LogisticRegression()}, "TrailingWindows"),
        (X, Y, {"classifier": "rdsrc"}, "one of evifuse's"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_is_named_and_leaves_no_model(quick, table, y, settings, message):
    with pytest.raises(ValueError, match=message):
        quick.set_params(**settings).fit(table, y)
    with pytest.raises(NotFittedError):
        quick.predict(X)


def test_a_lost_column_is_named(model):
    with pytest.raises(ValueError, match="lacks the column 'gyro'"):
        model.predict(X.drop("gyro"))

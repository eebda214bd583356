"""Flicker, alarms, trust and incidents."""

import numpy as np
import polars as pl
import pytest
from signals.recordings import RATE, activity, during

from evifuse import FusionClassifier, RDSRCClassifier, TimelineClassifier

GYRO = pl.col("gyro")
NOISE = pl.Series(np.random.default_rng(5).normal(0, 6, 360 * RATE))
FAULTS = {"silent": None, "frozen": 1.5, "off scale": GYRO + 30, "noisy": GYRO + NOISE}


def alarms(seed, strength=1.0, lasts=4):
    """An alarm in the middle of each minute, seen by three sensors at 5 Hz."""
    rng, time = np.random.default_rng(seed), np.arange(6_000) / 5
    on = (time % 60 >= 30) & (time % 60 < 30 + lasts)
    columns = {
        name: 4 * strength * on + rng.normal(size=len(on)) for name in ("co", "heat", "haze")
    }
    return pl.DataFrame({"time": time, **columns}), np.where(on, "fire", "calm")


@pytest.fixture(scope="module")
def alarm():
    fusion = FusionClassifier(joint=False)
    return TimelineClassifier(classifier=fusion, random_state=0).fit(*alarms(0))


def test_a_healthy_recording_has_its_segments_no_flicker_and_no_incident(model):
    X, y = activity(360, seed=1)
    said, segments = model.predict(X), model.timeline(X)
    assert (said == y).mean() > 0.93
    assert np.count_nonzero(said[1:] != said[:-1]) <= 1.5 * 11
    assert segments["label"].to_list() == ["rest", "walk", "run"] * 4
    np.testing.assert_allclose(segments["start"], np.arange(0, 360, 30), atol=2)
    assert segments["end"].to_list() == [*segments["start"][1:], X["time"][-1]]
    assert segments["confidence"].is_between(0.5, 1).all()
    assert model.incidents(X).is_empty()


@pytest.mark.parametrize("strength", [1, 3, 30])
def test_a_brief_alarm_is_raised_within_a_second_however_strong(alarm, strength):
    X = alarms(1, strength)[0]
    fire = (alarm.predict(X) == "fire").reshape(20, 300)
    assert fire[:, 152 if strength == 1 else 155 : 170].all()
    assert fire[:, :150].mean() < 0.01
    assert "calm" not in alarm.decide(X).label.reshape(20, 300)[:, 152:170]
    starts = alarm.timeline(X).filter(label="fire")["start"]
    assert set(starts // 60) == set(range(20))
    assert alarm.incidents(X).is_empty()


@pytest.mark.parametrize("strength", [1, 3, 30])
def test_a_lasting_event_is_not_distrusted_away(alarm, strength):
    X = alarms(1)[0]
    rise = {name: pl.col(name) + 4 * strength for name in X.columns[1:]}
    assert (alarm.predict(during(X, 100, 700, **rise))[510:3_500] == "fire").all()


@pytest.fixture(scope="module")
def long_alarm():
    """Its windows are long enough to learn the shape of an alarm as well as its level."""
    return TimelineClassifier(random_state=0).fit(*alarms(0, lasts=20))


@pytest.mark.parametrize("strength", [1, 3, 30])
def test_an_event_that_outlasts_any_in_training_stays_that_event(long_alarm, strength):
    X = alarms(1, lasts=0)[0]
    X = during(X, 100, 700, **{name: pl.col(name) + 4 * strength for name in X.columns[1:]})
    said = long_alarm.decide(X).label[510:3_500]
    assert np.mean(said == "fire") > 0.98
    assert np.mean(said == "calm") < 0.01


def test_a_classifier_that_knows_no_events_leaves_a_fierce_one_undecided():
    model = TimelineClassifier(classifier=RDSRCClassifier()).fit(*alarms(0))
    X = alarms(1, lasts=0)[0]
    X = during(X, 100, 700, **{name: pl.col(name) + 120 for name in X.columns[1:]})
    assert not model.assess(X).decided[510:3_500].any()


@pytest.mark.parametrize("kind", FAULTS)
def test_a_lasting_fault_is_one_incident_and_the_classes_stay_right(model, kind):
    X, y = activity(360, seed=1)
    X = during(X, 70, 220, gyro=FAULTS[kind])
    ((_, sensor, named, start, end),) = model.incidents(X).rows()
    assert (sensor, named) == ("gyro", kind)
    assert (start, end) == pytest.approx((70, 220), abs=model.windows_[-1] + 2)
    assert model.score(X, y) > 0.9


def test_a_sensor_that_is_on_scale_but_against_the_rest_is_drifting(model):
    X = during(activity(360, seed=1)[0], 70, 220, gyro=4 - GYRO)
    assert model.incidents(X).select("sensor", "kind").rows() == [("gyro", "drifting")]


def test_a_sensor_that_comes_and_goes_is_one_incident(model):
    X = activity(360, seed=1)[0]
    X = during(X, 70, 220, gyro=pl.when(pl.col("time") % 6 < 3).then(GYRO))
    assert model.incidents(X).select("sensor", "kind").rows() == [("gyro", "silent")]


def test_short_silences_that_lie_hours_apart_are_separate_incidents(quick):
    X, y = activity(120, lasts=10)
    X = X.with_columns(pl.col("time") * RATE * 60)  # A row a minute.
    quick.set_params(window=3_600, step=120).fit(X, y)
    silent = during(during(X, 36_000, 37_200, gyro=None), 43_200, 44_400, gyro=None)
    found = quick.incidents(silent)
    assert found.select("sensor", "kind").rows() == [("gyro", "silent")] * 2
    assert found["end"].to_list() == pytest.approx([37_200, 44_400], abs=120)


def test_a_sensor_that_was_wrong_for_long_is_distrusted_until_it_has_recovered(model):
    X = during(activity(360, seed=1)[0], 30, 180, gyro=GYRO + 30)
    health, after = model.assess(X).health[:, 1], int((181 + model.windows_[-1]) * RATE)
    assert health[after] < 0.1
    assert health[-20 * RATE :].mean() > 0.8


def test_an_incident_ends_with_its_rows_when_the_clock_is_set_back(model):
    X = during(activity(90, seed=1)[0], 40, 90, gyro=None)
    found = model.incidents(pl.concat([X, X])).select("start", "end").to_numpy()
    np.testing.assert_allclose(found, [[40, 90], [40, 90]], atol=1)


def test_rows_with_no_usable_sensor_are_undecided(model):
    X = activity(90, seed=1)[0]
    X = during(X, 40, 50, **dict.fromkeys(X.columns[1:]))
    gone = slice(43 * RATE, 50 * RATE)
    assert set(model.decide(X).label[gone]) == {None}
    assert model.predict_set(X)[gone].all()
    assert (model.predict_mass(X).mass(model.classifier_.frame_)[gone] == 1).all()
    assert model.timeline(X)["label"].to_list() == ["rest", "walk", None, "walk", "run"]


def test_rows_without_a_reading_at_the_start_favour_no_class(model):
    X = activity(90, seed=1)[0][40 * RATE : 45 * RATE]
    blank = pl.concat([pl.DataFrame({"time": [39.0]}), X], how="diagonal")
    np.testing.assert_allclose(model.predict_proba(blank)[1:], model.predict_proba(X), atol=1e-6)


def test_a_gap_has_no_label(model):
    X = activity(60, seed=1)[0]
    segments = model.timeline(X.with_columns(pl.col("time") + 1e6 * (pl.col("time") >= 30)))
    assert segments["label"].to_list() == ["rest", None, "walk"]
    np.testing.assert_allclose(segments["start"], [0, 30, 1e6 + 30], atol=3)


def test_sets_cover_and_abstention_lowers_the_errors(model):
    X, y = activity(360, seed=2)
    seen = model.assess(X)
    assert model.predict_set(seen, 0.99)[y[:, None] == model.classes_].mean() > 0.97
    label = model.decide(seen, error_rate=0.02).label
    kept = label != None  # noqa: E711
    assert (label[kept] != y[kept]).mean() < (model.predict(X) != y).mean()
    why = model.explain(X)
    assert why.sensors == ["acc", "gyro", "pulse"]
    np.testing.assert_array_equal(why.proba, seen.proba)


def test_a_log_of_text_states_is_enough(quick):
    def log(seed):
        rng = np.random.default_rng(seed)
        time = rng.exponential(10, 1_500).cumsum()
        cooking, columns = time // 600 % 2 == 1, {"time": time}
        for name, own in {"kitchen": cooking, "sofa": ~cooking}.items():
            columns[name] = np.where(own, np.where(own.cumsum() % 2, "on", "off"), None).tolist()
        return pl.DataFrame(columns), cooking

    assert quick.fit(*log(0)).score(*log(1)) > 0.85
    assert quick.incidents(log(1)[0]).is_empty()

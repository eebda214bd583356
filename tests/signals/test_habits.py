"""What silence and stillness mean depends on the sensor."""

import numpy as np
import polars as pl
import pytest
from signals.recordings import during

from evifuse import TrailingWindows


def house(seed):
    """A reading each second. The light is 0 for half of each 1,000 s, and two report on change."""
    rng, time = np.random.default_rng(seed), np.arange(6_000.0)
    door, heat = np.full((2, len(time)), np.nan)
    door[np.sort(rng.choice(len(time), 40, replace=False))] = [1, 0] * 20
    heat[np.r_[0, rng.choice(len(time), 200)]] = rng.normal(20, 1, 201)
    light = np.where(time % 1_000 < 500, rng.normal(300, 20, len(time)), 0)
    gyro = rng.normal(size=len(time))
    return pl.DataFrame({"time": time, "gyro": gyro, "light": light, "door": door, "heat": heat})


@pytest.fixture(scope="module")
def model():
    return TrailingWindows(window=16).fit(house(0))


def blanked(model, X, row):
    names, features = model.get_feature_names_out(), model.transform(X)[row]
    return {name.split(".")[0] for name in names[np.isnan(features)]}


def test_no_healthy_sensor_is_blanked(model):
    assert not np.isnan(model.transform(house(1))).any()


def test_silence_is_unchanged_for_a_door_and_gone_for_a_gyroscope(model):
    X = during(house(1), 1_000, 6_000, gyro=None, door=None)
    assert blanked(model, X, 1_010) == blanked(model, X, 5_999) == {"gyro"}


def test_a_sensor_that_reports_on_change_is_gone_only_after_an_unusual_silence(model):
    X = during(house(1), 1_000, 6_000, heat=None)
    assert (blanked(model, X, 1_100), blanked(model, X, 3_000)) == (set(), {"heat"})


def test_stillness_is_normal_only_for_the_light_and_only_in_the_dark(model):
    assert blanked(model, during(house(1), 1_000, 6_000, gyro=0, light=0), 5_999) == {"gyro"}
    assert blanked(model, during(house(1), 1_000, 6_000, light=310), 1_030) == {"light"}


def test_a_withdrawn_reading_is_gone_until_the_next(model):
    X = during(during(house(1), 1_000, 1_100, door=None), 1_000, 1_001, door=np.inf)
    X = during(X, 1_100, 1_101, door=1)
    assert [blanked(model, X, row) for row in (1_000, 1_099, 1_100)] == [{"door"}, {"door"}, set()]


def test_a_state_that_training_never_showed_is_not_taken_for_a_known_one():
    X = pl.DataFrame({"time": np.arange(40.0), "smoke": ["off", "on"] * 20})
    later = pl.DataFrame({"time": [0.0, 1, 2], "smoke": ["on", "fault", "off"]})
    last = TrailingWindows(step=1).fit(X).transform(later)[:, 0]
    np.testing.assert_array_equal(last, [1, np.nan, 0])


def test_one_night_shows_that_darkness_is_no_fault():
    X = house(0).select("time", "light")
    windows = TrailingWindows().fit(X[:1_400])
    assert np.isfinite(windows.transform(X)).all()


def test_a_meter_that_reports_on_change_is_not_silent_while_it_rests():
    X = house(0).select("time", "gyro", "light")
    X = X.with_columns(light=pl.when(pl.col("light").diff() != 0).then("light"))
    assert np.isfinite(TrailingWindows().fit(X).transform(X)[100:]).all()


def test_sensors_on_their_own_clocks_get_the_windows_of_one_clock():
    rng, time = np.random.default_rng(0), np.arange(3_000) / 50
    a, b = (pl.DataFrame({"time": time, name: rng.normal(size=len(time))}) for name in "ab")
    late = b.with_columns(pl.col("time") + 0.003)
    apart = pl.concat([a, late], how="diagonal").sort("time")
    assert TrailingWindows().fit(apart).windows_ == TrailingWindows().fit(a).windows_

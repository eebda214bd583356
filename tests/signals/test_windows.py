"""The windows against slow, obvious sums and SciPy's filters."""

import numpy as np
import polars as pl
import pytest
from scipy import signal, stats
from signals.recordings import activity, untidy
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline

from evifuse import TrailingWindows
from evifuse.signals import windows
from evifuse.signals.epochs import epoch_unit
from evifuse.signals.features import band_filters


def named(model, X):
    return dict(zip(model.get_feature_names_out(), model.transform(X).T, strict=True))


@pytest.mark.parametrize(("level", "start"), [(0, 0), (1e7, 1_767_225_600)])
def test_each_statistic_is_that_of_the_readings_in_its_window(level, start):
    rng = np.random.default_rng(0)
    time = start + (np.arange(800) + rng.uniform(0.1, 0.9, 800)) / 20
    axes = level + rng.gamma(2, size=(3, 800))
    X = pl.DataFrame({"time": time, "acc.x": axes[0], "acc.y": axes[1], "acc.z": axes[2]})
    model = TrailingWindows(window=4, step=0.5).fit(X)
    series = dict(zip(X.columns[1:], axes, strict=True))
    series["acc.size"] = np.linalg.norm(axes, axis=0)
    step, filters = time // 0.5, model.trailing_.filters[0]
    decisions = np.flatnonzero(np.diff(step, prepend=-1))
    assert model.windows_ == (1, 4, 12)
    for name, found in named(model, X).items():
        channel, statistic, length = name.split(":")
        x = series[channel]
        bands = [signal.lfilter([b, 0, -b], [1, -a1, -a2], x - x[0]) for b, a1, a2 in filters]
        for row in decisions[1::7]:
            own = np.flatnonzero(step[: row + 1] >= step[row] - float(length[:-1]) / 0.5)
            energy = (np.array(bands)[:, own] ** 2).sum(1)
            expected = {
                "mean": x[own].mean(),
                "spread": x[own].std(),
                "min": x[own].min(),
                "max": x[own].max(),
                "skew": stats.skew(x[own]),
                "slope": np.polyfit((step[own] - step[0]) * 0.5, x[own] - x[0], 1)[0],
                "roughness": abs(np.diff(x, prepend=x[0]))[own].mean(),
                **{f"band{b + 1}": np.sqrt(energy[b] / energy.sum()) for b in range(4)},
            }
            assert found[row] == pytest.approx(expected[statistic], abs=1e-6), (name, row)
        standing = decisions[np.searchsorted(decisions, np.arange(800), "right") - 1]
        np.testing.assert_array_equal(found, found[standing])


def test_each_band_passes_its_own_frequency_whole_and_no_level():
    centres = np.geomspace(2 / 100, 0.3, 4)
    for centre, (b, a1, a2) in zip(centres, band_filters(np.ones(1), 100)[0], strict=True):
        gain = abs(signal.freqz([b, 0, -b], [1, -a1, -a2], [0, centre, centre / 4], fs=1)[1])
        assert gain[:2] == pytest.approx([0, 1])
        assert gain[2] < 0.3


def test_a_state_gives_its_changes_and_the_time_since_the_last():
    time = np.random.default_rng(0).exponential(20, 200).cumsum()
    X = pl.DataFrame({"time": time, "door": ["open", "closed"] * 100})
    X = pl.concat([X, pl.DataFrame({"time": [time[-1] + 50]})], how="diagonal")
    found = named(TrailingWindows(window=80, step=10).fit(X), X)
    counts = [(time[: r + 1] // 10 >= time[r] // 10 - 8).sum() for r in range(30, 200)]
    assert found["door.door=open:changes:80s"][30:200].tolist() == counts
    assert found["door.door=open:last:20s"].tolist() == [1, 0] * 100 + [0]
    assert found["door.door=open:age:20s"][-1] == pytest.approx(np.log1p(5))


@pytest.mark.parametrize("value", [1.0, "pressed"])
def test_a_sensor_that_only_ever_says_one_thing_has_its_events_counted(value):
    time = np.random.default_rng(0).exponential(20, 200).cumsum()
    X = pl.DataFrame({"time": time, "button": [value] * 200})
    found = named(TrailingWindows(window=80, step=10).fit(X), X)
    (changes,) = (own for name, own in found.items() if name.endswith("changes:80s"))
    assert changes.tolist() == [
        (time[: r + 1] // 10 >= time[r] // 10 - 8).sum() for r in range(200)
    ]


@pytest.mark.parametrize("seed", range(5))
def test_blocks_other_recordings_and_later_rows_change_nothing(seed, monkeypatch):
    X = activity(60)[0]
    model, rows = TrailingWindows(window=2).fit(X), untidy(X, seed)
    whole, own = model.transform(rows), (rows["recording"] == "b").to_numpy()
    np.testing.assert_array_equal(model.transform(rows[:77]), whole[:77])
    np.testing.assert_array_equal(model.transform(rows.filter(own)), whole[own])
    monkeypatch.setattr(windows, "_BLOCK_CELLS", 1)
    np.testing.assert_array_equal(model.transform(rows), whole)


def test_many_long_gaps_are_planned_a_block_at_a_time(monkeypatch):
    X = pl.DataFrame({"time": np.arange(100.0), "door": ["open", "closed"] * 50})
    model = TrailingWindows(step=1).fit(X)
    readings = model.columns_.read(X.with_columns(pl.col("time") * 1e6), {})
    monkeypatch.setattr(windows, "_BLOCK_CELLS", 1)
    memory = model.trailing_.memory(1)
    blocks = model.trailing_(readings, memory)
    assert len(next(blocks).features) + len(next(blocks).features) <= 2_001
    assert memory[0][0, 0] == 1e6


def test_the_windows_follow_the_briefest_class():
    brief, long = (TrailingWindows().fit(*activity(lasts=lasts)) for lasts in (2, 30))
    assert brief.windows_[1] <= 2 < long.windows_[1] < 30


def test_any_classifier_can_follow():
    model = make_pipeline(TrailingWindows(), HistGradientBoostingClassifier(max_iter=10))
    assert model.fit(*activity(180)).score(*activity(180, seed=1)) > 0.9


def test_the_size_of_an_epoch_tells_its_unit():
    units = np.array([1, 1e3, 1e6, 1e9])
    assert epoch_unit(1.7e9 * units).tolist() == units.tolist()
    assert [epoch_unit(1.7e9 * unit) for unit in units.tolist()] == units.tolist()

import json
from itertools import groupby, pairwise

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import f1_score
from typer.testing import CliRunner

from evifuse import TrailingWindows
from evifuse.cli.app import app
from evifuse.evaluation.timelines.rival import WindowedForest
from evifuse.evaluation.timelines.scores import Tally, TimelineScore
from evifuse.evaluation.timelines.split import TimeSplit
from evifuse.evaluation.timelines.strikes import plan_strikes, struck
from evifuse.evaluation.timelines.verdict import judge
from evifuse.models.faults import LASTING_FAULTS
from evifuse.models.timeline.columns import Columns
from evifuse.signals.readings import Readings


def machine(rows=1200):
    rng, y = np.random.default_rng(0), np.arange(rows) // 60 % 2
    readings = {name: 3 * y + rng.normal(size=rows) for name in ("heat", "<b>hum$", "flow")}
    door = np.where(rng.random(rows) < 0.2, np.array(["shut", "open"])[y], None).tolist()
    return pl.DataFrame({"time": np.arange(rows, dtype=float), **readings, "door": door}), y


@pytest.mark.parametrize("seed", range(20))
def test_the_tally_matches_a_naive_count(seed):
    rng = np.random.default_rng(seed)
    time, recording = rng.random(200).cumsum(), np.sort(rng.integers(3, size=200))
    truth, said = rng.integers(-1, 3, 40).repeat(5), rng.integers(4, size=100).repeat(2)
    delays, missed, changes = [], 0, 0
    for e in range(3):
        rows = np.flatnonzero((recording == e) & (truth >= 0))
        changes += sum(said[a] != said[b] for a, b in pairwise(rows))
        for run in [list(run) for _, run in groupby(rows, truth.__getitem__)][1:]:
            right = [row for row in run if said[row] == truth[row]]
            delays.append(time[right[0] if right else run[-1]] - time[run[0]])
            missed += not right
    tally, known = Tally.of(time, recording, truth, said, 4), truth >= 0
    assert (tally.missed, tally.changes) == (missed, changes)
    assert tally.delays == pytest.approx(delays)
    f1 = f1_score(truth[known], said[known], labels=np.unique(truth[known]), average="macro")
    assert tally.macro_f1 == pytest.approx(f1)


def test_the_split_keeps_the_largest_unit_whole():
    recording, y = np.arange(600) // 100, np.arange(600) // 10 % 3 - 1
    for groups, by, unit in [(recording // 2, "groups", 200), (None, "recordings", 100)]:
        split = TimeSplit.of(recording, y, groups, 3, 0)
        assert (split.by, split.folds) == (by, 3)
        assert not np.ptp(split.fold.reshape(-1, unit), axis=1).any()


def test_recordings_of_one_class_each_are_cut_in_time():
    recording = np.arange(300) // 100
    split = TimeSplit.of(recording, recording, None, 4, 0)
    assert split.by == "time"
    assert (split.fold == np.arange(300) % 100 // 25).all()


@pytest.mark.parametrize("fault", LASTING_FAULTS)
def test_a_fault_lasts_from_its_onset_and_the_sensors_take_turns(fault):
    rng = np.random.default_rng(0)
    columns = Columns({name: [name] for name in "abc"}, {})
    readings = Readings(np.arange(300.0), np.arange(300) // 100, rng.normal(size=(300, 3)))
    strikes = plan_strikes(readings, columns, 0, rng)
    faulty = struck(readings, strikes, LASTING_FAULTS[fault], columns, readings.values, rng)
    for turn, strike in enumerate(strikes):
        rows, sensors = np.nonzero((faulty.values != readings.values)[strike.first : strike.end])
        assert set(sensors) == {turn}
        assert strike.first + rows[0] - strike.onset in (0, 1)
        assert len(rows) == 100 - rows[0]


def test_the_forest_answers_as_it_would_at_every_row():
    X, y = machine()
    model = WindowedForest(TrailingWindows(step=5), 0).fit(X, y)
    assert (model.predict(X) == model.forest.predict(model.windows.transform(X))).all()


def test_the_verdict_admits_a_loss_and_doubts_an_uneven_lead():
    def score(name, healthy, faulty):
        def folds(errors):
            return [Tally(np.array([[100 - e, e], [0, 100]]), np.zeros(0), 0, 0) for e in errors]

        return TimelineScore(name, name, {"healthy": folds(healthy), "frozen": folds(faulty)})

    verdict = judge(score("a", [9, 10, 11], [0, 20, 20]), score("b", [1, 2, 2], [40, 15, 15]))
    assert (verdict.healthy, verdict.faulty) == ("b", None)
    assert verdict.headline.startswith("The b wins while sensors are healthy, and the a leads")


def test_the_command_gives_figures_and_a_report(tmp_path):
    X, y = machine()
    log, page = tmp_path / "log.csv", tmp_path / "report.html"
    X.with_columns(label=np.array(["idle", "<i>busy"])[y]).write_csv(log)
    arguments = ["evaluate", log, "--time", "time", "--folds", "2", "--json", "--report", page]
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    found, text = json.loads(result.stdout), page.read_text()
    assert (found["split"]["by"], found["folds"]) == ("time", 2)
    for method in found["methods"]:
        assert method["healthy"]["macro_f1"] > 0.85
        assert list(method["by_fault"]) == list(LASTING_FAULTS)
    assert "a lasting fault (frozen)" in text
    assert "&lt;i&gt;busy" in text
    assert "<i>" not in text

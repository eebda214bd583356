"""A centre fuses the reports of a timeline model's nodes as the model does the raw readings."""

import json

import numpy as np
import pytest
from export.recorded import damaged, python_messages
from signals.recordings import activity

from evifuse import FusionClassifier, RDSRCClassifier, TimelineClassifier
from evifuse.network.journal import Journal
from evifuse.network.timeline_centre import TimelineCentre


@pytest.fixture(scope="module", params=[FusionClassifier(joint=False), RDSRCClassifier()], ids=str)
def model(request):
    return TimelineClassifier(classifier=request.param, random_state=0).fit(*activity())


def log_of(model, rows):
    lines = [line for sensor in model.sensors_ for line in python_messages(model, sensor, rows)]
    return sorted(map(json.loads, lines), key=lambda message: (message["time"], message["step"]))


def served(model, log, live=False):
    centre, decisions = TimelineCentre(model), []
    assert centre.statuses() == []
    for number, message in enumerate(log):
        now = message["time"] if live else None
        assert centre.receive(json.dumps(message).encode(), now) is None
        if number % 50 == 49:
            decisions += centre.decisions()
    centre.finish()
    return decisions + centre.decisions(), centre.statuses()


@pytest.mark.parametrize("live", [False, True])
def test_the_decisions_and_incidents_are_those_of_the_raw_readings(model, live):
    rows = damaged(activity(seed=1)[0], model.sensors_)
    decisions, statuses = served(model, log_of(model, rows), live)
    stream = model.stream()
    (raw,) = stream.feed(stream.read(rows))
    seen = model.stages_.assessment(raw.verdicts)
    assert [d.time for d in decisions] == pytest.approx(raw.schedule.time, abs=1e-6)
    assert [d.label for d in decisions] == np.where(seen.decided, seen.label, None).tolist()
    confidence = [d.confidence or 0 for d in decisions]
    assert confidence == pytest.approx(seen.confidence * seen.decided, abs=0.01)
    incidents = model.incidents(rows)["sensor", "kind", "start"].rows()
    found = sorted((s.sensor, s.status, round(s.since, 3)) for s in statuses if s.status != "ok")
    assert {"silent", "frozen", "noisy"} <= {kind for _, kind, _ in found}
    assert found == sorted((sensor, kind, round(start, 3)) for sensor, kind, start in incidents)


@pytest.mark.parametrize("live", [False, True])
def test_a_node_that_stops_is_silent_and_the_rest_go_on(model, live):
    rows, y = activity(120, seed=1)
    whole = log_of(model, rows)
    log = [m for m in whole if m["sensor"] != "gyro" or not 40 <= m["time"] < 80]
    decisions, statuses = served(model, log, live)
    assert len(decisions) == len(whole) / 3
    assert {d.missing for d in decisions if 43 < d.time < 80} == {("gyro",)}
    assert {d.missing for d in decisions if not 40 < d.time < 80} == {()}
    assert np.mean([d.label == y[round(d.time * 20)] for d in decisions]) > 0.85
    (silence,) = (s for s in statuses if s.status == "silent")
    assert (silence.sensor, silence.since) == ("gyro", pytest.approx(40 - model.step_))


def test_a_raw_sensor_beside_undated_nodes(model):
    rows, y = activity(90, seed=1)
    log = [m for m in log_of(model, rows) if m["sensor"] != "pulse"]
    log += [{"sensor": "pulse", "time": t, "values": x} for t, x in rows["time", "pulse"].rows()]
    centre = TimelineCentre(model)
    for message in sorted(log, key=lambda message: message["time"]):
        now = message.pop("time")
        assert centre.receive(json.dumps(message | {"entity": "1"}).encode(), now) is None
    decisions = [d for d in centre.decisions() if d.time > 2]
    assert {d.missing for d in decisions} == {()}
    assert np.mean([d.label == y[round(d.time * 20)] for d in decisions]) > 0.85


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        ({"says": ["000000", 1, [0, 0, 0, 1]]}, "other model"),
        ({"symptom": "tired"}, "malformed"),
        ({"step": None}, "malformed"),
        ({"values": [1, 2]}, "malformed"),
        ({}, "duplicate"),
    ],
)
def test_a_wrong_report_is_refused(model, change, kind):
    centre, message = TimelineCentre(model), log_of(model, activity(1)[0])[0]
    assert centre.receive(json.dumps(message).encode()) is None
    assert centre.receive(json.dumps(message | change).encode()).kind == kind
    short = message | {"says": [model.fingerprint_, 1, [1]]}
    assert centre.receive(json.dumps(short).encode()).kind == "bad mass"


@pytest.mark.parametrize("dated", [True, False])
def test_a_centre_that_is_killed_after_any_message_loses_none(model, dated, tmp_path):
    rows, _ = activity(4, seed=1)
    log = [m for m in log_of(model, rows) if m["sensor"] != "gyro" or m["time"] < 2]
    log = [m for m in log if m["sensor"] != "pulse" or m["time"] < 1]
    raw = rows.filter(rows["time"] > 3)["time", "pulse"].rows()[::5]
    log += [{"entity": "1", "sensor": "pulse", "time": t, "values": x} for t, x in raw]
    log.sort(key=lambda message: message["time"])

    def decisions(path, killed):
        journal, made = Journal(path, centre := TimelineCentre(model), 0), []
        for message in log:
            now = message["time"]
            payload = json.dumps(message | ({} if dated else {"time": None})).encode()
            assert centre.receive(payload, now) is None
            made += [decision for _, decision in journal.commit(centre.decisions())]
            if killed:
                journal.close()
                journal = Journal(path, centre := TimelineCentre(model), now)
            if dated:
                assert centre.receive(payload, now).kind == "duplicate"
        journal.close()
        return made

    expected = decisions(tmp_path / "steady", killed=False)
    assert {(), ("gyro",)} <= {decision.missing for decision in expected}
    assert decisions(tmp_path / "killed", killed=True) == expected

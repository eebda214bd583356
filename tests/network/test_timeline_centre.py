"""A timeline model's centre, against `predict` and across restarts, with no broker."""

import io
import json
import sqlite3

import numpy as np
import polars as pl
import pytest
from network.devices import CO2, DESK, DOOR, PLUG, START, as_log, fitted, room
from signals.recordings import activity

from evifuse import FusionClassifier, RDSRCClassifier, TimelineClassifier
from evifuse.io.recordings.from_messages import unlabelled_logs
from evifuse.io.recordings.layout import Layout
from evifuse.network import Settings, centre_for, replay
from evifuse.network.journal import Journal
from evifuse.network.mapping import TopicMap
from evifuse.prediction.habits import describe_time, habit_lines

ROOMS = {DESK: "z/+/desk", PLUG: "tele/+/SENSOR", CO2: "home/+/co2", DOOR: "home/+/door"}


def hear(centre, lines, **options):
    for line in lines:
        if centre.mapping.route(line["topic"]):
            now = options.get("now", line["time"])
            rest = {key: value for key, value in options.items() if key != "now"}
            assert centre.hear(line["topic"], line["payload"], now, **rest) is None
    return centre.decisions()


def in_room(name, lines):
    heard = [line for line in lines if line["topic"] in ROOMS]
    return [line | {"topic": ROOMS[line["topic"]].replace("+", name)} for line in heard]


def faults(centre):
    return [(c.sensor, c.status) for c in centre.statuses() if c.status != "ok"]


def troubled():
    """The CO2 meter freezes, the plug is unplugged, and the desk goes offline for a while."""
    lines = []
    for line in room(400, seed=1):
        minute, topic = (line["time"] - START) / 60, line["topic"]
        if topic == DESK and 100 < minute < 110:
            line = line | {"topic": f"{DESK}/availability", "payload": {"state": "offline"}}
        if topic == CO2 and minute > 150:
            line = line | {"payload": 612.0}
        if not (topic == PLUG and minute > 300) and not 40 < minute < 55:
            lines.append(line)
    return lines


def same(found, expected):
    assert [(d.time, d.label, d.missing, d.id) for d in found] == [
        (d.time, d.label, d.missing, d.id) for d in expected
    ]
    confidences = [[d.confidence or 0 for d in own] for own in (found, expected)]
    np.testing.assert_allclose(*confidences, atol=1e-4)


def standing(decisions, times):
    """The decision that stands at each of these times."""
    return [decisions[i - 1] for i in np.searchsorted([d.time for d in decisions], times, "right")]


def test_replay_gives_what_predict_gives_on_the_same_log(room_model, tmp_path):
    (log := tmp_path / "log.jsonl").write_bytes(as_log(troubled()))
    ((X, _, _),) = unlabelled_logs([log], room_model.stages_.columns, Layout(), [])
    centre = centre_for(room_model)
    centre.statuses()
    found = standing(
        [d for b in replay(centre, io.BytesIO(log.read_bytes())) for d in b], X["time"]
    )
    seen = room_model.assess(X)
    assert [d.label for d in found] == room_model.decide(seen).label.tolist()
    expected = np.where(seen.decided, seen.confidence, 0)
    np.testing.assert_allclose([d.confidence or 0 for d in found], expected, atol=1e-4)
    told = [(c.sensor, c.status, c.since) for c in centre.statuses() if c.status != "ok"]
    assert sorted(told) == sorted(room_model.incidents(X).select("sensor", "kind", "start").rows())
    assert {(CO2, "frozen"), (PLUG, "silent"), (DESK, "silent")} <= {own[:2] for own in told}
    assert not centre.refused


def test_ticks_batches_and_other_rooms_change_nothing(room_model):
    settings, lines = Settings(topics=ROOMS), in_room("a", troubled())
    whole = hear(centre_for(room_model, settings), lines)
    centre, found = centre_for(room_model, settings), []
    for line in sorted(lines + in_room("b", room(300, seed=2)), key=lambda line: line["time"]):
        centre.advance(line["time"] - 0.5)
        found += centre.decisions() + hear(centre, [line])
    same([d for d in found if d.entity == "a"], whole)
    assert len({d.id for d in found}) == len(found)


def test_silence_is_noticed_with_no_message(room_model):
    hear(centre := centre_for(room_model), room(100))
    assert faults(centre) == []
    centre.advance(START + 3 * 3600)
    assert centre.decisions()[-1].missing == tuple(s for s in room_model.sensors_ if s != DOOR)
    assert sorted(faults(centre)) == sorted((s, "silent") for s in (CO2, DESK, PLUG))


def test_it_goes_on_from_the_journal_as_if_it_had_not_stopped(room_model, tmp_path):
    lines, found = troubled(), []
    whole = hear(unbroken := centre_for(room_model), lines)
    for start in range(0, len(lines), 45):
        centre = centre_for(room_model)
        journal = Journal(tmp_path / "journal", centre, lines[start]["time"])
        assert [decision for _, decision in journal.undelivered()] == found
        for at in range(start, start + 45, 5):
            found += (decisions := hear(centre, lines[at : at + 5]))
            journal.commit(decisions)
        journal.close()
    same(found, whole)
    assert centre.statuses() == unbroken.statuses()
    with sqlite3.connect(tmp_path / "journal") as database:
        assert database.execute("SELECT count(*) FROM additions").fetchone()[0] < 60
    database.close()


@pytest.mark.parametrize("dead", [None, PLUG])
def test_a_backlog_is_no_fault_and_is_not_fresh(room_model, tmp_path, dead):
    lines = room(260, seed=3)
    before, queued, after = (
        [line for line in lines if low <= (line["time"] - START) / 60 < high]
        for low, high in [(0, 100), (100, 200), (200, 260)]
    )
    queued, after = ([x for x in own if x["topic"] != dead] for own in (queued, after))
    journal = Journal(tmp_path / "journal", centre := centre_for(room_model), START)
    journal.commit(hear(centre, before))
    journal.close()
    now = START + 200 * 60
    Journal(tmp_path / "journal", centre := centre_for(room_model), now).close()
    assert centre.decisions() == faults(centre) == []
    late = hear(centre, queued, now=now, since=START + 100 * 60)
    minutes = np.array([110, 140, 170, 195])
    assert [d.label for d in standing(late, START + 60 * minutes)] == ["ON", "OFF", "OFF", "ON"]
    hear(centre, after)
    assert faults(centre) == ([(dead, "silent")] if dead else [])


def test_its_own_absence_is_not_blamed_on_the_sensors(room_model):
    lines = room(300)
    hear(centre := centre_for(room_model), [x for x in lines if x["time"] < START + 6000])
    centre.wait(START + 6000), centre.wait(START + 12000)
    (deaf,) = centre.decisions()
    assert (deaf.label, deaf.reason) == (None, "the centre is not hearing the sensors")
    centre.statuses()
    for line in lines:
        if line["time"] > START + 12000 and line["topic"] != CO2:
            hear(centre, [line])
    assert faults(centre) == [(CO2, "silent")]


def test_a_retained_reading_is_refused_but_a_retained_state_stands(room_model):
    centre = centre_for(room_model)
    assert centre.hear(CO2, 900, START, repeated=True).kind == "expired"
    assert centre.hear(DOOR, "open", START, repeated=True) is None
    assert [d.sensors for d in centre.decisions()] == [(DOOR,)]


def test_a_forgotten_entity_leaves_nothing_in_its_row(room_model):
    settings = Settings(topics=ROOMS, max_entities=1)
    centre, later = centre_for(room_model, settings), room(80, seed=5, start=START + 6000)
    hear(centre, in_room("a", room(100)))
    (*_, gone) = hear(centre, in_room("b", later[:3]))
    assert (gone.entity, gone.label, gone.reason) == ("a", None, "too many entities")
    found = [d for d in hear(centre, in_room("c", later)) if d.entity == "c"]
    same(found, hear(centre_for(room_model, settings), in_room("c", later)))
    assert (list(centre.entities), centre.forgotten) == (["c"], 2)


def test_a_bridge_that_goes_offline_withdraws_its_devices_in_every_room(room_model):
    centre = centre_for(room_model, Settings(topics=ROOMS))
    hear(centre, in_room("a", room(5))), hear(centre, in_room("b", room(5)))
    centre.hear("z/bridge/state", "offline", START + 300)
    assert {d.entity: d.missing for d in centre.decisions()} == {"a": (DESK,), "b": (DESK,)}


@pytest.mark.parametrize(
    ("topics", "words"),
    [
        ({"c": "x"}, "no sensor 'c'"),
        ({"a": "x/#"}, "no device's topic"),
        ({"a": "+/+"}, "no device's topic"),
        ({"a": "x/+", "b": "y"}, "names no entity"),
    ],
)
def test_a_bad_mapping_is_refused(topics, words):
    with pytest.raises(ValueError, match=words):
        TopicMap("ab", topics)


def test_another_model_starts_from_the_latest_readings(room_model, tmp_path):
    other = fitted(tmp_path, room(1200, seed=7), step=120.0)
    rows = pl.DataFrame({CO2: np.r_[500:600, 800:900] * 1.0, DOOR: ["closed", "open"] * 100})
    by_row = FusionClassifier(joint=False, random_state=0).fit(rows, ["OFF"] * 100 + ["ON"] * 100)
    now, journal = START + 100 * 60, Journal(tmp_path / "journal", c := centre_for(room_model), 0)
    undelivered = journal.commit(hear(c, room(100)))
    journal.hand_to(centre := centre_for(other), now)
    decisions = hear(centre, [{"topic": CO2, "time": now + 30, "payload": 810}])
    assert (decisions[-1].label, decisions[-1].missing) == ("ON", ())
    journal.commit([])
    centre = centre_for(by_row, Settings(on_change=(DOOR,)))
    ((_, decision),) = journal.hand_to(centre, now + 31)
    assert (decision.label, decision.sensors) == ("ON", (CO2, DOOR))
    journal.hand_to(centre := centre_for(room_model), now + 32)
    desk = {"topic": DESK, "time": now + 40, "payload": {"illuminance": 400, "temperature": 21}}
    assert hear(centre, [desk])[-1].missing == (PLUG,)
    assert journal.undelivered()[:-1] == undelivered
    journal.close()


@pytest.fixture(scope="module")
def from_files():
    return TimelineClassifier(classifier=RDSRCClassifier(), random_state=0).fit(*activity(300))


def test_a_model_from_files_takes_the_usual_messages(from_files):
    X, messages, rows = activity(70, seed=1)[0], [], []
    for row in X.iter_rows(named=True):
        for s, (sensor, own) in enumerate(from_files.sensors_.items()):
            time, values = row["time"] + s / 100, [row[name] for name in own]
            messages.append({"entity": 7, "sensor": sensor, "time": time, "values": values})
            rows.append({"time": time} | dict(zip(own, values, strict=True)))
    table, centre = pl.DataFrame(rows), centre_for(from_files)
    found = [d for batch in replay(centre, io.BytesIO(as_log(messages))) for d in batch]
    expected = from_files.decide(table).label.tolist()
    assert [d.label for d in standing(found, table["time"])] == expected
    assert centre.receive(json.dumps(messages[-1]).encode()).kind == "duplicate"


@pytest.mark.parametrize("payload", [b"12", b'{"values": [1]}', b'{"values": ["a", 1]}', b"{}"])
def test_a_refusal_shows_a_message_that_is_accepted(from_files, payload):
    centre = centre_for(from_files)
    example = str(centre.receive(payload, 0, origin=("e", "acc"))).partition("accepted: ")[2]
    assert centre.receive(example.encode(), 0, origin=("e", "acc")) is None


def test_a_device_is_shown_a_payload_that_is_accepted(from_files):
    centre = centre_for(from_files, Settings(topics={"acc": "watch", "pulse": "watch"}))
    example = str(centre.hear("watch", {"z": 1}, 0)).partition("accepted: ")[2]
    assert centre.hear("watch", json.loads(example) | {"pulse": 70}, 0) is None
    assert centre.decisions()[0].sensors == ("acc", "pulse")


def test_a_time_of_its_own_must_be_near_its_arrival(from_files):
    centre = centre_for(from_files)
    for time, kind in [(0, "expired"), (2000, "clock ahead"), (999, None), (998, "superseded")]:
        payload = json.dumps({"time": time, "values": 70}).encode()
        refusal = centre.receive(payload, 1000, origin=("e", "pulse"))
        assert (refusal and refusal.kind) == kind


def test_what_a_sound_device_says_beside_its_readings_is_not_refused(room_model):
    centre, setting = centre_for(room_model), {"battery": 90, "occupancy_timeout": 60}
    for payload in ({"battery": 90, "voltage": 2990}, {"action": ""}, {"action": None}, ""):
        assert centre.hear(DESK, payload, START) is None
    assert centre.hear(DESK, setting, START)  # It may be a new device with other fields.
    assert centre.hear(DESK, {"illuminance": 400}, START) is None
    assert centre.hear(DESK, setting, START) is None
    for payload in ({"lux": 400}, '{"illuminance": 4', {}):
        assert centre.hear(DESK, payload, START).kind == "bad readings"
    assert centre.accepted == {DESK: 1}


@pytest.mark.parametrize("early", [2e-7, 0.01])
def test_a_message_just_short_of_a_step_does_not_set_the_decisions_back(room_model, early):
    times = [START + 3 * n * room_model.step_ - early for n in range(5)]
    lines = [{"topic": CO2, "time": time, "payload": 500.0} for time in times]
    found = [d.time for d in hear(centre_for(room_model), lines)]
    assert found == sorted(found)
    assert set(times) < set(found)


def test_a_button_is_described_as_one(tmp_path):
    times = START + np.random.default_rng(0).uniform(0, 400 * 60, 60)
    presses = [{"topic": "z/bell", "time": t, "payload": {"action": "single"}} for t in times]
    model = fitted(tmp_path, sorted(room(400) + presses, key=lambda line: line["time"]))
    said = dict(line.split(": ") for line in habit_lines(describe_time(model)))
    assert said["z/bell"].startswith("reports events")
    assert said[DOOR].startswith("reports when it changes")

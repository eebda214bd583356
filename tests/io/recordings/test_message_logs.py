"""Logs of MQTT messages, as Zigbee2MQTT, Tasmota and ESPHome publish them."""

import gzip
import json
import math
import time

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import evifuse
from evifuse.cli.app import app
from evifuse.io.recordings import payloads
from evifuse.io.recordings.from_messages import read_message_logs, unlabelled_logs
from evifuse.io.recordings.layout import Layout
from evifuse.io.tables.table import TableError
from evifuse.models.timeline.columns import Columns

START = 1_767_225_600
DESK, PLUG, CO2 = "zigbee2mqtt/desk v1.2", "tele/plug/SENSOR", "den/sensor/co2/state"
SENSORS = {
    CO2: [CO2],
    PLUG: [f"{PLUG}.ENERGY.Power"],
    DESK: [f"{DESK}.illuminance", f"{DESK}.occupancy"],
}


def home(minutes=600, seed=0):
    """Messages as (topic, time, payload), of a room that is in use every other hour."""
    rng = np.random.default_rng(seed)
    for minute in range(minutes):
        at, busy = START + 60 * minute, minute // 60 % 2 == 1
        if minute % 60 == 0:
            yield "home/present", at, "ON" if busy else "OFF"
            yield "zigbee2mqtt/bridge/health", at, {"process": {"memory": minute}}
            yield "den/status", at, "online"
            yield "den/sensor/wifi_signal/state", at, -minute
        desk = {"illuminance": round(rng.normal(50 + 300 * busy, 9)), "occupancy": busy}
        yield DESK, at + 1, desk | {"battery": minute, "voltage": 3000 - minute, "unit": "lx"}
        yield DESK, at + 2, {"linkquality": minute, "update": {"progress": minute}}
        yield CO2, at + 1, round(rng.normal(500 + 200 * busy, 30))
        if minute % 5 == 0:
            energy = {"Total": minute / 9, "Power": round(rng.normal(5 + 60 * busy, 2), 1)}
            yield PLUG, at + 3, {"Time": f"T{minute}", "ENERGY": energy}
            yield "tele/plug/STATE", at + 3, {"UptimeSec": minute, "Wifi": {"Signal": -minute}}


def write(path, messages):
    lines = (json.dumps({"topic": t, "time": at, "payload": p}) + "\n" for t, at, p in messages)
    path.write_text("".join(lines))
    return path


def read(path, label="home/present", layout=None, **options):
    return read_message_logs([path], layout or Layout(), label, **options)


def truth(recordings):
    return (recordings.X["time"].to_numpy() - START) // 3600 % 2 == 1


@pytest.mark.parametrize(
    ("payload", "expected"),
    [
        (b"21.50", {"": 21.5}),
        (b"ON", {"": "ON"}),
        (b"+3", {"": 3.0}),
        (b"nan", {"": "unavailable"}),
        (b"1e999", {"": "unavailable"}),
        (b"", {}),
        (b'{"a": {"b": [1, "2"]}, "c": true}', {"a.b.0": 1.0, "a.b.1": 2.0, "c": "true"}),
        (b'{"a": NaN, "b": null, "action": null}', {"a": "unavailable", "b": "unavailable"}),
        (b'{"a": 1', {}),
        (b"[" * 5000, {}),
    ],
)
def test_a_payloads_fields(payload, expected):
    assert payloads.fields(payloads.parse(payload)) == expected


@pytest.mark.parametrize("payload", [b"\xff\xd8\xff\xe0", b"\x01\x02"])
def test_a_binary_payload_is_refused(payload):
    with pytest.raises(ValueError, match=r"binary|utf-8"):
        payloads.parse(payload)


def test_topics_are_sensors_without_their_housekeeping(tmp_path):
    found = read(write(tmp_path / "log", home()))
    assert found.sensors == SENSORS
    assert found.X.height == 600 + 600 + 120
    assert ((found.labels == "ON") == truth(found)).all()


def test_options_choose_and_leave_out_topics_and_fields(tmp_path):
    path = write(tmp_path / "log", home())
    assert list(read(path, ignore=["zigbee2mqtt/*", PLUG]).sensors) == [CO2]
    chosen = read(path, sensors=[f"{CO2},{DESK}.battery"])
    assert chosen.sensors == {CO2: [CO2], DESK: [f"{DESK}.battery"]}
    assert 500.0 in read(path).X[CO2]
    assert 500.0 not in read(path, missing=[f"{CO2}=500"]).X[CO2]
    with pytest.raises(TableError, match="no topic or field 'home/absent'"):
        read(path, "home/absent")


@pytest.mark.parametrize(
    ("will", "payload", "gone"),
    [
        (f"{DESK}/availability", {"state": "offline"}, [DESK]),
        ("zigbee2mqtt/bridge/state", "offline", [DESK]),
        ("tele/plug/LWT", "Offline", [PLUG]),
        ("den/status", "offline", [CO2]),
        ("tele/plug2/LWT", "Offline", []),
        ("zigbee2mqtt/desk/availability", "offline", []),
    ],
)
def test_offline_withdraws_that_device_alone(tmp_path, will, payload, gone):
    X = read(write(tmp_path / "log", [*home(120), (will, START + 9000, payload)])).X
    row = X.filter(time=START + 9000).drop("time", "recording").to_dicts()
    said = {name for own in row for name, x in own.items() if x in (math.inf, "unavailable")}
    assert said == {column for topic in gone for column in SENSORS[topic]}
    assert len(row) == len(gone)


@pytest.mark.parametrize("seed", range(5))
def test_the_rows_are_those_of_one_message_at_a_time(tmp_path, seed):
    rng = np.random.default_rng(seed)
    values = [1, 2.5, "3", "on", "ON", "None", None, True, "", "offline", "online", [4]]
    topics = ["a.b/c", "a.b/c/availability", "a.b/status", "d", "label"]
    messages, at = [], START
    for _ in range(400):
        at += int(rng.integers(-1, 3))  # Times repeat, and step back.
        own = {key: values[rng.integers(len(values))] for key in "xyz" if rng.random() < 0.5}
        payload = own if rng.random() < 0.6 else values[rng.integers(len(values))]
        messages.append((topics[rng.integers(len(topics))], at, payload))
    columns = Columns({"a.b/c": ["a.b/c.x", "a.b/c.y"], "d": ["d"]}, {"a.b/c.y": ["3", "on"]})

    expected = []
    for topic, at, payload in messages:
        row = {}
        for sensor, own in columns.sensors.items():
            for name in own:
                codes = {"3": 0, "on": 1} if name in columns.levels else None
                value = payloads.fields(payload).get(payloads.field_of(sensor, name))
                if payloads.is_offline(payload) and topic in payloads.availability_topics(sensor):
                    row[name] = math.inf
                elif topic == sensor and value is not None:
                    row[name] = payloads.number(value, codes)
        expected += [[at, *(row.get(name, math.nan) for name in columns.names)]] if row else []

    ((X, _, _),) = unlabelled_logs([write(tmp_path / "log", messages)], columns, Layout(), [])
    found = columns.read(X, {})
    np.testing.assert_array_equal(np.c_[found.time, found.values], expected)


def relabelled(*forms):
    for topic, at, payload in home():
        if topic != "home/present":
            yield topic, at, payload
        else:
            yield from ((own, at, form(payload)) for own, form in forms)


@pytest.mark.parametrize(
    ("label", "forms"),
    [
        ("home/who.in", [("home/who", lambda x: {"in": x})]),
        (
            "zigbee2mqtt/button",
            [
                ("zigbee2mqtt/button", lambda x: {"action": x, "battery": len(x)}),
                ("zigbee2mqtt/button/action", str),
                ("zigbee2mqtt/button", lambda x: {"action": ""}),
            ],
        ),
        (
            "stat/wall/POWER",
            [("stat/wall/POWER", str), ("stat/wall/RESULT", lambda x: {"POWER": x})],
        ),
    ],
)
def test_a_label_holds_and_none_of_its_echoes_is_evidence(tmp_path, label, forms):
    found = read(write(tmp_path / "log", relabelled(*forms)), label)
    assert found.sensors == SENSORS
    assert ((found.labels == "ON") == truth(found)).all()


def test_intervals_without_a_zone_are_in_local_time(tmp_path, monkeypatch):
    log, intervals = write(tmp_path / "log", relabelled()), tmp_path / "labels.csv"
    found = []
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "EET-2")
        time.tzset()
        for hour, zone in ((2, ""), (0, "Z")):
            a, b, c = (f"2026-01-01T0{hour + k}:00:00{zone}" for k in range(3))
            intervals.write_text(f"start,end,label\n{a},{b},out\n{b},{c},in\n")
            found.append(read(log, "label", Layout(labels=intervals)).labels.tolist())
    time.tzset()
    assert found == [["out"] * 132 + ["in"] * 132 + [None] * 1056] * 2


def test_torn_lines_are_counted_and_logs_are_joined(tmp_path):
    messages = sorted(home(), key=lambda message: message[1])
    whole = read(write(tmp_path / "whole", messages))
    first, second = write(tmp_path / "b", messages[:900]), write(tmp_path / "a", messages[900:])
    first.write_bytes(gzip.compress(b'{"top\n' + first.read_bytes() + b'{"topic": "den/se'))
    joined = read_message_logs([second, first], Layout(), "home/present")
    assert joined.X.drop("recording").equals(whole.X.drop("recording"))
    assert f"{first}: skipped lines that are torn: 2." in joined.notices
    both = [tmp_path / "whole", second]
    with pytest.raises(TableError, match="--recording file"):
        read_message_logs(both, Layout(), "home/present")
    assert (
        read_message_logs(both, Layout(recording="file"), "home/present").X["recording"].n_unique()
        == 2
    )


def test_fit_predict_and_evaluate_need_no_other_option(tmp_path):
    def run(*arguments):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    log, model = write(tmp_path / "week.jsonl", home()), tmp_path / "room.evf"
    run("fit", log, "--label", "home/present", "-o", model)
    assert evifuse.load(model).stages_.columns.sensors == SENSORS
    later = write(tmp_path / "later.jsonl", [m for m in home(seed=1) if m[0] != PLUG])
    outputs = "-o", tmp_path / "rows.csv", "--incidents", tmp_path / "incidents.csv"
    run("predict", model, later, "--keep", "home/present", *outputs)
    rows = pl.read_csv(tmp_path / "rows.csv")
    assert rows.height == 1200
    assert (rows["prediction"] == rows["home/present"]).sum() > 0.9 * 1200
    assert pl.read_csv(tmp_path / "incidents.csv")["sensor"].to_list() == [PLUG]
    assert json.loads(run("evaluate", log, "--label", "home/present", "--folds", 2, "--json"))

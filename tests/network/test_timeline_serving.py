"""`evifuse serve` with a timeline model, on a real broker."""

import json

from network.devices import CO2, DESK, DOOR, PLUG, START, fitted, room
from network.mosquitto import wait_for
from typer.testing import CliRunner

from evifuse import save
from evifuse.cli.app import app
from evifuse.network import centre_for
from evifuse.network.broker import Broker
from evifuse.network.connection import Connection, Session
from evifuse.network.journal import Journal
from evifuse.network.server import Server
from evifuse.network.topics import Topics

BUSY = [
    (DOOR, b"open"),
    (DESK, {"illuminance": 410, "temperature": 21.2}),
    (PLUG, {"ENERGY": {"Power": 71}}),
    (CO2, 805),
]


def test_it_survives_a_kill_and_takes_up_a_new_file(network, room_model, model, tmp_path):
    network.start_broker()
    save(room_model, path := tmp_path / "room.evf")
    centre, client = network.serve(path), network.client()
    client.send(BUSY[:3])
    client.decisions(1, lambda d: d["missing"] == [CO2])
    centre.kill()
    client.send(BUSY[3:])
    centre = network.serve(path)
    assert client.decisions(1, lambda d: not d["missing"])["default"]["label"] == "ON"

    path.write_bytes(b"no model")
    centre.says(f"Still serving model {room_model.fingerprint_}")
    client.send([(f"{DESK}/availability", b"offline"), (CO2, b"\xff\xd8")])
    client.decisions(1, lambda d: d["missing"] == [DESK])
    centre.says("binary")

    moved = [x | {"topic": "attic/co2"} if x["topic"] == CO2 else x for x in room(1200, seed=4)]
    save(fitted(tmp_path, moved), path)
    centre.says("has taken over")
    client.send([("attic/co2", 790)])
    found = client.decisions(1, lambda d: "attic/co2" in d["sensors"])["default"]
    assert (len(found["sensors"]), found["missing"]) == (3, [DESK])

    save(model, path)
    centre.says("has taken over", 2)
    client.send([("evifuse/evidence/radar/road", {"values": [3, 3]})])
    assert client.decisions(1, lambda d: d["entity"] == "road")["road"]["label"] == "car"
    assert centre.stop() == 0


def test_a_redelivery_of_what_is_stored_counts_once(network, room_model, tmp_path):
    network.start_broker()
    client, topics = network.client(), Topics()

    def run(messages, done, acknowledging):
        centre = centre_for(room_model)
        session = Session(topics.session, topics.subscriptions, 1000)
        connection = Connection(Broker("127.0.0.1", network.port), print, session)
        if not acknowledging:
            connection.acknowledge = lambda: None
        journal = Journal(tmp_path / "journal", centre, 0)
        batches = Server(centre, journal, connection, topics).run(lambda: False)
        wait_for(lambda: next(batches) is not None and connection.ready, "the login")
        client.send(messages)
        wait_for(lambda: next(batches) is not None and done(centre), "the messages")
        connection.close(), journal.close()
        return centre

    run(BUSY, lambda centre: centre.accepted.total() == 4, acknowledging=False)
    centre = run([(CO2, 805)], lambda c: c.accepted, acknowledging=True)
    assert (centre.accepted, centre.refused) == ({CO2: 1}, {"duplicate": 4})


def statuses(network, expected):
    def found():
        held = map(json.loads, network.retained("evifuse/status/#").values())
        return {status["sensor"]: status["status"] for status in held} == expected

    wait_for(found, expected, 20)


def test_statuses_are_right_through_a_kill_and_a_swap(network, room_model, tmp_path):
    network.start_broker()
    save(room_model, path := tmp_path / "room.evf")
    centre, client = network.serve(path), network.client()
    client.send([*BUSY, ("tele/plug/LWT", b"Offline")])
    expected = {DOOR: "ok", DESK: "ok", PLUG: "silent", CO2: "ok"}
    statuses(network, expected)
    centre.kill()
    centre = network.serve(path)
    client.send([(f"{DESK}/availability", {"state": "offline"})])
    statuses(network, expected | {DESK: "silent"})

    save(fitted(tmp_path, [x for x in room(1200, seed=4) if x["topic"] != CO2]), path)
    centre.says("has taken over")
    statuses(network, {DOOR: "ok", DESK: "silent", PLUG: "silent"})
    client.send([(DOOR, b"offline")])
    statuses(network, dict.fromkeys([DOOR, DESK, PLUG], "silent"))


def test_a_history_export_is_served_from_statestream_and_names_a_dead_sensor(network, tmp_path):
    ids = {CO2: "sensor.den_co2", DOOR: "binary_sensor.door", "home/present": "input_boolean.used"}
    rows = [(ids[x["topic"]], x["payload"], x["time"]) for x in room(1200) if x["topic"] in ids]
    rows += [("sensor.door_battery", 100 - n % 7, START + 3600 * n) for n in range(20)]
    lines = ["entity_id,state,last_changed", *(",".join(map(str, row)) for row in rows)]
    (history := tmp_path / "history.csv").write_text("\n".join(lines))
    path = tmp_path / "room.evf"
    fit = ["fit", str(history), "--label", "input_boolean.used", "-o", str(path)]
    assert "'sensor.door_battery' (housekeeping" in CliRunner().invoke(app, fit).stderr

    network.start_broker()
    network.serve(path, "--home-assistant")
    client, co2 = network.client(), "homeassistant/sensor/den_co2/state"
    client.send([(co2, 805), ("homeassistant/binary_sensor/door/state", b"open")], retain=True)
    # The first decision comes before the door has reported, and takes it to be at rest.
    wait_for(lambda: len(client.heard) >= 2, "a decision on each message")
    assert client.decisions(1, lambda d: not d["missing"])["default"]["label"] == "ON"
    client.send([(co2, b"unavailable")], retain=True)
    statuses(network, {"sensor.den_co2": "silent", "binary_sensor.door": "ok"})

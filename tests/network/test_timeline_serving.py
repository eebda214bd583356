"""`evifuse serve` with a timeline model, on a real broker."""

from network.devices import CO2, DESK, DOOR, PLUG, fitted, room
from network.mosquitto import wait_for

from evifuse import save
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

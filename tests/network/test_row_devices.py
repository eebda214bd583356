"""Row-by-row models on devices' own topics: payloads, ages, status and refusals."""

import json

import pandas as pd
import pytest
from network.conftest import SENSORS

from evifuse import FusionClassifier, save
from evifuse.cli.centre_options import CentreOptions
from evifuse.network import FusionCentre, Settings

TOPICS = {"air": "z/+/air", "lux": "e/+/lux/state", "door": "z/+/air"}


@pytest.fixture(scope="module")
def rows(traffic):
    X, y = traffic
    table = pd.DataFrame(X[:, :3], columns=["air.co2", "air.SHT.heat", "lux"])
    return table.assign(door=["OFF" if x < 3 else "ON" for x in X[:, 3]]), y


@pytest.fixture(scope="module")
def room(rows):
    sensors = {"air": ["air.co2", "air.SHT.heat"], "lux": ["lux"], "door": ["door"]}
    return FusionClassifier(sensors, random_state=0).fit(*rows)


def test_device_payloads_give_what_predict_gives(room, rows):
    centre, X = FusionCentre(room, Settings(topics=TOPICS)), rows[0][:50]
    for k, (co2, heat, lux, door) in enumerate(X.itertuples(index=False)):
        air = {"co2": co2, "SHT": {"heat": heat}, "door": door, "battery": 90}
        assert centre.hear(f"z/{k}/air", air, 0) is None
        assert centre.hear(f"e/{k}/lux/state", lux, 0) is None
    decisions = centre.decisions()
    assert [d.entity for d in decisions] == [str(k) for k in range(50)]
    assert [d.confidence for d in decisions] == pytest.approx(room.assess(X).confidence, abs=1e-4)


def test_fields_that_come_apart_are_joined_and_each_expires_alone(room, rows):
    centre = FusionCentre(room, Settings(topics=TOPICS, expected=("air",)))
    for now, payload in [(0, {"co2": 6}), (9, {"SHT": {"heat": 4}}), (61, {"SHT": {"heat": 4}})]:
        assert centre.hear("z/a/air", payload, now) is None
    X = pd.DataFrame([[6, None, None, None], [6, 4, None, None], [None, 4, None, None]])
    X = X.set_axis(rows[0].columns, axis=1).astype(rows[0].dtypes.to_dict() | {"door": object})
    expected = room.assess(X).confidence
    assert [d.confidence for d in centre.decisions()] == pytest.approx(expected, abs=1e-4)


def test_offline_withdraws_and_housekeeping_is_no_evidence(room):
    centre = FusionCentre(room, Settings(topics=TOPICS))
    centre.hear("z/a/air", {"co2": 3, "door": "ON"}, 0)
    centre.hear("e/a/lux/state", 3, 0)
    assert centre.hear("z/a/air", {"battery": 80}, 1) is None
    assert centre.hear("z/b/air", "offline", 1) is None
    assert centre.hear("z/a/air/availability", {"state": "offline"}, 2) is None
    centre.finish()
    assert [d.missing for d in centre.decisions()] == [(), ("air", "door")]
    assert [c.status for c in centre.statuses()] == ["silent", "ok", "silent"]


@pytest.mark.parametrize("payload", [{"carbon": 1}, {"co2": "high"}, 7])
def test_a_refused_payload_shows_one_that_is_accepted(room, payload):
    centre = FusionCentre(room, Settings(topics={"air": "air"}))
    example = str(centre.hear("air", payload, 0)).partition("would be accepted: ")[2]
    assert centre.hear("air", json.loads(example), 1) is None
    assert centre.accepted == {"air": 1}


@pytest.mark.parametrize("origin", [None, ("a", "air"), ("a", "door")])
@pytest.mark.parametrize("payload", [b"ON", b'{"co2": 1}', b'{"values": [1, 2, 3]}'])
def test_a_refused_message_shows_one_that_is_accepted(room, payload, origin):
    centre = FusionCentre(room)
    example = str(centre.receive(payload, 1e9, origin=origin)).partition("would be accepted: ")[2]
    assert centre.receive(example.encode(), 1e9, origin=origin) is None


def test_a_slow_sensor_keeps_its_own_age(site):
    site = site(**vars(CentreOptions(max_age=["radar=600", "10"]).settings()))
    site.all_send(0)
    site.send("camera", 100)
    assert site.send("sound", 80, now=100) == "expired"
    found = [(d.time, d.sensors) for d in site.at(1000)]
    assert found == [(0, tuple(SENSORS)), (100, ("radar", "camera")), (600, ())]


@pytest.mark.parametrize(
    ("age", "error"),
    [("sonar=9", "no sensor 'sonar'"), ("radar=soon", "co2=600"), ("radar=0.5", "deadline")],
)
def test_a_bad_age_is_named(model, age, error):
    with pytest.raises(ValueError, match=error):
        FusionCentre(model, CentreOptions(max_age=[age]).settings())


def test_a_stuck_sensor_is_distrusted_once_though_it_is_sometimes_right(site):
    site, changes = site(), []
    for now in range(200):
        seen = "bus" if now % 20 > 14 else "van"
        site.send("radar", now, seen)
        site.send("camera", now, seen)
        site.send("sound", now, "bus" if 20 <= now < 100 else seen)
        site.at(now)
        changes += [change[1:] for change in site.centre.statuses()]
    assert changes[3:] == [("sound", "distrusted", 24), ("sound", "ok", 114)]


def test_a_sensor_never_heard_is_silent_only_once_it_is_overdue(site):
    site = site(max_age=10)
    for now, expected in [
        (0, [("radar", "ok")]),
        (5, []),
        (11, [("camera", "silent"), ("sound", "silent")]),
    ]:
        site.send("radar", now)
        site.at(now + 1)
        assert [change[1:3] for change in site.centre.statuses()] == expected


def test_serve_hears_mapped_devices_and_their_last_wills(network, room):
    save(room, network.folder / "room")
    network.start_broker()
    maps = [f"--map={sensor}={topic}" for sensor, topic in TOPICS.items()]
    network.serve("room", *maps, "--max-age", "lux=600")
    client = network.client()
    air = {"co2": 6, "SHT": {"heat": 6}, "door": "ON", "linkquality": 80}
    client.send([("z/hall/air", air), ("e/hall/lux/state", b"6.0")])
    assert client.decisions(1, lambda d: not d["missing"])["hall"]["label"] == "van"
    client.send([("e/hall/status", b"offline")])
    assert client.decisions(1, lambda d: d["missing"] == ["lux"])["hall"]["label"] == "van"

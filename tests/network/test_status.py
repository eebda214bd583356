"""Sensor status, presence, the need to refit and discovery, as a broker's clients see them."""

import json
import os
import re
import time
from pathlib import Path

import numpy as np
import pytest
from network.conftest import SENSORS
from network.mosquitto import wait_for
from rich.console import Console

from evifuse import FusionClassifier, save
from evifuse.cli.live_table import _screen
from evifuse.network import Decision, FusionCentre
from evifuse.network.announcer import Announcer
from evifuse.network.broker import Broker
from evifuse.network.connection import Connection
from evifuse.network.refit import RefitSignal
from evifuse.network.topics import Topics

PRESENCE = "evifuse/centres/main"
ODD = "{{ 7 * 7 }} ü'\"/+#"


def evidence(entity="hall", sensors=SENSORS, **values):
    return [(Topics().evidence(s, entity), {"values": values.get(s, [3, 3])}) for s in sensors]


def statuses(network, expected):
    def found():
        held = [json.loads(text) for text in network.retained("evifuse/status/#").values()]
        return {s["sensor"]: s["status"] for s in held} == expected and held

    return {s["sensor"]: s for s in wait_for(found, expected, 20)}


def test_status_and_presence_are_right_through_a_crash_a_lost_journal_and_a_new_model(
    network, saved, traffic
):
    def presence(word):
        wait_for(lambda: network.retained(PRESENCE) == {PRESENCE: word}, word, 20)

    network.start_broker()
    options = ("--max-age", 1000, "--deadline", 0.1)
    centre, client = network.serve("model", *options), network.client()
    presence("online")
    client.send(evidence())
    statuses(network, healthy := dict.fromkeys(SENSORS, "ok"))
    client.send(evidence(sound="unavailable"))
    before = statuses(network, healthy | {"sound": "silent"})
    assert re.fullmatch(r"sound silent since [\d -]*\d\d:\d\d", before["sound"]["text"])

    centre.kill()
    presence("offline")
    centre = network.serve("model", *options)
    presence("online")
    assert statuses(network, healthy | {"sound": "silent"}) == before
    assert centre.stop() == 0
    presence("offline")

    X, y = traffic
    other = FusionClassifier({"radar": [0, 1], "lidar": [2, 3]}, joint=False, random_state=0)
    save(other.fit(X[:150, :4], y[:150]), network.folder / "other")
    network.serve("other", *options)
    statuses(network, {"radar": "silent", "lidar": "silent"})
    client.send(evidence(sensors=["radar", "lidar"]))
    statuses(network, {"radar": "ok", "lidar": "ok"})


def test_a_broker_that_lost_its_retained_messages_gets_them_again(network, saved):
    network.start_broker("persistence false")
    network.serve("model", "--max-age", 1000)
    network.client().send(evidence())
    before = statuses(network, dict.fromkeys(SENSORS, "ok"))
    network.broker.kill()
    network.start_broker("persistence false")
    assert statuses(network, dict.fromkeys(SENSORS, "ok")) == before


def test_a_centre_leaves_the_statuses_of_other_centres_entities(network, saved):
    network.start_broker()
    client, status = network.client(), {"status": "frozen", "since": 1}
    client.send([(f"evifuse/status/{e}/gone", status) for e in ("hall", "attic")], retain=True)
    network.serve("model", "--entity", "hall")
    left = ["evifuse/status/attic/gone"]
    wait_for(lambda: list(network.retained("evifuse/status/#")) == left, "the clearing", 20)


@pytest.mark.parametrize("setting", ["retain_available false", "acl_file {}"])
def test_decisions_go_on_where_status_may_not_be_published(network, saved, setting):
    acl = network.folder / "acl"
    acl.write_text("topic evifuse/evidence/#\ntopic evifuse/decisions/#\n")
    network.start_broker(setting.format(acl))
    centre, client = network.serve("model"), network.client()
    centre.says("Status is not published")
    client.send(evidence())
    assert client.decisions(1)["hall"]["label"] == "car"
    assert centre.stop() == 0


def test_the_need_to_refit_outlasts_a_restart(network, saved, model):
    def needed():
        return json.loads(network.retained(topic := f"{PRESENCE}/refit").get(topic, "{}"))

    network.start_broker()
    centre, client = network.serve("model", "--max-age", 1000), network.client()
    assert wait_for(needed, "the signal")["refit"] is False
    line = np.linspace([0] * 6, [3] * 6)
    between = dict.fromkeys(SENSORS, line[model.assess(line).confidence.argmin(), :2].tolist())
    client.send([m for k in range(400) for m in evidence(str(k), **between)])
    centre.says("needs refitting")
    client.decisions(400)
    wait_for(lambda: needed()["refit"], "the signal", 20)
    before = needed()
    centre.kill()
    network.serve("model", "--max-age", 1000)
    client.send(evidence())
    wait_for(lambda: network.retained("evifuse/status/hall/#"), "a status", 20)
    assert needed() == before


@pytest.mark.parametrize(("share", "changes"), [(0.05, 0), (0.15, 0), (0.29, 1), (0.9, 1)])
def test_the_refit_signal_does_not_flap_even_at_its_threshold(share, changes):
    signal = RefitSignal(0.05)

    def changed(share, missing=()):
        unsure = np.random.default_rng(0).random(30_000) < share
        made = (Decision("e", 0, "a", 1 - u / 2, 0, ("s",), missing, (), None, "") for u in unsure)
        return sum(signal.follow([decision]) for decision in made)

    assert changed(1, missing=("t",)) == 0
    assert changed(share) == changes
    assert changed(0.05) == changes
    assert not signal.needed


def test_passing_entities_leave_a_bounded_number_of_statuses_and_the_table_names_them(model):
    centre = FusionCentre(model)
    announcer = Announcer(
        centre, Connection(Broker.from_url("mqtt://localhost"), print), Topics(), print
    )
    start = time.time()
    for k in range(3000):
        centre.receive(b'{"values": [3, 3]}', start + k, origin=(f"[red]{k}", "radar"))
        if k % 100 == 0:
            announcer.step(centre.decisions(), start + k)
    assert 2000 < len(announcer.faults) <= 1100 * len(SENSORS)
    console = Console(record=True, width=100)
    console.print(_screen([], centre, announcer, 0, ""))
    assert re.search(r"\[red\]\d+: \w+ silent since", console.export_text())


def test_discovery_keeps_names_out_of_templates_and_ids(network, saved):
    network.start_broker()
    stale = {"state_topic": "evifuse/status/hall/gone"}
    centre, client = network.serve("model", "--home-assistant", "--max-age", 1000), network.client()
    client.send(evidence(ODD))
    found = wait_for(
        lambda: len(f := network.retained("homeassistant/#")) == 5 and f, "configs", 20
    )
    wait_for(lambda: '"car"' in str(network.retained("evifuse/class/#")), "the class", 20)
    statuses(network, dict.fromkeys(SENSORS, "ok"))
    held, configs = network.retained(), [json.loads(text) for text in found.values()]
    assert all(re.fullmatch(r"homeassistant/(binary_)?sensor/\w+/\w+/config", t) for t in found)
    assert len({config["unique_id"] for config in configs}) == 5
    assert {config["name"] for config in configs} == {"Decision", "Model", *SENSORS}
    for config in configs:
        assert "7" not in config["value_template"]
        assert config["state_topic"] in held
        assert held[config["availability_topic"]] == "online"

    centre.stop()
    client.send([(max(found).rsplit("/", 2)[0] + "/old/config", stale)], retain=True)
    network.serve("model", "--home-assistant", "--max-age", 1000)
    wait_for(lambda: network.retained("homeassistant/#") == found, "the clearing", 20)


@pytest.mark.skipif(
    not (python := os.environ.get("EVIFUSE_HOME_ASSISTANT")),
    reason="needs EVIFUSE_HOME_ASSISTANT, a Python that has homeassistant and paho-mqtt",
)
def test_home_assistant_itself_shows_the_decision_and_the_problems(network, saved):
    def shows(**expected):
        def shown():
            assert home.process.poll() is None, home.err
            states = json.loads(["{}", *home.out.split("\n")][-2])
            return {name.removeprefix("evifuse "): s for name, s in states.items()} == {
                "main Model" if name == "Model" else f"{ODD} {name}": s
                for name, s in expected.items()
            }

        wait_for(shown, expected, 30)

    network.start_broker()
    script = Path(__file__).with_name("run_home_assistant.py")
    (network.folder / "configuration.yaml").write_text("{}")
    home = network._start([python, script, network.port, network.folder])
    options = ("--home-assistant", "--max-age", 1000, "--deadline", 0.1)
    centre, client = network.serve("model", *options), network.client()
    client.send(evidence(ODD))
    healthy = dict.fromkeys([*SENSORS, "Model"], "off")
    shows(Decision="car", **healthy)
    client.send(evidence(ODD, radar=[6, 6], camera=[6, 6], sound="unavailable"))
    shows(Decision="van", **healthy | {"sound": "on"})
    client.send(evidence(ODD, **dict.fromkeys(SENSORS, "unavailable")))
    shows(Decision="unknown", Model="off", **dict.fromkeys(SENSORS, "on"))
    centre.kill()
    shows(**dict.fromkeys(["Decision", *healthy], "unavailable"))
    assert "mqtt" not in home.err.lower(), home.err

"""`evifuse record`, alone and on a real broker."""

import json
from contextlib import closing

import pytest
from network.mosquitto import wait_for

from evifuse.network.connection import Delivery
from evifuse.network.recorder import Recorder, session_for


def logged(path):
    lines = [json.loads(line) for line in path.read_text().splitlines() if line.endswith("}")]
    return [(line["topic"], line["payload"]) for line in lines]


def test_it_appends_across_a_kill_and_a_torn_line(network, tmp_path):
    network.start_broker()
    log, client = tmp_path / "week.jsonl", network.client("unused")
    command = "record", "--topic", "#", "--topic", "home/#", "-o", log
    client.send([("home/present", b"ON")], retain=True)
    first = network.run(*command).says("Connected")
    unwanted = [("camera/still", b"\xff\xd8\xff"), ("evifuse/decisions/a", {"label": "x"})]
    client.send([*unwanted, ("zigbee2mqtt/desk", {"temperature": 21.3}), ("home/co2", b"612")])
    wait_for(lambda: len(logged(log)) == 3, "three lines")
    first.kill()
    with log.open("a") as file:
        file.write('{"topic":"home/co')

    client.send([("home/co2", b"640")])
    second = network.run(*command).says("Connected")
    client.send([*unwanted, ("home/co2", b"655")])
    wait_for(lambda: len(logged(log)) == 5, "five lines")
    assert second.stop() == 0
    assert logged(log) == [
        ("home/present", "ON"),
        ("zigbee2mqtt/desk", {"temperature": 21.3}),
        *(("home/co2", value) for value in (612, 640, 655)),
    ]
    assert "home/co2" in second.err
    assert "1 binary" in second.err
    assert "1 evifuse's own" in second.err


def test_of_old_messages_only_the_last_that_is_news_is_written(tmp_path):
    def kept(topic, payload):
        return Delivery(topic, payload, 1, False, 0.0, True)

    with closing(Recorder(tmp_path / "log", "evifuse")) as recorder:
        recorder.write([kept("door", b"OPEN")], 10)
        recorder.write([kept("a/status", b"offline"), kept("a/t", b"1")], 1000)
        recorder.write([kept("door", b"OPEN"), kept("a/t", b"2")], 1000.1)
        recorder.write([], 1001)
        assert logged(tmp_path / "log") == [("door", "OPEN"), ("a/t", 2), ("a/status", "offline")]


def test_it_appends_to_no_other_kind_of_file(tmp_path):
    (path := tmp_path / "table.csv").write_text("a,b\n1,2")
    with pytest.raises(ValueError, match="not a plain log"):
        Recorder(path, "evifuse")
    assert path.read_text() == "a,b\n1,2"


def test_filters_are_checked_and_subscribed_to_once(tmp_path):
    filters = ["a/#", "a", "a/+/c", "b/+", "b/c", "b/c/d", "+/x", "$SYS/x", "c/#", "c/+"]
    needed = ["$SYS/x", "+/x", "a/#", "b/+", "b/c/d", "c/#"]
    assert session_for(tmp_path, filters).subscriptions == needed
    for wrong in ("", "a/#/b", "a+/b"):
        with pytest.raises(ValueError, match="not a topic filter"):
            session_for(tmp_path, [wrong])

"""A made-up room, as three kinds of device report it."""

import json

import numpy as np

from evifuse import FusionClassifier, TimelineClassifier
from evifuse.io.recordings.from_messages import read_message_logs
from evifuse.io.recordings.layout import Layout

START = 1_767_225_600
DESK, PLUG, CO2, DOOR = "zigbee2mqtt/desk", "tele/plug/SENSOR", "home/co2", "home/door"


def room(count, seed=0, pace=60.0, start=START):
    """Lines of a log, over `count` of the desk's reports. The class changes every 60."""
    rng, lines = np.random.default_rng(seed), []

    def say(n, topic, payload):
        time = round(start + (n + rng.uniform(0, 0.02)) * pace, 4)
        lines.append({"topic": topic, "time": time, "payload": payload})

    for n in range(count):
        busy = n // 60 % 2
        if n % 60 == 0:
            say(n, "home/present", "ON" if busy else "OFF")
            say(n + 0.05, DOOR, "open" if busy else "closed")
        light, warmth = round(rng.normal(100 + 300 * busy, 40)), round(rng.normal(20 + busy), 2)
        say(n + 0.1, DESK, {"illuminance": light, "temperature": warmth, "battery": 90})
        if n % 2 == 0:
            say(n + 0.4, PLUG, {"ENERGY": {"Power": round(rng.normal(20 + 50 * busy, 8), 1)}})
        if n % 3 == 0:
            say(n + 0.7, CO2, round(rng.normal(500 + 300 * busy, 50), 1))
    return lines


def as_log(lines):
    return "".join(json.dumps(line) + "\n" for line in lines).encode()


def fitted(folder, lines, **options):
    (folder / "log.jsonl").write_bytes(as_log(lines))
    found = read_message_logs([folder / "log.jsonl"], Layout(), "home/present")
    fusion = FusionClassifier(joint=False)
    model = TimelineClassifier(found.sensors, classifier=fusion, random_state=0, **options)
    found.tell(model.fit(found.X, found.labels))
    return model

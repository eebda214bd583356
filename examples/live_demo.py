"""Record, fit and serve on this machine, with the occupancy data played as three kinds of device.

With no argument it starts Mosquitto and does it all. With ``history`` or ``faults`` it only plays
that part, to the broker in EVIFUSE_BROKER.
"""

import csv
import getpass
import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import paho.mqtt.client as paho

EXAMPLES = Path(__file__).resolve().parent
MINUTE = 0.004  # Seconds. The model learns this pace as it would any other.
FREEZE_AT, UNPLUG_AT = "2015-02-12 11:00", "2015-02-13 09:30"
LIGHT, CO2, CLIMATE = "zigbee2mqtt/desk", "office/sensor/co2/state", "tele/climate/SENSOR"
LABEL = "office/present"


def connect(will=None, hear=None):
    """A client whose `will` is a topic. `hear` is given each of evifuse's messages."""
    broker = urlsplit(os.environ.get("EVIFUSE_BROKER", "mqtt://127.0.0.1:1883"))
    client = paho.Client(paho.CallbackAPIVersion.VERSION2)
    if will:
        client.will_set(will, "Offline")
    client.connect(broker.hostname, broker.port or 1883)
    client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    client.loop()
    if hear:
        client.on_message = lambda _, __, message: hear(message.topic, message.payload)
        client.subscribe("evifuse/#")
        client.loop_start()
    return client


def minutes(run, until="9"):
    """The rows of one run, each when its time has come."""
    with (EXAMPLES / "occupancy.csv").open(newline="") as file:
        rows = [r for r in csv.DictReader(file) if r["recording"] == run and r["date"] < until]
    due = time.monotonic()
    for number, row in enumerate(rows):
        due = max(due + MINUTE, time.monotonic() - 5 * MINUTE)  # No rush after a long stall.
        time.sleep(max(due - time.monotonic(), 0))
        yield number, row


def report(hub, climate, number, row):
    """Publish what is due this minute, as Zigbee2MQTT, ESPHome and Tasmota would."""
    if number % 4 == 0:
        light = {"illuminance": float(row["Light"]), "battery": 100 - number // 2000}
        hub.publish(LIGHT, json.dumps(light | {"linkquality": 90 + number % 31}))
    if number % 5 == 0:
        hub.publish(CO2, row["CO2"])
    if number % 10 == 0 and climate:
        readings = {name: float(row[name]) for name in ("Temperature", "Humidity")}
        telemetry = {"Time": row["date"].replace(" ", "T"), "AM2301": readings, "TempUnit": "C"}
        climate.publish(CLIMATE, json.dumps(telemetry))


def history():
    """Six days, in which a switch by the door says whether anyone is in."""
    hub, label = connect(), None
    for number, row in minutes("run 2"):
        if row["Occupancy"] != label:
            hub.publish(LABEL, label := row["Occupancy"])
        report(hub, hub, number, row)
    hub.disconnect()


def faults():
    """Two later days, with no switch. The CO2 meter freezes, and the thermometer is unplugged."""
    latest, statuses, scores = {}, {}, Counter()

    def hear(topic, payload):
        if topic.startswith("evifuse/decisions/"):
            latest.update(json.loads(payload))
        elif topic.startswith("evifuse/status/") and payload.startswith(b"{"):
            change = json.loads(payload)
            statuses[change["sensor"]] = change["status"]

    watcher, hub, climate = connect(hear=hear), connect(), connect(will="tele/climate/LWT")
    stuck, line = None, "{:18}{:10}{:11}{}".format
    print(line("Time", "Truth", "Decision", "Sensors that the centre names"), flush=True)
    for number, row in minutes("run 3", until="2015-02-13 20"):
        if not stuck and row["date"] >= FREEZE_AT:
            stuck = {"CO2": row["CO2"]}
            print("-- The CO2 meter freezes.", flush=True)
        if climate and row["date"] >= UNPLUG_AT:
            climate = climate.socket().close()  # With no goodbye, so the broker sends its will.
            print("-- The thermometer is unplugged.", flush=True)
        report(hub, climate, number, row | (stuck or {}))
        decision = latest.get("label") or "undecided"
        if stuck:
            scores[decision == row["Occupancy"]] += 1
        if number % 120 == 72:  # On every second hour.
            named = ", ".join(f"{s} {kind}" for s, kind in statuses.copy().items() if kind != "ok")
            print(line(row["date"][:16], row["Occupancy"], decision, named), flush=True)
    print(f"Since the first fault, {scores[True] / scores.total():.1%} of the minutes were right.")
    missed = statuses.get(CO2) != "frozen" or statuses.get(CLIMATE) != "silent"
    for client in (watcher, hub):
        client.disconnect()
    if missed:
        sys.exit("The centre did not name both faults.")


def start(stack, command, folder, ready):
    """Start a program, and wait until it says `ready`. Returns the file of what it says."""
    said = folder / "stderr"
    said.unlink(missing_ok=True)
    with said.open("w") as file:
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=file)
    stack.enter_context(process)
    stack.callback(process.terminate)
    while ready not in said.read_text():
        if process.poll() is not None:
            sys.exit(said.read_text())
        time.sleep(0.1)
    return said


def start_broker(stack, folder):
    """Mosquitto with the shipped configuration, on a free port."""
    mosquitto = shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")
    if not mosquitto:
        sys.exit("This needs Mosquitto: apt-get install mosquitto, or brew install mosquitto.")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = (EXAMPLES / "mosquitto.conf").read_text().replace("1883", str(port))
    (folder / "broker.conf").write_text(f"{settings}user {getpass.getuser()}\n")
    start(stack, [mosquitto, "-c", "broker.conf"], folder, " running")
    os.environ["EVIFUSE_BROKER"] = f"mqtt://127.0.0.1:{port}"


def evifuse(arguments):
    print(f"\n$ evifuse {arguments}", flush=True)
    return [sys.executable, "-m", "evifuse", *shlex.split(arguments)]


def main():
    with TemporaryDirectory() as name, ExitStack() as stack:
        start_broker(stack, folder := Path(name))
        with ExitStack() as recording:
            topics = "--topic 'zigbee2mqtt/#' --topic 'tele/#' --topic 'office/#'"
            said = start(recording, evifuse(f"record {topics} -o week.jsonl"), folder, "Connected")
            print("Playing six days of an office, in half a minute.", flush=True)
            history()
        print(said.read_text(), end="")
        fit = evifuse(f"fit week.jsonl --label {LABEL} -o room.evf")
        subprocess.run(fit, cwd=folder, check=True)
        start(stack, evifuse("serve room.evf"), folder, "Connected")
        faults()


if __name__ == "__main__":
    parts = {(): main, ("history",): history, ("faults",): faults}
    try:
        parts.get(tuple(sys.argv[1:]), lambda: sys.exit(__doc__))()
    except KeyboardInterrupt:
        sys.exit(130)

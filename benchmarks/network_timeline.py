"""A timeline model's centre on raw device messages: replay, memory, live rate and latency.

    python benchmarks/network_timeline.py [replay] [memory] [live]

The devices are slow, so each message calls for a decision, which is the dearest case. The live
figures are taken as in `network_live.py`. Needs Linux.
"""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from figures import Figure, show
from network_live import (
    EVIFUSE,
    bare_rate,
    delay_figures,
    enqueue,
    rate_figures,
    start,
    start_broker,
    subscriber,
)

from evifuse import load, save
from evifuse.network import Settings, centre_for
from evifuse.network.journal import Journal

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from network.devices import CO2, DESK, DOOR, PLUG, as_log, fitted, room

MINUTES_A_MONTH, ENTITIES, QUEUED, PACED_SECONDS = 30 * 24 * 60, 10_000, 40_000, 10
PACES = 100, 500  # Messages a second.


def topics(prefix):
    names = {DESK: "desk", PLUG: "plug", CO2: "co2", DOOR: "door"}
    return {sensor: f"{prefix}/evidence-of/+/{name}" for sensor, name in names.items()}


def flags(prefix):
    return [f"--map={sensor}={topic}" for sensor, topic in topics(prefix).items()]


def in_rooms(lines, rooms, prefix="home"):
    mapped = topics(prefix)
    for line in lines:
        for name in range(rooms if line["topic"] in mapped else 0):
            yield line | {"topic": mapped[line["topic"]].replace("+", str(name))}


def resident():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def prepare(folder):
    save(fitted(folder, room(2_400)), folder / "model")


def replay(folder):
    """Whole runs from file to file, start-up included."""
    lines = list(in_rooms(room(5_400, seed=1), 100))
    (folder / "log").write_bytes(as_log(lines))
    command = [*EVIFUSE, "replay", folder / "model", folder / "log", "-o", folder / "out"]
    began = time.perf_counter()
    subprocess.run([*command, *flags("home")], check=True, capture_output=True)
    rate = len(lines) / (time.perf_counter() - began)
    yield Figure("timeline model: replay of device messages", rate, "messages a second", 30_000)


def memory(folder):
    """A centre with its journal, in this process."""

    def sizes(lines, rooms, path):
        centre = centre_for(load(folder / "model"), Settings(topics=topics("home")))
        journal, found = Journal(path, centre, 0), [resident()]
        for number, line in enumerate(in_rooms(lines, rooms), 1):
            centre.hear(line["topic"], line["payload"], line["time"])
            if number % 1000 == 0:
                journal.delivered(number for number, _ in journal.commit(centre.decisions()))
                centre.statuses()
                found.append(resident())
        each = centre.model.stream().save(0).nbytes
        journal.close()
        return found, each, path.stat().st_size / 2**20

    found, each, stored = sizes(room(6), ENTITIES, folder / "many")
    yield Figure(f"{ENTITIES:,} entities: added memory", found[-1] - found[0], "MiB")
    yield Figure(f"{ENTITIES:,} entities: their windows", ENTITIES * each / 2**20, "MiB")
    yield Figure(f"{ENTITIES:,} entities: the journal", stored, "MiB")
    found, _, stored = sizes(room(MINUTES_A_MONTH), 2, folder / "month")
    yield Figure("a month of 2 rooms: memory after a day", found[len(found) // 30], "MiB")
    yield Figure("a month of 2 rooms: memory at the end", found[-1], "MiB")
    yield Figure("a month of 2 rooms: the journal", stored, "MiB")


def live(folder, paced_seconds=PACED_SECONDS):
    def messages(prefix, lines, rooms):
        return [
            (x["topic"], json.dumps(x["payload"]).encode()) for x in in_rooms(lines, rooms, prefix)
        ]

    def serve(stack, prefix, stdout=subprocess.DEVNULL):
        options = ["--broker", f"127.0.0.1:{port}", "--prefix", prefix, *flags(prefix)]
        command = [*EVIFUSE, "serve", folder / "model", *options]
        centre = start(stack, command, stdout=stdout, stderr=subprocess.PIPE)
        if stdout != subprocess.PIPE:
            next(line for line in centre.stderr if line.startswith(b"Connected"))
        return centre

    with ExitStack() as whole:
        port = start_broker(whole, folder)
        for pace in PACES:
            prefix, sent, heard = f"paced{pace}", [], []
            with ExitStack() as stack:
                serve(stack, prefix)
                client = subscriber(port, prefix, f"{prefix}/decisions/#")
                client.on_message = lambda *_, heard=heard: heard.append(time.time())
                began = time.time()
                for n, message in enumerate(
                    messages(prefix, room(30), 100)[: pace * paced_seconds]
                ):
                    while (wait := began + n / pace - time.time()) > 0:
                        client.loop(wait)
                    sent.append(time.time())
                    client.publish(*message, 1)
                while len(heard) < len(sent) and time.time() < began + paced_seconds + 30:
                    client.loop(0.01)
                client.disconnect()
            if len(heard) != len(sent):
                sys.exit(f"{len(sent):,} messages led to {len(heard):,} decisions.")
            delays = np.array(heard) - sent
            yield from delay_figures("timeline model", pace, delays, most_ms=10)

        queue = messages("queue", room(QUEUED // 150), 100)[:QUEUED]
        bare = bare_rate(port, "bare", [(f"bare/evidence/{t}", payload) for t, payload in queue])
        with ExitStack() as stack:
            serve(stack, "queue")
        enqueue(port, queue)
        with ExitStack() as stack:
            centre = serve(stack, "queue", subprocess.PIPE)
            first = decided = centre.stdout.read1(1 << 24).count(b"\n")
            began = time.perf_counter()
            while decided < len(queue) and (chunk := centre.stdout.read1(1 << 24)):
                decided += chunk.count(b"\n")
            rate = (decided - first) / (time.perf_counter() - began)
        yield from rate_figures("timeline model", rate, bare)


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        prepare(Path(name))
        for part in (replay, memory, live):
            if part.__name__ in sys.argv or len(sys.argv) == 1:
                show(part.__name__.upper(), part(Path(name)))

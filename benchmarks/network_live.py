"""`evifuse serve` through Mosquitto on loopback, with its journal on: rate and latency.

Rate: the broker queues the messages for an absent subscriber, which is then timed from its first
message to its last, so that the publisher's speed does not count. A bare paho subscriber, which
only counts, drains the same queue in the same way.

Latency: from publishing an entity's last evidence to receiving its decision from the broker.
"""

import gc
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import paho.mqtt.client as paho
import polars as pl
from figures import Figure, show, speed_up

from evifuse import FusionClassifier, save
from evifuse.models.part import SensorPart
from evifuse.network import Node
from evifuse.network.broker import Broker
from evifuse.network.connection import WINDOW, Connection

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from network.mosquitto import EXAMPLES, Network

EVIFUSE = [sys.executable, "-m", "evifuse"]
ROWS, ENTITIES, ROUNDS, PACE, PACED_SECONDS = 5_000, 1_000, 3, 1_000, 10


def start(stack, command, **streams):
    process = stack.enter_context(subprocess.Popen(list(map(str, command)), **streams))
    stack.callback(process.terminate)
    return process


def start_broker(stack, folder):
    """Mosquitto with the shipped configuration, on a free port, which is returned."""
    stack.callback((network := Network(folder)).close)
    network.start_broker()
    return network.port


def evidence(model, X, prefix, rows, entities):
    X = X[np.arange(rows) % len(X)]
    times = time.time() - 1 + np.arange(rows) / rows
    parts = SensorPart.all_of(model)
    payloads = [Node(part).messages(X[part.columns].to_numpy(), times) for part in parts]
    return [
        (f"{prefix}/evidence/{part.sensor}/{row % entities}", own[row])
        for row in range(rows)
        for part, own in zip(parts, payloads, strict=True)
    ]


def enqueue(port, messages):
    connection = Connection(Broker("127.0.0.1", port), lambda text: None)
    for message in messages:
        connection.publish(*message)
    while connection.unconfirmed:
        connection.poll(0.1)
    connection.close()


def subscriber(port, name, topic):
    client, subscribed = paho.Client(paho.CallbackAPIVersion.VERSION2, name, protocol=5), []
    client.on_subscribe = lambda *_: subscribed.append(True)
    properties = paho.Properties(paho.PacketTypes.CONNECT)
    properties.SessionExpiryInterval, properties.ReceiveMaximum = 600, WINDOW
    client.connect("127.0.0.1", port, clean_start=False, properties=properties)
    client.socket().setsockopt(paho.socket.IPPROTO_TCP, paho.socket.TCP_NODELAY, 1)
    client.subscribe(topic, 1)
    while not subscribed:
        client.loop()
    return client


def serve(stack, folder, port, prefix, stdout=subprocess.DEVNULL):
    options = ["--broker", f"127.0.0.1:{port}", "--prefix", prefix, "--max-age", 600]
    command = [*EVIFUSE, "serve", folder / "model", *options]
    centre = start(stack, command, stdout=stdout, stderr=subprocess.PIPE)
    # A centre with a backlog fills a pipe before it reports that it is connected.
    piped = stdout == subprocess.PIPE
    if not piped and not any(line.startswith(b"Connected") for line in centre.stderr):
        sys.exit("The centre did not start.")
    return centre


def bare_rate(port, prefix, messages):
    client, arrivals = subscriber(port, prefix, f"{prefix}/evidence/#"), []
    client.disconnect()
    enqueue(port, messages)

    def count(*_):
        arrivals.append(time.perf_counter())
        if len(arrivals) == len(messages):
            client.disconnect()

    client.on_message = count
    client.reconnect()
    client.loop_forever()
    return len(messages) / (arrivals[-1] - arrivals[0])


def centre_rate(folder, port, prefix, messages):
    with ExitStack() as stack:
        serve(stack, folder, port, prefix)
    enqueue(port, messages)
    with ExitStack() as stack:
        output = serve(stack, folder, port, prefix, subprocess.PIPE).stdout
        first, began = output.read1(1 << 24).count(b"\n"), time.perf_counter()
        decided = first
        while decided < ROWS and (chunk := output.read1(1 << 24)):
            decided += chunk.count(b"\n")
        return len(messages) * (decided - first) / ROWS / (time.perf_counter() - began)


def latencies(folder, port, messages):
    sent, heard = {}, {}
    with ExitStack() as stack:
        serve(stack, folder, port, "paced")
        client = subscriber(port, "paced", "paced/decisions/#")
        client.on_message = lambda _, __, message: heard.setdefault(
            message.topic.rpartition("/")[2], time.perf_counter()
        )
        gc.freeze()  # A pause here would be charged to the centre.
        began = time.perf_counter()
        for number, (topic, payload) in enumerate(messages):
            while (wait := began + number / PACE - time.perf_counter()) > 0:
                client.loop(wait)
            sent[topic.rpartition("/")[2]] = time.perf_counter()
            client.publish(topic, payload, 1)
        while len(heard) < len(sent) and time.perf_counter() < began + PACED_SECONDS + 30:
            client.loop(0.01)
        client.disconnect()
    return np.array([heard[entity] - moment for entity, moment in sent.items()])


def delay_figures(model, pace, delays, most_ms):
    p50, p99 = np.percentile(1000 * delays, [50, 99])
    name = f"{model}: serve at {pace:,} messages a second"
    yield Figure(f"{name}, median delay", p50, "ms")
    yield Figure(f"{name}, p99 delay", p99, "ms", most=most_ms)


def rate_figures(model, ours, bare):
    yield Figure(f"{model}: serve", ours, "messages a second")
    yield speed_up(f"{model}: serve, beside a bare paho subscriber", 1 / ours, 1 / bare, 0.5)


def figures(paced_seconds=PACED_SECONDS, rounds=ROUNDS):
    table = pl.read_csv(EXAMPLES / "landsat.csv")
    X = table.drop("label", "split")
    model = FusionClassifier(joint=False, random_state=0).fit(X, table["label"])
    with TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        save(model, folder / "model")
        port = start_broker(stack, folder)
        rows = PACE * paced_seconds // len(model.sensors_)
        delays = latencies(folder, port, evidence(model, X, "paced", rows, rows))
        yield from delay_figures("table model", PACE, delays, most_ms=20)
        for turn in range(rounds):
            prefix = f"bare{turn}"
            bare = bare_rate(port, prefix, evidence(model, X, prefix, ROWS, ENTITIES))
            prefix = f"centre{turn}"
            ours = centre_rate(folder, port, prefix, evidence(model, X, prefix, ROWS, ENTITIES))
            yield from rate_figures("table model", ours, bare)


if __name__ == "__main__":
    show("LIVE", figures())

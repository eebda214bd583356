"""A live network on this machine: a broker, a centre, and a node for each Landsat band.

One node is killed midway. The centre goes on deciding, and lists that band as missing.
"""

import csv
import getpass
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import paho.mqtt.client as paho

EXAMPLES = Path(__file__).resolve().parent
EVIFUSE = [sys.executable, "-m", "evifuse"]
BANDS = ["band1", "band2", "band3", "band4"]
SECONDS, PATCHES_A_SECOND = 16, 5


def start(stack, command, **streams):
    process = stack.enter_context(subprocess.Popen(list(map(str, command)), **streams))
    stack.callback(process.terminate)
    return process


def start_broker(stack, folder):
    """Mosquitto with the shipped configuration, on a free port, which is returned."""
    mosquitto = shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")
    if not mosquitto:
        sys.exit("This needs Mosquitto: apt-get install mosquitto, or brew install mosquitto.")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = (EXAMPLES / "mosquitto.conf").read_text().replace("1883", str(port))
    (folder / "broker.conf").write_text(f"{settings}user {getpass.getuser()}\nlog_type error\n")
    start(stack, [mosquitto, "-c", "broker.conf"], cwd=folder)
    return port


def wait_for_centre(port, sensors):
    """A broker discards what nobody has subscribed to, so ask until a centre answers."""
    client, answers = paho.Client(paho.CallbackAPIVersion.VERSION2), []
    client.on_connect = lambda *_: client.subscribe("evifuse/decisions/#")
    client.on_message = lambda *_: answers.append(True)
    client.connect_async("127.0.0.1", port)
    client.loop_start()
    for _ in range(300):
        time.sleep(0.2)
        if answers:
            client.disconnect()
            return
        for sensor in sensors:
            client.publish(f"evifuse/evidence/{sensor}/hello", '{"values": "unavailable"}')
    sys.exit("The centre did not start.")


def fit(folder):
    """Fit on the training rows, and return the test rows."""
    with (EXAMPLES / "landsat.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    with (folder / "train.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, [c for c in rows[0] if c != "split"], extrasaction="ignore")
        writer.writeheader()
        writer.writerows(row for row in rows if row["split"] == "train")
    command = ["fit", "train.csv", "--label", "label", "--decision-level", "-o", "model"]
    subprocess.run([*EVIFUSE, *command], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return [row for row in rows if row["split"] == "test"]


def send(node, band, entity, row):
    values = ", ".join(value for name, value in row.items() if name.startswith(band))
    print(f'{{"entity": "{entity}", "values": [{values}]}}', file=node.stdin, flush=True)


def main():
    with TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        rows = fit(folder)
        port = start_broker(stack, folder)
        common = [folder / "model", "--broker", f"mqtt://127.0.0.1:{port}"]
        start(stack, [*EVIFUSE, "serve", *common])
        pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        nodes = {
            b: start(stack, [*EVIFUSE, "node", *common, "--sensor", b], **pipes) for b in BANDS
        }
        for band, node in nodes.items():
            if not any(line.startswith("Connected") for line in node.stderr):
                sys.exit(f"The node for {band} did not start.")
        wait_for_centre(port, BANDS)

        patches = rows[:: len(rows) // (SECONDS * PATCHES_A_SECOND)]
        for number, row in enumerate(patches):
            if number == len(patches) // 2:
                nodes.pop("band3").kill()
            for band, node in nodes.items():
                send(node, band, f"patch-{number}", row)
            time.sleep(1 / PATCHES_A_SECOND)
        time.sleep(1.5)  # The last patches wait out their deadline.


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)

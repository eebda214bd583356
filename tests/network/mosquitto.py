"""A real broker on loopback, and the programs that talk to it."""

import getpass
import json
import os
import shutil
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE, Popen
from threading import Thread

import paho.mqtt.client as paho
from forks import Fork

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
EVIFUSE = [sys.executable, "-m", "evifuse"]
MOSQUITTO = shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")


def wait_for(condition, what, seconds=90):
    give_up = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < give_up, f"gave up waiting for {what}"
        time.sleep(0.01)
    return result


class Program:
    """`evifuse` is forked, unless the test needs a `fresh` interpreter, with its start and end."""

    def __init__(self, command, stem, stdout=None, fresh=False, **environment):
        self._out, self._err = stem.with_suffix(".out"), stem.with_suffix(".err")
        command = list(map(str, command))
        place = {"cwd": stem.parent, "env": os.environ | environment}
        with self._out.open("wb") as out, self._err.open("wb") as err:
            streams = {"stdin": PIPE, "stdout": stdout or out.fileno(), "stderr": err.fileno()}
            if command[:3] == EVIFUSE and not (fresh or stdout):
                self.process = Fork(command[3:], **streams, **place)
            else:
                self.process = Popen(command, **streams, **place)

    @property
    def out(self):
        return self._out.read_text()

    @property
    def err(self):
        return self._err.read_text()

    def says(self, text, times=1):
        def said():
            ended = self.process.poll() is not None
            return self.err.count(text) >= times or ended

        wait_for(said, text)
        assert self.err.count(text) >= times, self.err
        return self

    def write(self, lines):
        self.process.stdin.write("".join(json.dumps(line) + "\n" for line in lines).encode())
        self.process.stdin.flush()

    def wait(self):
        with suppress(BrokenPipeError):
            self.process.stdin.close()
        return self.process.wait(90)

    def stop(self):
        self.process.terminate()
        return self.wait()

    def kill(self):
        self.process.kill()
        self.wait()


class Network:
    """The shipped configuration on a free port. `close` ends all that it started."""

    def __init__(self, folder):
        self.folder, self._programs, self._clients = folder, [], []
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.url = f"mqtt://127.0.0.1:{self.port}"

    def start_broker(self, *settings, anonymous=True):
        text = (EXAMPLES / "mosquitto.conf").read_text().replace("1883", str(self.port))
        text = text if anonymous else text.replace("allow_anonymous true", "")
        for setting in settings:
            text = text.replace(f"\n{setting.split()[0]} ", "\n#")
        path = self.folder / "mosquitto.conf"
        path.write_text("\n".join([text, f"user {getpass.getuser()}", *settings, ""]))
        self.broker = self._start([MOSQUITTO, "-c", path]).says(" running")

    def run(self, *arguments, **environment):
        command = [*EVIFUSE, *arguments]
        return self._start(
            command if "--broker" in arguments else [*command, "--broker", self.url], **environment
        )

    def serve(self, *arguments, **environment):
        return self.run("serve", *arguments, **environment).says("Connected")

    def client(self, topic="evifuse/decisions/#", login=None):
        self._clients.append(Client(self.port, f"client{len(self._clients)}", topic, login))
        return self._clients[-1]

    def retained(self, topic="#"):
        """What a new subscriber is given, as text by topic."""
        found, done = {}, []
        client = paho.Client(paho.CallbackAPIVersion.VERSION2)
        client.on_message = lambda _, __, m: (
            m.retain and found.update({m.topic: m.payload.decode()})
        )
        client.on_unsubscribe = lambda *_: done.append(True)
        client.connect("127.0.0.1", self.port)
        client.subscribe(topic)
        client.unsubscribe(topic)
        while not done:
            assert not client.loop()
        client.disconnect()
        return found

    def close(self):
        for client in self._clients:
            client.paho.disconnect()
        for program in self._programs:
            program.kill()

    def _start(self, command, **environment):
        stem = self.folder / f"program{len(self._programs)}"
        self._programs.append(Program(command, stem, **environment))
        return self._programs[-1]


class Relay:
    """A link to the broker that can be cut. As old brokers do, it never passes on a DISCONNECT."""

    def __init__(self, port):
        self._port, self._links = port, []
        self._server = socket.create_server(("127.0.0.1", 0))
        self.url = f"mqtt://127.0.0.1:{self._server.getsockname()[1]}"

    def __enter__(self):
        Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._links.append(self._server)
        self.cut()

    def cut(self):
        while self._links:
            with self._links.pop() as link, suppress(OSError):
                link.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with suppress(OSError):
            while True:
                near = self._server.accept()[0]
                far = socket.create_connection(("127.0.0.1", self._port))
                self._links += [near, far]
                for ends in ((near, far), (far, near)):
                    ends[1].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    Thread(target=self._copy, args=ends, daemon=True).start()

    def _copy(self, source, sink):
        with suppress(OSError, IndexError), source.makefile("rb") as stream:
            while (head := stream.read(2))[0] != 0xE0:
                while head[-1] > 127:
                    head += bytes([stream.read(1)[0]])
                size = sum((byte & 127) << 7 * k for k, byte in enumerate(head[1:]))
                sink.sendall(head + stream.read(size))
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)


class Client:
    """Plain paho with a lasting session, sharing no code with the product."""

    def __init__(self, port, name, topic, login):
        self.heard, subscribed = [], []
        self.paho = client = paho.Client(paho.CallbackAPIVersion.VERSION2, name, False)
        client.on_message = lambda _, __, m: self.heard.append((m.topic, json.loads(m.payload)))
        client.on_subscribe = lambda *_: subscribed.append(True)
        client.reconnect_delay_set(0.1, 0.2)
        if login:
            client.username_pw_set(*login)
        client.connect("127.0.0.1", port)
        client.subscribe(topic, 1)
        client.loop_start()
        wait_for(lambda: subscribed, "the subscription")

    def send(self, messages, retain=False):
        """Publish (topic, body) pairs, and wait until the broker has them."""
        receipts = [
            self.paho.publish(topic, body if type(body) is bytes else json.dumps(body), 1, retain)
            for topic, body in messages
        ]
        wait_for(lambda: all(r.is_published() for r in receipts[-1:]), "acknowledgements")

    def decisions(self, entities, where=lambda decision: True):
        """The latest decision of each entity, once that many have one that meets `where`."""

        def latest():
            found = {d["entity"]: d for _, d in list(self.heard) if where(d)}
            return len(found) >= entities and found

        return wait_for(latest, f"decisions on {entities} entities")

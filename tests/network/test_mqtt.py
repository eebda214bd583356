"""`serve` and `node` as processes, against Mosquitto."""

import json
import random
import socket
import subprocess
import time

import numpy as np
import pandas as pd
import pytest
from network.mosquitto import EXAMPLES, wait_for

from evifuse import FusionClassifier, save
from evifuse.models.part import SensorPart
from evifuse.network import Node
from evifuse.network.broker import Broker
from evifuse.network.connection import BrokerError, Connection, Session
from evifuse.network.topics import Topics

PATIENT = ("--deadline", 200, "--max-age", 1000)
SECRET = "correct-horse"


def readings(model, X, start=0, prefix="evifuse"):
    now = time.time()
    return [
        (f"{prefix}/evidence/{sensor}/{row}", {"time": now, "values": x[own].tolist()})
        for row, x in enumerate(X, start)
        for sensor, own in model.sensors_.items()
    ]


def labels(decisions):
    return [decisions[str(row)]["label"] for row in range(len(decisions))]


def test_stream_equals_batch_on_eleven_sensit_nodes_shuffled_and_duplicated(network, shared):
    table = pd.read_csv(shared / "data/sensit_nodes.csv")
    X = table.filter(regex=r"^n(01|5[1-689]|6[01])\.")
    model = FusionClassifier(joint=False, random_state=0).fit(X[::2], table["label"][::2])
    assert len(model.sensors_) == 11
    save(model, network.folder / "model")
    X, messages = X[1::4], []
    for part in SensorPart.all_of(model):
        payloads = Node(part).messages(X[part.columns].to_numpy(), [time.time()] * len(X))
        messages += [(f"evifuse/evidence/{part.sensor}/{i}", p) for i, p in enumerate(payloads)]
    messages += messages[::3]
    random.Random(0).shuffle(messages)
    network.start_broker()
    centre, client = network.serve("model", *PATIENT), network.client()
    client.send(messages)

    decisions, batch = client.decisions(len(X)), model.assess(X)
    assert labels(decisions) == np.where(batch.decided, batch.label, None).tolist()
    confidence = np.array([decisions[str(i)]["confidence"] for i in range(len(X))], float)
    assert confidence[batch.decided] == pytest.approx(batch.proba.max(1)[batch.decided], abs=2e-3)
    assert centre.stop() == 0
    assert [json.loads(line) for line in centre.out.splitlines()] == [d for _, d in client.heard]
    assert len(client.heard) == len(X)
    assert "duplicate" in centre.err


def test_a_killed_centre_loses_nothing_and_the_shipped_queue_drops_nothing(
    network, model, saved, traffic
):
    X = np.tile(traffic[0], (4, 1))
    messages = readings(model, X)
    last_words = messages[2::3]  # Held back, so that open rounds exist only in the journal.
    network.start_broker()
    centre, client = network.serve(saved, *PATIENT), network.client()
    client.send(messages[0::3] + messages[1::3] + last_words[:10])
    client.decisions(10)
    client.send(last_words[10:600])
    centre.kill()
    client.send(last_words[600:])  # More than a default Mosquitto would queue.
    network.serve(saved, *PATIENT)

    decisions = client.decisions(len(X))
    assert labels(decisions) == model.predict(X).tolist()
    assert not any(decision["missing"] for decision in decisions.values())
    assert len({decision["id"] for _, decision in client.heard}) == len(X)


def test_node_and_centre_outlive_a_late_broker_and_its_restart(network, model, saved, traffic):
    X = traffic[0]
    lines = [{"entity": row, "values": x[:2].tolist()} for row, x in enumerate(X)]
    centre = network.run("serve", saved, "--expect", "radar")
    node = network.run("node", saved, "--sensor", "radar", "--rate", 1000)
    centre.says("No broker")
    network.start_broker()
    centre.says("Connected")
    client = network.client()
    node.write(lines[:400])
    client.decisions(20)
    network.broker.stop()
    node.write(lines[400:])
    network.start_broker()

    assert node.wait() == 0
    alone = np.where(np.arange(6) < 2, X, np.nan)
    assert labels(client.decisions(len(X))) == model.predict(alone).tolist()
    assert centre.stop() == 0
    assert "Accepted 600 " in centre.err
    assert "Lost" not in centre.err


def test_faulty_nodes_old_messages_and_odd_names(network, saved):
    network.start_broker()
    client, car = network.client(), {"values": [3, 3]}
    client.send([("evifuse/evidence/radar/old", car | {"time": time.time() - 3600})], retain=True)
    client.send([("evifuse/evidence/radar/undated", car)], retain=True)
    centre = network.serve(saved, "--deadline", 2)
    odd = "a%2Fb%2B%23%25 é"
    client.send(
        [("evifuse/evidence/radar", car), ("evifuse/evidence/radar/big", b" " * 70_000)]
        + [("evifuse/evidence/%1B[2J/e", car), ("evifuse/evidence/radar/e", b"\xff")] * 50
        + [
            (f"evifuse/evidence/{s}/{e}", car)
            for s in ("radar", "camera")
            for e in ("dead", "lie", odd)
        ]
        + [("evifuse/evidence/sound/lie", {"values": [90, -90]})]
    )

    decisions = client.decisions(3)
    assert {name: d["label"] for name, d in decisions.items()} == dict.fromkeys(
        ["dead", "lie", "a/b+#% é"], "car"
    )
    assert decisions["dead"]["missing"] == ["sound"]
    assert decisions["lie"]["distrusted"] + decisions["lie"]["missing"] == ["sound"]
    assert f"evifuse/decisions/{odd}" in dict(client.heard)
    assert centre.stop() == 0
    for count in ("expired 1", "oversized 1", "wrong topic 1", "unknown sensor 50", "malformed 51"):
        assert count in centre.err
    assert centre.err.count("Refused") < 15
    assert "\x1b" not in centre.err


def test_centres_share_entities_from_an_exported_part_and_a_table(network, saved):
    network.start_broker()
    export = network.run("node", saved, "--sensor", "radar", "--export", "part")
    centres = {e: network.run("serve", saved, "--expect", "radar", "--entity", e) for e in "a#"}
    assert export.wait() == 0
    (network.folder / "rows.csv").write_text("entity,x0,x1\na,0,0\n#,6,6\nb,3,3\na,0,0\n")
    for centre in centres.values():
        centre.says("Connected")
    printer = network.run("node", "part", "rows.csv", "--print")
    node = network.run("node", "part", "rows.csv")

    assert node.wait() == printer.wait() == 0, node.err
    assert "no subscriber for 1 " in node.err
    assert [json.loads(line)["entity"] for line in printer.out.splitlines()] == list("a#ba")
    for entity, expected in {"a": ["bus", "bus"], "#": ["van"]}.items():
        centre = centres[entity]
        wait_for(lambda c=centre, n=expected: c.out.count("\n") == len(n), "decisions")
        assert centre.stop() == 0
        assert [json.loads(line)["label"] for line in centre.out.splitlines()] == expected
        assert "Lost" not in centre.err


def test_logins_and_access_rules(network, saved):
    passwords = network.folder / "passwords"
    passwords.write_text("".join(f"{user}:{SECRET}\n" for user in ("centre", "radar", "viewer")))
    subprocess.run(["mosquitto_passwd", "-U", passwords], check=True)
    rules = f"acl_file {EXAMPLES / 'mosquitto.acl'}"
    network.start_broker(f"password_file {passwords}", rules, anonymous=False)
    (network.folder / "secret").write_text(f"{SECRET}\n")
    login = ("--username", "radar", "--password-file", "secret")
    honest, impostor = (
        network.run("node", saved, "--sensor", s, *login) for s in ("radar", "sound")
    )
    wrong = network.run("serve", saved, "--username", "x", "--prefix", "x", EVIFUSE_PASSWORD=SECRET)
    centre = network.serve(saved, "--username", "centre", EVIFUSE_PASSWORD=SECRET)
    viewer = network.client(login=("viewer", SECRET))
    for node in (honest, impostor):
        node.write([{"entity": "e", "values": [3, 3]}])

    assert (honest.wait(), impostor.wait(), wrong.wait()) == (0, 1, 1)
    assert "refused a message on evifuse/evidence/sound/e: Not authorized" in impostor.err
    assert "refused the login" in wrong.err
    assert viewer.decisions(1)["e"]["sensors"] == ["radar"]
    assert centre.stop() == 0
    assert not any(SECRET in p.out + p.err for p in (honest, impostor, wrong, centre))


def log_in(broker, session=None):
    connection = Connection(broker, lambda text: None, session)
    try:
        wait_for(lambda: connection.poll(0.01) or connection.ready, "the login")
    finally:
        connection.close()


def test_tls_checks_the_certificate_and_its_name(network):
    def certificate(name):
        cert, key = network.folder / f"{name}.pem", network.folder / f"{name}.key"
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
        names = ["-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1"]
        command = [*request.split(), *names, "-out", cert, "-keyout", key]
        subprocess.run(command, check=True, capture_output=True)
        return cert, key

    (cert, key), (own, own_key) = certificate("broker"), certificate("client")
    network.start_broker(
        f"certfile {cert}", f"keyfile {key}", f"cafile {own}", "require_certificate true"
    )

    def tls(host, ca_file):
        url = f"mqtts://{host}:{network.port}"
        return Broker.from_url(url, ca_file=ca_file, cert_file=own, key_file=own_key)

    log_in(tls("127.0.0.1", cert), Session("centre", ["evifuse/#"], 100))
    for host, authority in [("127.0.0.1", own), ("127.0.0.1", None), ("localhost", cert)]:
        with pytest.raises(BrokerError, match="certificate verify failed"):
            log_in(tls(host, authority))


def test_a_refused_subscription_is_an_error():
    """Mosquitto's access file never refuses one, so a scripted broker does."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        broker = Broker("127.0.0.1", server.getsockname()[1])
        connection = Connection(broker, print, Session("centre", ["a"], 100))
        connection.poll(0)
        with server.accept()[0] as peer:
            peer.sendall(bytes.fromhex("2003000000 900400010087"))  # CONNACK, SUBACK.
            with pytest.raises(BrokerError, match="refused the subscription: Not authorized"):
                wait_for(lambda: connection.poll(0.01), "the refusal", 10)
        connection.close()


@pytest.mark.parametrize(
    "url",
    [f"mqtt://me:{SECRET}@localhost", f"me:{SECRET}/#@localhost", f"mqtt://localhost:{SECRET}"],
)
def test_a_password_in_the_url_is_refused_and_not_repeated(url):
    with pytest.raises(ValueError, match="broker") as error:
        Broker.from_url(url)
    assert SECRET not in str(error.value)


def test_a_password_does_not_leave_the_machine_in_the_clear():
    with pytest.raises(ValueError, match="unencrypted"):
        Broker.from_url("mqtt://broker.invalid", username="me", password=SECRET)
    assert SECRET not in repr(Broker.from_url("mqtt://me@localhost", password=SECRET))


@pytest.mark.parametrize("name", ["a/b", "+", "#", "%2F", "\0\n", "ü:1 ", "\uffff"])
def test_any_name_is_one_topic_level(name):
    topic = Topics("site/1").evidence(name, name)
    assert topic.count("/") == 4
    assert topic.isprintable()
    assert not {"+", "#"} & set(topic)
    assert Topics("site/1").origin(topic) == (name, name)


def test_centres_on_different_topics_have_different_sessions():
    assert len({t.session for t in (Topics("a"), Topics("b"), Topics("a", ("e",)))}) == 3
    assert Topics("a", ("e", "f")).session == Topics("a", ("f", "e")).session


def test_a_node_reports_bad_lines_and_stops_on_request_with_its_input_open(network, saved):
    network.start_broker()
    listener = network.client("evifuse/evidence/#")
    node = network.run("node", saved, "--sensor", "radar", "--entity", "e", fresh=True)
    node.write([{"values": [1]}, {"sensor": "sound", "values": [0, 0]}, {"values": [3, 3]}])
    wait_for(lambda: listener.heard, "the report")
    node.process.terminate()

    assert node.process.wait(60) == 0
    assert [topic for topic, _ in listener.heard] == ["evifuse/evidence/radar/e"]
    assert "line 1: bad readings: expected 2 values, got 1" in node.err
    assert "sent for radar: 1. Lines refused: 1." in node.err

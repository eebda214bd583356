"""The centre and the node when the broker, the link, the disk or a reader lets them down."""

import json
import os
import resource
import socket
import subprocess
import sys
import time

import pytest
from network.mosquitto import Relay, wait_for

from evifuse.cli.outlet import Outlet
from evifuse.network.broker import Broker
from evifuse.network.connection import BrokerError, Connection, Session
from evifuse.network.stamps import Stamps

RADAR = ("--expect", "radar")
CAR, VAN = {"values": [3, 3]}, {"values": [6, 6]}


def undated(entities, body=CAR):
    return [(f"evifuse/evidence/radar/{entity}", body) for entity in entities]


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_undated_messages_outlast_a_quick_restart_in_their_order(network, saved, end):
    network.start_broker()
    centre, client = network.serve(saved, *RADAR, "--max-age", 1000), network.client()
    client.send(undated([0]))
    client.decisions(1)
    getattr(centre, end)()
    client.send(undated(range(50)) + undated(range(50), VAN))
    restarted = time.time()
    network.serve(saved, *RADAR, "--max-age", 1000)

    decisions = client.decisions(50, lambda decision: decision["label"] == "van")
    assert all(decision["time"] < restarted for decision in decisions.values())


@pytest.mark.parametrize("broker_restarts", [False, True])
def test_no_part_of_a_long_stale_backlog_passes_for_fresh(network, saved, broker_restarts):
    network.start_broker()
    options, client = (*RADAR, "--max-age", 3), network.client()
    network.serve(saved, *options).stop()
    client.send(undated(range(6000)))
    if broker_restarts:
        network.broker.stop()
        network.start_broker()
    time.sleep(3)
    centre = network.serve(saved, *options)
    wait_for(lambda: client.send(undated(["new"])) or time.sleep(0.2) or client.heard, "a decision")

    assert centre.stop() == 0
    assert {json.loads(line)["entity"] for line in centre.out.splitlines()} == {"new"}
    assert "may have been queued" in centre.err


def test_a_stamp_bounds_the_wait_across_runs_and_stalls():
    start = (2**28 - 1) * 7 - 1  # The identifiers come round a second later.
    stamps, next_run = Stamps(), Stamps()
    stamp = stamps.issue(start)
    assert stamps.queued_since(stamp, start + 0.5) is None
    assert stamps.queued_since(stamp, start + 90) == start
    for run in (stamps, next_run):
        run.issue(start + 90)
        assert run.queued_since(stamp, start + 90) == start
    assert next_run.inherited(start)
    assert not stamps.inherited(start)


def test_renewed_subscriptions_do_not_repeat_retained_messages(network, saved):
    network.start_broker("log_type all")
    network.client().send(undated(["kept"]), retain=True)
    centre = network.serve(saved)
    network.broker.says("Sending SUBACK to evifuse", 3)
    assert centre.stop() == 0
    assert "Refused 1 message: malformed 1" in centre.err


@pytest.mark.parametrize(
    "before", [("--entity", "a"), (), ("--prefix", "old")], ids=["entity", "all", "prefix"]
)
def test_a_session_drops_the_subscriptions_of_its_earlier_options(network, saved, before):
    network.start_broker("log_type all")
    client, options = network.client(), (saved, *RADAR, "--client-id", "centre")
    network.serve(*options, *before).stop()
    stray = [("old/evidence/radar/a", CAR), *undated("a")]
    client.send(stray)
    centre = network.serve(*options, "--entity", "b")
    network.broker.says("Sending UNSUBACK", 2)
    client.send(stray * 5 + undated("b"))

    assert list(client.decisions(1)) == ["b"]
    assert centre.stop() == 0
    assert "Refused 1 message: wrong topic 1" in centre.err


@pytest.mark.parametrize("other", [(), ("--prefix", "other")])
def test_of_two_centres_evicting_each_other_in_silence_one_stops(network, saved, other):
    network.start_broker()
    with Relay(network.port) as relay:
        options = (saved, "--client-id", "same", "--broker", relay.url)
        centres = [network.run("serve", *options, *own) for own in (("--journal", "a"), other)]
        (loser,) = wait_for(lambda: [c for c in centres if c.process.poll()], "one to stop")
        assert "another centre took over this session" in loser.err
        (winner,) = set(centres) - {loser}
        client = network.client("+/decisions/#")
        client.send(
            [
                (f"{prefix}/evidence/radar/e", CAR | {"time": time.time()})
                for prefix in ("evifuse", "other")
            ]
        )
        client.decisions(1)
        assert winner.stop() == 0


def test_a_link_that_keeps_breaking_is_not_taken_for_a_rival(network):
    network.start_broker()
    with Relay(network.port) as relay:
        connection = Connection(Broker.from_url(relay.url), print, Session("centre", ["a"], 100))
        for _ in range(8):
            wait_for(lambda: connection.poll(0.01) or connection.ready, "the login")
            for _ in range(5):
                connection.poll(0.01)
            relay.cut()
            wait_for(lambda: connection.poll(0.01) or not connection.ready, "the break")
        connection.close()


@pytest.mark.parametrize(
    ("setting", "why"), [("max_qos 0", "only QoS 0"), ("max_packet_size 80", "at most 80 bytes")]
)
def test_a_node_stops_at_a_limit_of_the_broker(network, saved, setting, why):
    network.start_broker(setting)
    node = network.run("node", saved, "--sensor", "radar", "--entity", "e")
    node.write([CAR])
    assert node.wait() == 1
    assert why in node.err


def test_a_decision_too_large_for_the_broker_holds_up_no_other(network, saved):
    network.start_broker("max_packet_size 400")
    centre, client = network.serve(saved, *RADAR), network.client()
    client.send(undated(["x" * 200, "short"]))
    assert list(client.decisions(1)) == ["short"]
    assert centre.stop() == 0
    assert "too large for the broker: 1." in centre.err


def scripted(packets, notices, until, session=None):
    """Poll a connection to a peer that sends these bytes."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        connection = Connection(Broker(*server.getsockname()), notices.append, session)
        connection.poll(0)
        with server.accept()[0] as peer:
            peer.sendall(bytes.fromhex(packets))
            try:
                return wait_for(lambda: until(connection.poll(0.01)), "the outcome", 10)
            finally:
                connection.close()


@pytest.mark.parametrize(
    ("farewell", "why"),
    [("e00195", "Packet too large"), ("e0028700", "Not authorized"), ("e0018e", "another centre")],
)
def test_a_lasting_reason_to_disconnect_is_an_error(farewell, why):
    with pytest.raises(BrokerError, match=why):
        scripted(f"2003000000 {farewell}", [], bool)


def test_a_passing_reason_to_disconnect_is_told_and_outlived():
    notices = []
    scripted("2003000000 e0018b", notices, lambda _: len(notices) > 1)
    assert '"Server shutting down". Trying again' in notices[1]


def test_without_subscription_identifiers_a_backlog_has_no_age():
    # CONNACK with a session and no identifiers, SUBACK, and then a queued PUBLISH.
    packets = "20050100022900 900400010001 3208000161000100 7b7d"
    (delivery,) = scripted(packets, [], list, Session("centre", ["a"], 100))
    assert (delivery.repeated, delivery.since) == (True, None)


def test_a_tls_peer_that_hangs_up_is_tried_again(network, saved):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(90)
        url = f"mqtts://127.0.0.1:{server.getsockname()[1]}"
        centre = network.run("serve", saved, "--broker", url)
        for _ in range(3):
            with server.accept()[0] as peer:
                peer.recv(65536)
    assert centre.stop() == 0
    assert "Trying again" in centre.err


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process's files")
def test_a_full_disk_ends_in_one_line_and_loses_nothing(network, saved):
    network.start_broker()
    options, client = (saved, *RADAR, "--max-age", 1000), network.client()
    centre = network.serve(*options, fresh=True)
    resource.prlimit(centre.process.pid, resource.RLIMIT_FSIZE, (4096, 4096))
    client.send(undated(range(100)))

    assert centre.wait() == 1
    assert "Error: cannot write the journal" in centre.err
    assert "Traceback" not in centre.err
    network.serve(*options)
    assert len(client.decisions(100)) == 100


def test_an_unread_output_stops_neither_decisions_nor_sigterm(network, saved):
    network.start_broker()
    centre, client = network.serve(saved, *RADAR, stdout=subprocess.PIPE), network.client()
    client.send(undated(range(3000), CAR | {"time": time.time()}))
    client.decisions(3000)
    assert centre.stop() == 0
    assert "Lines left out of standard output" in centre.err
    centre.process.stdout.close()


def test_a_closed_output_is_a_failure(network, saved):
    network.start_broker()
    centre, client = network.serve(saved, *RADAR, stdout=subprocess.PIPE), network.client()
    centre.process.stdout.close()
    client.send(undated("e"))
    assert centre.wait() == 1
    assert "cannot write to standard output" in centre.err
    assert list(client.decisions(1)) == ["e"]


def test_an_outlet_holds_a_bounded_backlog_of_whole_lines_for_a_slow_reader():
    reading, writing = os.pipe()
    outlet, lines = Outlet(writing, 200_000), [b"%999d\n" % n for n in range(1000)]
    for line in lines:
        outlet.write(line)
    assert 500 < outlet.skipped <= 800
    with os.fdopen(reading, "rb") as reader:
        taken = [int(reader.readline()) for _ in range(1000 - outlet.skipped)]
    outlet.close()
    os.close(writing)
    assert taken == sorted(set(taken))

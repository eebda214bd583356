"""Decisions depend on the messages and their arrival times, and on nothing else."""

import io
import json
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evifuse.network import FusionCentre, Settings, replay
from evifuse.network.journal import Journal

END = b'{"received": 10000}'  # Refused, but it lets every silence be noticed.
SETTINGS = st.builds(
    Settings,
    deadline=st.sampled_from([1, 3]),
    max_age=st.just(8),
    max_skew=st.just(3),
    expected=st.sampled_from([None, ("radar", "camera")]),
    on_change=st.sampled_from([(), ("sound",)]),
    hysteresis=st.integers(1, 2),
)


@st.composite
def streams(draw):
    """Pairs of arrival time and payload: late, early, repeated and unavailable ones among them."""
    now, stream = 100, []
    for seq in range(draw(st.integers(1, 25))):
        now += draw(st.sampled_from([0, 0, 0, 0.5, 1, 2, 9]))
        message = {
            "entity": draw(st.sampled_from("aab")),
            "sensor": draw(st.sampled_from(["radar", "camera", "sound"])),
            "time": now - draw(st.sampled_from([0, 0, 0, 1, 5, 7.5, 9, -2, -50])),
            "received": now,
            "seq": seq,
            "label": draw(st.sampled_from(["car", "van", "unavailable"])),
        }
        stream += [(now, json.dumps(message).encode())] * draw(st.integers(1, 2))
    return stream


def replayed(model, options, payloads):
    log = io.BytesIO(b"\n".join(payloads))
    return [d for batch in replay(FusionCentre(model, options), log) for d in batch]


@settings(max_examples=100)
@given(streams(), SETTINGS, st.randoms(use_true_random=False))
def test_a_live_centre_decides_as_a_replay_whenever_it_ticks(model, stream, options, random):
    centre, live, before = FusionCentre(model, options), [], 0
    for now, payload in stream:
        for tick in sorted(random.uniform(before, now) for _ in range(random.randrange(3))):
            centre.advance(tick)
            live += centre.decisions()
        centre.receive(payload, before := now)
    centre.advance(10000)
    live += centre.decisions()
    payloads = [payload for _, payload in stream]
    assert live == replayed(model, options, [*payloads, END])
    cut_short = replayed(model, options, payloads)
    assert cut_short == live[: len(cut_short)]
    assert len({d.id for d in live}) == len(live)
    assert live == replayed(model, options, [*dict.fromkeys(payloads), END])


@settings(max_examples=60)
@given(streams(), SETTINGS, st.sets(st.integers(0, 30), min_size=1, max_size=3))
def test_a_restart_at_any_point_changes_nothing(model, stream, options, restarts):
    payloads = [payload for _, payload in stream] + [END]
    with TemporaryDirectory() as folder:
        # As of time 0, so that no open round is given a longer wait.
        journal = Journal(f"{folder}/journal", centre := FusionCentre(model, options), 0)
        for position, payload in enumerate(payloads):
            if position in restarts:
                journal.commit(centre.decisions())
                journal.close()
                journal = Journal(f"{folder}/journal", centre := FusionCentre(model, options), 0)
            centre.receive(payload)
        journal.commit(centre.decisions())
        decisions = [decision for _, decision in journal.undelivered()]
        journal.close()
    assert decisions == replayed(model, options, payloads)


@pytest.mark.parametrize("dead", ["radar", "sound"])
def test_a_sensor_that_never_speaks_costs_one_deadline_a_round(site, dead):
    here, alive = site(), [name for name in ("radar", "camera", "sound") if name != dead]
    for time in range(0, 20, 2):
        for sensor in alive:
            here.send(sensor, time, "van")
        assert here.at(time + 0.9) == []
        assert [(d.label, d.time, d.missing) for d in here.at(time + 1)] == [("van", time, (dead,))]

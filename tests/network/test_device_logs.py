"""Messages as devices and gateways write them."""

import io
import json

import numpy as np
import polars as pl
import pytest

from evifuse import FusionClassifier
from evifuse.network import FusionCentre, Settings, replay

START = 1_741_068_000


@pytest.fixture(scope="module")
def room():
    rng = np.random.default_rng(0)
    occupied = rng.random(200) < 0.5
    X = {
        "motion": np.where(occupied, "on", "off"),
        "co2": rng.normal(500 + 300 * occupied, 100),
        "light.lux": rng.normal(50 + 200 * occupied, 60),
    }
    y = np.where(occupied, "occupied", "empty")
    return FusionClassifier(joint=False, random_state=0).fit(pl.DataFrame(X), y)


def messages(off="off", on="on", light=lambda lux: lux):
    states = [(off, 500, light(50)), (on, 800, light(250))]
    return [
        {"entity": "den", "sensor": sensor, "time": START + 5 * n + k / 4, "values": value}
        for n in range(20)
        for k, (sensor, value) in enumerate(
            zip(["motion", "co2", "light"], states[n % 2], strict=True)
        )
    ]


class Pipe(io.BytesIO):
    """Gives one line at a time."""

    def seekable(self):
        return False

    def read1(self, size):
        return self.readline()


def run(model, log, stream=io.BytesIO, **settings):
    centre = FusionCentre(model, Settings(**settings))
    lines = stream("".join(json.dumps(message) + "\n" for message in log).encode())
    return [d for batch in replay(centre, lines) for d in batch]


def test_the_plain_log_is_fused_from_three_trusted_sensors(room):
    found = [(d.label, d.missing, d.distrusted) for d in run(room, messages())]
    assert found == [("empty", (), ()), ("occupied", (), ())] * 10


@pytest.mark.parametrize("unit", [10**3, 10**6, 10**9])
def test_epoch_times_come_in_any_unit(room, unit):
    found = run(room, [m | {"time": int(m["time"] * unit)} for m in messages()])
    plain = run(room, messages())
    assert [(d.label, d.sensors) for d in found] == [(d.label, d.sensors) for d in plain]
    assert [d.time for d in found] == pytest.approx([d.time for d in plain], abs=1e-5)


@pytest.mark.parametrize("states", [(False, True), ("OFF", "ON"), (0, 1), ("no", " Yes")])
def test_a_state_is_known_in_any_spelling(room, states):
    assert run(room, messages(*states)) == run(room, messages())


def test_a_word_that_is_no_spelling_of_a_state_is_not_trusted(room):
    decisions = run(room, messages("closed", "open"))
    assert {d.missing + d.distrusted for d in decisions} == {("motion",)}


def test_keys_beside_the_reading_are_ignored(room):
    extras = {"battery": 90, "update": {"state": "idle"}}
    assert run(room, messages(light=lambda lux: extras | {"lux": lux})) == run(room, messages())


def test_a_change_within_one_second_counts(room):
    log = [m | {"time": START + n // 6 * 10} for n, m in enumerate(messages()) if n % 3 == 0]
    assert [d.label for d in run(room, log, expected=("motion",))] == ["empty", "occupied"] * 10


@pytest.mark.parametrize(
    ("wrong", "stream"), [([0], io.BytesIO), ([20, 21, 22], io.BytesIO), ([20], Pipe)]
)
@pytest.mark.parametrize("leap", [100, 3e9, 1e300])
def test_a_far_future_arrival_costs_only_its_own_line(room, wrong, stream, leap):
    log = [m | {"received": m["time"] + leap * (n in wrong)} for n, m in enumerate(messages())]
    rest = [m for n, m in enumerate(log) if n not in wrong]
    assert run(room, log, stream) == run(room, rest)


@pytest.mark.parametrize("stream", [io.BytesIO, Pipe])
def test_a_true_silence_still_expires_the_evidence(room, stream):
    log = [
        m | {"time": None, "received": m["time"] + 1e6 * (n >= 30)}
        for n, m in enumerate(messages())
    ]
    half = ["empty", "occupied"] * 5
    assert [d.label for d in run(room, log, stream)] == [*half, None, *half]

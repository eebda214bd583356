import io
import json
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

from evifuse import DSETClassifier, FusionClassifier, RDSRCClassifier, load, save
from evifuse.network import FusionCentre, Node, replay
from evifuse.network.journal import Journal
from evifuse.network.sensor_node import part_for


def run(model, lines):
    return [
        d for batch in replay(FusionCentre(model), io.BytesIO(b"\n".join(lines))) for d in batch
    ]


def raw_log(model, X):
    return [
        json.dumps(
            {"entity": f"e{row}", "sensor": name, "time": 1, "values": X[row, own].tolist()}
        ).encode()
        for row in range(len(X))
        for name, own in model.sensors_.items()
    ]


@pytest.fixture(scope="module")
def gappy(traffic):
    rng = np.random.default_rng(1)
    X = traffic[0][:200] + rng.normal(size=(200, 6))
    return np.where(rng.random(X.shape) < 0.25, np.nan, X)


@pytest.mark.parametrize(
    "kind", [FusionClassifier(), FusionClassifier(joint=False), DSETClassifier(), RDSRCClassifier()]
)
def test_a_shuffled_and_duplicated_stream_equals_the_batch(kind, model, traffic, gappy):
    fitted = clone(kind).set_params(sensors=model.sensors, random_state=0).fit(*traffic)
    lines = raw_log(fitted, gappy) * 2
    np.random.default_rng(0).shuffle(lines)
    decisions, batch = (
        sorted(run(fitted, lines), key=lambda d: int(d.entity[1:])),
        fitted.assess(gappy),
    )
    assert [d.label for d in decisions] == np.where(batch.decided, batch.label, None).tolist()
    confidence = np.array([d.confidence for d in decisions], float)
    np.testing.assert_allclose(
        confidence[batch.decided], batch.confidence[batch.decided], atol=1e-6
    )
    assert {d.id for d in decisions} == {d.id for d in run(fitted, raw_log(fitted, gappy))}


def test_nodes_with_only_their_own_parts_give_the_batch_result(model, traffic, gappy, tmp_path):
    X, y = traffic
    two_classes = FrozenEstimator(LogisticRegression().fit(X[y != "van", :2], y[y != "van"]))
    fitted = clone(model).set_params(evidence={"radar": two_classes}).fit(X, y)
    lines = raw_log(fitted, gappy[:50])
    for sensor, own in fitted.sensors_.items():
        part = part_for(fitted, sensor)
        if sensor != "radar":
            save(part, tmp_path / sensor)
            part = load(tmp_path / sensor)
        lines += Node(part).messages(gappy[50:, own], [1] * 150, [f"e{n}" for n in range(50, 200)])
    confidence = np.array([d.confidence for d in run(fitted, lines)], float)
    batch = fitted.assess(gappy)
    np.testing.assert_allclose(
        confidence[batch.decided], batch.confidence[batch.decided], atol=2e-3
    )


def test_a_saved_model_keeps_its_fingerprint_and_another_fit_does_not(model, traffic, tmp_path):
    save(model, tmp_path / "model")
    other = clone(model).set_params(random_state=1).fit(*traffic)
    same, mine, theirs = (
        FusionCentre(m).fingerprint for m in (load(tmp_path / "model"), model, other)
    )
    assert same == mine != theirs


def test_a_state_may_come_as_a_label(traffic):
    state = np.where(traffic[1] == "bus", "open", "shut")
    fitted = FusionClassifier(random_state=0).fit(
        pl.DataFrame({"door": state}), traffic[1] == "bus"
    )
    lines = [
        b'{"entity":"e","sensor":"door","time":%d,"label":"%s"}' % m
        for m in enumerate([b"open", b"shut", b"unavailable"])
    ]
    assert [d.label for d in run(fitted, lines)] == [True, False, None]


def test_bad_lines_are_reported_by_number(model, gappy):
    lines = [
        b"\xef\xbb\xbf" + raw_log(model, gappy)[0] + b"\r",
        b"",
        b"[" * 3_000_000,
        b"\xff{",
        b"{}",
    ]
    found = []
    list(
        replay(
            FusionCentre(model),
            io.BytesIO(b"\n".join(lines)),
            lambda n, r: found.append((n, r.kind)),
        )
    )
    assert found == [(3, "oversized"), (4, "malformed"), (5, "malformed")]


ANY = st.recursive(
    st.none()
    | st.booleans()
    | st.floats()
    | st.integers()
    | st.text(max_size=5)
    | st.sampled_from(["car", "x0", "unavailable"]),
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(["car", "x0"]), inner)
    ),
    max_leaves=5,
)
MESSAGES = st.builds(
    lambda base, body, extra: json.dumps(base | dict([body]) | extra).encode(),
    st.fixed_dictionaries(
        {
            "entity": st.sampled_from("ab"),
            "sensor": st.sampled_from(["radar", "sound"]),
            "time": st.floats(),
        }
    ),
    st.tuples(
        st.sampled_from(["values", "mass", "label", "says"]),
        ANY | st.lists(st.floats() | st.booleans() | st.integers(), min_size=2, max_size=2),
    ),
    st.dictionaries(
        st.sampled_from(["entity", "time", "received", "seq", "health", "confidence"]),
        ANY,
        max_size=1,
    ),
)


@settings(max_examples=150)
@given(st.lists(MESSAGES, min_size=1, max_size=8))
def test_whatever_is_accepted_loads_again(model, payloads):
    with TemporaryDirectory() as folder:
        journal = Journal(f"{folder}/journal", before := FusionCentre(model), 0)
        for payload in payloads:
            before.receive(payload)
        before.finish()
        postings = journal.commit(before.decisions())
        journal.close()
        journal = Journal(f"{folder}/journal", after := FusionCentre(model), 0)
        assert journal.undelivered() == postings
        journal.close()
    assert {key: entity.held for key, entity in after.entities.items()} == {
        key: entity.held for key, entity in before.entities.items()
    }


@settings(max_examples=300)
@given(st.lists(MESSAGES | st.binary(max_size=30), max_size=8))
def test_no_input_stops_the_centre(model, payloads):
    centre = FusionCentre(model)
    for payload in payloads:
        centre.receive(payload)
    centre.finish()
    assert centre.accepted.total() + centre.refused.total() == len(payloads)
    assert all(d.reason or 0 < d.confidence <= 1 for d in centre.decisions())

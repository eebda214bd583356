import numpy as np
import polars as pl
import pytest

from evifuse import FusionClassifier, RDSRCClassifier


def test_a_decision_comes_when_the_last_sensor_reports(site):
    here = site()
    here.send("radar", 10), here.send("camera", 10)
    assert here.at(10.5) == []
    here.send("sound", 10.2, now=10.6)
    (decision,) = here.centre.decisions()
    assert (decision.label, decision.time, decision.missing) == ("car", 10.2, ())
    assert here.at(30) == []


def test_a_dead_sensor_delays_only_to_the_deadline_and_a_straggler_not_at_all(site):
    here = site(deadline=2)
    here.send("radar", 10), here.send("camera", 10)
    assert here.at(11.9) == []
    (first,) = here.at(12)
    assert (first.sensors, first.missing) == (("radar", "camera"), ("sound",))
    here.send("sound", 10, now=13)
    (second,) = here.centre.decisions()
    assert second.missing == ()
    assert second.id != first.id


def test_fifty_repeats_of_a_weak_opinion_stay_weak(site):
    here = site(expected=("radar",))
    for time in range(50):
        here.send("radar", time, mass={"van": 0.2})
    decisions = here.centre.decisions()
    assert len(decisions) == 50
    assert {(d.label, d.confidence) for d in decisions} == {("van", decisions[0].confidence)}
    assert decisions[0].confidence < 0.6


def test_a_liar_is_distrusted(site):
    here = site()
    here.send("radar", 0), here.send("camera", 0), here.send("sound", 0, values=[40, -40])
    (decision,) = here.centre.decisions()
    assert (decision.label, decision.distrusted) == ("car", ("sound",))


def test_evidence_fades_and_silence_ends_in_one_null_decision(site):
    here = site(max_age=20, expected=("radar",))
    here.send("radar", 0, entity="fresh", now=9, mass={"van": 0.9})
    here.send("radar", 0, entity="old", now=19, mass={"van": 0.9})
    fresh, old = here.centre.decisions()
    assert old.confidence < fresh.confidence
    assert [(d.label, d.time, d.reason) for d in here.at(500)] == [
        (None, 20, "all evidence has expired")
    ] * 2
    assert not here.centre.entities
    assert here.send("radar", 0, entity="old", now=501) == "expired"


def test_a_sensor_that_reports_on_change_lasts_until_it_is_unavailable(site):
    here = site(on_change=("sound",))
    here.send("sound", -9000, now=0)
    here.at(100)
    here.send("radar", 100), here.send("camera", 100)
    assert [d.missing for d in here.centre.decisions()] == [()]
    assert [(d.label, d.sensors) for d in here.at(900)] == [("car", ("sound",))]
    here.send("sound", 900, label="unavailable")
    assert [d.label for d in here.at(2000)] == [None]
    assert here.send("sound", -9000, now=2001) == "superseded"


@pytest.mark.parametrize("values", ["unavailable", [None, None], ["Unavailable", float("nan")]])
def test_unavailable_is_not_a_reading(site, values):
    here = site()
    here.all_send(0)
    here.send("radar", 1), here.send("camera", 1), here.send("sound", 1, values=values)
    assert here.centre.decisions()[1].missing == ("sound",)


def test_repeats_and_older_messages_change_nothing(site):
    here = site()
    here.all_send(5)
    assert here.send("radar", 5) == "duplicate"
    assert here.send("radar", 4, "bus", now=5) == "superseded"
    assert [d.label for d in here.at(30)] == ["car"]


def test_of_two_messages_with_one_time_the_number_decides_or_else_the_order(site):
    here = site(expected=("radar",))
    for seen in ("car", "van", "car"):
        assert here.send("radar", 5, seen) is None
    decisions = here.centre.decisions()
    assert [d.label for d in decisions] == ["car", "van", "car"]
    assert len({d.id for d in decisions}) == 3
    assert here.send("radar", 6, label="car", seq=2) is None
    assert here.send("radar", 6, label="van", seq=1) == "duplicate"


def test_a_clock_far_ahead_harms_nobody(site):
    here = site()
    here.send("radar", 0), here.send("camera", 0)
    assert here.send("sound", 1e9, now=0.1) == "clock ahead"
    assert here.send("sound", 0.2) is None
    assert [d.missing for d in here.centre.decisions()] == [()]


def test_without_arrival_times_each_entity_keeps_its_own_clock(site):
    here = site()
    here.send("radar", 0, now=None)
    here.send("radar", "2031-01-01T00:00:00+01:00", now=None, entity="ahead")
    here.send("camera", 0.5, now=None)
    assert here.centre.decisions() == []
    here.send("sound", 100, now=None)
    here.centre.finish()
    assert [(d.entity, d.time, d.sensors) for d in here.centre.decisions()] == [
        ("e", 0.5, ("radar", "camera")),
        ("e", 60.5, ()),
        ("e", 100, ("sound",)),
        ("ahead", 1924988400, ("radar",)),
    ]


def test_hysteresis_stops_flicker(site):
    here = site(hysteresis=2)
    for time, seen in enumerate(["car", "van", "car", "bus", "van", "van"]):
        here.all_send(time, seen)
    assert [d.label for d in here.centre.decisions()] == ["car"] * 5 + ["van"]


def test_entities_are_bounded_and_none_goes_undecided(site):
    here = site(max_entities=10)
    for n in range(3000):
        here.send("radar", n / 1e4, entity=n)
    assert len(here.centre.entities) == 10
    assert len(here.centre._alarms) < 1100
    decisions = here.at(5)
    assert sorted(d.entity for d in decisions if d.label) == list(range(3000))
    assert sum(d.reason == "too many entities" for d in decisions) == 2990


def test_gaps_in_the_numbers_are_counted(site):
    here = site()
    for time, seq in [(0, 0), (1, 1), (5, 5), (3, 3), (3, 3), (6, 0), (7, 1)]:
        here.send("radar", time, seq=seq, label="car", now=7)
    assert here.centre.numbering.lost == 2


@pytest.mark.parametrize(
    ("fields", "kind"),
    [
        ({"values": [1]}, "bad readings"),
        ({"values": [1, "fast"]}, "bad readings"),
        ({"values": {"speed": 1}}, "bad readings"),
        ({"values": {"x0": [1]}}, "bad readings"),
        ({"values": [0] * 40_000}, "oversized"),
        ({"values": [1, 1], "label": "car"}, "malformed"),
        ({"mass": [0.5, 0.5, 0.5, 0.5]}, "bad mass"),
        ({"mass": [2, -1, 0, 0]}, "malformed"),
        ({"label": "ufo"}, "unknown class"),
        ({"says": ["abcdef", 1, [1, 0, 0, 0]]}, "other model"),
    ],
)
def test_bad_messages_are_counted_by_reason(site, fields, kind):
    here = site()
    assert here.send("radar", 0, **fields) == kind
    assert here.send("sonar", 0) == "unknown sensor"
    assert here.centre.refused == {kind: 1, "unknown sensor": 1}
    assert not here.centre.entities


def test_the_topic_is_the_identity(site):
    centre = site().centre
    assert (
        centre.receive(b'{"sensor":"camera","label":"car"}', 0, origin=("e", "radar")).kind
        == "wrong topic"
    )
    assert (
        centre.receive(b'{"label":"car"}', 0, origin=("e", "radar"), repeated=True).kind
        == "malformed"
    )
    assert centre.receive(b'{"label":"car"}', 0, origin=("e", "radar")) is None


def test_a_joint_model_refuses_a_nodes_report(site, model, traffic):
    here = site(FusionClassifier(model.sensors, random_state=0).fit(*traffic))
    says = [here.centre.fingerprint, 1, [0, 0.5, 0, 0.5]]
    assert here.send("radar", 0, says=says) == "needs readings"


def test_a_refusal_names_the_sensor_whose_clock_leads_the_entity(site):
    here = site()
    here.send("sound", 1e9, now=None)
    refusal = here.centre.receive(b'{"entity":"e","sensor":"radar","time":5,"label":"car"}')
    assert refusal.kind == "expired"
    assert "'sound'" in str(refusal)


@pytest.mark.parametrize(
    ("classes", "spellings"),
    [
        ([0, 1], [1, 1.0, "1"]),
        ([0.0, 1.0], [1, 1.0, "1"]),
        (["0", "1"], [1, 1.0, "1"]),
        ([False, True], [True, "true", "True"]),
        (["false", "true"], [True, "true"]),
    ],
)
def test_a_label_names_its_class_however_json_spells_it(site, traffic, classes, spellings):
    X, y = traffic
    fitted = RDSRCClassifier({"radar": [0]}, spread=2).fit(X, np.take(classes, y == "van"))
    here = site(fitted)
    for time, label in enumerate(spellings):
        assert here.send("radar", time, label=label) is None
    assert [repr(d.label) for d in here.centre.decisions()] == [repr(classes[1])] * len(spellings)


@pytest.mark.parametrize("joint", [False, True])
def test_the_centre_says_once_that_a_sensor_sends_no_probabilities(site, traffic, caplog, joint):
    X, y = traffic
    scores = np.exp(-((X[:, :1] - [0, 3, 6]) ** 2) / 2)
    table = pl.DataFrame(scores / scores.sum(1, keepdims=True), ["cam.bus", "cam.car", "cam.van"])
    centre = site(FusionClassifier(joint=joint, random_state=0).fit(table, y))
    centre.send("cam", 0, values=[0.05, 0.9, 0.05])
    assert centre.at(0)[0].label == "car"
    assert not caplog.messages
    for time in (1, 2):
        centre.send("cam", time, values=[5, 90, 5])
        assert centre.at(time)[0].label is None
    (said,) = caplog.messages
    assert "sensor 'cam' was fitted on probabilities" in said

import numpy as np
import pytest
from sklearn.base import clone

from evifuse import DSETClassifier, FusionClassifier, RDSRCClassifier
from evifuse.belief import Mass, combine
from evifuse.models.eknn.eknn_classifier import EvidentialKNNClassifier

CLASSES = ["bus", "car", "van"]
KINDS = {
    "joint": FusionClassifier(),
    "decision-level": FusionClassifier(joint=False),
    "dset": DSETClassifier(),
    "rdsrc": RDSRCClassifier(),
    "knn": EvidentialKNNClassifier(),
}


def draw(rows, seed):
    rng = np.random.default_rng(seed)
    y = rng.choice(3, rows, p=[0.7, 0.2, 0.1])
    return 3 * y[:, None] + 1.5 * rng.normal(size=(rows, 6)), y


@pytest.fixture(scope="module", params=KINDS.values(), ids=KINDS)
def lopsided(request, model):
    """Most rows are buses, which tempts a trained stage to answer with them."""
    X, y = draw(600, seed=0)
    kind = clone(request.param).set_params(sensors=model.sensors, random_state=0)
    return kind.fit(X, np.take(CLASSES, y))


@pytest.mark.parametrize("sensors", [["radar"], ["radar", "camera", "sound"]])
@pytest.mark.parametrize("how", ["mass", "confidence", "health"])
def test_a_weak_opinion_keeps_its_class_and_stays_weak(site, lopsided, sensors, how):
    here = site(lopsided)
    for name in CLASSES:
        body = {"mass": {name: 0.1}} if how == "mass" else {"label": name, how: 0.1}
        for sensor in sensors:
            here.send(sensor, 0, entity=name, **body)
    decisions = here.at(1)
    assert [d.label for d in decisions] == CLASSES
    assert max(d.confidence for d in decisions) < 0.55


def test_age_lowers_confidence_but_neither_changes_the_class_nor_means_distrust(site, lopsided):
    def after(age):
        here = site(lopsided)
        for name in CLASSES:
            here.send("radar", 0, name, entity=name, now=age)
        return here.at(age + 1)

    for fresh, old in zip(after(0), after(58), strict=True):
        assert (old.label, old.distrusted) == (fresh.label, ())
        assert old.confidence < fresh.confidence


def test_a_fresh_opinion_outweighs_an_equal_stale_one(site, lopsided):
    here = site(lopsided)
    here.send("radar", 0, now=55, label="bus", confidence=0.9)
    here.send("camera", 55, label="van", confidence=0.9)
    assert [d.label for d in here.at(56)] == ["van"]


def test_ignorance_names_no_class(site, lopsided):
    here = site(lopsided)
    here.send("radar", 0, mass={})
    assert [d.label for d in here.at(1)] == [None]


def decide(here, X, sound):
    """The decisions on rows whose radar and camera send readings. `sound(row)` is a message."""
    for row, readings in enumerate(X.tolist()):
        here.send("radar", 0, entity=row, values=readings[:2])
        here.send("camera", 0, entity=row, values=readings[2:4])
        assert here.send("sound", 0, entity=row, **sound(row)) is None
    return here.at(1)


def test_a_plain_message_costs_no_more_than_absence(site, lopsided):
    X, y = draw(1000, seed=1)
    own = lopsided.sensor_masses(X)["sound"]
    beliefs, opinion = own.class_beliefs().tolist(), own.pignistic().argmax(1)
    random = np.random.default_rng(2).integers(3, size=len(y))

    def error(sound):
        labels = [d.label for d in decide(site(lopsided), X, sound)]
        return np.mean(labels != np.take(CLASSES, y))

    absent = error(lambda row: {"label": "unavailable"})
    plain = {
        "label": lambda row: {"label": CLASSES[opinion[row]]},
        "mass": lambda row: {"mass": dict(zip(CLASSES, beliefs[row], strict=True))},
        "certain": lambda row: {"mass": {CLASSES[opinion[row]]: 1}},
        "random": lambda row: {"label": CLASSES[random[row]], "confidence": 1},
    }
    for name, sound in plain.items():
        assert error(sound) <= absent + 0.005, name


def test_a_mass_that_says_nothing_leaves_the_models_answer(site, lopsided):
    X, _ = draw(50, seed=1)
    absent, vacuous = (
        [(d.label, d.confidence, d.conflict) for d in decide(site(lopsided), X, sound)]
        for sound in (lambda row: {"label": "unavailable"}, lambda row: {"mass": {}})
    )
    assert vacuous == absent


def test_a_label_settles_a_close_call(site, lopsided):
    X = np.linspace(0, 3, 3000)[:, None] * np.where(np.arange(6) < 4, 1, np.nan)
    proba = lopsided.predict_proba(X)
    close = X[[np.abs(proba[:, 0] - proba[:, 1]).argmin()] * 2]
    decisions = decide(site(lopsided), close, lambda row: {"label": CLASSES[row]})
    assert [d.label for d in decisions] == ["bus", "car"]


def test_an_overruled_label_is_distrusted_and_raises_the_conflict(site, lopsided):
    said = [{"label": "bus"}, {"label": "van"}, {"mass": {"van": 0.1}}]
    decisions = agrees, lies, hints = decide(site(lopsided), np.zeros((3, 6)), said.__getitem__)
    assert {(d.label, d.missing) for d in decisions} == {("bus", ())}
    assert [d.distrusted for d in decisions] == [(), ("sound",), ()]
    assert agrees.conflict < hints.conflict < lies.conflict


def test_plain_messages_alone_follow_dempsters_rule(site, lopsided):
    here = site(lopsided)
    here.send("radar", 0, label="bus", confidence=0.7)
    here.send("camera", 0, mass={"van": 0.6, "car": 0.1})
    here.send("sound", 0, label="van", confidence=0.8, health=0.5)
    masses = [[0.7, 0, 0, 0.3], [0, 0.1, 0.6, 0.3], [0, 0, 0.4, 0.6]]
    masses = Mass.from_singletons(lopsided.frame_, masses).discount([0.995, 0.995, 1])
    (decision,) = here.at(1)
    assert decision.label == "van"
    assert decision.confidence == pytest.approx(combine(masses, axis=0).pignistic()[2], abs=1e-6)


def test_a_fresh_label_outweighs_stale_readings(site, lopsided):
    here = site(lopsided)
    here.send("radar", 0, "bus", now=58)
    here.send("camera", 58, label="van")
    assert [d.label for d in here.at(59)] == ["van"]


def test_fresh_readings_outweigh_stale_ones(site, lopsided):
    here = site(lopsided)
    for old, new in [("bus", "van"), ("van", "bus")]:
        here.send("radar", 0, old, entity=new, now=58)
        here.send("camera", 0, old, entity=new, now=58)
        here.send("sound", 58, new, entity=new)
    alone = lopsided.predict([[np.nan] * 4 + [reading] * 2 for reading in (6, 0)])
    assert [d.label for d in here.at(59)] == alone.tolist()


def test_it_takes_as_many_labels_to_overrule_readings_unlike_every_class(site, traffic, model):
    here = site(EvidentialKNNClassifier(model.sensors).fit(*traffic))
    here.send("radar", 0, entity="two", values=[1e6, -1e6])
    for entity in ("two", "one"):
        here.send("camera", 0, entity=entity, values=[1e6, -1e6])
        here.send("sound", 0, entity=entity, label="van")
    assert [(d.label, d.reason) for d in here.at(1)] == [
        (None, "unlike every class"),
        ("van", None),
    ]

import numpy as np
import pytest
from sklearn.base import clone

from evifuse import DSETClassifier, FusionClassifier, RDSRCClassifier
from evifuse.models.eknn import EvidentialKNNClassifier

CLASSES = ["bus", "car", "van"]
KINDS = [
    FusionClassifier(joint=False),
    DSETClassifier(),
    RDSRCClassifier(),
    EvidentialKNNClassifier(),
]


@pytest.fixture(scope="module", params=KINDS, ids=lambda kind: type(kind).__name__)
def lopsided(request, model):
    """Most rows are buses, which tempts a trained stage to answer with them."""
    rng = np.random.default_rng(0)
    y = rng.choice(3, 600, p=[0.7, 0.2, 0.1])
    X = 3 * y[:, None] + 1.5 * rng.normal(size=(600, 6))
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
        assert (old.label, old.distrusted) == (fresh.entity, ())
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

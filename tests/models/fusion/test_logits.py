import numpy as np
import pandas as pd
import pytest
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression

from evifuse import FusionClassifier, load, save
from evifuse.models.fusion.sensor.kinds import ClassColumns, evidence_kind

NAMES = np.array(["car", "van", "bus", "tram"])
COLUMNS = [f"cam.{name}" for name in NAMES]


@pytest.fixture
def camera(rig):
    return LogisticRegression(max_iter=500).fit(*rig.draw(600, seed=5))


def fitted(table, y, **settings):
    return FusionClassifier(joint=False, random_state=0, **settings).fit(table, y)


@pytest.mark.parametrize(("evidence", "scale"), [(None, 1), ({"cam": "logits"}, 1000)])
def test_logits_are_aligned_by_name_at_any_scale(rig, camera, evidence, scale, tmp_path):
    train, test = (
        pd.DataFrame(scale * camera.decision_function(X), columns=COLUMNS)
        for X in (rig.X, rig.X_test)
    )
    save(fitted(train, NAMES[rig.y], evidence=evidence), tmp_path / "model")
    model = load(tmp_path / "model")
    assert model.score(test, NAMES[rig.y_test]) > 0.97
    np.testing.assert_allclose(model.predict_proba(test + 50), model.predict_proba(test), atol=1e-4)
    assert not model.assess(test[:5] * 1e4).decided.any()
    assert not model.assess(test[:5].assign(**{"cam.car": np.nan})).decided.any()


def test_an_array_of_logits_is_in_the_order_of_the_classes(rig, camera):
    logits, settings = camera.decision_function(rig.X), {"evidence": {"s": "logits"}}
    model = fitted(logits, rig.y, sensors={"s": range(4)}, **settings)
    assert model.score(camera.decision_function(rig.X_test), rig.y_test) > 0.97
    with pytest.raises(ValueError, match="3 columns of logits for 4 classes"):
        fitted(logits, rig.y, sensors={"s": range(3)}, **settings)


def test_only_columns_that_act_as_logits_are_recognised(rig, camera):
    logits = camera.decision_function(rig.X)

    def kind(readings, classes=tuple(NAMES)):
        return evidence_kind(None, [f"s.{k}" for k in classes], readings, rig.y, False, classes)

    assert kind(logits) == ClassColumns(list(NAMES), logits=True)
    assert kind(log_softmax(logits, 1), range(4)).logits
    assert kind(logits, range(4)) is None
    assert kind(logits + np.array([30, 0, 0, 0])) is None
    assert kind(logits - logits.min()) is None


def test_logits_declared_as_probabilities_are_told_their_kind(rig, camera):
    table = pd.DataFrame(camera.decision_function(rig.X), columns=COLUMNS)
    with pytest.raises(ValueError, match=r"not probabilities.*'logits'"):
        fitted(table, NAMES[rig.y], evidence={"cam": "probabilities"})

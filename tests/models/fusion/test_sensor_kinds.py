import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC

from evifuse import FusionClassifier, load, save
from evifuse.io.model_files.foreign import UntrustedError

pytestmark = pytest.mark.usefixtures("one_thread")
NAMES = np.array(["car", "van", "bus", "tram"])
TWO = {"a": range(4), "b": range(4, 8)}


@pytest.mark.parametrize("estimator", [LogisticRegression(max_iter=500), LinearSVC()])
def test_a_users_estimator_is_fitted_on_its_sensor(rig, estimator):
    X = np.where(np.random.default_rng(0).random(rig.X.shape) < 0.1, np.nan, rig.X)
    model = FusionClassifier(TWO, evidence={"a": estimator}, random_state=0).fit(X, NAMES[rig.y])
    assert not hasattr(estimator, "coef_")
    assert model.evidence_[0].reader.scorer.estimator.coef_.shape == (4, 4)
    assert model.score(rig.X_test, NAMES[rig.y_test]) > 0.85


def test_a_frozen_model_says_nothing_against_classes_it_does_not_know(rig):
    X, y = rig.draw(600, seed=5)
    partial = LogisticRegression().fit(X[y < 2, :4], NAMES[y[y < 2]])
    model = clone(FusionClassifier(TWO, evidence={"a": FrozenEstimator(partial)}, random_state=0))
    mass = model.fit(rig.X, NAMES[rig.y]).sensor_masses(rig.X_test)["a"]
    np.testing.assert_allclose([mass.plausibility("bus"), mass.plausibility("tram")], 1)
    assert mass.plausibility("car")[rig.y_test == 1].mean() < 0.5
    assert (model.predict(rig.X_test) == "bus")[rig.y_test == 2].mean() > 0.6


@pytest.mark.parametrize("evidence", [None, {"cam": "probabilities"}, {"cam": NAMES[::-1]}])
def test_probabilities_are_aligned_by_class_name(rig, evidence):
    camera = LogisticRegression(max_iter=500).fit(*rig.draw(600, seed=5))
    columns = [f"cam.{name}" for name in NAMES[::-1]]
    train, test = (
        pd.DataFrame(camera.predict_proba(X)[:, ::-1], columns=columns) for X in (rig.X, rig.X_test)
    )
    model = FusionClassifier(evidence=evidence, random_state=0).fit(train, NAMES[rig.y])
    assert model.score(test, NAMES[rig.y_test]) > 0.97
    with pytest.warns(UserWarning, match="'cam' was fitted on probabilities, but most"):
        assert not model.assess(test[:5] * 3).decided.any()


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame])
def test_a_reported_class_is_learned_through_its_confusion(rig, table, tmp_path):
    rng = np.random.default_rng(0)
    report = NAMES[np.where(rng.random(1500) < 0.9, rig.y ^ 1, rng.integers(4, size=1500))].tolist()
    report[:2] = None, None
    X = table({"spotter": report, "noise": rng.normal(size=1500)})
    save(FusionClassifier(random_state=0).fit(X, NAMES[rig.y]), tmp_path / "model")
    why = load(tmp_path / "model").explain(
        table({"spotter": ["van", None, "ufo"], "noise": [0.0] * 3})
    )
    assert why.label[0] == "car"
    assert 0.75 < why.confidence[0] < 0.95  # Right 92% of the time, unless it is lying.
    np.testing.assert_allclose(why.health[:, 0], [1, 0, 0], atol=0.05)


def test_numeric_codes_can_be_declared_categorical(rig):
    X = np.array([40, 7, 23, 8])[rig.y][:, None]
    model = FusionClassifier(evidence={"x0": "categorical"}, random_state=0).fit(X, rig.y)
    assert model.decide([[23], [22]]).label.tolist() == [2, None]


def test_a_typo_among_numbers_is_not_a_category(rig):
    column = rig.X[:, 0].astype(object)
    column[9] = "1O.2"
    with pytest.raises(ValueError, match=r"row 9, column 'speed' holds '1O\.2'"):
        FusionClassifier().fit(pd.DataFrame({"speed": column}), rig.y)


@pytest.mark.parametrize(
    ("evidence", "message"),
    [
        ({"c": "categorical"}, "'c', which is not a sensor"),
        ({"a": "categorical"}, "sensor 'a': a categorical column"),
        ({"a": ["w", "x", "y", "z"]}, "none of its classes"),
        ({"a": [0, 1, 2, 3]}, "not probabilities"),
        ({"a": LinearRegression()}, "instance of a classifier"),
        ({"a": LogisticRegression}, "instance of a classifier"),
    ],
)
def test_bad_evidence_is_named(rig, evidence, message):
    with pytest.raises(ValueError, match=message):
        FusionClassifier(TWO, evidence=evidence).fit(rig.X, rig.y)


def test_a_plain_model_loads_without_trust(model, rig, tmp_path):
    save(model, tmp_path / "model")
    loaded = load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(rig.X_test), model.predict_proba(rig.X_test))
    np.testing.assert_array_equal(loaded.predict_set(rig.X_test), model.predict_set(rig.X_test))


@pytest.mark.usefixtures("small_models")
def test_a_wrapped_estimator_needs_explicit_trust(rig, tmp_path):
    forest = FrozenEstimator(RandomForestClassifier(5).fit(rig.X_test[:, :4], rig.y_test))
    model = FusionClassifier(TWO, evidence={"a": forest}).fit(rig.X, rig.y)
    save(model, tmp_path / "model")
    with pytest.raises(UntrustedError, match="RandomForestClassifier") as refusal:
        load(tmp_path / "model")
    loaded = load(tmp_path / "model", trusted=refusal.value.types)
    np.testing.assert_array_equal(loaded.predict_proba(rig.X), model.predict_proba(rig.X))


@pytest.mark.usefixtures("small_models")
def test_a_lambda_inside_a_wrapped_estimator_is_refused_at_once(rig, tmp_path):
    steps = make_pipeline(FunctionTransformer(lambda x: x - 10), LogisticRegression())
    with pytest.raises(ValueError, match=r"cannot save.*lambda"):
        save(FusionClassifier(TWO, evidence={"a": steps}).fit(rig.X, rig.y), tmp_path / "model")


@pytest.mark.parametrize(("theirs", "ours"), [(float, str), (str, float), (int, str)])
@pytest.mark.usefixtures("small_models")
def test_a_class_is_the_same_as_a_number_and_as_text(rig, theirs, ours):
    frozen = FrozenEstimator(LinearSVC().fit(rig.X_test[:, :4], rig.y_test.astype(theirs)))
    model = FusionClassifier({"a": range(4)}, evidence={"a": frozen}, joint=False)
    assert model.fit(rig.X, rig.y.astype(ours)).sensor_summary()["a"]["accuracy"] > 0.6


def test_probabilities_of_a_sensor_with_a_dot_in_its_name(rig):
    X = pd.DataFrame(np.eye(4)[rig.y], columns=[f"roof.cam.{name}" for name in NAMES])
    model = FusionClassifier({"cam": X.columns}, evidence={"cam": "probabilities"}, joint=False)
    assert model.fit(X, NAMES[rig.y]).score(X, NAMES[rig.y]) == 1


@pytest.mark.usefixtures("small_models")
def test_numbered_columns_that_are_mostly_absent_are_not_probabilities(rig):
    X = pd.DataFrame(rig.X[:, :4], columns=[f"a.{k}" for k in range(4)])
    model = FusionClassifier(joint=False).fit(X.iloc[:120].reindex(X.index), rig.y)
    assert model.sensor_summary()["a"]["accuracy"] > 0.5


@pytest.mark.parametrize(
    ("columns", "message"), [(["y", "x"], "in the order"), (["x", "y", "z"], "on 3 columns")]
)
def test_a_frozen_model_of_other_columns_is_refused(rig, columns, message):
    seen = pd.DataFrame(rig.X[:, : len(columns)], columns=columns)
    model = FusionClassifier(evidence={"a": FrozenEstimator(LinearSVC().fit(seen, rig.y))})
    with pytest.raises(ValueError, match=message):
        model.fit(pd.DataFrame(rig.X[:, :2], columns=["a.x", "a.y"]), rig.y)


@pytest.mark.usefixtures("small_models")
def test_an_estimator_whose_sensor_sees_one_class_says_nothing(rig):
    X = rig.X.copy()
    X[rig.y > 0, :4] = np.nan
    model = FusionClassifier(TWO, evidence={"a": LogisticRegression()}, joint=False).fit(X, rig.y)
    np.testing.assert_array_equal(model.sensor_masses(rig.X)["a"].class_plausibilities(), 1)


def test_a_categorical_type_with_numbers_for_levels_is_categorical(rig):
    X = pd.DataFrame({"mode": pd.Categorical(np.array([40, 7, 23, 8])[rig.y])})
    model = FusionClassifier(joint=False, random_state=0).fit(X, rig.y)
    assert model.decide(pd.DataFrame({"mode": [23, 22]})).label.tolist() == [2, None]


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame])
def test_a_column_of_dates_is_named(rig, table):
    X = table({"x": rig.X[:, 0], "when": np.arange(1500).astype("datetime64[ms]")})
    with pytest.raises(ValueError, match="column 'when' holds dates"):
        FusionClassifier().fit(X, rig.y)

"""What every estimator promises."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from evifuse import APDISelector, DSETClassifier, ELMClassifier, FusionClassifier, RDSRCClassifier

X, y = load_iris(return_X_y=True)
NAMES = ["sepal.length", "sepal.width", "petal.length", "petal.width"]
MODELS = [
    DSETClassifier(random_state=0),
    DSETClassifier(distances=["mahalanobis"], random_state=0),
    DSETClassifier(decision="pignistic", n_neighbors=3, synthesis="accuracy", random_state=0),
    RDSRCClassifier(random_state=0),
    RDSRCClassifier(spread=2, credibility=True, membership="gaussian", random_state=0),
]


@pytest.fixture(params=MODELS, ids=repr)
def model(request):
    return clone(request.param)


@parametrize_with_checks(
    [
        *MODELS,
        FusionClassifier(),
        FusionClassifier(joint=False),
        ELMClassifier(),
        APDISelector(),
        APDISelector(redundancy=True),
    ]
)
@pytest.mark.usefixtures("small_models")
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_arrays_pandas_and_polars_agree(model):
    by_index = clone(model).set_params(sensors={"sepal": [0, 1], "petal": [2, 3]}).fit(X, y)
    for frame in (pd.DataFrame(X, columns=NAMES), pl.DataFrame(X, schema=NAMES)):
        assert model.fit(frame, y).sensors_ == by_index.sensors_
        np.testing.assert_allclose(model.predict_proba(frame), by_index.predict_proba(X), atol=1e-9)


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["a", "b", "c"])[y],
        np.array([-7, 0, 10**12])[y],
        pd.Series(np.array(["01", "1", "NA"])[y], dtype="category"),
        pl.Series(np.array(["x", "y", "z"])[y]),
        y > 0,
    ],
)
def test_any_discrete_labels(model, labels):
    assert (model.fit(X, labels).predict(X) == np.asarray(labels)).mean() > 0.85


def test_every_method_tells_the_same_story(model):
    gappy = np.where(np.random.default_rng(0).random(X.shape) < 0.3, np.nan, X)
    model.set_params(sensors={"a": [0], "b": [1, 2], "c": [3]}).fit(gappy, y)
    verdict = model.assess(gappy)
    np.testing.assert_allclose(verdict.proba, model.predict_proba(gappy), atol=1e-9)
    np.testing.assert_allclose(
        verdict.mass.as_singletons(), model.predict_mass(gappy).as_singletons(), atol=1e-9
    )
    assert (model.predict(gappy) == model.predict_proba(gappy).argmax(1)).all()
    assert (verdict.belief <= verdict.plausibility + 1e-12).all()
    assert (verdict.label == y).mean() > 0.8


def test_a_missing_sensor_is_ignorance(model):
    without = X.copy()
    without[:, 1] = np.nan
    settings = {"decision": "pignistic"} if isinstance(model, DSETClassifier) else {"spread": 2.5}
    full = clone(model).set_params(**settings).fit(X, y)
    rest = clone(model).set_params(**settings).fit(np.delete(X, 1, 1), y)
    expected = rest.predict_mass(np.delete(X, 1, 1)).as_singletons()
    np.testing.assert_allclose(full.predict_mass(without).as_singletons(), expected, atol=1e-9)
    never_seen = clone(full).fit(without, y)
    np.testing.assert_allclose(never_seen.predict_mass(X).as_singletons(), expected, atol=1e-9)
    assert (full.sensor_masses(without)["x1"].mass(full.frame_) == 1).all()


def test_a_row_with_no_reading_favours_no_class(model):
    np.testing.assert_allclose(model.fit(X, y).predict_proba(np.full((1, 4), np.nan)), 1 / 3)


def test_units_do_not_matter(model):
    model.set_params(sensors={"all": range(4)})
    changed = X * [1e-6, 1, 1e3, 1e7] + [0, 1e4, 0, 0]
    expected = model.fit(X, y).predict_proba(X)
    np.testing.assert_allclose(model.fit(changed, y).predict_proba(changed), expected, atol=1e-5)


def test_awkward_training_data(model):
    # A class of one row, a constant column, a column that is constant within each class.
    rows = np.r_[0:100, 120]
    table = np.column_stack([X[rows], np.full(101, 0.1), y[rows]])
    for sensors in (None, {"all": range(6)}):
        model.set_params(sensors=sensors).fit(table, y[rows])
        assert (model.predict(table[:100]) == y[:100]).all()
        np.testing.assert_allclose(model.predict_proba(np.full((1, 6), 1e300)).sum(), 1)


def test_only_constant_columns_give_no_preference(model):
    np.testing.assert_allclose(model.fit(np.ones_like(X), y).predict_proba(X), 1 / 3)


def test_blocks_and_threads_change_nothing(model):
    many = np.tile(X, (240, 1))
    expected = np.tile(model.fit(X, y).predict_proba(X), (240, 1))
    np.testing.assert_allclose(model.assess(many).proba, expected, atol=1e-9)
    assert pickle.loads(pickle.dumps(model)).predict_mass(many).shape == (len(many),)


def test_groups_that_equal_the_classes_still_learn(model):
    assert model.fit(X, y, groups=y).score(X, y) > 0.85


def test_pipeline_in_a_grid_search():
    pipeline = make_pipeline(APDISelector(), DSETClassifier(random_state=0))
    search = GridSearchCV(pipeline, {"dsetclassifier__alpha": [0.8, 1.0]}, cv=3).fit(X, y)
    assert search.best_score_ > 0.9


@pytest.mark.parametrize(
    ("sensors", "message"),
    [
        ({"a": [9]}, "'a' names column 9, but X has 4"),
        ({"a": ["speed"]}, "no column names"),
        ({"a": []}, "'a' has no columns"),
        ({"a": [0], "b": [0]}, "would count twice"),
        ([0, 1], "must map"),
    ],
)
def test_bad_sensors_are_named(sensors, message):
    with pytest.raises(ValueError, match=message):
        RDSRCClassifier(sensors).fit(X, y)


def test_bad_cells_are_located():
    table = pd.DataFrame(X, columns=NAMES)
    table.iloc[7, 2] = np.inf
    with pytest.raises(ValueError, match=r"row 7, column 'petal\.length' is infinite"):
        RDSRCClassifier().fit(table, y)
    for gap in (None, np.nan, pd.NA):
        with pytest.raises(ValueError, match="row 149 has no label"):
            RDSRCClassifier().fit(X, np.array([*y[:-1].astype(str), gap], object))


def test_a_mask_marks_missing_readings(model):
    gaps = np.random.default_rng(0).random(X.shape) < 0.2
    masked, blank = np.ma.array(np.where(gaps, -999, X), mask=gaps), np.where(gaps, np.nan, X)
    expected = model.fit(blank, y).predict_proba(blank)
    np.testing.assert_allclose(model.fit(masked, y).predict_proba(masked), expected)


def test_a_failed_refit_leaves_the_old_model(model):
    before = model.fit(X, y).predict(X)
    with pytest.raises(ValueError, match="names column"):
        model.set_params(sensors={"a": [9]}).fit(X, y + 10)
    np.testing.assert_array_equal(model.predict(X), before)


def test_text_matters_only_inside_a_sensor():
    table = pd.DataFrame(X, columns=NAMES).assign(note="fine")
    assert RDSRCClassifier({"petal": NAMES[2:]}).fit(table, y).score(table, y) > 0.9
    with pytest.raises(ValueError, match="'note' holds text"):
        RDSRCClassifier().fit(table, y)


def test_large_nullable_integer_labels_stay_exact():
    labels = pd.Series(y + 2**60, dtype="Int64")
    assert RDSRCClassifier().fit(X, labels).classes_.tolist() == [2**60, 2**60 + 1, 2**60 + 2]

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import distance
from sklearn.datasets import load_iris, make_classification
from sklearn.metrics import log_loss
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from evifuse import DSETClassifier, ELMClassifier, Mass, combine
from evifuse.belief import RULES
from evifuse.models.dset.distances import ToMean

X, y = load_iris(return_X_y=True)
WHOLE = {"all": range(4)}


def naive_distance(name, a, b, members):
    if name != "mahalanobis":
        return getattr(distance, name.replace("manhattan", "cityblock"))(a, b)
    pooled = np.mean([X[y == k].var(0, ddof=1) for k in range(3)], axis=0)
    covariance = (np.cov(members.T) * 49 + np.diag(pooled)) / 50
    has = ~np.isnan(a)
    return distance.mahalanobis(a[has], b[has], np.linalg.inv(covariance[has][:, has]))


def naive_mass(frame, distances, alpha):
    """Eqs. 10 to 16, one simple support at a time."""
    supports = alpha * np.exp(-np.log(2) * (distances / np.mean(distances)) ** 2)
    return combine([Mass.from_dict(frame, {k: s, frame: 1 - s}) for k, s in enumerate(supports)])


@pytest.mark.parametrize("neighbours", [None, 4])
@pytest.mark.parametrize("name", ["euclidean", "mahalanobis", "chebyshev", "manhattan"])
def test_masses_follow_the_equations(name, neighbours):
    model = DSETClassifier(WHOLE, distances=[name], n_neighbors=neighbours, alpha=0.9, scale=None)
    rows = X[::30] + 0.05
    if name == "mahalanobis":
        rows[1, 2] = rows[2, [0, 3]] = np.nan
    masses = model.fit(X, y).predict_mass(rows)
    for index, row in enumerate(rows):
        distances = []
        for members in (X[y == k] for k in range(3)):
            targets = members if neighbours else [members.mean(0)]
            every = sorted(naive_distance(name, row, target, members) for target in targets)
            distances.append(np.mean(every[:neighbours]))
        expected = naive_mass(model.frame_, np.array(distances), 0.9)
        np.testing.assert_allclose(masses[index].as_singletons(), expected.as_singletons(), 1e-9)


@pytest.mark.parametrize("width", [1, 2, 3, 7, 20])
def test_whitened_distances_are_scipys_in_any_batch(width):
    rng = np.random.default_rng(width)
    centres, rows = rng.normal(size=(width, 3)), rng.normal(size=(500, width))
    whitening = np.tril(rng.normal(size=(3, width, width)), -1) + 2 * np.eye(width)
    measure = ToMean(2.0, centres, np.moveaxis(whitening, 0, 2).copy())
    expected = [
        distance.cdist([centre], rows, "mahalanobis", VI=own.T @ own)[0]
        for centre, own in zip(centres.T, whitening, strict=True)
    ]
    np.testing.assert_allclose(measure(rows), expected, 1e-9)
    np.testing.assert_allclose(measure(rows[-1:]), measure(rows)[:, -1:], 1e-14)


@pytest.mark.parametrize("synthesis", ["credibility", "accuracy"])
def test_synthesis_weighs_the_single_functions(synthesis):
    model = DSETClassifier(WHOLE, synthesis=synthesis, random_state=0).fit(X, y)
    alone = [
        DSETClassifier(WHOLE, distances=[d]).fit(X, y).predict_mass(X) for d in model.distances
    ]
    expected = (
        combine(alone, "credibility")
        if synthesis == "credibility"
        else combine(alone, "average", weights=model.accuracy_[0])
    )
    np.testing.assert_allclose(model.predict_mass(X).as_singletons(), expected.as_singletons())
    assert model.accuracy_.argmax() == 1


def test_an_expert_may_use_compound_sets_and_sees_only_present_rows():
    def botanist(sensor, readings, frame):
        assert not np.isnan(readings).any()
        small = Mass.from_dict(frame, {0: 0.9, frame: 0.1})
        large = Mass.from_dict(frame, {(1, 2): 0.9, frame: 0.1})
        return Mass.stack([small, large])[(readings[:, 0] > 2.5).astype(int)]

    model = DSETClassifier({"petal": [2]}, distances=[botanist], random_state=0).fit(X, y)
    mass = model.predict_mass(np.array([[0, 0, 5, 0], [0, 0, np.nan, 0], [0, 0, 1, 0]]))
    np.testing.assert_allclose(mass.mass((1, 2)), [0.9, 0, 0])
    np.testing.assert_allclose(mass.mass(0), [0, 0, 0.9])
    assert model.set_params(distances=["euclidean", botanist]).fit(X, y).score(X, y) > 0.9


@pytest.mark.parametrize("rule", RULES)
def test_any_rule_joins_the_sensors(rule):
    model = DSETClassifier({"sepal": [0, 1], "petal": [2, 3]}, rule=rule, alpha=0.9)
    if not RULES[rule].classifies:
        with pytest.raises(ValueError, match="rule must be one of"):
            model.fit(X, y)
        return
    assert model.fit(X, y).score(X, y) > 0.85
    expected = combine(list(model.sensor_masses(X).values()), rule)
    np.testing.assert_allclose(model.predict_mass(X).as_dense(), expected.as_dense(), atol=1e-9)


@pytest.mark.parametrize(
    "decision", [SVC(), DecisionTreeClassifier(), ELMClassifier(15, activation="rbf", C=np.inf)]
)
def test_any_classifier_decides(decision):
    assert DSETClassifier(decision=decision, random_state=0).fit(X, y).score(X, y) > 0.85


def test_the_decision_never_trains_on_a_rows_distance_to_itself():
    rng = np.random.default_rng(0)
    noise, labels = rng.normal(size=(600, 4)), rng.integers(2, size=600)
    model = DSETClassifier(WHOLE, n_neighbors=1, random_state=0).fit(noise[:400], labels[:400])
    assert model.predict_proba(noise[400:]).max(1).mean() < 0.6


def test_probabilities_are_calibrated():
    table, labels = make_classification(6000, 8, n_informative=5, n_classes=3, random_state=0)
    model = DSETClassifier(random_state=0).fit(table[:3000], labels[:3000])
    proba = model.predict_proba(table[3000:])
    assert abs(proba.max(1).mean() - model.score(table[3000:], labels[3000:])) < 0.05
    assert log_loss(labels[3000:], proba) < np.log(3)


def test_certain_sensors_that_disagree_split_the_mass():
    table, labels = np.array([[0.0, 0], [0, 0], [1, 1], [1, 1]]), [0, 0, 1, 1]
    model = DSETClassifier(decision="pignistic", alpha=1.0).fit(table, labels)
    np.testing.assert_allclose(
        model.predict_proba([[0, 1], [0, 0]]), [[0.5, 0.5], [1, 0]], atol=1e-9
    )


def test_all_distances_zero_is_ignorance():
    model = DSETClassifier().fit([[-1.0], [1], [-2], [2]], [0, 0, 1, 1])
    assert model.predict_mass([[0.0]]).mass(model.frame_) == pytest.approx(1)


def test_a_singular_covariance_still_separates():
    wide = np.random.default_rng(0).normal(size=(40, 30)) + 2 * np.arange(40)[:, None] % 4
    wide, labels = np.hstack([wide, wide]), np.arange(40) % 2
    model = DSETClassifier({"all": range(60)}, distances=["mahalanobis"], decision="pignistic")
    assert model.fit(wide[:20], labels[:20]).score(wide[20:], labels[20:]) == 1


@pytest.mark.parametrize(
    "setting",
    [{"alpha": 0}, {"distances": ["cosine"]}, {"distances": []}, {"rule": "x"}, {"decision": "x"}],
)
def test_bad_settings_are_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting)).rstrip("s")):
        DSETClassifier(**setting).fit(X, y)


def test_thousands_of_sure_sensors_do_not_underflow():
    table = np.repeat([[0.0], [0.1], [1.0], [1.1]], 2001, axis=1)
    model = DSETClassifier(distances=["euclidean"], decision="pignistic").fit(table, [0, 0, 1, 1])
    late_majority = np.r_[np.zeros(1000), np.full(1001, 1.1)]
    assert model.predict_proba([late_majority])[0, 1] > 0.99


@pytest.mark.parametrize("distances", [["euclidean"], ["euclidean", "mahalanobis"]])
def test_the_decision_copes_with_a_sensor_that_training_always_had(distances):
    table = pd.read_csv(Path(__file__).parents[2] / "examples/landsat.csv").sample(
        3000, random_state=0
    )
    readings, labels = table.filter(like="band"), table["label"]
    blind = readings[2000:].assign(**dict.fromkeys(readings.filter(like="band3"), np.nan))
    model = DSETClassifier(distances=distances, random_state=0).fit(readings[:2000], labels[:2000])
    verdict = model.assess(blind)
    accuracy = (verdict.label == labels[2000:]).mean()
    assert accuracy > 0.75
    assert verdict.confidence.mean() == pytest.approx(accuracy, abs=0.06)
    np.testing.assert_allclose(model.predict_proba(blind), verdict.proba, atol=1e-9)


@pytest.mark.parametrize("synthesis", ["credibility", "accuracy"])
def test_one_pass_gives_what_the_stages_give(synthesis):
    X, y = make_classification(500, 12, n_informative=8, n_classes=3, random_state=0)
    X[:, 11] = 1.0
    sensors = {"one": [0], "wide": list(range(1, 8)), "three": [8, 9, 10], "constant": [11]}
    model = DSETClassifier(sensors, synthesis=synthesis, decision="pignistic").fit(X, y)
    X[::7, 0] = X[::5, 8:11] = X[::11, 3] = X[13] = np.nan
    staged = combine(model.sensor_masses(X).values(), "dempster")
    np.testing.assert_allclose(
        model.predict_mass(X).as_singletons(), staged.as_singletons(), atol=1e-10
    )
